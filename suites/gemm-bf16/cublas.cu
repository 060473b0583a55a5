// The baseline: the vendor's BF16 product with FP32 accumulation, in the same layout and output type.
#include <cstdio>
#include <cublas_v2.h>

const char *gemm(int M, int N, int K, const __nv_bfloat16 *A, const __nv_bfloat16 *B, __nv_bfloat16 *C,
                 char *lathe_note) {
    static cublasHandle_t handle;
    if (!handle && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
        return "cublasCreate failed";

    // Otherwise it may round partial sums to BF16.
    cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    int version = 0;
    cublasGetVersion(handle, &version);
    snprintf(lathe_note, 256, "cuBLAS %d.%d.%d", version / 10000, version / 100 % 100, version % 100);

    // The library is column-major, and a row-major C = A·B is a column-major Cᵀ = Bᵀ·Aᵀ.
    const float one = 1, zero = 0;
    const cublasStatus_t status =
        cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, &one, B, CUDA_R_16BF, N, A, CUDA_R_16BF, K, &zero, C,
                     CUDA_R_16BF, N, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return status == CUBLAS_STATUS_SUCCESS ? nullptr : "cublasGemmEx failed";
}
