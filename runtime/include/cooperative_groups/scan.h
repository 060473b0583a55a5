/* Scans over a tile of at most a warp, or a coalesced group. */
#pragma once

#include "reduce.h"

#ifdef __LATHE_DEVICE_CODE__
namespace cooperative_groups {
template <class Group, class T, class Operator = plus<T>>
__LATHE_DEVICE T inclusive_scan(const Group &group, T value, Operator combine = Operator()) {
    for (unsigned distance = 1; distance < group.size(); distance *= 2) {
        T earlier = group.shfl_up(value, distance);
        if (distance <= group.thread_rank())
            value = combine(earlier, value);
    }
    return value;
}

template <class Group, class T, class Operator = plus<T>>
__LATHE_DEVICE T exclusive_scan(const Group &group, T value, Operator combine = Operator()) {
    T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? earlier : T();
}
} // namespace cooperative_groups
#endif
