// The checker for FP32 row-major operands.
#include "check.cuh"

const char *check(int M, int N, int K, const float *A, const float *B, const float *C, int exact, char *lathe_note) {
    using gemm_check::row_major;
    return gemm_check::check(row_major(A, M, K), row_major(B, K, N), row_major(C, M, N), {exact != 0, 0}, lathe_note);
}
