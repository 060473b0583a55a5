"""The runtime library and the device headers, through whole programs."""

from program_runner import QUICK, ProgramTest
from support import BIN, main


class Programs(ProgramTest):
    def test_programs(self):
        self.check_programs(QUICK, BIN / "cocl")


main()
