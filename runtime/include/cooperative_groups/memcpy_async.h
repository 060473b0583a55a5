/* A group's copies. They are done at once, so waiting for them is a sync. */
#pragma once

#include "../cooperative_groups.h"

#ifdef __LATHE_DEVICE_CODE__
namespace cooperative_groups {
template <class Group, class T>
__LATHE_DEVICE void memcpy_async(const Group &group, T *to, size_t to_count, const T *from, size_t from_count) {
    for (size_t i = group.thread_rank(); i < min(to_count, from_count); i += group.size())
        to[i] = from[i];
}

template <class Group>
__LATHE_DEVICE void memcpy_async(const Group &group, void *to, const void *from, size_t size_bytes) {
    typedef int Word __attribute__((may_alias));
    if (((size_t)to | (size_t)from | size_bytes) % sizeof(Word))
        memcpy_async(group, (char *)to, size_bytes, (const char *)from, size_bytes);
    else
        for (size_t i = group.thread_rank(); i < size_bytes / sizeof(Word); i += group.size())
            ((Word *)to)[i] = ((const Word *)from)[i];
}

template <class Group>
__LATHE_DEVICE void wait(const Group &group) {
    group.sync();
}

template <unsigned Stages, class Group>
__LATHE_DEVICE void wait_prior(const Group &group) {
    group.sync();
}
} // namespace cooperative_groups
#endif
