"""Replacements through the CUDA driver: nvcc's programs with either runtime, graphs, and Triton."""

import importlib.util
import sys

import slow_concurrent
import slow_guards
import slow_probes
import test_apply
import test_driver_route
from support import LatheTest, main
from test_apply import HERE

NVCC = ["nvcc", "-arch=native"]
SCALED = """__global__ void scaled(const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = 2 * x[i];
}"""
SCRIPT = """import torch, triton, triton.language as tl
@triton.jit
def doubled(x, y):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, 2 * tl.load(x + i))
x = torch.arange(4096.0, device="cuda")
for step in range(8):
    y = torch.empty_like(x)
    doubled[(16,)](x + step, y, num_warps=4)
    print(y.sum().item())
"""


class StaticRuntime(test_apply.Kernels):
    BUILD = [*NVCC, HERE / "solver_application.cu"]


class Guards(slow_guards.Guards):
    BUILD = [*NVCC, HERE / "solver_application.cu"]


class Probes(slow_probes.Probes):
    BUILD = [*NVCC, slow_probes.APPLICATION]


class Concurrent(slow_concurrent.Contexts):
    BUILD = [*NVCC, slow_concurrent.APPLICATION]

    def test_branches_of_a_graph_take_turns_with_a_workspace(self):
        self.assertEqual(self.counts_when("fork"), (16, 0, 0))

    def test_a_disabled_node_stays_so_after_an_update(self):
        self.assertEqual(self.counts_when("disabled"), (0, 0, 2))
        self.assertIn("disables one", self.capture(arguments=["disabled"], code=2).stderr)

    def test_launches_of_a_graph_stay_in_order_across_streams(self):
        alone = self.run_program(self.application, "streams").stdout
        self.assertEqual(self.capture("-k", "blend", "--launch", "2", arguments=["streams"]).stdout, alone)

    def test_a_check_does_not_wait_for_ever(self):
        self.assertEqual(self.counts_when("blocked"), (200, 0, 0))

    def test_a_capture_does_not_wait_for_ever(self):
        alone = self.run_program(self.application, "blocked").stdout
        done = self.capture("--launch", "100-103", arguments=["blocked"], code=2)
        self.assertEqual(done.stdout, alone)
        self.assertIn("may be waiting for the application", done.stderr)
        self.assertEqual(len(self.cases()), 1)


class SharedRuntime(test_apply.Sequences):
    BUILD = [*NVCC, "-cudart", "shared", HERE / "solver_application.cu"]


class PerThreadStreams(test_apply.Sequences):
    BUILD = [*NVCC, "-default-stream", "per-thread", HERE / "solver_application.cu"]


class DriverApi(test_driver_route.Driver):
    BUILD = [*NVCC, test_driver_route.APPLICATION, "-lcuda", "-lnvrtc"]

    def test_launches_inside_graphs(self):
        self.check_launches_inside_graphs()

    def test_a_changing_value_of_unknown_type(self):
        self.check_a_changing_value_of_unknown_type()

    def test_a_kernel(self):
        self.check_a_kernel()

    def test_a_sequence(self):
        self.check_a_sequence()


class Triton(LatheTest):
    def test_a_replacement_without_the_hidden_parameters(self):
        if not importlib.util.find_spec("triton"):
            self.skipTest("PyTorch and Triton are not installed")
        application = ["--", sys.executable, self.write("script.py", SCRIPT)]
        alone = self.lathe("capture", "-k", "doubled", "--into", "cases", *application).stdout

        self.write("scaled.cu", SCALED)
        done = self.lathe("apply", "cases/doubled", "scaled.cu:scaled", "-b", "256", *application)
        self.assertEqual(done.stdout, alone)
        self.assertIn("ran 8 times", done.stderr)


if __name__ == "__main__":
    main(needs_gpu=True)
