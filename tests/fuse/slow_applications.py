"""Seeded random applications give the same bits under their plans. $FUSE_SEEDS, as FIRST:END, picks other seeds."""

import os

from applying import BuiltProgramTest
from support import main


class RandomApplications(BuiltProgramTest):
    def test_the_same_bits_in_fewer_launches(self):
        first, end = map(int, os.environ.get("FUSE_SEEDS", "0:10").split(":"))
        saved = 0
        for seed in range(first, end):
            with self.subTest(seed=seed):
                saved += self.try_random_application(seed)
        self.assertGreater(saved, 8 * (end - first))


if __name__ == "__main__":
    main()
