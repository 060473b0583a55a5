"""Passes of many steps on a GPU, at the depths that it gets by default. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os
import re
import shutil

import random_stencils
from applying import BuiltProgramTest
from fusing import PROGRAMS
from passing import PassesTest, with_each_kind
from support import ROOT, main, skip_file

NVCC = ["nvcc", "-arch=native", "-w"]
SEEDS = range(*map(int, os.environ.get("FUSE_SEEDS", "3:4").split(":")))


def check_kind(self, rank, wishes):
    streamed, small = ((1501, 1203, 1, 150), (256, 300, 1, 53)) if rank == 2 else ((203, 190, 70, 61), (40, 33, 30, 25))
    for seed in SEEDS:
        with self.subTest(seed=seed):
            self.check_shaped_stencil(seed, rank, [streamed, small], **wishes)


@with_each_kind(check_kind)
class Kinds(PassesTest):
    compiler = NVCC
    contraction = "-fmad=true"


class Sources(PassesTest):
    compiler = NVCC

    def test_two_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                sizes = [(1501, 1203, 1, 70), (256, 300, 1, 53), (9, 11, 1, 5)]
                self.check_random_stencils(seed, 2, rank=2, steps=None, sizes=sizes)

    def test_three_dimensions(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.check_shaped_stencil(seed, rank=3, sizes=[(203, 190, 70, 41), (20, 13, 40, 7)])

    def test_a_volume_on_the_chip(self):
        wishes = dict(boundary="mixed", scheme="swap", radius=1, real="float")
        self.check_random_stencils(SEEDS[0], 1, 3, 3, [(61, 50, 47, 40)], **wishes)
        self.assert_stays_on_chip((61, 50, 47, 40))

    def test_measuring_tunes_the_passes(self):
        source = ROOT / "benchmarks/stencils/seismic.cu"
        report = self.fuse(source, "--measure", "--args", "1500 40", "--stages", "stages")
        self.assertGreater(int(re.search(r"tuned among (\d+) forms", report)[1]), 5)
        self.assertEqual((self.folder / "stages" / "plan.yaml").read_text().count("tuned: true"), 1)
        self.assert_same_results(source, "seismic.new.cu", [(1500, 101)])

    def test_loops_that_the_host_interrupts(self):
        self.check_interrupted_loops([(1501, 1203, 45), (256, 300, 33)])

    def test_a_wait_for_a_copy_is_not_skipped(self):
        self.assertIn("become 1 pass", self.fuse(PROGRAMS / "late_reader.cu", "--steps", 3))
        self.assertRegex((self.folder / "late_reader.new.cu").read_text(), r"skips_wait_\d\(\) \? cudaSuccess")
        self.assert_same_results(PROGRAMS / "late_reader.cu", "late_reader.new.cu", [(4096, 40)])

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

    def test_measured_passes_are_kept(self):
        self.build(random_stencils.program(0, 1, has_interruptions=False, boundary="fixed", scheme="swap", radius=1))
        self.assertIn("_steps_", self.fuse(3001, 2000, 1, 400, flags=()))
        self.assertGreater(
            min(map(int, re.findall(r'"blocks": (\d+)', (self.folder / "the plan/plan.json").read_text()))), 200
        )
        self.assertGreater(self.apply(3001, 2000, 1, 131)["runs"], 0)


if __name__ == "__main__":
    if not shutil.which("nvcc"):
        skip_file("no nvcc")
    main(needs_gpu=True)
