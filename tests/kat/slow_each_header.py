"""Every kat header compiles alone and without a warning. The later standards need only see them all together."""

import unittest
from pathlib import Path

from kat_support import HEADERS, INCLUDE, NVCC, in_parallel
from support import BIN, LatheTest, main

EVERYTHING = [Path("cuda-kat.cuh")]


class EachHeader(LatheTest):
    def compile_each(self, *argv, suffix=".cu", headers=HEADERS):
        def compile_one(header):
            name = "_".join(header.parts)
            done = self.run_program(*argv, self.write(name + suffix, f"#include <{header}>\n"), "-o", name + ".out")
            self.assertEqual(done.stdout + done.stderr, "", header)

        in_parallel(compile_one, headers)

    @unittest.skipUnless(NVCC, "needs nvcc")
    def test_nvcc(self):
        for standard, headers in ("c++17", HEADERS), ("c++20", EVERYTHING):
            self.compile_each(NVCC, f"-std={standard}", f"-I{INCLUDE}", "-Xcompiler=-Wall,-Wextra,-Wshadow", "-c",
                              headers=headers)

    def test_lathe_cc(self):
        for standard, headers in ("c++14", HEADERS), ("c++17", EVERYTHING), ("c++20", EVERYTHING):
            self.compile_each(BIN / "lathe", "cc", f"-std={standard}", "-Wall", "-Wextra", "-c", headers=headers)

    def test_host_compiler(self):
        for standard in "c++14", "c++20":
            self.compile_each("c++", f"-std={standard}", f"-I{INCLUDE}", "-Wall", "-Wextra", "-Wpedantic", "-c",
                              suffix=".cpp", headers=[header for header in HEADERS if header.suffix == ".hpp"])


main()
