"""A rate is held against the peak that applies to it."""

import re

from support import LatheTest, main

SCALE = 'extern "C" __global__ void scale(REAL *y) { y[blockIdx.x * blockDim.x + threadIdx.x] *= (REAL)1.5; }'


class Peaks(LatheTest):
    def flags(self, real):
        self.write("scale.cu", SCALE)
        return ("run", "scale.cu", f"-DREAL={real}", "-a", "y=random:4096", "-b256", "-o4096", "-n3")

    def test_the_arithmetic_is_the_codes_own(self):
        for real, arithmetic in (("float", "FP32"), ("double", "FP64")):
            peak = self.lathe_json(*self.flags(real), "--flops", "4096")["peak"]
            self.assertEqual(peak["arithmetic"], arithmetic)
            self.assertGreater(peak["flops_per_second"], 1e8)

    def test_an_impossible_rate_gets_no_share(self):
        summary = self.lathe(*self.flags("float"), "--flops", "1e15", "--bytes", "1e15").stdout
        self.assertEqual(len(re.findall(r"above the measured peak", summary)), 2)
        self.assertNotIn("% of", summary)


if __name__ == "__main__":
    main()
