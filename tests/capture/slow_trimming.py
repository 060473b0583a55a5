"""A case holds what its launch touches, and not the pool around that."""

from support import main
from test_capture import HERE, CaptureTest
from test_steps import Solver


class Trimming(Solver):
    POOL = "large"

    def test_a_buffer_is_what_the_launch_touches(self):
        self.capture("-k", "twice", "--max-size", "1M", arguments=["pool"])
        sizes = {row["name"]: row["bytes"] for row in self.replay("twice")["arguments"] if row.get("bytes", 0) > 4}
        self.assertEqual(sizes, {"in0": 1 << 16, "out0": 1 << 16, "guard0": 1 << 14, "guard1": 1 << 14})

        self.write("plain.cu", "__global__ void twice(float *out0, const float *in0) { out0[I] = in0[I] * FACTOR; }")
        flags = ["-s", "plain.cu", "-D", "I=blockIdx.x*blockDim.x+threadIdx.x", "-b", "64", "-g", "256"]
        self.replay("twice", *flags, "-DFACTOR=2")
        self.lathe("run", "my cases/twice", *flags, "-DFACTOR=3", code=1)
        overrun = ["-DFACTOR=2; if (!threadIdx.x) out0[16384] = 0"]
        self.assertIn("guard1", self.lathe("run", "my cases/twice", *flags, *overrun, code=1).stderr)
        self.assertIn("ratio", self.lathe_json("compare", "my cases/twice", *flags[1:], "-DFACTOR=2", "-n8"))

    def test_an_output_that_already_holds_its_zeros(self):
        self.capture("-k", "clear", arguments=["pool"])
        sizes = {row["name"]: row.get("bytes") for row in self.replay("clear")["arguments"]}
        self.assertEqual(sizes["out0"], 1 << 16)

    def test_places_far_from_the_only_pointer(self):
        self.capture("-k", "append", "--max-size", "1M", arguments=["pool", self.POOL])
        sizes = [row["bytes"] for row in self.replay("append")["arguments"] if row.get("bytes", 0) > 4]
        self.assertEqual(len(sizes), 5)
        self.assertLess(sum(sizes), 300 << 10)

    def test_a_step_holds_what_its_launches_and_copies_touch(self):
        self.capture("--step", "--max-size", "2M", arguments=["pool", "steps", self.POOL])
        sizes = [row["bytes"] for row in self.replay("step")["arguments"] if row.get("bytes", 0) > 16 << 10]
        self.assertEqual(sorted(sizes), [68 << 10, 18 * 64 << 10])


class OpenCl(CaptureTest):
    BUILD = ["cc", HERE / "opencl_application.c", "-lOpenCL"]

    def test_a_buffer_ends_where_the_launch_does(self):
        self.write("headers/factor.h", "#define FACTOR 3\n")
        self.capture("-k", "shift", "--launch", "1", "--max-size", "1M", arguments=["pool"])
        self.assertEqual([row["bytes"] for row in self.replay("shift")["arguments"] if "bytes" in row], [8192])


if __name__ == "__main__":
    main()
