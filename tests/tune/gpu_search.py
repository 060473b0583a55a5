"""On the CUDA driver a fault spoils the context, and machine code can be compared."""

from support import LatheTest, main
from tuning_support import by

KERNEL = """
#if MODE == 1
#error mode 1 is unfinished
#endif
__global__ void add(int n, const int *x, int *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (MODE == 3)
        *(volatile int *)(size_t)(n / 1024 * 4) = 1;
    if (MODE == 4)
        __nanosleep(100000);
    if (i < n)
        y[i] += (MODE == 2 ? 3 : 2) * x[i];
}
"""


class OnTheGpu(LatheTest):
    def test_failures_are_recorded_and_equal_code_is_measured_once(self):
        self.write("add.cu", KERNEL)
        found = self.lathe_json("tune", "add.cu", "-a", "n=1<<20", "-a", "x=random:n:1:100", "-a", "y=random:n:0:100",
                                "-b", 256, "-o", "n", "--param", "MODE=0..5", "--strategy", "exhaustive", "--cuda")
        results = by(found, "MODE")
        self.assertEqual([results[mode]["status"] for mode in range(6)],
                         ["ok", "compile-failed", "check-failed", "launch-failed", "ok", "ok"])
        self.assertEqual(len(results[4]["samples_ns"]), 2)
        self.assertEqual(results[5]["same_as"], {"MODE": 0})
        self.assertEqual(found["best"], {"MODE": 0})


if __name__ == "__main__":
    main(needs_gpu=True)
