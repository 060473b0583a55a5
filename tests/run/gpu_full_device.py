"""A buffer that leaves no room on the device for the copies that restore and check it."""

from support import LatheTest, main

# The device fills up as the object loads, which is before any buffer is made.
SOURCE = """
__global__ void add_one(int *y) { y[blockIdx.x * 256 + threadIdx.x] += 1; }

static size_t free_bytes() { size_t free, total; cudaMemGetInfo(&free, &total); return free; }
static void *taken;
static cudaError_t filled = cudaMalloc(&taken, free_bytes() - (240 << 20));

const char *launch(int n, int *y) {
    add_one<<<n / 256, 256>>>(y);
    return filled != cudaSuccess || free_bytes() >= 4L * n ? "a copy would still fit" : nullptr;
}
"""


class FullDevice(LatheTest):
    def test_it_is_restored_from_the_host(self):
        self.write("full.cu", SOURCE)
        result = self.lathe_json("run", "--host", "full.cu:launch", "-a", "n=1<<25,y=fill:n:5", "--expect", "y=fill:n:6", "-n3", "--cache", "warm")
        self.assertEqual((result["findings"], result["accuracy"]["y"]["max_error"], len(result["time"]["samples_ns"])), ([], 0, 3))


if __name__ == "__main__":
    main(needs_gpu=True)
