// The positions that each at_*_stride loop gives the calling thread, as ranges: `for (auto i : grid_stride(n))`.
#ifndef KAT_ON_DEVICE_RANGES_CUH
#define KAT_ON_DEVICE_RANGES_CUH

#include <kat/on_device/grid_info.cuh>
#include <kat/ranges.hpp>

namespace kat {
namespace detail {

// `first` and `stride` may be too large for the length's type; either then ends the range.
template <typename Size, typename Index>
KAT_FD ranges::strided<promoted_size_t<Size>> share_of(Index first, Index stride, Size length) {
    using Position = promoted_size_t<Size>;
    using Wide = make_unsigned_t<common_type_t<Position, Index>>;
    const Wide end = detail::is_negative(length) ? 0 : Wide(length);
    const bool may_not_fit = sizeof(Index) > sizeof(Position);
    return {Position(may_not_fit && first > end ? end : first), Position(end),
            Position(may_not_fit && stride > end ? end : stride)};
}

} // namespace detail

namespace ranges {
template <typename Size>
KAT_FD auto warp_stride(Size length) {
    return detail::share_of(lane::id(), warp::num_lanes(), length);
}
template <typename Size>
KAT_FD auto block_stride(Size length) {
    return detail::share_of(thread::id(), block::size(), length);
}
} // namespace ranges

namespace linear_grid {
namespace ranges {

using kat::ranges::simple;
using kat::ranges::strided;

template <typename Size>
KAT_FD auto warp_stride(Size length) {
    return detail::share_of(lane::id(), warp::num_lanes(), length);
}
template <typename Size>
KAT_FD auto block_stride(Size length) {
    return detail::share_of(thread::id(), block::size(), length);
}
template <typename Size>
KAT_FD auto grid_stride(Size length) {
    return detail::share_of(size_t(block::id()) * block::size() + thread::id(),
                            size_t(grid::num_blocks()) * block::size(), length);
}

namespace warp_per_input_element {
template <typename Size>
KAT_FD auto grid_stride(Size length) {
    return detail::share_of(size_t(block::id()) * block::num_warps() + warp::id(),
                            size_t(grid::num_blocks()) * block::num_warps(), length);
}
} // namespace warp_per_input_element

} // namespace ranges
} // namespace linear_grid
} // namespace kat

#endif
