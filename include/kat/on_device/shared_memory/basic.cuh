// The sizes of a block's shared memory, and typed pointers into its dynamic part.
#ifndef KAT_ON_DEVICE_SHARED_MEMORY_BASIC_CUH
#define KAT_ON_DEVICE_SHARED_MEMORY_BASIC_CUH

#include <kat/on_device/grid_info.cuh>
#include <kat/on_device/ptx/special_registers.cuh>

namespace kat {
namespace shared_memory {

using size_t = unsigned;
using offset_t = int;

// In bytes, rounded up to the unit in which the GPU allocates it.
KAT_FD size_t size() {
    return ptx::special_registers::total_smem_size();
}

namespace static_ {
KAT_FD size_t size() {
    return shared_memory::size() - ptx::special_registers::dynamic_smem_size();
}
} // namespace static_

namespace dynamic {

// In whole elements.
template <typename T = unsigned char>
KAT_FD size_t size() {
    return ptx::special_registers::dynamic_smem_size() / unsigned(sizeof(T));
}

// The start, which is the same for every T. Templates can use this where `extern __shared__ T x[]` would clash.
template <typename T>
KAT_FD T *proxy() {
    extern __shared__ __align__(1024) unsigned char kat_dynamic_shared_memory[];
    return reinterpret_cast<T *>(kat_dynamic_shared_memory);
}

// Each warp's part, in a linear block. Offsets count elements.
namespace warp_specific {
template <typename T>
KAT_FD T *contiguous(unsigned elements_per_warp, offset_t base_offset = 0) {
    return proxy<T>() + base_offset + elements_per_warp * linear_grid::warp::id();
}
// The caller steps by the number of warps.
template <typename T>
KAT_FD T *strided(offset_t base_offset = 0) {
    return contiguous<T>(1, base_offset);
}
} // namespace warp_specific

} // namespace dynamic

using dynamic::proxy;

} // namespace shared_memory

namespace linear_grid {
namespace shared_memory = ::kat::shared_memory;
}

} // namespace kat

#endif
