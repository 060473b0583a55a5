"""kat's device tests, through `lathe cc` and the translator."""

from kat_support import PROGRAMS, ProgramTest, in_parallel
from support import main


class OnOpenCl(ProgramTest):
    def test_programs(self):
        def build_and_run(source):
            program = self.folder / source.stem
            self.lathe("cc", source, "-o", program)
            self.assert_passes(source.stem, program, has_va_list=False)

        in_parallel(build_and_run, sorted(PROGRAMS.glob("*.cu")))

    def test_a_wrong_value_fails(self):
        self.write("wrong.cu", '#include "probe.cuh"\nBOTH void checks(Probe &t) { SAME(t.id, t.id % 3); }\n'
                               "LAUNCHES({{1, 1, 1}, {4, 1, 1}})")
        self.lathe("cc", f"-I{PROGRAMS}", "wrong.cu", "-o", "wrong")
        self.assertIn("thread 3 of 4: t.id is 0x3, not 0", self.run_program(self.folder / "wrong", code=1).stdout)


main()
