"""Passes of many steps on a GPU, at the depths that it gets by default. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os
import shutil

import random_stencils
from applying import BuiltProgramTest
from fusing import FuseTest
from support import ROOT, main, skip_file

NVCC = ["nvcc", "-arch=native", "-w"]
SEEDS = range(*map(int, os.environ.get("FUSE_SEEDS", "3:4").split(":")))


class Sources(FuseTest):
    compiler = NVCC
    plan = "passes"

    def test_two_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                sizes = [(1501, 1203, 1, 70), (256, 300, 1, 53), (9, 11, 1, 5)]
                self.check_random_stencils(seed, 2, rank=2, steps=None, sizes=sizes)

    def test_three_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_random_stencils(seed, 1, rank=3, steps=None, sizes=[(203, 190, 70, 21), (20, 13, 40, 7)])

    def test_loops_that_the_host_interrupts(self):
        self.check_interrupted_loops([(1501, 1203, 45), (256, 300, 33)])

    def test_verification_compares_the_passes(self):
        report = self.fuse(ROOT / "benchmarks/stencils/torus.cu", "--verify", "--args", "1500 50")
        self.assertRegex(report, r"after fused_3, these agree with the original launches bit for bit: to, from")
        self.assertIn("verified", report)


class Built(BuiltProgramTest):
    COMPILER = (*NVCC, "-gencode", "arch=compute_75,code=compute_75")

    def test_random_programs(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.build(random_stencils.program(seed, 1, has_interruptions=False))
                self.assertIn("_steps_", self.fuse(701, 500, 1, 200))
                self.assertGreater(self.apply(701, 500, 1, 131)["runs"], 0)


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        skip_file("no nvcc")
    main(needs_gpu=True)
