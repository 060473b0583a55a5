"""The programs on the GPU's OpenCL driver, and under nvcc, which shows that they expect what CUDA does."""

import shutil
import unittest

from program_runner import QUICK, SLOW, ProgramTest
from support import BIN, main


class Programs(ProgramTest):
    def test_translated(self):
        self.check_programs(QUICK + SLOW, BIN / "cocl")

    @unittest.skipUnless(shutil.which("nvcc"), "no nvcc")
    def test_under_nvcc(self):
        self.check_programs([name for name in QUICK + SLOW if name != "old_cuda"], "nvcc", "-arch=native",
                            "--expt-relaxed-constexpr")


main(needs_gpu=True)
