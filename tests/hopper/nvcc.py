"""Builds this folder's programs and the rungs with nvcc."""

import os
import shutil

from support import BUILD, ROOT

NVCC = shutil.which("nvcc", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"]))
HERE = ROOT / "tests" / "hopper"
HOPPER = "-gencode=arch=compute_90a,code=sm_90a"


def command(*words, target=HOPPER):
    return [NVCC, "-std=c++17", target, "-I", BUILD / "include", *words]
