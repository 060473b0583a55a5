/* Reductions over a tile or a coalesced group. Every member gets the result. */
#pragma once

#include "../cooperative_groups.h"

#ifdef __LATHE_DEVICE_CODE__
namespace cooperative_groups {
#define __LATHE_GROUP_OPERATOR(name, value)                                                                            \
    template <class T>                                                                                                 \
    struct name {                                                                                                      \
        __LATHE_DEVICE T operator()(T a, T b) const { return value; }                                                  \
    };
__LATHE_GROUP_OPERATOR(plus, a + b)
__LATHE_GROUP_OPERATOR(less, b < a ? b : a)
__LATHE_GROUP_OPERATOR(greater, a < b ? b : a)
__LATHE_GROUP_OPERATOR(bit_and, (a & b))
__LATHE_GROUP_OPERATOR(bit_or, a | b)
__LATHE_GROUP_OPERATOR(bit_xor, a ^ b)

template <unsigned Size, class T, class Operator>
__LATHE_DEVICE auto reduce(const thread_block_tile<Size> &tile, T value, Operator combine)
    -> decltype(combine(value, value)) {
    typedef decltype(combine(value, value)) Result;
    constexpr unsigned lanes = Size < 32 ? Size : 32;

    Result result = value;
#pragma unroll
    for (unsigned distance = lanes / 2; distance > 0; distance /= 2)
        result = combine(result, thread_block_tile<lanes>::shfl_xor(result, distance));
    if (Size <= 32)
        return result;

    __shared__ __align__(alignof(Result)) char storage[32 * sizeof(Result)];
    Result *partials = (Result *)storage + details::rank_in_block() / Size * (Size / 32);
    if (tile.thread_rank() % 32 == 0)
        partials[tile.thread_rank() / 32] = result;
    tile.sync();

    result = partials[0];
    for (unsigned warp = 1; warp < Size / 32; warp++)
        result = combine(result, partials[warp]);
    tile.sync();
    return result;
}

template <class T, class Operator>
__LATHE_DEVICE auto reduce(const coalesced_group &group, T value, Operator combine) -> decltype(combine(value, value)) {
    decltype(combine(value, value)) result = value;
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        auto other = group.shfl_down(result, distance);
        if (group.thread_rank() + distance < group.size())
            result = combine(result, other);
    }
    return group.shfl(result, 0);
}
} // namespace cooperative_groups
#endif
