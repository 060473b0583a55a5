"""Kernels of drifting_application.cu as a cubin, through functions of the driver that dlsym finds."""

import ctypes
import struct
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

COUNT, STEPS, FIRST_CHANGE = 64, 16, 11
cuda, nvrtc = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvrtc.so")


def check(code):
    assert code == 0, code


def load_kernel(name):
    text = Path(__file__).with_name("drifting_application.cu").read_text()
    kernels = text[text.index("enum {") : text.index("static float *in")]
    program, size, module, kernel = c_void_p(), c_size_t(), c_void_p(), c_void_p()
    source = kernels.replace("__global__", 'extern "C" __global__').encode()
    check(nvrtc.nvrtcCreateProgram(byref(program), source, b"drifting.cu", 0, None, None))
    check(nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_90")))
    check(nvrtc.nvrtcGetCUBINSize(program, byref(size)))

    cubin = ctypes.create_string_buffer(size.value)
    check(nvrtc.nvrtcGetCUBIN(program, cubin))
    check(cuda.cuModuleLoadData(byref(module), cubin))
    ctypes.memset(cubin, 0, size.value)
    check(cuda.cuModuleGetFunction(byref(kernel), module, name.encode()))
    return kernel


def main(habit):
    context, source, target = c_void_p(), c_uint64(), c_uint64()
    check(cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0) or cuda.cuCtxSetCurrent(context))
    kernel = load_kernel("member" if habit == "padding" else habit)
    host = (ctypes.c_float * COUNT)()
    size = c_size_t(ctypes.sizeof(host))
    check(cuda.cuMemAlloc_v2(byref(source), size) or cuda.cuMemAlloc_v2(byref(target), size))

    for step in range(STEPS):
        is_late = step >= FIRST_CHANGE
        host[:] = [i % 37 + 1 - 20 * (step > FIRST_CHANGE) for i in range(COUNT)]
        check(cuda.cuMemcpyHtoD_v2(source, host, size) or cuda.cuMemsetD8Async(target, 0, size, None))

        arguments = [target, source]
        if habit in ("member", "padding"):
            slope, padding = 0.5 if habit == "member" and is_late else 0.25, b"ZZZZ" if is_late else b""
            stale = target.value if habit == "padding" and is_late else source.value
            settings = struct.pack("QQf?3sf4sQ", source.value, target.value, 2, True, padding, slope, padding, stale)
            arguments = [ctypes.create_string_buffer(settings)]

        pointers = (c_void_p * 2)(*map(ctypes.addressof, arguments))
        check(cuda.cuLaunchKernel(kernel, 1, 1, 1, COUNT, 1, 1, 0, None, pointers, None))
        check(cuda.cuMemcpyDtoH_v2(host, target, size))
        print(f"{sum(value * (i + 1) for i, value in enumerate(host)):.4g}")


if __name__ == "__main__":
    main(sys.argv[1])
