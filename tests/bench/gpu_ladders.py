"""The ladders at sizes that only a GPU reaches."""

from ladders import GEMM, REDUCE, LadderTest
from support import main


class Rungs(LadderTest):
    def test_more_than_2_to_the_31_elements(self):
        # In C, in A and in B.
        self.assert_right("gemm", GEMM, ["46349x46351x3", "2097169x3x1028", "3x2097172x1025"], "--data", "integers")
        self.assert_right("reduce", REDUCE + ["cub"], ["2147483659"], "--data", "integers")

    def test_odd_sizes(self):
        self.assert_right("gemm", GEMM, ["1", "127", "129", "1x1x4099", "1031x2053x1033"])
        self.assert_right_off_alignment(GEMM, REDUCE + ["cub"])

    def test_faults_in_a_large_product_fail(self):
        runs = self.assert_only_sound_passes("faulty_gemm", "--sizes", "2048x1024x1024")
        self.assertIn("row 1 of C", runs["wrong_entry"]["reason"])


main(needs_gpu=True)
