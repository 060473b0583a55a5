"""More random programs, the examples, and Oclgrind's race detector."""

import shutil
import unittest

from fusing import EXAMPLES, SIZES, FuseTest
from support import main


class Random(FuseTest):
    def test_random_programs(self):
        # Seed 2 has flat indices, which take the fused path only at whole blocks; its other sizes test the way back.
        for seed, sizes in ((1, SIZES), (2, [(96, 46, 6, 8), *SIZES])):
            with self.subTest(seed=seed):
                self.check_random_program(seed, cases=6, sizes=sizes)

    def test_kernel_patterns(self):
        self.check_patterns("kernel_patterns", [(130, 70), (3, 1)])

    def test_weather(self):
        self.fuse(EXAMPLES / "weather.cu")
        self.assert_same_results([EXAMPLES / "weather.cu"], ["weather.new.cu"], [(100, 44, 12, 3)])

    @unittest.skipUnless(shutil.which("oclgrind"), "needs Oclgrind")
    def test_no_races_and_no_access_out_of_bounds(self):
        self.check_random_program(5, cases=4, sizes=[(70, 21, 3, 5)], launcher=["oclgrind", "--data-races", "--uniform-writes"])


if __name__ == "__main__":
    main()
