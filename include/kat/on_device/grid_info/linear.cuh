// Where a thread stands in a one-dimensional grid. Only x is read; id, index and position are the same number.
#ifndef KAT_ON_DEVICE_GRID_INFO_LINEAR_CUH
#define KAT_ON_DEVICE_GRID_INFO_LINEAR_CUH

#include <kat/on_device/grid_info/dimensions.cuh>

namespace kat {
namespace linear_grid {

namespace block {
KAT_FD unsigned id_in_grid() {
    return blockIdx.x;
}
KAT_FD unsigned id() {
    return id_in_grid();
}
KAT_FD unsigned index_in_grid() {
    return id_in_grid();
}
KAT_FD unsigned index() {
    return id_in_grid();
}
KAT_FD unsigned position_in_grid() {
    return id_in_grid();
}
KAT_FD unsigned size() {
    return blockDim.x;
}
KAT_FD unsigned length() {
    return size();
}
KAT_FD unsigned num_threads() {
    return size();
}
KAT_FD unsigned num_warps() {
    return (size() + warp_size - 1) / warp_size;
}
KAT_FD unsigned num_full_warps() {
    return size() / warp_size;
}
KAT_FD unsigned index_of_first_thread() {
    return 0;
}
KAT_FD unsigned first_thread_position() {
    return 0;
}
KAT_FD unsigned index_of_first_warp() {
    return 0;
}
KAT_FD unsigned index_of_last_thread() {
    return size() - 1;
}
KAT_FD unsigned last_thread_position() {
    return size() - 1;
}
KAT_FD unsigned index_of_last_warp() {
    return num_warps() - 1;
}
KAT_FD unsigned index_of_last_full_warp() {
    return num_full_warps() - 1;
}
KAT_FD bool is_first_in_grid() {
    return id() == 0;
}
KAT_FD bool is_last_in_grid() {
    return id() == gridDim.x - 1;
}
KAT_FD bool is_linear() {
    return true;
}
KAT_FD dimensions_t dimensions() {
    return {size()};
}
// The whole grid's threads, as in cuda-kat.
KAT_FD dimensions_t dimensions_in_threads() {
    return {gridDim.x * size()};
}
} // namespace block

namespace grid {
KAT_FD unsigned num_blocks() {
    return gridDim.x;
}
KAT_FD unsigned dimensions_in_blocks() {
    return num_blocks();
}
KAT_FD unsigned num_warps_per_block() {
    return block::num_warps();
}
KAT_FD unsigned num_warps() {
    return num_blocks() * block::num_warps();
}
KAT_FD unsigned num_threads() {
    return num_blocks() * block::size();
}
KAT_FD unsigned total_size() {
    return num_threads();
}
KAT_FD unsigned index_of_first_block() {
    return 0;
}
KAT_FD unsigned first_block_position() {
    return 0;
}
KAT_FD unsigned index_of_last_block() {
    return num_blocks() - 1;
}
KAT_FD unsigned last_block_position() {
    return index_of_last_block();
}
KAT_FD unsigned first_last_position() {
    return index_of_last_block();
} // cuda-kat's spelling
} // namespace grid

namespace thread {
KAT_FD unsigned id_in_block() {
    return threadIdx.x;
}
KAT_FD unsigned id() {
    return id_in_block();
}
KAT_FD unsigned index_in_block() {
    return id_in_block();
}
KAT_FD unsigned index() {
    return id_in_block();
}
KAT_FD unsigned position_in_block() {
    return id_in_block();
}
KAT_FD unsigned position() {
    return id_in_block();
}
KAT_FD unsigned id_in_block(uint3 thread_position) {
    return thread_position.x;
}
KAT_FD unsigned index_in_block(uint3 thread_position) {
    return thread_position.x;
}
KAT_FD unsigned id_in_grid(unsigned block_id, unsigned thread_id) {
    return block_id * block::size() + thread_id;
}
KAT_FD unsigned index_in_grid(unsigned block_id, unsigned thread_id) {
    return id_in_grid(block_id, thread_id);
}
KAT_FD unsigned id_in_grid() {
    return id_in_grid(block::id(), id());
}
KAT_FD unsigned index_in_grid() {
    return id_in_grid();
}
KAT_FD unsigned global_id() {
    return id_in_grid();
}
KAT_FD unsigned global_index() {
    return id_in_grid();
}
KAT_FD unsigned block_stride_start_position(unsigned serialization_factor = 1) {
    return id_in_grid(serialization_factor * block::id(), id());
}
KAT_FD bool is_first_in_block() {
    return id() == 0;
}
KAT_FD bool is_last_in_block() {
    return id() == block::index_of_last_thread();
}
KAT_FD bool is_first_in_grid() {
    return block::is_first_in_grid() && is_first_in_block();
}
KAT_FD bool is_last_in_grid() {
    return block::is_last_in_grid() && is_last_in_block();
}
KAT_FD bool is_first_in_warp() {
    return id() % warp_size == 0;
}
// Lane 31, which a partial warp lacks.
KAT_FD bool is_last_in_warp() {
    return id() % warp_size == warp_size - 1;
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
KAT_FD unsigned id_in_block() {
    return thread::id() / warp_size;
}
KAT_FD unsigned id() {
    return id_in_block();
}
KAT_FD unsigned index_in_block() {
    return id_in_block();
}
KAT_FD unsigned index() {
    return id_in_block();
}
KAT_FD unsigned id_in_grid() {
    return block::id() * block::num_warps() + id();
}
KAT_FD unsigned index_in_grid() {
    return id_in_grid();
}
KAT_FD unsigned global_id() {
    return id_in_grid();
}
KAT_FD unsigned global_index() {
    return id_in_grid();
}
KAT_FD unsigned index_of_first_lane() {
    return id() * warp_size;
}
KAT_FD unsigned index_in_block_of_first_lane() {
    return index_of_first_lane();
}
KAT_FD unsigned global_index_of_first_lane() {
    return thread::id_in_grid(block::id(), index_of_first_lane());
}
KAT_FD unsigned index_in_grid_of_first_lane() {
    return global_index_of_first_lane();
}
// 32, or fewer in the last warp of a block that is no multiple of 32.
KAT_FD unsigned num_lanes() {
    const unsigned remaining = block::size() - index_of_first_lane();
    return remaining < warp_size ? remaining : unsigned(warp_size);
}
KAT_FD bool is_first_in_block() {
    return thread::id() < warp_size;
}
KAT_FD bool is_last_in_block() {
    return id() == block::index_of_last_warp();
}
KAT_FD bool is_first_in_grid() {
    return block::is_first_in_grid() && is_first_in_block();
}
KAT_FD bool is_last_in_grid() {
    return block::is_last_in_grid() && is_last_in_block();
}
} // namespace warp

namespace lane {
enum : unsigned { half_warp_size = warp_size / 2 };
KAT_FHD unsigned id_of(unsigned thread_id) {
    return thread_id % warp_size;
}
KAT_FHD unsigned id(unsigned thread_id) {
    return id_of(thread_id);
}
KAT_FD unsigned id() {
    return id_of(thread::id());
}
KAT_FD unsigned id_in_warp() {
    return id();
}
KAT_FD unsigned index() {
    return id();
}
KAT_FD unsigned index_in_warp() {
    return id();
}
KAT_FD bool is_first() {
    return thread::is_first_in_warp();
}
KAT_FD bool is_last() {
    return thread::is_last_in_warp();
}
KAT_FD bool is_first_in_warp() {
    return is_first();
}
KAT_FD bool is_last_in_warp() {
    return is_last();
}
KAT_FHD unsigned id_in_half_warp(unsigned thread_id) {
    return thread_id % half_warp_size;
}
KAT_FD unsigned id_in_half_warp() {
    return id_in_half_warp(thread::id());
}
KAT_FD unsigned index_in_half_warp() {
    return id_in_half_warp();
}
KAT_FD bool is_in_first_half_warp() {
    return id() < half_warp_size;
}
KAT_FD bool is_in_second_half_warp() {
    return !is_in_first_half_warp();
}
} // namespace lane

} // namespace linear_grid
} // namespace kat

#endif
