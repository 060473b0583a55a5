"""The checkers of the two ladders, and the commands `gemm` and `reduce`."""

import os
import re

from ladders import GEMM, REDUCE, LadderTest
from support import BIN, main

# The sizes are tiny, so PoCL's optimizer would take most of the time. The slow tier runs the optimized code.
os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


class Checkers(LadderTest):
    def test_faulty_products_fail(self):
        runs = self.assert_only_sound_passes("faulty_gemm")
        self.assertIn("C[1][5]", runs["wrong_entry"]["reason"])
        self.assertIn("relative error", runs["bias"]["reason"])


class SecondNames(LadderTest):
    def test_lists_need_no_device(self):
        for program, names in (("gemm", GEMM), ("reduce", REDUCE + ["cub"])):
            listed = self.run_program(BIN / program, "--list-kernels", env={"LATHE_DEVICE": "opencl:99:0"}).stdout
            self.assertEqual(listed.splitlines()[:len(names)], [f"Kernel {i}: {name}" for i, name in enumerate(names)])
            self.assertIn(listed, self.run_program(BIN / program, 99, code=2).stderr)

    def test_the_gemm_log(self):
        log = self.run_program(BIN / "gemm", 9, "--sizes", "129x260x36", "-n", 3).stdout
        self.assertIn("\n" + "-" * 30 + "\nTest 0: m = 129, n = 260, k = 36\n", log)
        found = re.findall(r"^Kernel: (.*)\nCorrectness Check: Pass!\n"
                           r"AVG Latency = +([\d.]+) ms, AVG Performance = ([\d.]+) Gflops$", log, re.M)
        (name, milliseconds, gflops), = found
        self.assertEqual(name, "warp_tiling")
        self.assertAlmostEqual(float(milliseconds) * float(gflops) * 1e6 / (2 * 129 * 260 * 36), 1, places=4)
        self.assertIn("gemm-roofline.svg", self.lathe("plot", self.write("gemm.log", log)).stdout)

    def test_the_reduce_log(self):
        log = self.run_program(BIN / "reduce", 4, "--sizes", "70001", "-n", 3).stdout
        self.assertRegex(log, r"\nTest 0: n = 70001\n\nKernel: warp_shuffle_down\nCorrectness Check: Pass!\n"
                              r"AVG Latency = +[\d.]+ ms, AVG Bandwidth = [\d.]+ GB/s\n")

    def test_once(self):
        self.assertEqual(self.run_program(BIN / "gemm", "--once", 9, 131, 127, 37).stdout,
                         "Run kernel warp_tiling: m = 131, n = 127, k = 37\n")
        self.run_program(BIN / "reduce", "--once", 4, 257)

    def test_what_cannot_run_is_refused(self):
        self.assertIn("GiB", self.run_program(BIN / "gemm", "--once", 9, 400000, 400000, 8, code=2).stderr)
        self.assertIn("7", self.run_program(BIN / "gemm", 9, env={"DEVICE": "77"}, code=2).stderr)
        self.assertIn("DEVICE", self.run_program(BIN / "gemm", 9, env={"DEVICE": "first"}, code=2).stderr)


main()
