// Rung 11: FP32 accuracy from the FP16 tensor cores. Each value is split into two halves, and three of their four
// products are formed. Splitting and the range guard are inside the time. The lesson starts in <lathe/gemm/split.cuh>.
#include <lathe/gemm/split.cuh>

const char *gemm(int M, int N, int K, const float *A, const float *B, float *C) {
    static lathe::Context context;
    const lathe::Problem<float> problem = {M, N, K, 1, A, K, B, N, 0, C, N};
    const cudaError_t status = lathe::run_product(context, problem, lathe::split::run<>);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
