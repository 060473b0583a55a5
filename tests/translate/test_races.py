"""Races as users meet them: in `lathe run` with no flag, and in a whole program. test_hazards.c has the rules."""

from support import LatheTest, main

SOURCE = """
__global__ void shift(const float *x, float *y) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    BARRIER;
    y[threadIdx.x] = tile[threadIdx.x / 2];
}
"""

PROGRAM = """
int main() {
    float *memory;
    cudaMalloc(&memory, 512);
    shift<<<1, 64>>>(memory, memory + 64);
    return cudaDeviceSynchronize();
}
"""


class Races(LatheTest):
    def run_kernel(self, barrier, code):
        self.write("k.cu", SOURCE.replace("BARRIER", barrier))
        return self.lathe_json("run", "k.cu", "-a", "x=random:64,y=out:64", "-b", 64, "-g", 1, "-n", 1, code=code)

    def test_a_missing_barrier_fails_a_kernel_whose_values_are_right(self):
        (finding,) = self.run_kernel("", code=1)["findings"]
        self.assertEqual((finding["kind"], finding["line"]), ("race", 6))
        self.assertRegex(finding["message"], r"writes it at k\.cu:4, and thread 1 of block 0 reads it at k\.cu:6")

        self.assertTrue(self.run_kernel("__syncthreads()", code=0)["checks"]["races"]["complete"])

    def test_a_program_reports_its_races_on_request(self):
        self.write("k.cu", SOURCE.replace("BARRIER", "") + PROGRAM)
        self.lathe("cc", "k.cu", "-o", "k")
        self.assertEqual(self.run_program("./k").stderr, "")

        switches = {"LATHE_FIND_RACES": "1", "LATHE_DUMP_PASSES": "1", "TMPDIR": str(self.folder)}
        self.assertRegex(self.run_program("./k", env=switches).stderr, r"a race on .*k\.cu:4.*k\.cu:6")
        self.assertIn("sync: lockstep", (self.folder / "0-passes.txt").read_text())


main()
