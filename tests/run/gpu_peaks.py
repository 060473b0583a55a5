"""The peaks of tensor cores and of caches, which only a GPU has."""

from support import ROOT, LatheTest, main

PRODUCTS = """
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void products(float *out, int steps) {
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(a, 1.f), fill_fragment(b, 1.f), fill_fragment(sum, 0.f);
    for (int i = 0; i < steps; i++)
        mma_sync(sum, a, b, sum);
    store_matrix_sync(out + (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 256, sum, 16, mem_row_major);
}
"""


class Peaks(LatheTest):
    def test_tensor_cores(self):
        self.write("products.cu", PRODUCTS)
        flags = ("-a", "steps=1000,out=out:8192*256", "-b256", "-g1024", "--flops", "8192*steps*8192", "-n5")
        result = self.lathe_json("run", "products.cu", *flags)
        self.assertEqual(result["peak"]["arithmetic"], "FP16 tensor")
        self.assertLess(result["time"]["flops_per_second"], 1.05 * result["peak"]["flops_per_second"])

    def test_a_warm_cache_has_a_peak_of_its_own(self):
        case = ("run", ROOT / "examples/saxpy/saxpy.yaml", "-n5")
        self.assertEqual(self.lathe_json(*case, "-a", "n=1<<18", "--cache", "warm")["peak"]["level"], "cache")
        self.assertEqual(self.lathe_json(*case, "-a", "n=1<<26")["peak"]["level"], "memory")


if __name__ == "__main__":
    main(needs_gpu=True)
