// Lathe's fastest matrix product and sum, for your own CUDA program. There is nothing to link.
//
//     lathe::Context context(stream);
//     lathe::gemm(context, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
//     lathe::sum(context, values, count, result);
//
// Compile as C++17 with -gencode=arch=compute_90a,code=sm_90a, and without --use_fast_math or -ftz=true. For any other
// target the FP32 product runs on the ordinary cores. All pointers are device pointers. A call queues its work on the
// context's stream and returns, and the same call on the same device gives the same bits. The calls are templates
// only so that a program compiles no kernel that it does not use.
#pragma once

#include "gemm/simt.cuh"
#include "sum.cuh"

#ifndef __LATHE_CC__
#include "gemm/bf16.cuh"
#include "gemm/split.cuh"
#endif

namespace lathe {

// C = alpha * A * B + beta * C in FP32. All are row-major: A is m by k, B is k by n, and rows lie lda, ldb and ldc
// elements apart. C must not overlap A or B, and is not read when beta is zero.
//
// Returns cudaErrorInvalidValue for a size that is negative or above 2^30, a leading dimension shorter than its row, or
// a null pointer, and cudaErrorNotSupported for GemmMethod::split_fp16 without Hopper.
template <int = 0>
cudaError_t gemm(Context &context, int m, int n, int k, float alpha, const float *a, long long lda, const float *b,
                 long long ldb, float beta, float *c, long long ldc, GemmMethod method = GemmMethod::automatic) {
    const Problem<float> problem = {m, n, k, alpha, a, lda, b, ldb, beta, c, ldc};
    return run_product(context, problem, [method](Context &ready, const Problem<float> &product) {
#ifndef __LATHE_CC__
        if (method == GemmMethod::automatic && ready.hopper &&
            split::estimate_microseconds(ready, product) < simt::choose(ready, product).microseconds) {
            const cudaError_t status = split::run(ready, product);
            if (status != cudaErrorMemoryAllocation) // The ordinary cores need no room for copies of A and B.
                return status;
        }
        if (method == GemmMethod::split_fp16)
            return split::run(ready, product);
#endif
        return method == GemmMethod::split_fp16 ? cudaErrorNotSupported : simt::run(ready, product);
    });
}

#ifndef __LATHE_CC__
// The same for BF16 matrices, summed in FP32. Returns cudaErrorNotSupported without Hopper.
template <int = 0>
cudaError_t gemm(Context &context, int m, int n, int k, float alpha, const __nv_bfloat16 *a, long long lda,
                 const __nv_bfloat16 *b, long long ldb, float beta, __nv_bfloat16 *c, long long ldc) {
    return run_product(context, Problem<__nv_bfloat16>{m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, bf16::run<>);
}
#endif

// Waits for the latest product, and says how much of it the range guard took away from the tensor cores.
inline cudaError_t last_repairs(const Context &context, Repairs &repairs) {
    repairs = {};
    if (context.last_method == GemmMethod::split_fp16)
        LATHE_TRY(cudaMemcpyAsync(&repairs, context.gemm_workspace.data(), sizeof repairs, cudaMemcpyDeviceToHost,
                                  context.stream));
    return cudaStreamSynchronize(context.stream);
}

// *result = the sum of `count` values, in one launch. The bits depend on the values alone, not on their address.
template <int = 0>
cudaError_t sum(Context &context, const float *values, size_t count, float *result) {
    return reduce::run(context, values, count, result);
}

} // namespace lathe
