// The choice between the two FP32-accurate products on the tensor cores. Splitting beforehand (split.cuh) costs a pass
// over memory, but splitting on the way (streamed.cuh) is done again for every tile, and slows the multiplication.
#pragma once

#include "split.cuh"
#include "streamed.cuh"

namespace lathe {
namespace tensor_cores {

struct Choice {
    GemmMethod method;
    double microseconds; // infinite if neither can run the product
    size_t workspace_bytes;
};

// The faster of the methods that need at most `most_bytes` of workspace.
template <typename T>
Choice choose(const Context &context, const Problem<T> &problem, size_t most_bytes = ~size_t{0}) {
    Choice best = {GemmMethod::split_fp16, HUGE_VAL, 0};
    const auto consider = [&](const Choice &other) {
        if (other.microseconds < best.microseconds && other.workspace_bytes <= most_bytes)
            best = other;
    };

    const split::Choice beforehand = split::choose(context, problem);
    consider({GemmMethod::split_fp16, beforehand.microseconds, beforehand.workspace_bytes});
    if constexpr (!is_complex<T>) {
        const streamed::Choice on_the_way = streamed::choose(context, problem);
        consider({GemmMethod::streamed_fp16, on_the_way.microseconds, on_the_way.deal.partial_bytes});
    }
    return best;
}

template <typename T>
cudaError_t run(Context &context, const Problem<T> &problem, GemmMethod method) {
    if (method == GemmMethod::split_fp16)
        return split::run(context, problem);
    if constexpr (!is_complex<T>)
        return streamed::run(context, problem);
    else
        return cudaErrorNotSupported;
}

} // namespace tensor_cores
} // namespace lathe
