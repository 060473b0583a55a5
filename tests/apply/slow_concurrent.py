"""A replacement with a workspace keeps what CUDA promises about streams, graphs and contexts."""

from support import BIN, ROOT, main
from test_apply import ApplyTest

APPLICATION = ROOT / "tests/apply/concurrent_application.cu"
STAGED = """__global__ void blend(float *out, const float *in, volatile float *staged) {
    for (int i = 0; i < 200; i++) staged[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x] = out[threadIdx.x] / 2 + staged[threadIdx.x];
}"""


class Contexts(ApplyTest):
    BUILD = [BIN / "cocl", APPLICATION]

    def counts_when(self, habit):
        self.capture(arguments=["once"])
        self.write("staged.cu", STAGED)
        return self.counts("my cases/blend", "staged.cu", "-a", "staged=scratch:256", arguments=[habit])

    def test_a_reset_takes_the_workspace_with_it(self):
        self.assertEqual(self.counts_when("reset"), (2, 0, 0))


if __name__ == "__main__":
    main()
