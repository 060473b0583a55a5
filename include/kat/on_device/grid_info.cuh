// The scopes grid, block, warp, thread and lane: in `kat` for any shape, and in `kat::linear_grid` for one dimension.
//
// Each scope is one namespace that holds its ids, its collaborative functions and its sequence operations. cuda-kat's
// longer spellings (grid_info::warp, collaborative::warp, warp::collaborative) are aliases of it. What serves both
// families lives in an inline namespace `any_shape`, which the linear scope uses too.
#ifndef KAT_ON_DEVICE_GRID_INFO_CUH
#define KAT_ON_DEVICE_GRID_INFO_CUH

#include <kat/on_device/grid_info/any_shape.cuh>
#include <kat/on_device/grid_info/linear.cuh>

#define KAT_ALIAS_SCOPES(family)                                                                                       \
    namespace grid = family::grid;                                                                                     \
    namespace block = family::block;                                                                                   \
    namespace warp = family::warp;                                                                                     \
    namespace thread = family::thread;                                                                                 \
    namespace lane = family::lane

namespace kat {

namespace thread_block = block;
namespace grid_info {
KAT_ALIAS_SCOPES(::kat);
namespace thread_block = block;
} // namespace grid_info
namespace collaborative {
namespace block = ::kat::block;
namespace warp = ::kat::warp;
} // namespace collaborative
namespace block {
inline namespace any_shape {}
KAT_ALIAS_SCOPES(::kat);
namespace collaborative = ::kat::block;
} // namespace block
namespace warp {
inline namespace any_shape {}
namespace lane = ::kat::lane;
namespace collaborative = ::kat::warp;
} // namespace warp

namespace linear_grid {

namespace thread_block = block;
namespace grid_info {
KAT_ALIAS_SCOPES(::kat::linear_grid);
namespace thread_block = block;
} // namespace grid_info
namespace collaborative {
namespace grid = ::kat::linear_grid::grid;
namespace block = ::kat::linear_grid::block;
// No alias, because programs written for cuda-kat reopen it.
namespace warp {
using namespace ::kat::linear_grid::warp;
}
} // namespace collaborative
namespace grid {
KAT_ALIAS_SCOPES(::kat::linear_grid);
namespace collaborative = ::kat::linear_grid::grid;
} // namespace grid
namespace block {
using namespace ::kat::block::any_shape;
KAT_ALIAS_SCOPES(::kat::linear_grid);
namespace collaborative = ::kat::linear_grid::block;
} // namespace block
namespace warp {
using namespace ::kat::warp::any_shape;
namespace collaborative = ::kat::linear_grid::warp;
} // namespace warp

} // namespace linear_grid
} // namespace kat

#undef KAT_ALIAS_SCOPES

#endif
