"""Builds and runs the self-checking CUDA programs of programs/."""

from pathlib import Path

from support import LatheTest

PROGRAMS = Path(__file__).resolve().parent / "programs"
SLOW = ["blas", "narrow", "random"]  # their kernels take long to build
QUICK = sorted(path.stem for path in PROGRAMS.glob("*.cu") if path.stem not in SLOW)


class ProgramTest(LatheTest):
    def check_programs(self, names, *compiler, launcher=()):
        for name in names:
            with self.subTest(name):
                self.run_program(*compiler, PROGRAMS / f"{name}.cu", "-o", name, "-lcuda", "-lcublas")
                self.assertIn("passed\n", self.run_program(*launcher, self.folder / name).stdout)
