"""Seeded random applications give the same bits under their plans. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os
import re

import fake_cuda
from applying import BuiltProgramTest
from support import ROOT, main
from test_built_programs import SOLVER


class RandomApplications(BuiltProgramTest):
    def test_the_same_bits_in_fewer_launches(self):
        first, end = map(int, os.environ.get("FUSE_SEEDS", "0:6").split(":"))
        saved = 0
        for seed in range(first, end):
            with self.subTest(seed=seed):
                saved += self.try_random_application(seed)
        self.assertGreater(saved, 8 * (end - first))


class Solver(BuiltProgramTest):
    def setUp(self):
        super().setUp()
        self.build(SOLVER, "-DFACTOR=1")

    def test_launches_stay_held_across_a_wait_unless_the_host_can_see_their_memory(self):
        self.fuse("wait")
        self.assertEqual(self.apply("wait")["launches_after"], 6)
        self.assertEqual(self.apply("wait", "leave")["runs"], 3)
        self.assertEqual(self.apply("wait", "managed")["runs"], 0)

    def test_a_launch_has_run_before_the_clock_that_times_it_is_read(self):
        def order():
            self.apply("wait", "time", env={"LATHE_TRACE": "1"})
            return re.findall(r"\[LAUNCH\] \w*slope|slope ended", self.done.stderr)

        for recorded in (["wait"], ["wait", "time"]):
            with self.subTest(recorded):
                self.fuse(*recorded)
                self.assertEqual([line.endswith("ended") for line in order()][:2], [False, True])

    def test_a_clock_that_is_read_some_launches_after_a_wait_ends_the_pattern(self):
        self.fuse("wait", "step_time")
        outcome = self.apply("wait", "step_time")
        self.assertEqual((outcome["launches_before"], outcome["launches_after"]), (24, 12))

    def test_a_kernel_that_gives_other_bits_is_not_kept(self):
        report = self.lathe("fuse", "--force", "--into", "plan", "--", "./application", "race").stdout
        self.assertRegex(report, r"smear.*: .* other bits")
        self.assertFalse([path for path in self.folder.glob("plan/kernels/*.cu") if "smear" in path.read_text()])

    def test_only_what_is_faster_is_kept(self):
        report = self.fuse(flags=())
        self.assertRegex(report, r"time .* (1\.(?!0[01])|[2-9]\.|\d\d+\.)\d+x|no faster")
        self.assertIsNone(self.apply()["problem"])


class OnTheDriver(fake_cuda.FakeCudaTest, BuiltProgramTest):
    def test_ptx_that_is_handed_to_the_driver_becomes_a_graph(self):
        source = ROOT / "tests/apply/driver_application.c"
        self.run_program("cc", source, f"-L{fake_cuda.LIBRARIES}", "-lcuda", "-ldl", "-o", "application")
        self.assertIn("1 launch in place of 4, as one graph", self.fuse())

        self.assertEqual(self.apply("lookup")["runs"], 6)
        self.assertEqual(self.calls().count("cuGraphLaunch"), 6)
        self.assertEqual(self.apply("peek")["runs"], 3)
        self.assertIn("argument 2 of scale", self.apply("vary")["problem"])

        # A clock is read outside any call of the driver.
        self.fuse("waits")
        self.assertEqual(self.apply("waits")["runs"], 6)
        self.assertEqual(self.apply("waits", "timed")["runs"], 0)

        self.fuse("transfers")
        outcome = self.apply("transfers")
        self.assertEqual((outcome["launches_before"], outcome["launches_after"]), (48, 6))
        self.assertNotIn("cuMemsetD32Async", self.calls())
        self.assertEqual(self.apply("transfers", "peek")["runs"], 3)


if __name__ == "__main__":
    main()
