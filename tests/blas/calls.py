"""Makes the cuBLAS calls that a JSON list describes, on the stand-ins of fake_libraries.c. No pointer is followed."""

import ctypes
import json
import os
import sys

A, B, C, D = 0x1000, 0x2000, 0x3000, 0x4000
opened = ctypes.CDLL("libcublas.so.13", ctypes.RTLD_LOCAL)  # as Python loads it for an extension
library = opened if "BY_DLSYM" in os.environ else ctypes.CDLL(None)


def words(values):
    return (ctypes.c_int64 * len(values))(*values)


def scalar(value):
    return None if value is None else (ctypes.c_float * 2)(value, 0)


def gemm(name="cublasSgemm_v2", ops=(0, 0), size=(1280, 1536, 1024), ld=(2000, 2001, 2002), **given):
    handle = words([given.get("math", 0), given.get("pointer_mode", 0), given.get("stream", 0), given.get("target", 0)])
    arguments = [None if given.get("no_handle") else handle, *ops, *size, scalar(given.get("alpha", 1))]
    for i, address in enumerate([given.get("a", A), B, C]):
        arguments += [scalar(0)] * (i == 2) + [address]
        arguments += [given.get("types", [0, 0, 0])[i]] * ("Ex" in name) + [ld[i]]
        arguments += [given.get("strides", [10**10, 0, 3 * 10**10])[i]] * ("Strided" in name)
    arguments += [given.get("batches", 3)] * ("Strided" in name)
    arguments += [given.get("compute", 68), given.get("algorithm", -1)] * ("Gemm" in name)
    return getattr(library, name)(*[ctypes.c_int64(x) if isinstance(x, int) else x for x in arguments])


def matmul(operation=(), orders=(0, 0, 0, 0), a_shape=(1280, 1024), c=C, element=0, batches=(1, 1, 1, 1), **given):
    attributes = {0: 68, 1: element, 6: 2, 7: 1, 26: -1, **{int(key): value for key, value in dict(operation).items()}}
    shapes = [a_shape, (1024, 1536), (1280, 1536), (1280, 1536)]
    a, b, c_layout, d = (words([element, orders[i], *shapes[i], 2000 + i, batches[i], 0, 0, 0]) for i in range(4))
    described = words([attributes.get(number, 0) for number in range(40)])
    arguments = [words([0]), described, scalar(1), A, a, B, b, scalar(0), c, c_layout, D, d]
    arguments += [words(given["algorithm"]) if "algorithm" in given else None, *given.get("workspace", [0, 0]), 77]
    return library.cublasLtMatmul(*[ctypes.c_int64(x) if isinstance(x, int) else x for x in arguments])


for call in json.loads(sys.argv[1]):
    status = matmul(**call["matmul"]) if "matmul" in call else gemm(**call)
    print(json.dumps({"status": status}), flush=True)
