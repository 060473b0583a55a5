"""The programs that take longer, and the runtime library on a second OpenCL implementation."""

import shutil
import unittest

from program_runner import SLOW, ProgramTest
from support import BIN, main


class Programs(ProgramTest):
    def test_programs(self):
        self.check_programs(SLOW, BIN / "cocl")

    def test_barriers_as_instructions(self):
        self.check_programs(["libcudacxx"], BIN / "cocl", "-arch=sm_80", environments=[{}, {"LATHE_PLAIN_OPENCL": "1"}])

    @unittest.skipUnless(shutil.which("oclgrind"), "no Oclgrind")
    def test_under_oclgrind(self):
        self.check_programs(["memory", "streams", "groups", "textures", "old_cuda"], BIN / "cocl", launcher=["oclgrind"])


main()
