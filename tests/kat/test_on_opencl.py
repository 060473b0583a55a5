"""kat's device tests, through `lathe cc` and the translator. slow_on_opencl.py adds the other block shapes."""

from kat_support import PROGRAMS, ProgramTest
from support import main


class OnOpenCl(ProgramTest):
    def test_programs(self):
        self.assert_all_pass_on_opencl({"FIRST_LAUNCH_ONLY": "1"})

    def test_a_wrong_value_fails(self):
        self.write("wrong.cu", '#include "probe.cuh"\nBOTH void checks(Probe &t) { SAME(t.id, t.id % 3); }\n'
                               "LAUNCHES({{1, 1, 1}, {4, 1, 1}})")
        self.lathe("cc", "-O0", f"-I{PROGRAMS}", "wrong.cu", "-o", "wrong")
        self.assertIn("thread 3 of 4: t.id is 0x3, not 0", self.run_program(self.folder / "wrong", code=1).stdout)


main()
