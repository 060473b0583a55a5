"""Seeded random applications give the same bits under their plans. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os

from applying import BuiltProgramTest
from support import main
from test_built_programs import SOLVER


class RandomApplications(BuiltProgramTest):
    def test_the_same_bits_in_fewer_launches(self):
        first, end = map(int, os.environ.get("FUSE_SEEDS", "0:10").split(":"))
        saved = 0
        for seed in range(first, end):
            with self.subTest(seed=seed):
                saved += self.try_random_application(seed)
        self.assertGreater(saved, 8 * (end - first))


class Waits(BuiltProgramTest):
    def setUp(self):
        super().setUp()
        self.build(SOLVER, "-DFACTOR=1")

    def test_launches_stay_held_across_a_wait_unless_the_host_can_see_their_memory(self):
        self.fuse("wait")
        self.assertEqual(self.apply("wait")["launches_after"], 12)
        self.assertEqual(self.apply("wait", "leave")["runs"], 7)
        self.assertEqual(self.apply("wait", "managed")["runs"], 0)

    def test_only_what_is_faster_is_kept(self):
        report = self.fuse(flags=())
        self.assertRegex(report, r"time .* (1\.(?!0[01])|[2-9]\.|\d\d+\.)\d+x|no faster")
        self.assertIsNone(self.apply()["problem"])


if __name__ == "__main__":
    main()
