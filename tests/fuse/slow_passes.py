"""Random stencil programs as passes of many steps. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os

import random_stencils
from applying import BuiltProgramTest
from fusing import LATHE_CC, PROGRAMS, FuseTest
from support import main

SEEDS = range(*map(int, os.environ.get("FUSE_SEEDS", "1:2").split(":")))
# With interior tiles and ragged edges; within one tile; and too small for some passes.
SQUARES = [(290, 36, 1, 18), (37, 30, 1, 23), (9, 11, 1, 5)]


class Emulated(FuseTest):
    plan = "passes"

    def test_two_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_random_stencils(seed, 4, rank=2, steps=3 + seed % 3, sizes=SQUARES)

    def test_loops_as_people_write_them(self):
        report = self.fuse(PROGRAMS / "time_loops.cu", "--steps", 3)
        self.assertEqual(report.count("of the loop become 1 pass"), 6, report)
        self.assert_same_results(PROGRAMS / "time_loops.cu", "time_loops.new.cu", [(270, 22, 14), (21, 19, 9)])

    def test_loops_that_the_host_interrupts(self):
        self.check_interrupted_loops([(150, 14, 25), (21, 19, 9)], "--steps", 3)

    def test_two_steps_as_one_where_the_host_interrupts(self):
        self.plan = "kernels"
        self.assertEqual(self.fuse(PROGRAMS / "interrupted_loops.cu", "--steps", 2).count("two steps of the loop"), 5)
        self.assert_same_results(PROGRAMS / "interrupted_loops.cu", "interrupted_loops.new.cu", [(21, 19, 25)])

    def test_three_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_random_stencils(seed, 1, rank=3, steps=3, sizes=[(20, 13, 40, 7)])


class OnOpenCl(FuseTest):
    compiler = LATHE_CC
    plan = "passes"

    def test_two_dimensions(self):
        self.check_random_stencils(SEEDS[0], 1, rank=2, steps=3, sizes=SQUARES)


class Built(BuiltProgramTest):
    def test_random_programs(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.build(random_stencils.program(seed, 1, has_interruptions=False))
                self.assertIn("_steps_", self.fuse(270, 36, 1, 150))
                self.assertGreater(self.apply(270, 36, 1, 150)["runs"], 0)
                self.apply(270, 36, 1, 61)


if __name__ == "__main__":
    main()
