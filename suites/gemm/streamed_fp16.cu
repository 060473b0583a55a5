// Rung 12: the same three products, with each value split on its way to the tensor cores. It saves rung 11's pass over
// memory, and so wins on flat, tall and deep shapes. The lesson starts in <lathe/gemm/streamed.cuh>.
#include <lathe/gemm/streamed.cuh>

const char *gemm(int M, int N, int K, const float *A, const float *B, float *C) {
    static lathe::Context context;
    const lathe::Problem<float> problem = {M, N, K, 1, A, K, B, N, 0, C, N};
    const cudaError_t status = lathe::run_product(context, problem, lathe::streamed::run<>);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
