"""What the tests of `lathe explain` share."""

import re
import shutil
from pathlib import Path

from support import ROOT, LatheTest

KERNELS = Path(__file__).with_name("kernels.cu")
PLANTED = ROOT / "benchmarks/explain/planted.cu"
HAS_NVCC = shutil.which("nvcc") is not None
BOTH = [KERNELS, "-k", "both", "-a", "n=8192,in=random:n*n,out=out:n*n", "-b", "32,32", "-o", "n,n"]


def line_with(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def planted_flags(name):
    return re.search(rf"^{name} ([^\n]*?)( =>.*)?$", PLANTED.with_suffix(".txt").read_text(), re.MULTILINE)[1].split()


def places(explanation):
    return [(cause["kind"], cause["line"]) for cause in explanation["causes"]]


class ExplainTest(LatheTest):
    def no_devices(self):
        """An environment in which nothing can run, so that only the counting does."""
        return {"OCL_ICD_VENDORS": str(self.folder / "no drivers"), "CUDA_VISIBLE_DEVICES": ""}

    def explain(self, *args, env=None, **settings):
        return self.lathe_json("explain", *args, env={**self.no_devices(), **(env or {})}, **settings)

    def counts(self, kernel, values, *shape):
        return self.explain(KERNELS, "-k", kernel, "-a", values, *shape)["counts"]
