"""kat's device tests through `lathe cc`, in every block shape."""

from kat_support import ProgramTest
from support import main


class OnOpenCl(ProgramTest):
    def test_programs(self):
        self.assert_all_pass_on_opencl({})


main()
