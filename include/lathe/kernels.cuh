// Lathe's fastest matrix product and sum, for your own CUDA program. There is nothing to link.
//
//     lathe::Context context(stream);
//     lathe::gemm(context, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
//     lathe::sum(context, values, count, result);
//
// Compile as C++17 with -gencode=arch=compute_90a,code=sm_90a. For any other target the FP32 product runs on the
// ordinary cores. All pointers are device pointers. A call queues its work on the context's stream and returns, and the
// same call on the same device gives the same bits. The calls are templates only so that a program compiles no kernel
// that it does not use.
#pragma once

#include "gemm/simt.cuh"
#include "sum.cuh"

#ifndef __LATHE_CC__
#include "gemm/bf16_choice.cuh"
#include "gemm/tensor_cores.cuh"
#endif

namespace lathe {

// The fastest method whose workspace fits.
template <typename T>
cudaError_t run_fastest(Context &context, const Problem<T> &problem) {
#ifndef __LATHE_CC__
    const double simt_microseconds = simt::choose(context, problem).microseconds;
    tensor_cores::Choice choice = tensor_cores::choose(context, problem);
    while (choice.microseconds < simt_microseconds) {
        const cudaError_t status = tensor_cores::run(context, problem, choice.method);
        if (status != cudaErrorMemoryAllocation || choice.workspace_bytes == 0)
            return status;
        choice = tensor_cores::choose(context, problem, choice.workspace_bytes - 1);
    }
#endif
    return simt::run(context, problem);
}

// Any product that a Problem (gemm/problem.cuh) can state, for T = float or float2 (complex). C must not overlap A or
// B.
//
// Returns cudaErrorInvalidValue for a size that is negative or above 2^30, a leading dimension shorter than its row, or
// a null pointer, and cudaErrorNotSupported for a method that cannot run the product on this device.
template <typename T>
cudaError_t gemm(Context &context, const Problem<T> &problem, GemmMethod method = GemmMethod::automatic) {
    return run_product(context, problem, [method](Context &ready, const Problem<T> &checked) {
        if (method == GemmMethod::automatic)
            return run_fastest(ready, checked);
        if (method == GemmMethod::simt)
            return simt::run(ready, checked);
#ifdef __LATHE_CC__
        return cudaErrorNotSupported;
#else
        return tensor_cores::run(ready, checked, method);
#endif
    });
}

// C = alpha * A * B + beta * C in FP32. All are row-major: A is m by k, B is k by n, and rows lie lda, ldb and ldc
// elements apart. C is not read when beta is zero.
template <typename T = float>
cudaError_t gemm(Context &context, int m, int n, int k, float alpha, const float *a, long long lda, const float *b,
                 long long ldb, float beta, float *c, long long ldc, GemmMethod method = GemmMethod::automatic) {
    return gemm(context, Problem<T>{m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, method);
}

#ifndef __LATHE_CC__
// The same two for BF16 matrices, summed in FP32. They return cudaErrorNotSupported without Hopper.
template <int Unused = 0>
cudaError_t gemm(Context &context, const Problem<__nv_bfloat16> &problem) {
    return run_product(context, problem, bf16::run<Unused>);
}

template <int Unused = 0>
cudaError_t gemm(Context &context, int m, int n, int k, float alpha, const __nv_bfloat16 *a, long long lda,
                 const __nv_bfloat16 *b, long long ldb, float beta, __nv_bfloat16 *c, long long ldc) {
    return gemm<Unused>(context, Problem<__nv_bfloat16>{m, n, k, alpha, a, lda, b, ldb, beta, c, ldc});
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
