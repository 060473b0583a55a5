// Loops in which a linear grid covers a range once. Positions are worked out in 64 bits, as a grid may have more than
// 2^32 threads.
#ifndef KAT_ON_DEVICE_COLLABORATION_GRID_CUH
#define KAT_ON_DEVICE_COLLABORATION_GRID_CUH

#include <kat/on_device/collaboration/warp.cuh>

namespace kat {
namespace linear_grid {
namespace grid {

template <typename F, typename Size = size_t>
KAT_FD void at_grid_stride(Size length, F f) {
    detail::strided_loop(size_t(block::id()) * block::size() + thread::id(), size_t(num_blocks()) * block::size(),
                         length, f);
}

namespace warp_per_input_element {
// All lanes of a warp get the same position.
template <typename F, typename Size = unsigned>
KAT_FD void at_grid_stride(Size length, F f) {
    detail::strided_loop(size_t(block::id()) * block::num_warps() + warp::id(),
                         size_t(num_blocks()) * block::num_warps(), length, f);
}
} // namespace warp_per_input_element

// Block b covers the b-th run of `serialization_factor` * block size positions. The grid must be large enough.
template <typename F, typename Size = size_t, bool AssumeLengthIsDivisibleByBlockSize = false,
          bool GridMayFullyCoverLength = true, typename SerializationFactor = unsigned>
KAT_FD void at_block_stride(Size length, F f, SerializationFactor serialization_factor = 1) {
    const size_t run = size_t(serialization_factor) * block::size(), start = run * block::id();
    const Size end = detail::is_negative(length) || size_t(length) < start + run ? length : Size(start + run);
    detail::strided_loop(start + thread::id(), size_t(block::size()), end, f);
}

} // namespace grid
} // namespace linear_grid
} // namespace kat

#endif
