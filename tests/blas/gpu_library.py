"""The preloaded library on a Hopper GPU: beside cuBLAS on random calls, and under PyTorch."""

import importlib.util
import json
import re
import sys
from statistics import mean

from hopper import nvcc
from support import ROOT, LatheTest, main, skip_file

JAX_PRODUCT = """
import jax.numpy, numpy
a, b = numpy.random.default_rng(1).standard_normal((2, 2048, 2048), numpy.float32)
exact = a[:64].astype(float) @ b.astype(float)
got = numpy.asarray(jax.numpy.matmul(a, b, precision="highest"))[:64]
print(numpy.linalg.norm(got - exact) / numpy.linalg.norm(exact))
"""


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
        self.assertGreaterEqual(taken, 0.85 * calls, report)  # all but the small products of the last layer
        self.assertLess(ours[-1], 0.7 * ours[0])

        def distance(losses):
            return mean(abs(a - b) for a, b in zip(plain, losses))

        # Both distances are rounding noise, so neither is always the smaller.
        self.assertLessEqual(distance(ours), 2 * distance(other_kernels))

    def test_tf32_stays_with_cublas(self):
        _, report = self.losses("--steps=2", "--tf32", under_lathe=True)
        self.assertIn("took 0 of", report)

    def test_jax(self):
        if not importlib.util.find_spec("jax"):
            self.skipTest("needs JAX")
        env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        done = self.lathe("apply", "--blas", "--", sys.executable, "-c", JAX_PRODUCT, env=env)
        self.assertLess(float(done.stdout), 3e-7)  # cuBLAS has 8e-7
        self.assertRegex(done.stderr, r"took [1-9]")


if __name__ == "__main__":
    if not nvcc.NVCC:
        skip_file("no nvcc")
    main(needs_gpu=True)
