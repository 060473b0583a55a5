// Where a thread stands in a grid of any shape. An id is one number, with x varying fastest; an index or position has
// three. D is the number of axes to consider; O and I are the same for the grid (outer) and the block (inner).
#ifndef KAT_ON_DEVICE_GRID_INFO_ANY_SHAPE_CUH
#define KAT_ON_DEVICE_GRID_INFO_ANY_SHAPE_CUH

#include <kat/on_device/grid_info/dimensions.cuh>

namespace kat {

namespace grid {
KAT_FD dimensions_t dimensions_in_blocks() {
    return {gridDim.x, gridDim.y, gridDim.z};
}
template <unsigned D = 3>
KAT_FD dimensions_t dimensions_in_threads() {
    return detail::first_axes<D>({gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}, 1);
}
template <unsigned D = 3>
KAT_FD unsigned num_blocks() {
    return unsigned(kat::size<D>(dimensions_in_blocks()));
}
KAT_FD position_t first_block_position() {
    return {0, 0, 0};
}
template <unsigned D = 3>
KAT_FD position_t last_block_position() {
    return detail::last_position<D>(dimensions_in_blocks());
}
KAT_FD bool is_linear() {
    return gridDim.y == 1 && gridDim.z == 1 && blockDim.y == 1 && blockDim.z == 1;
}
} // namespace grid

namespace block {
KAT_FD dimensions_t dimensions() {
    return {blockDim.x, blockDim.y, blockDim.z};
}
KAT_FD position_t position_in_grid() {
    return {blockIdx.x, blockIdx.y, blockIdx.z};
}
KAT_FD position_t index() {
    return position_in_grid();
}
template <unsigned D = 3>
KAT_FD unsigned id_in_grid() {
    return detail::row_major_linearization<D>(index(), grid::dimensions_in_blocks());
}
template <unsigned D = 3>
KAT_FD unsigned id() {
    return id_in_grid<D>();
}
template <unsigned D = 3>
KAT_FD unsigned size() {
    return unsigned(kat::size<D>(dimensions()));
}
template <unsigned D = 3>
KAT_FD unsigned num_warps() {
    return (size<D>() + warp_size - 1) / warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned num_full_warps() {
    return size<D>() / warp_size;
}
KAT_FD unsigned id_of_first_warp() {
    return 0;
}
template <unsigned D = 3>
KAT_FD unsigned id_of_last_warp() {
    return num_warps<D>() - 1;
}
KAT_FD position_t index_of_first_warp() {
    return {0, 0, 0};
}
KAT_FD position_t first_thread_position() {
    return {0, 0, 0};
}
template <unsigned D = 3>
KAT_FD position_t last_thread_position() {
    return detail::last_position<D>(dimensions());
}
template <unsigned D = 3>
KAT_FD bool is_first_in_grid() {
    return kat::equals<D>(index(), grid::first_block_position());
}
template <unsigned D = 3>
KAT_FD bool is_last_in_grid() {
    return kat::equals<D>(index(), grid::last_block_position<D>());
}
KAT_FD bool is_linear() {
    return blockDim.y == 1 && blockDim.z == 1;
}
} // namespace block

namespace grid {
template <unsigned D = 3>
KAT_FD unsigned num_warps_per_block() {
    return block::num_warps<D>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned num_warps() {
    return num_blocks<O>() * block::num_warps<I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned num_threads() {
    return num_blocks<O>() * block::size<I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned total_size() {
    return num_threads<O, I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned size_in_warps() {
    return num_warps<O, I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned size_in_threads() {
    return num_threads<O, I>();
}
} // namespace grid

namespace thread {
KAT_FD position_t position_in_block() {
    return {threadIdx.x, threadIdx.y, threadIdx.z};
}
KAT_FD position_t position() {
    return position_in_block();
}
KAT_FD position_t index_in_block() {
    return position_in_block();
}
KAT_FD position_t index() {
    return position_in_block();
}
template <unsigned D = 3>
KAT_FD unsigned id_in_block(position_t thread_position) {
    return detail::row_major_linearization<D>(thread_position, block::dimensions());
}
template <unsigned D = 3>
KAT_FD unsigned id_in_block() {
    return id_in_block<D>(position());
}
template <unsigned D = 3>
KAT_FD unsigned id() {
    return id_in_block<D>();
}

template <unsigned D = 3>
KAT_FD position_t position_in_grid(position_t block_position, position_t thread_position) {
    return detail::first_axes<D>({block_position.x * blockDim.x + thread_position.x,
                                  block_position.y * blockDim.y + thread_position.y,
                                  block_position.z * blockDim.z + thread_position.z},
                                 0);
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD position_t position_in_grid() {
    return position_in_grid(detail::first_axes<O>(block::index(), 0), detail::first_axes<I>(position(), 0));
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD position_t index_in_grid() {
    return position_in_grid<O, I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD position_t global_index() {
    return position_in_grid<O, I>();
}

// A block's threads have consecutive ids, so this is not the linearised position in the grid.
template <unsigned D = 3>
KAT_FD unsigned id_in_grid(unsigned block_id, unsigned thread_id) {
    return block_id * block::size<D>() + thread_id;
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned id_in_grid(position_t block_position, position_t thread_position) {
    return id_in_grid<I>(detail::row_major_linearization<O>(block_position, grid::dimensions_in_blocks()),
                         id_in_block<I>(thread_position));
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned id_in_grid() {
    return id_in_grid<O, I>(block::index(), position());
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned global_id() {
    return id_in_grid<O, I>();
}

template <unsigned D = 3>
KAT_FD bool is_first_in_block() {
    return kat::equals<D>(position(), block::first_thread_position());
}
template <unsigned D = 3>
KAT_FD bool is_last_in_block() {
    return kat::equals<D>(position(), block::last_thread_position<D>());
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD bool is_first_in_grid() {
    return block::is_first_in_grid<O>() && is_first_in_block<I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD bool is_last_in_grid() {
    return block::is_last_in_grid<O>() && is_last_in_block<I>();
}
template <unsigned D = 3>
KAT_FD bool is_first_in_warp() {
    return id<D>() % warp_size == 0;
}
// Lane 31, which a partial warp lacks.
template <unsigned D = 3>
KAT_FD bool is_last_in_warp() {
    return id<D>() % warp_size == warp_size - 1;
}
} // namespace thread

namespace warp {
enum : unsigned { first_lane = 0, last_lane = warp_size - 1 };
KAT_FD unsigned size() {
    return warp_size;
}
KAT_FD unsigned length() {
    return warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned id_in_block() {
    return thread::id<D>() / warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned id() {
    return id_in_block<D>();
}
template <unsigned D = 3>
KAT_FD unsigned index_in_block() {
    return id_in_block<D>();
}
template <unsigned D = 3>
KAT_FD unsigned index() {
    return id_in_block<D>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned id_in_grid() {
    return block::id<O>() * block::num_warps<I>() + id<I>();
}
template <unsigned O = 3, unsigned I = 3>
KAT_FD unsigned global_id() {
    return id_in_grid<O, I>();
}
template <unsigned D = 3>
KAT_FD unsigned id_of_first_lane() {
    return id<D>() * warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned index_in_block_of_first_lane() {
    return id_of_first_lane<D>();
}
template <unsigned D = 3>
KAT_FD unsigned global_id_of_first_lane() {
    return thread::id_in_grid<D>(block::id<D>(), id_of_first_lane<D>());
}
template <unsigned D = 3>
KAT_FD unsigned index_in_grid_of_first_lane() {
    return global_id_of_first_lane<D>();
}
// 32, or fewer in the last warp of a block that is no multiple of 32.
template <unsigned D = 3>
KAT_FD unsigned num_lanes() {
    const unsigned remaining = block::size<D>() - id_of_first_lane<D>();
    return remaining < warp_size ? remaining : unsigned(warp_size);
}
template <unsigned D = 3>
KAT_FD bool is_first_in_block() {
    return thread::id<D>() < warp_size;
}
template <unsigned D = 3>
KAT_FD bool is_last_in_block() {
    return id<D>() == block::id_of_last_warp<D>();
}
template <unsigned D = 3>
KAT_FD bool is_first_in_grid() {
    return block::is_first_in_grid<D>() && is_first_in_block<D>();
}
template <unsigned D = 3>
KAT_FD bool is_last_in_grid() {
    return block::is_last_in_grid<D>() && is_last_in_block<D>();
}
} // namespace warp

namespace lane {
enum : unsigned { half_warp_size = warp_size / 2 };
template <unsigned D = 3>
KAT_FD unsigned id(position_t thread_position) {
    return thread::id_in_block<D>(thread_position) % warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned id() {
    return thread::id<D>() % warp_size;
}
template <unsigned D = 3>
KAT_FD unsigned id_in_warp() {
    return id<D>();
}
template <unsigned D = 3>
KAT_FD unsigned index() {
    return id<D>();
}
template <unsigned D = 3>
KAT_FD unsigned index_in_warp() {
    return id<D>();
}
template <unsigned D = 3>
KAT_FD bool is_first() {
    return thread::is_first_in_warp<D>();
}
template <unsigned D = 3>
KAT_FD bool is_last() {
    return thread::is_last_in_warp<D>();
}
template <unsigned D = 3>
KAT_FD bool is_first_in_warp() {
    return is_first<D>();
}
template <unsigned D = 3>
KAT_FD bool is_last_in_warp() {
    return is_last<D>();
}
} // namespace lane

} // namespace kat

#endif
