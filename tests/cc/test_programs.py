"""The runtime library and the device headers, through whole programs."""

from program_runner import QUICK, ProgramTest
from support import BIN, main


class Programs(ProgramTest):
    def test_programs(self):
        self.check_programs([name for name in QUICK if name != "memory"], BIN / "cocl")

    def test_memory_that_is_shared_and_memory_that_is_copied(self):
        self.check_programs(["memory"], BIN / "cocl", environments=[{}, {"LATHE_PLAIN_OPENCL": "1"}])


main()
