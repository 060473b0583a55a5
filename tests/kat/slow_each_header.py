"""Every kat header compiles alone and without a warning, with each compiler and standard."""

import unittest

from kat_support import HEADERS, INCLUDE, NVCC, in_parallel
from support import BIN, LatheTest, main


class EachHeader(LatheTest):
    def compile_each(self, *argv, suffix=".cu", headers=HEADERS):
        def compile_one(header):
            name = "_".join(header.parts)
            done = self.run_program(*argv, self.write(name + suffix, f"#include <{header}>\n"), "-o", name + ".out")
            self.assertEqual(done.stdout + done.stderr, "", header)

        in_parallel(compile_one, headers)

    @unittest.skipUnless(NVCC, "needs nvcc")
    def test_nvcc(self):
        for standard in "c++17", "c++20":
            self.compile_each(NVCC, f"-std={standard}", f"-I{INCLUDE}", "-Xcompiler=-Wall,-Wextra,-Wshadow", "-c")

    def test_lathe_cc(self):
        for standard in "c++14", "c++17":
            self.compile_each(BIN / "lathe", "cc", f"-std={standard}", "-Wall", "-Wextra", "-c")

    def test_host_compiler(self):
        for standard in "c++14", "c++20":
            self.compile_each("c++", f"-std={standard}", f"-I{INCLUDE}", "-Wall", "-Wextra", "-Wpedantic", "-c",
                              suffix=".cpp", headers=[header for header in HEADERS if header.suffix == ".hpp"])


main()
