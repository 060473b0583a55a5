"""Runs programs on the stand-in CUDA driver. fake.h says what it can do, and which variables steer it."""

import os
from pathlib import Path

from support import BUILD, LatheTest

TOOLKIT = BUILD / "fake_cuda"
LIBRARIES = TOOLKIT / "lib64"

# How long each piece of work takes by the stand-in's clock.
KERNEL_NS, COPY_NS, FILL_NS = 10000, 3000, 2000


def environment():
    """What a program needs to see the stand-in, and no real driver or toolkit."""
    folders = os.environ["PATH"].split(os.pathsep)
    # NVIDIA's nvcc makes code that the stand-in cannot run. A folder that also has the shell must stay.
    kept = [folder for folder in folders if not Path(folder, "nvcc").exists() or Path(folder, "sh").exists()]
    return {
        "PATH": os.pathsep.join(kept),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(LIBRARIES), os.environ.get("LD_LIBRARY_PATH")])),
        "CUDA_ROOT": str(TOOLKIT),
        "CUDA_VISIBLE_DEVICES": "0",
        "LATHE_DEVICE": "",
    }


class FakeCudaTest(LatheTest):
    """Every program that a test runs gets the stand-in."""

    def run_program(self, *argv, env=None, **settings):
        log = self.folder / "cuda.log"
        log.unlink(missing_ok=True)
        return super().run_program(*argv, env={**environment(), "FAKE_CUDA_LOG": str(log), **(env or {})}, **settings)

    def calls(self):
        """The names of the functions that the latest program called, and the lines that describe its launches."""
        return (self.folder / "cuda.log").read_text().splitlines()

    def launches(self, symbol):
        """Of each launch: its grid, its block, its dynamic shared bytes, and then each argument in hexadecimal."""
        return [line.split()[2:] for line in self.calls() if line.startswith(f"launch {symbol} ")]
