// The GEMM checker, allowing for the rounding of C to BF16.
#include "../gemm/check.cuh"

#include <cuda_bf16.h>

const char *check(int M, int N, int K, const __nv_bfloat16 *A, const __nv_bfloat16 *B, const __nv_bfloat16 *C,
                  char *lathe_note) {
    // Tensor cores truncate as they add. On positive data that is a bias, for cuBLAS too, of about K / 10 roundings.
    const double allowance = 0x1p-8 + K / 4.0 * 0x1p-24;
    using gemm_check::row_major;
    return gemm_check::check(row_major(A, M, K), row_major(B, K, N), row_major(C, M, N), {false, allowance},
                             lathe_note);
}
