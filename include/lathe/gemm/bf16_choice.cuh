#pragma once

#include "bf16.cuh"

namespace lathe {
namespace bf16 {

template <int = 0>
cudaError_t run(Context &context, const Problem<Value> &problem) {
    return cudaErrorNotSupported;
}

} // namespace bf16
} // namespace lathe
