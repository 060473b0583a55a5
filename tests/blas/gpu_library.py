"""The preloaded library on a Hopper GPU: beside cuBLAS on random calls, and under PyTorch."""

import importlib.util
import json
import re
import sys
from statistics import mean

from hopper import nvcc
from support import ROOT, LatheTest, main, skip_file


class LibraryTest(LatheTest):
    def setUp(self):
        super().setUp()
        capability = self.run_program("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").stdout
        if capability.split()[0] != "9.0":
            self.skipTest("needs Hopper")

    def losses(self, *options, under_lathe=False):
        if not importlib.util.find_spec("torch"):
            self.skipTest("needs PyTorch")
        command = [sys.executable, ROOT / "benchmarks/blas/train.py", "--layers=2", "--batch=4", *options]
        done = self.lathe("apply", "--blas", "--", *command) if under_lathe else self.run_program(*command)
        return json.loads(done.stdout)["losses"], done.stderr

    def test_random_calls(self):
        self.run_program(
            *nvcc.command("-O1", ROOT / "tests/blas/compare.cu", "-o", "compare", "-lcublas", "-lcublasLt")
        )
        for part in ("streams", "bad-input", "real", "complex", "reset"):
            with self.subTest(part):
                self.assertIn("0 failures", self.lathe("apply", "--blas", "--", "./compare", part).stdout)

    def test_training_follows_fp32(self):
        plain, _ = self.losses("--steps=200")
        other_kernels, _ = self.losses("--steps=200", "--pieces=2")
        ours, report = self.losses("--steps=200", under_lathe=True)
        taken, calls = map(int, re.search(r"took (\d+) of (\d+)", report).groups())
        self.assertEqual(taken, calls, report)
        self.assertLess(ours[-1], 0.7 * ours[0])

        def distance(losses):
            return mean(abs(a - b) for a, b in zip(plain, losses))

        # Both distances are rounding noise, so neither is always the smaller.
        self.assertLessEqual(distance(ours), 2 * distance(other_kernels))

    def test_tf32_stays_with_cublas(self):
        _, report = self.losses("--steps=2", "--tf32", under_lathe=True)
        self.assertIn("took 0 of", report)


if __name__ == "__main__":
    if not nvcc.NVCC:
        skip_file("no nvcc")
    main(needs_gpu=True)
