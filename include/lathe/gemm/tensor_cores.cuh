// The choice among the FP32-accurate products on the tensor cores. Splitting an operand beforehand costs a pass over
// memory, but splitting it on the way is done again for every tile, and slows the multiplication. split.cuh does the
// first with both operands, streamed.cuh the second, and hybrid.cuh one of each.
#pragma once

#include "hybrid.cuh"
#include "split.cuh"
#include "streamed.cuh"

namespace lathe {
namespace tensor_cores {

struct Choice {
    GemmMethod method;
    double microseconds; // infinite if none can run the product
    size_t workspace_bytes;
};

// The fastest of the methods that need at most `most_bytes` of workspace.
template <typename T>
Choice choose(const Context &context, const Problem<T> &problem, size_t most_bytes = ~size_t{0}) {
    Choice best = {GemmMethod::split_fp16, HUGE_VAL, 0};
    const auto consider = [&](const Choice &other) {
        if (other.microseconds < best.microseconds && other.workspace_bytes <= most_bytes)
            best = other;
    };

    // split.cuh lacks the shortest run, but complex products have no other method.
    if (is_complex<T> || hopper::longest_run(problem) > hopper::shortest_run) {
        const split::Choice beforehand = split::choose(context, problem);
        consider({GemmMethod::split_fp16, beforehand.microseconds, beforehand.workspace_bytes});
    }
    if constexpr (!is_complex<T>) {
        const streamed::Choice on_the_way = streamed::choose(context, problem);
        consider({GemmMethod::streamed_fp16, on_the_way.microseconds, on_the_way.deal.partial_bytes});
        const hybrid::Choice one_of_each = hybrid::choose(context, problem);
        consider({GemmMethod::hybrid_fp16, one_of_each.microseconds, one_of_each.workspace_bytes});
    }
    return best;
}

template <typename T>
cudaError_t run(Context &context, const Problem<T> &problem, GemmMethod method) {
    if (method == GemmMethod::split_fp16)
        return split::run(context, problem);
    if constexpr (!is_complex<T>)
        return method == GemmMethod::hybrid_fp16 ? hybrid::run(context, problem) : streamed::run(context, problem);
    else
        return cudaErrorNotSupported;
}

} // namespace tensor_cores
} // namespace lathe
