"""Edited kernels run in unchanged applications, which give the results that they gave without them."""

import json
import re
import sys

import yaml
from support import BIN, ROOT, main

sys.path.append(str(ROOT / "tests/capture"))
from test_capture import HERE, CaptureTest

SCALE = """__constant__ float bias;
__global__ void scale(int n, float factor, const float *x, float *y) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < %s; i += gridDim.x * blockDim.x) y[i] = %s;
}"""
FUSED = """__constant__ float bias;
__device__ int relaxations;
__global__ void fused(int n, float factor, float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) { y[i] = factor * x[i] + bias; x[i] = 0.5f * x[i] + y[i]; }
    if (i == 0) relaxations++;
}"""


class ApplyTest(CaptureTest):
    def apply(self, *flags, arguments=(), **settings):
        """Asserts that the application's output is its own, and returns the report's first row."""
        alone = self.run_program(self.application, *arguments, code=settings.get("code", 0))
        self.done = self.lathe("apply", *flags, "--json", "report.json", "--", self.application, *arguments, **settings)
        self.assertEqual(self.done.stdout, alone.stdout)
        return json.loads((self.folder / "report.json").read_text())["replacements"][0]

    def counts(self, *flags, **settings):
        self.row = self.apply(*flags, **settings)
        return self.row["runs"], self.row["checks"], self.row["declined"]


class Solver(ApplyTest):
    BUILD = [BIN / "cocl", HERE / "solver_application.cu"]

    def edit_scale(self, limit="n", value="factor * x[i] + bias"):
        if not (self.folder / "my cases").exists():
            self.capture("-k", "scale")
        self.write("edited.cu", SCALE % (limit, value))
        return "my cases/scale", "edited.cu"

    def fuse_step(self, *arguments):
        self.capture("--step", arguments=arguments)
        path = self.folder / "my cases/step/case.yaml"
        case = yaml.safe_load(path.read_text())
        scale = case["launches"][0]
        case["launches"] = [{**scale, "source": "fused.cu", "kernel": "fused"}]
        path.write_text(yaml.safe_dump(case))
        self.write("my cases/step/fused.cu", FUSED)
        return "my cases"


class Kernels(Solver):
    def test_a_wrong_replacement_stops_the_application_from_starting(self):
        done = self.lathe("apply", *self.edit_scale(value="factor * x[i]"), "--", self.application, code=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("expected", done.stderr)

    def test_bad_input(self):
        self.write("k.yaml", "{lathe: 1, source: k.cu, block: 1, grid: 1}")
        for words, message in (
            (["k.yaml", "true"], "after --"),
            (["k.yaml", "--", "true"], "not a captured case"),
            (["absent", "--", "true"], "no such case"),
            ([ROOT / "tests/formats/capture-1", "--", "true"], "capture it again"),
        ):
            self.assertIn(message, self.lathe("apply", *words, code=2).stderr)


class Sequences(Solver):
    def test_nothing_held_is_lost_or_reordered(self):
        case = self.fuse_step()
        self.assertEqual(self.counts(case, arguments=["peek", "tail"]), (9, 0, 0))
        self.assertEqual(self.counts(case, arguments=["graph"]), (12, 0, 0))
        self.assertEqual(self.counts(case, arguments=["shrink"]), (6, 0, 6))


class Trace(Solver):
    def test_only_launches_that_really_run_are_traced(self):
        self.apply(self.fuse_step(), arguments=["vanish"], env={"LATHE_TRACE": "1"})
        names = re.findall(r"^\[LAUNCH\] _Z\d([a-z]{5})", self.done.stderr, re.MULTILINE)
        self.assertEqual(names, ["start"] + ["fused"] * 12 + ["scale"])


class Shift(ApplyTest):
    BUILD = ["cc", HERE / "opencl_application.c", "-lOpenCL"]

    def edit_shift(self, old, new):
        self.write("headers/factor.h", "#define FACTOR 3\n")
        self.capture("-k", "shift", "--launch", "1")
        source = self.folder / "my cases/shift/kernel.cl"
        source.write_text(source.read_text().replace(old, new))
        return "my cases"


class OpenCl(Shift):
    def test_a_source_edited_in_place(self):
        case = self.edit_shift("* FACTOR + OFFSET", "* 3 + 0.5f")
        self.assertEqual(self.counts(case), (1, 0, 2))
        self.assertEqual(self.counts(case, "--require", "n > 0"), (1, 1, 1))
        self.assertIn("global offset", self.row["problem"])


if __name__ == "__main__":
    main()
