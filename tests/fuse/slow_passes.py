"""Random stencil programs as passes of many steps. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os

import random_stencils
from applying import BuiltProgramTest
from fusing import LATHE_CC, PROGRAMS
from passing import SMALL_PASSES, PassesTest, with_each_kind
from support import main

SEEDS = range(*map(int, os.environ.get("FUSE_SEEDS", "1:2").split(":")))
# With interior tiles and ragged edges; within one tile; and too small for some passes.
SQUARES = [(290, 36, 1, 18), (37, 30, 1, 23), (9, 11, 1, 5)]
# For SMALL_PASSES: with interior tiles at any radius; and within one tile.
STREAMED = {2: (190, 47, 1, 24), 3: (83, 47, 27, 12)}
SMALL = {2: (23, 25, 1, 24), 3: (12, 10, 25, 12)}


class Emulated(PassesTest):
    def test_two_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_random_stencils(seed, 2, rank=2, steps=3 + seed % 3, sizes=SQUARES)

    def test_loops_as_people_write_them(self):
        report = self.fuse(PROGRAMS / "time_loops.cu", "--steps", 3)
        self.assertEqual(report.count("of the loop become 1 pass"), 6, report)
        self.assert_same_results(PROGRAMS / "time_loops.cu", "time_loops.new.cu", [(270, 22, 14), (21, 19, 9)])

    def test_loops_that_the_host_interrupts(self):
        self.check_interrupted_loops([(150, 14, 25), (21, 19, 9)], "--steps", 3)

    def test_two_steps_as_one_where_the_host_interrupts(self):
        self.plan = "kernels"
        self.write("search.txt", "fitnessFunction = 0\n")  # under which recomputing is free
        report = self.fuse(PROGRAMS / "interrupted_loops.cu", "--steps", 2, "--parameters", "search.txt")
        self.assertGreaterEqual(report.count("two steps of the loop"), 4, report)
        self.assert_same_results(PROGRAMS / "interrupted_loops.cu", "interrupted_loops.new.cu", [(21, 19, 25)])

    def test_three_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_shaped_stencil(seed, rank=3, sizes=[(20, 13, 40, 13), (11, 9, 14, 7)])


def check_kind(self, rank, wishes):
    for seed in SEEDS:
        with self.subTest(seed=seed):
            self.check_shaped_stencil(seed, rank, [STREAMED[rank], SMALL[rank]], SMALL_PASSES[rank], **wishes)
            if rank == 2 and wishes["radius"] < 4:
                self.assert_stays_on_chip(SMALL[rank])


@with_each_kind(check_kind, volumes=["fixed_radius_4", "periodic_coupled"])  # each takes PoCL 20 s
class OnOpenCl(PassesTest):
    compiler = LATHE_CC

    def test_a_volume_on_the_chip(self):
        wishes = dict(boundary="clamped", scheme="swap", radius=1, real="float", is_box=False)
        self.check_shaped_stencil(SEEDS[0], 3, [(21, 14, 8, 12)], SMALL_PASSES[3], **wishes)
        self.assert_stays_on_chip((21, 14, 8, 12))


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
