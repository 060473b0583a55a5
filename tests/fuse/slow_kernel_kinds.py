"""Kernels with tiles, loops, functions and reductions fuse with their producers, and give the same bits."""

import shutil
import tempfile
from pathlib import Path

from applying import BuiltProgramTest
from support import ROOT, main

KERNELS = (ROOT / "tests/fuse/built_kernels.cu").read_text()


class KernelKinds(BuiltProgramTest):
    FLAGS = ()

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name) / "application"

    def setUp(self):
        super().setUp()
        if not self.built.exists():
            self.build(KERNELS, *self.FLAGS)
            shutil.copy(self.folder / "application", self.built)
        shutil.copy(self.built, self.folder)

    def assert_fused(self, *steps, has=(), lacks=()):
        for step in steps:
            with self.subTest(step):
                report = self.fuse(step)
                outcome = self.apply(step)
                self.assertEqual((outcome["launches_before"], outcome["launches_after"]), (12, 6), report)

                (kernel,) = self.folder.glob("the plan/kernels/*.cu")
                for pattern in has:
                    self.assertRegex(kernel.read_text(), pattern)
                for pattern in lacks:
                    self.assertNotRegex(kernel.read_text(), pattern)

    def test_tiles_become_plain_stencils(self):
        self.assert_fused("tile_with_halo", "tile_by_loop", "pencils", lacks=["__shared__", r"\bt200\b"])

    def test_a_flat_index_gets_rows_and_needs_no_division(self):
        self.assert_fused("flat_stencil", lacks=[r"t\d+ = .*(>> 6|/ 64)"])

    def test_a_table_of_directions_gives_a_stencil(self):
        self.assert_fused("lattice", lacks=[r"const int \*"])

    def test_copies_and_fills(self):
        self.assert_fused("copy", "fill")
        self.assertIn("cudaMemset: it starts or ends in the middle of an element", self.fuse("odd_fill"))

    def test_loops_become_axes(self):
        # Unrolled, each would store into its array dozens of times.
        self.assert_fused("strided_stencil", "strided_both_ways", "columns", lacks=[r"(?s)(\] = .*?){16}"])

    def test_functions_and_local_memory(self):
        self.assert_fused("waves", "wide_waves", "pick")

    def test_producers_fuse_into_reductions(self):
        self.assert_fused(
            "tree",
            "strided_shuffles",
            "greatest",
            "flag",
            "whole_sum",
            "receivers",
            has=["handed0 = !?t"],
            lacks=[r"\bt200\b"],
        )

    def test_the_report_says_why_a_consumer_stays_apart(self):
        self.assertIn("tree, then scale: one of them uses the result of a reduction", self.fuse("used_tree"))

    def test_what_only_looks_like_those_keeps_its_meaning(self):
        for step in ("running_sum", "strided_by_grid"):
            self.fuse(step)
            self.apply(step)
        self.assertIn("overrun: it uses what it loads from outside the array", self.fuse("overrun"))
        self.assertIn("ticket: it uses atomics whose outcome depends on the order", self.fuse("ticket"))

    def test_a_sum_that_varies_by_itself_is_fused_too(self):
        # On a CPU, whether the order of blocks varies depends on the machine's load.
        self.assertIn("1 launch in place of 2", self.fuse("rounded_sum", env={"POCL_MAX_PTHREAD_COUNT": "1"}))


if __name__ == "__main__":
    main()
