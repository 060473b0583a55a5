"""Builds and runs the self-checking CUDA programs of programs/."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import LatheTest

PROGRAMS = Path(__file__).resolve().parent / "programs"
SLOW = ["blas", "cub", "fft", "libcudacxx", "narrow", "nvrtc", "random", "thrust"]  # their kernels take long to build
QUICK = sorted(path.stem for path in PROGRAMS.glob("*.cu") if path.stem not in SLOW)


class ProgramTest(LatheTest):
    def check_programs(self, names, *compiler, launcher=(), environments=({},)):
        def check(name):
            self.run_program(*compiler, PROGRAMS / f"{name}.cu", "-o", name, "-lcuda", "-lcublas", "-lcublasLt", "-lcufft", "-lnvrtc", "-lcurand")
            for env in environments:
                done = self.run_program(*launcher, self.folder / name, env=env, timeout=1500)  # PoCL builds sorts slowly
                self.assertIn("passed\n", done.stdout)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for name, outcome in [(name, pool.submit(check, name)) for name in names]:
                with self.subTest(name):
                    outcome.result()
