// TMA feeds a ring of stages, and wgmma multiplies them. The lesson starts in <lathe/gemm/bf16.cuh>.
#include <lathe/kernels.cuh>

const char *gemm(int M, int N, int K, const __nv_bfloat16 *A, const __nv_bfloat16 *B, __nv_bfloat16 *C) {
    static lathe::Context context;
    const cudaError_t status = lathe::gemm(context, M, N, K, 1, A, K, B, N, 0, C, N);
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
