"""The checks that only a GPU gets: patterns in shared memory, delayed and traced warps, and draws made by kernels."""

from support import LatheTest, main

SOURCE = """
__global__ void neighbours(int bug, const float *x, float *y) {
    __shared__ float tile[2][64];
    int t = threadIdx.x;
    tile[0][t] = 0;
    if (bug != 2 || t < 63) tile[1][t] = 0;
    __syncthreads();
    tile[0][t] = x[t];
    __syncthreads();
    float other = tile[0][63 - t];
    if (bug != 1) __syncthreads();
    y[t] = expf(other) + fminf(tile[1][t], 1);
    tile[0][t] = -1;
}
__global__ void rotate(int bug, const float *x, float *y) {
    __shared__ float tile[64];
    __shared__ volatile float sums[32];
    __shared__ int flag;
    int t = threadIdx.x;
    tile[t] = x[t];
    flag = 1;
    if (bug == 2) ((volatile float *)tile)[t - 2 * (int)blockDim.x] = 0;
    __syncthreads();
    float other = tile[t ^ 1];
    if (bug != 1) __syncwarp();
    tile[t] = other;
    __syncthreads();
    if (t < 32) {
        sums[t] = 0;
        sums[t] += sums[t ^ 1];
    }
    y[t] = tile[t] * flag;
}
__global__ void clamp_below(int bug, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = bug && x[i] == 0 ? 1 : fmaxf(x[i], 0);
}
"""
REFERENCES = """
import numpy as np
def neighbours(x): return np.exp(x[::-1].astype(float))
def rotate(x): return x[np.arange(64) ^ 1]
def clamp_below(x): return np.maximum(x, 0)
"""


class OnAGpu(LatheTest):
    def errors(self, kernel, bug, *flags):
        self.write("k.cu", SOURCE)
        self.write("ref.py", REFERENCES)
        answers = ("--reference", f"ref.py:{kernel}", "--check-budget", "600")
        result = self.lathe_json(
            "run", "k.cu", "-k", kernel, "-a", f"bug={bug}", *flags, *answers, "-n2", code=min(bug, 1)
        )
        return [finding["kind"] for finding in result["findings"] if finding["severity"] == "error"]

    def test_shared_memory_that_is_not_ready(self):
        flags = ("-a", "x=random:64,y=out:64", "-b64", "-g1")
        self.assertEqual(self.errors("neighbours", 0, *flags), [])
        self.assertTrue({"race", "mismatch", "uninitialized-read"} & {*self.errors("neighbours", 1, *flags)})
        self.assertTrue({"mismatch", "uninitialized-read"} & {*self.errors("neighbours", 2, *flags)})

    def test_faults_in_shared_memory_that_change_no_result(self):
        flags = ("-a", "x=random:64,y=out:64", "-b64", "-g1")
        self.assertEqual([self.errors("rotate", bug, *flags) for bug in range(3)], [[], ["race"], ["out-of-bounds"]])

    def test_draws_of_large_buffers(self):
        flags = ("--let", "n=1<<20", "-a", "x=random:n,y=out:n", "-b256", "-on")
        self.assertEqual(self.errors("clamp_below", 0, *flags), [])
        self.assertEqual(self.errors("clamp_below", 1, *flags), ["mismatch"])


if __name__ == "__main__":
    main(needs_gpu=True)
