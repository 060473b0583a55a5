// Rung 0, the baseline: the vendor's SGEMM, with TF32 off. On OpenCL, CLBlast answers the same calls.
#include <cstdio>
#include <cublas_v2.h>
#ifndef CUBLAS_VER_MAJOR
#include <lathe_runtime.h>
#endif

const char *gemm(int M, int N, int K, const float *A, const float *B, float *C, char *lathe_note) {
    // Making a handle takes longer than a 1024³ product, so it is kept, as an application would keep it.
    static cublasHandle_t handle;
    if (!handle && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
        return "cublasCreate failed";
#ifndef __LATHE_CC__
    int version = 0;
    cublasGetVersion(handle, &version);
    snprintf(lathe_note, 256, "cuBLAS %d.%d.%d", version / 10000, version / 100 % 100, version % 100);
#else
    snprintf(lathe_note, 256, "%s", lathe_blas_library());
#endif
    // The library is column-major, and a row-major C = A·B is a column-major Cᵀ = Bᵀ·Aᵀ.
    const float one = 1, zero = 0;
    cublasStatus_t status = cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, N, M, K, &one, B, N, A, K, &zero, C, N);
    return status == CUBLAS_STATUS_SUCCESS ? nullptr : "cublasSgemm failed";
}
