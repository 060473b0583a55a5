// What every product does first: it checks its arguments and settles the empty cases, as BLAS does.
#pragma once

#include "output.cuh"

namespace lathe {

constexpr int largest_dimension = 1 << 30, scale_threads = 256;

// All that is left of a product when k or alpha is zero.
template <typename T>
__global__ void __launch_bounds__(scale_threads) scale(const Problem<T> problem) {
    for (long long row = blockIdx.x; row < 1LL * problem.batches * problem.m; row += gridDim.x) {
        Output<T> output(problem, static_cast<int>(row / problem.m));
        output.alpha = {};
        for (int column = 2 * threadIdx.x; column < output.columns; column += 2 * scale_threads)
            output.store_pair(static_cast<int>(row % problem.m), column, make_float2(0, 0));
    }
}

template <typename T>
bool has_valid_shape(const Problem<T> &problem) {
    const auto fits = [](int size) { return size >= 0 && size <= largest_dimension / reals<T>; };
    if (!fits(problem.m) || !fits(problem.n) || !fits(problem.k) || !fits(problem.batches))
        return false;

    const int a_row = problem.op_a == Op::none ? problem.k : problem.m;
    const int b_row = problem.op_b == Op::none ? problem.n : problem.k;
    if (problem.lda < a_row || problem.ldb < b_row || problem.ldc < problem.n || problem.ld_addend < problem.n)
        return false;
    return !is_complex<T> || (!problem.bias && problem.activation == Activation::none);
}

// Gives `method` a prepared context and a problem that is valid, is not empty and has an addend.
template <typename T, typename Method>
cudaError_t run_product(Context &context, Problem<T> problem, Method method) {
    if (!problem.addend) {
        problem.addend = problem.c;
        problem.ld_addend = problem.ldc;
        problem.stride_addend = problem.stride_c;
    }
    if (!has_valid_shape(problem))
        return cudaErrorInvalidValue;

    context.last_method = GemmMethod::automatic;
    if (problem.m == 0 || problem.n == 0 || problem.batches == 0)
        return cudaSuccess;

    const bool only_scales = problem.k == 0 || (!problem.device_alpha && is_zero(problem.alpha));
    const bool has_inputs = problem.a && problem.b;
    const bool outputs_collide = problem.batches > 1 && problem.stride_c == 0;
    if (!problem.c || outputs_collide || (!only_scales && !has_inputs))
        return cudaErrorInvalidValue;

    LATHE_TRY(context.prepare());
    if (only_scales)
        return launch(scale<T>, {static_cast<unsigned>(context.multiprocessors) * 8, scale_threads}, context, problem);

    context.gemm_workspace.note_capture(context.stream);
    return method(context, problem);
}

} // namespace lathe
