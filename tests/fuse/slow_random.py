"""More random programs, the examples, and Oclgrind's race detector. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os
import shutil
import unittest

from fusing import EXAMPLES, LATHE_CC, FuseTest
from support import main


class Emulated(FuseTest):
    def test_random_programs(self):
        for seed in range(*map(int, os.environ.get("FUSE_SEEDS", "4:10").split(":"))):
            with self.subTest(seed=seed):
                self.check_random_program(seed, cases=12)

    def test_weather(self):
        self.fuse(EXAMPLES / "weather.cu")
        self.assert_same_results(EXAMPLES / "weather.cu", "weather.new.cu", [(100, 44, 12, 3)])


class OnOpenCl(FuseTest):
    compiler = LATHE_CC

    def test_random_programs(self):
        for seed in (1, 2):
            with self.subTest(seed=seed):
                self.check_random_program(seed, cases=5)

    def test_kernel_patterns(self):
        self.check_patterns("kernel_patterns", [(130, 70), (3, 1)])
        self.check_patterns("device_only", [(1000,)])

    @unittest.skipUnless(shutil.which("oclgrind"), "needs Oclgrind")
    def test_no_races_and_no_access_out_of_bounds(self):
        self.check_random_program(5, cases=4, sizes=[(70, 21, 3, 5)], launcher=["oclgrind", "--data-races", "--uniform-writes"])


if __name__ == "__main__":
    main()
