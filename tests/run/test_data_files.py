"""Arrays in archives, tables and compressed files, which are never taken for raw bytes."""

import bz2
import ctypes
import gzip
import importlib.util
import io
import lzma
import pickle
import unittest

import numpy as np
from support import BIN, LatheTest, main

KERNELS = """
kernel void copy(global const float *x, global float *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void bytes(global const uchar *x, global uchar *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void ids(global const ulong *x, global ulong *y) { y[get_global_id(0)] = x[get_global_id(0)]; }
kernel void turn(global const float3 *x, global float3 *y) { y[get_global_id(0)] = x[get_global_id(0)].zyx; }
"""
ARRAY = np.float32([[1, 2, 3], [4, 5, 6.5]])


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def zstandard(content):
    room = ctypes.create_string_buffer(len(content) + 100)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(
        room, ctypes.c_size_t(len(room)), content, ctypes.c_size_t(len(content)), 1
    )
    return room.raw[:size]


class DataFiles(LatheTest):
    def setUp(self):
        super().setUp()
        self.write("k.cl", KERNELS)

    def flags(self, value, kernel="copy"):
        return (
            "k.cl",
            "-k",
            kernel,
            "-a",
            f"x={value}",
            "-a",
            "y=out:len(x)",
            "-b1",
            "-o",
            "len(x)",
            "-n1",
            "--print=y",
        )

    def read(self, value, *more, kernel="copy"):
        x, y = self.lathe_json("run", *self.flags(value, kernel), *more)["arguments"]
        return np.reshape(y["values"], x["shape"]).tolist()

    def refusal(self, value):
        return self.lathe("run", *self.flags(value), code=2).stderr

    def test_compressed_and_misnamed_numpy_files(self):
        files = {
            "a.npy.gz": gzip.compress,
            "a.npy.bz2": bz2.compress,
            "a.xz": lzma.compress,
            "a.npy.zst": zstandard,
            "a.zst": zstandard,
            "a.bin": bytes,
        }
        for name, pack in files.items():
            self.write(name, pack(npy(ARRAY)))
            self.assertEqual(self.read(name), ARRAY.tolist(), name)

    def test_an_archives_array_is_named_or_the_only_one_or_the_arguments(self):
        np.savez(self.folder / "one.npz", ARRAY)
        np.savez_compressed(self.folder / "both.npz", x=ARRAY, y=ARRAY, other=2 * ARRAY)
        np.savez(self.folder / "two.npz", first=ARRAY, second=np.float64(ARRAY))
        self.assertEqual(self.read("one.npz"), ARRAY.tolist())
        self.assertEqual(self.read("both.npz", "--expect", "y=both.npz"), ARRAY.tolist())
        self.assertEqual(self.read("both.npz:other"), (2 * ARRAY).tolist())
        self.assertIn("two.npz:NAME", self.refusal("two.npz"))
        self.assertIn("no array 'frist'; it has first", self.refusal("two.npz:frist"))
        self.assertIn("holds double", self.refusal("two.npz:second"))

    def test_a_saved_case_keeps_the_arrays_name_and_raw(self):
        np.savez(self.folder / "two.npz", first=ARRAY, second=2 * ARRAY)
        self.write("a.csv", "1,2\n")
        (self.folder / "cases").mkdir()
        for value, count in (("two.npz:second", 6), ("raw:a.csv", 1)):
            self.lathe("run", *self.flags(value), "--save-case", "cases/case.yaml")
            self.assertEqual(self.lathe_json("run", "cases/case.yaml")["arguments"][0]["count"], count)

    def test_tables_as_people_save_them(self):
        tables = {
            "plain.csv": b"1,2,3\n4,5,6.5",
            "excel.csv": b'\xef\xbb\xbfa,b,c\r\n"1",2,3\r\n4, 5,6.5\r\n\r\n',
            "pandas.csv": b",0,1,2\n0,1,2,3\n1,4,5,6.5\n",
            "savetxt.tsv": b"# made by hand\n1e0\t2\t3\n4\t5\t6.5\n",
            "packed.csv.gz": gzip.compress(b"1,2,3\n4,5,6.5\n"),
            "savetxt.txt": b"# a b c\n1.0e+00 2.0e+00 3.0e+00\n4.0e+00 5.0e+00 6.5e+00\n",
            "packed.dat.gz": gzip.compress(b"1 2 3\n4\t5 6.5\n"),
        }
        for name, content in tables.items():
            self.write(name, content)
            self.assertEqual(self.read(name), ARRAY.tolist(), name)
        self.assertEqual(self.read("excel.csv:c"), [3, 6.5])

    def test_a_buffer_of_bytes_takes_text_as_it_is(self):
        self.write("a.txt", "10 20 30\n")
        self.assertEqual(bytes(self.read("a.txt", kernel="bytes")), b"10 20 30\n")

    def test_large_integers_in_a_table_are_exact(self):
        self.write("ids.csv", f"{2**64 - 1}\n{2**53 + 1}\n2.0\n")
        self.lathe("run", *self.flags("ids.csv", "ids"), "--output", "y=ids.npy")
        self.assertEqual(np.load(self.folder / "ids.npy").tolist(), [2**64 - 1, 2**53 + 1, 2])

    def test_bad_files_are_refused_with_the_cause(self):
        np.savez(self.folder / "archive.npz", ARRAY)
        files = {
            "ragged.csv": (b"1,2\n3\n", "row 2 has 1"),
            "words.csv": (b"1,2\n3,four\n", "'four'"),
            "error.csv": (b"1,2\n#N/A,4\n5,6\n", "row 2 has '#N/A'"),
            "missing.csv": (b'x\n1.5\n""\n2.5\n', "row 2 has ''"),
            "numbered.csv": (b"0,1\n1.5,2.5\n", "columns' numbers"),
            "commas.dat": (b"1.5,2.5\n3.5,4.5\n", "raw:commas.dat"),
            "text.zst": (zstandard(b"1.5 2.5\n3.5 4.5\n"), "holds text"),
            "pickled.bin": (pickle.dumps(ARRAY, 4), "pickle"),
            "empty.csv": (b"", "no rows"),
            "cut.npz": (b"PK\3\4", "not a zip file"),
            "cut.npy.gz": (gzip.compress(npy(ARRAY))[:-12], "ended before"),
            "model.bin": ((self.folder / "archive.npz").read_bytes(), "raw:model.bin"),
            "data.h5": (bytes(8), "HDF5"),
        }
        for name, (content, words) in files.items():
            self.write(name, content)
            self.assertIn(words, self.refusal(name))

    def test_raw_and_kernel_runner_take_the_bytes(self):
        self.write("a.csv", "1,2\n")
        self.assertEqual(bytes(self.read("raw:a.csv", kernel="bytes")), b"1,2\n")
        flags = (
            "--opencl",
            "-s",
            "k.cl",
            "-k",
            "bytes",
            "-a",
            "x=a.csv",
            "-a",
            "y=out:4",
            "-b1",
            "-o4",
            "--output",
            "y=y",
        )
        self.run_program(BIN / "kernel-runner", *flags)
        self.assertEqual((self.folder / "y").read_bytes(), b"1,2\n")

    def test_vectors_of_three(self):
        self.write("ref.py", "def reference(x): return x[:, ::-1].astype('f8')\n")
        self.write("three.npy", npy(ARRAY))
        self.write("four.npy", npy(np.pad(ARRAY, ((0, 0), (0, 1)))))
        self.write("turned.npy", npy(ARRAY[:, ::-1]))
        for name in ("three.npy", "four.npy"):
            self.lathe("run", *self.flags(name, "turn"), "--expect", "y=turned.npy", "--reference", "ref.py")
        self.lathe("run", *self.flags("three.npy", "turn"), "--expect", "y=three.npy", code=1)

    @unittest.skipUnless(importlib.util.find_spec("safetensors"), "no safetensors")
    def test_safetensors(self):
        from safetensors.numpy import save_file

        save_file({"layers.0.weight": ARRAY, "bias": 2 * ARRAY}, str(self.folder / "a.safetensors"))
        self.assertEqual(self.read("a.safetensors:layers.0.weight"), ARRAY.tolist())

    @unittest.skipUnless(importlib.util.find_spec("torch"), "no PyTorch")
    def test_pytorch(self):
        import torch
        from safetensors.torch import save_file

        tensor = torch.tensor(ARRAY)
        torch.save({"model": {"w": tensor.T, "low": tensor.bfloat16()}, "step": 3}, self.folder / "a.pt")
        save_file({"low": tensor.bfloat16()}, str(self.folder / "a.safetensors"))
        self.assertEqual(self.read("a.pt:model.w"), ARRAY.T.tolist())
        for low in ("a.pt:model.low", "a.safetensors"):
            self.assertIn("bf16", self.refusal(low))
            self.assertEqual(self.read("[1,2,3,4,5,6.5]", "--expect", f"y={low}"), ARRAY.ravel().tolist())


if __name__ == "__main__":
    main()
