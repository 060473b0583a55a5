"""Buffers that leave no room on the device for the copies that restore and check them."""

from support import LatheTest, main

SOURCE = """
__global__ void add_one(long n, int *y) { long i = blockIdx.x * 256L + threadIdx.x; if (i < n) y[i] += 1; }
void take_all_but(long spare_bytes) {
    static void *taken;
    size_t free_bytes, total_bytes;
    cudaMemGetInfo(&free_bytes, &total_bytes);
    if (!taken) cudaMalloc(&taken, free_bytes - spare_bytes);
}
"""

# The device fills up as the object loads, which is before any buffer is made.
CASE = """
host: full.cu:launch
args: {n: 1 << 27, y: "fill:n:5"}
expect: {y: "fill:n:%d"}
samples: 3
cache: warm
"""

LAUNCH = """
static int filled = (take_all_but(900L << 20), 1);
void launch(long n, int *y) { add_one<<<n / 256, 256>>>(n * filled, y); }
"""


class FullDevice(LatheTest):
    def test_copies_live_on_the_host(self):
        self.write("full.cu", SOURCE + LAUNCH)
        self.write("right.yaml", CASE % 6)
        self.write("wrong.yaml", CASE % 7)
        self.assertEqual(len(self.lathe_json("run", "right.yaml")["time"]["samples_ns"]), 3)
        self.assertEqual([finding["count"] for finding in self.lathe_json("run", "wrong.yaml", code=1)["findings"]], [1 << 27])


if __name__ == "__main__":
    main(needs_gpu=True)
