// Rung 13: the call that a user's program makes. By the shape, it picks rung 10, 11 or 12, or a hybrid of the last two.
#include <lathe/kernels.cuh>

#include <cstring>

const char *gemm(int M, int N, int K, const float *A, const float *B, float *C, char *lathe_note) {
    static lathe::Context context;
    const cudaError_t status = lathe::gemm(context, M, N, K, 1, A, K, B, N, 0, C, N);
    strcpy(lathe_note, context.last_method == lathe::GemmMethod::simt ? "FP32" : "2×FP16, emulated");
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
