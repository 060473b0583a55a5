"""Every rung of the two ladders at many shapes, and the checker's way with large matrices."""

from ladders import GEMM, REDUCE, LadderTest
from support import has_cuda_gpu, main


class Rungs(LadderTest):
    def test_gemm_at_awkward_sizes(self):
        report = self.assert_right("gemm", GEMM, ["131x127x37", "129x260x36"])
        self.assertRegex(report["sizes"][0]["kernels"][0]["notes"][0], "cuBLAS" if has_cuda_gpu() else "CLBlast")

    def test_reduce_at_awkward_sizes(self):
        self.assert_right("reduce", REDUCE, ["1", "70001"])

    def test_tile_edges_and_skinny_shapes(self):
        self.assert_right("gemm", GEMM, ["1", "127", "128", "129", "257x255x17", "1x1x4099", "4099x1x3", "1x4099x3"])
        self.assert_right("reduce", REDUCE, ["255", "256", "1023", "1025", "65537", "1048577", "16777259"])

    def test_pointers_off_alignment(self):
        self.assert_right_off_alignment(GEMM[1:], REDUCE)

    def test_a_wrong_entry_between_the_compared_rows_fails(self):
        runs = self.assert_only_sound_passes("faulty_gemm", "wrong_entry", "--sizes", "264000x65x126", "--timeout", 600)
        self.assertIn("row 1 of C", runs["wrong_entry"]["reason"])

    def test_one_dropped_value_fails_a_sum(self):
        self.assertIn("integers", self.assert_only_sound_passes("faulty_reduce")["drops_one"]["reason"])


main()
