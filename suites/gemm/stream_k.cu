// Rung 10: the most that the ordinary cores give. Copies bypass the registers, the sums sit in the right register
// banks, and the last round's tiles are shared out along K. The lesson is in <lathe/gemm/simt_tile.cuh> and simt.cuh.
#include <lathe/gemm/simt.cuh>

const char *gemm(int M, int N, int K, const float *A, const float *B, float *C) {
    static lathe::Context context;
    const lathe::Problem<float> problem = {M, N, K, 1, A, K, B, N, 0, C, N};
    const cudaError_t status = lathe::run_product(context, problem, lathe::simt::run<>);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
