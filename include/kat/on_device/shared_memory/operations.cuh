// Filling dynamic shared memory. The whole block calls, and no function here has a barrier.
#ifndef KAT_ON_DEVICE_SHARED_MEMORY_OPERATIONS_CUH
#define KAT_ON_DEVICE_SHARED_MEMORY_OPERATIONS_CUH

#include <kat/on_device/sequence_ops/block.cuh>
#include <kat/on_device/shared_memory/basic.cuh>

namespace kat {
namespace shared_memory {
namespace dynamic {

template <typename T>
KAT_FD void fill(const T &value, size_t length) {
    block::fill_n(proxy<T>(), length, value);
}
template <typename T>
KAT_FD void fill(const T &value) {
    dynamic::fill(value, size<T>());
}
template <typename T>
KAT_FD void zero(size_t length) {
    block::memzero_n(proxy<T>(), length);
}
template <typename T>
KAT_FD void zero() {
    zero<T>(size<T>());
}

// Returns the start of the copy.
template <typename T>
KAT_FD T *set_to_copy_of(const T *source, size_t length) {
    block::copy_n(source, length, proxy<T>());
    return proxy<T>();
}

} // namespace dynamic
} // namespace shared_memory
} // namespace kat

#endif
