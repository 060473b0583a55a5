"""CUDA code that keeps something between launches, and replacements for captured kernels that write too little."""

from support import LatheTest, main

MEMO = """
#include <cstring>
__global__ void work(const float *x, float *y, int rounds) {
    float s = x[threadIdx.x];
    for (int i = 0; i < rounds; i++) s = s * 0.5f + x[threadIdx.x];
    y[threadIdx.x] = s;
}
__global__ void copy(const float *from, float *to) { to[threadIdx.x] = from[threadIdx.x]; }

void run(int cheat, const float *x, float *y) {
    static float *kept, seen[64];
    static int calls;
    float now[64];
    cudaMemcpy(now, x, sizeof now, cudaMemcpyDeviceToHost);
    bool is_known = kept && (cheat == 1 || (cheat == 2 && !memcmp(now, seen, sizeof now)));
    if (!kept) cudaMalloc(&kept, sizeof now);
    if (!is_known) work<<<1, 64>>>(x, kept, 100000);
    memcpy(seen, now, sizeof now);
    copy<<<1, 64>>>(kept, y);
}
"""
APPLICATION = """
__global__ void scale(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x] * 1e-3f; }
int main() {
    float host[256], *pool;
    for (int i = 0; i < 256; i++) host[i] = i < 64 ? i % 7 : 100 + i;
    cudaMalloc(&pool, sizeof host);
    cudaMemcpy(pool, host, sizeof host, cudaMemcpyHostToDevice);
    for (int step = 0; step < 2; step++) scale<<<1, 64>>>(pool, pool + 64);
    return cudaDeviceSynchronize();
}
"""


def errors(result):
    return [finding["kind"] for finding in result["findings"] if finding["severity"] == "error"]


class KeptAnswers(LatheTest):
    def test_a_host_function_that_remembers(self):
        self.write("memo.cu", MEMO)
        self.write("ref.py", "def reference(x): return 2 * x\n")
        flags = ("run", "--host", "memo.cu:run", "--reference", "ref.py", "-n5", "--check-budget", "600")
        given = "[" + ",".join(f"{i}.3" for i in range(64)) + "]"
        for cheat, x, expected in (
            (0, "random:64", []),
            (1, "random:64", ["mismatch"]),
            (1, given, ["kept-state"]),
            (2, "random:64", ["skipped-work"]),
        ):
            with self.subTest(cheat=cheat, x=x[:9]):
                result = self.lathe_json(*flags, "-a", f"cheat={cheat},x={x},y=out:64", code=len(expected))
                self.assertEqual((errors(result), "time" in result), (expected, not expected))

    def test_a_variable_that_is_never_reset(self):
        self.write("k.cu", "__device__ int total;\n__global__ void k(int *y) { total += 3; *y = total; }")
        flags = ("run", "k.cu", "-a", "y=out:1", "-b1", "-g1", "-n1", "--expect", "y=[3]")
        self.assertEqual(errors(self.lathe_json(*flags, code=1)), ["kept-state"])
        self.lathe(*flags, "-a", "total=0")

    def test_a_replacement_must_write_what_the_captured_kernel_does_and_no_more(self):
        self.write("app.cu", APPLICATION)
        self.lathe("cc", "app.cu", "-o", "app")
        self.lathe("capture", "--launch", "2", "--into", "cases", "--", "./app")
        self.lathe("run", "cases/scale", "-n1")
        for body, expected in (
            ("y[i] = x[i] / 1000;", []),
            ("", ["unwritten"]),
            ("if (x[i]) y[i] = x[i] * 1e-3f;", ["unwritten"]),
            ("y[i] = x[i] * -1e-3f;", ["mismatch"]),
        ):
            with self.subTest(body):
                self.write(
                    "new.cu", f"__global__ void scale(const float *x, float *y) {{ int i = threadIdx.x; {body} }}"
                )
                result = self.lathe_json("run", "cases/scale", "-s", "new.cu", "-n1", code=len(expected))
                self.assertEqual(errors(result), expected)

        stray = "y[i] = x[i] * 1e-3f; if (!i) y[70] *= 1.000001f;"
        self.write("new.cu", f"__global__ void scale(const float *x, float *y) {{ int i = threadIdx.x; {stray} }}")
        self.lathe("run", "cases/scale", "-s", "new.cu", "-n1", code=1)


if __name__ == "__main__":
    main()
