// What warps do to data that the whole grid shares.
#ifndef KAT_ON_DEVICE_SEQUENCE_OPS_GRID_CUH
#define KAT_ON_DEVICE_SEQUENCE_OPS_GRID_CUH

#include <kat/on_device/collaboration/grid.cuh>
#include <kat/on_device/sequence_ops/warp.cuh>

namespace kat {

namespace warp_to_grid {
// The warp reserves room with one atomic add, and copies its fragment there. Warps land in any order, with no gaps.
template <typename T, typename Size = size_t>
KAT_FD void append_to_global_memory(T *output, Size *output_length, const T *fragment,
                                    detail::identity_t<Size> fragment_length) {
    const Size offset = warp::have_first_lane_compute([=] { return atomic::add(output_length, fragment_length); });
    warp::copy_n(fragment, fragment_length, output + offset);
}
} // namespace warp_to_grid

namespace collaborative {
namespace warp_to_grid = ::kat::warp_to_grid;
}

} // namespace kat

#endif
