// grid_info.cuh, in every spelling, and the loops and ranges that are built on it.
#include "probe.cuh"

#include <kat/on_device/collaboration/block.cuh>
#include <kat/on_device/collaboration/grid.cuh>
#include <kat/on_device/ranges.cuh>

#ifdef __CUDA_ARCH__
// All synonyms must agree; the first one's value is then the answer.
template <typename T, typename... Ts>
__device__ u64 all(T first, Ts... rest) {
    const u64 others[] = {canonical(rest)...};
    for (u64 other : others)
        if (other != canonical(first))
            return 0xBAD;
    return canonical(first);
}
__device__ uint3 axes(kat::dimensions_t dims) {
    return dims;
}
#endif

BOTH void any_shape(Probe &t) {
    DEVICE(using namespace kat::grid_info;)
    HOST(const uint3 g = t.grid, b = t.block, at = t.block_index, p = t.thread_index, origin = {0, 0, 0};
         const unsigned warps = (t.size + 31) / 32;
         const bool first_block = t.block_id == 0, last_block = t.block_id == t.blocks - 1;)
    SAME(axes(grid::dimensions_in_blocks()), g);
    SAME(axes(grid::dimensions_in_threads()), uint3{g.x * b.x, g.y * b.y, g.z * b.z});
    SAME(axes(grid::dimensions_in_threads<1>()), uint3{g.x * b.x, 1, 1});
    SAME(grid::num_blocks(), t.blocks);
    SAME(grid::num_blocks<2>(), g.x * g.y);
    SAME(all(grid::num_warps(), grid::size_in_warps()), t.blocks * warps);
    SAME(all(grid::num_threads(), grid::total_size(), grid::size_in_threads()), t.blocks * t.size);
    SAME((grid::num_threads<1, 2>()), g.x * b.x * b.y);
    SAME(all(grid::num_warps_per_block(), block::num_warps(), block::id_of_last_warp() + 1), warps);
    SAME(all(grid::first_block_position(), block::first_thread_position(), block::index_of_first_warp()), origin);
    SAME(grid::last_block_position(), uint3{g.x - 1, g.y - 1, g.z - 1});
    SAME(grid::is_linear(), t.blocks == g.x && t.size == b.x);
    SAME(axes(thread_block::dimensions()), b);
    SAME(all(block::position_in_grid(), block::index()), at);
    SAME(all(block::id_in_grid(), block::id()), t.block_id);
    SAME(block::id<2>(), at.x + at.y * g.x);
    SAME(block::size(), t.size);
    SAME(block::num_full_warps() + block::id_of_first_warp(), t.size / 32);
    SAME(block::last_thread_position<2>(), uint3{b.x - 1, b.y - 1, 0});
    SAME(block::is_first_in_grid(), first_block);
    SAME(block::is_last_in_grid(), last_block);
    SAME(block::is_linear(), t.size == b.x);
    SAME(all(thread::position_in_block(), thread::position(), thread::index_in_block(), thread::index()), p);
    SAME(all(thread::id_in_block(), thread::id(), thread::id_in_block(t.thread_index)), t.id);
    SAME(all(thread::position_in_grid(), thread::index_in_grid(), thread::global_index(),
             thread::position_in_grid(t.block_index, t.thread_index)),
         uint3{at.x * b.x + p.x, at.y * b.y + p.y, at.z * b.z + p.z});
    SAME(all(thread::id_in_grid(), kat::thread::global_id(), thread::id_in_grid(t.block_id, t.id),
             thread::id_in_grid(t.block_index, t.thread_index)),
         t.global_id);
    SAME(thread::is_first_in_block(), t.id == 0);
    SAME(thread::is_last_in_block(), t.id == t.size - 1);
    SAME(thread::is_last_in_block<1>(), p.x == b.x - 1);
    SAME(thread::is_first_in_grid(), t.global_id == 0);
    SAME(thread::is_last_in_grid(), last_block && t.id == t.size - 1);
    SAME(all(thread::is_first_in_warp(), lane::is_first(), lane::is_first_in_warp()), t.lane == 0);
    SAME(all(thread::is_last_in_warp(), lane::is_last(), lane::is_last_in_warp()), t.lane == 31);
    SAME(all(warp::size(), warp::length(), warp::last_lane - warp::first_lane + 1, 2 * lane::half_warp_size), 32);
    SAME(warp::num_lanes(), t.lanes);
    SAME(all(warp::id_in_block(), warp::id(), warp::index_in_block(), warp::index()), t.warp);
    SAME(all(warp::id_in_grid(), warp::global_id()), t.block_id * warps + t.warp);
    SAME(all(warp::id_of_first_lane(), warp::index_in_block_of_first_lane()), t.id - t.lane);
    SAME(all(warp::global_id_of_first_lane(), warp::index_in_grid_of_first_lane()), t.global_id - t.lane);
    SAME(warp::is_first_in_block(), t.warp == 0);
    SAME(warp::is_last_in_block(), t.warp == warps - 1);
    SAME(warp::is_first_in_grid(), first_block && t.warp == 0);
    SAME(warp::is_last_in_grid(), last_block && t.warp == warps - 1);
    SAME(all(lane::id(), lane::id_in_warp(), lane::index(), lane::index_in_warp(), lane::id(t.thread_index)), t.lane);
}

BOTH void linear(Probe &t) {
    DEVICE(using namespace kat::linear_grid::grid_info;)
    HOST(const unsigned warps = (t.size + 31) / 32;
         const bool first_block = t.block_id == 0, last_block = t.block_id == t.blocks - 1;)
    SAME(all(grid::num_blocks(), grid::dimensions_in_blocks()), t.blocks);
    SAME(grid::num_warps(), t.blocks * warps);
    SAME(all(grid::num_threads(), grid::total_size(), block::dimensions_in_threads().volume()), t.blocks * t.size);
    SAME(all(grid::num_warps_per_block(), block::num_warps(), block::index_of_last_warp() + 1), warps);
    SAME(all(grid::index_of_first_block(), grid::first_block_position(), block::index_of_first_thread(),
             block::first_thread_position(), block::index_of_first_warp()),
         0);
    SAME(all(grid::index_of_last_block(), grid::first_last_position(), grid::last_block_position()), t.blocks - 1);
    SAME(
        all(block::index_in_grid(), block::index(), block::id_in_grid(), thread_block::id(), block::position_in_grid()),
        t.block_id);
    SAME(all(block::length(), block::size(), block::num_threads(), block::dimensions().volume()), t.size);
    SAME(all(block::num_full_warps(), block::index_of_last_full_warp() + 1), t.size / 32);
    SAME(all(block::index_of_last_thread(), block::last_thread_position()), t.size - 1);
    SAME(block::is_first_in_grid() && block::is_linear(), first_block);
    SAME(block::is_last_in_grid(), last_block);
    SAME(all(thread::index_in_block(), thread::index(), thread::id_in_block(), thread::id(), thread::position(),
             thread::position_in_block(), thread::index_in_block(t.thread_index), thread::id_in_block(t.thread_index)),
         t.id);
    SAME(all(thread::index_in_grid(), thread::id_in_grid(), thread::global_index(),
             kat::linear_grid::thread::global_id(), thread::index_in_grid(t.block_id, t.id),
             thread::block_stride_start_position()),
         t.global_id);
    SAME(thread::block_stride_start_position(3), 3 * t.block_id * t.size + t.id);
    SAME(thread::is_first_in_block(), t.id == 0);
    SAME(thread::is_last_in_block(), t.id == t.size - 1);
    SAME(thread::is_first_in_grid(), t.global_id == 0);
    SAME(thread::is_last_in_grid(), last_block && t.id == t.size - 1);
    SAME(all(thread::is_first_in_warp(), lane::is_first(), lane::is_first_in_warp()), t.lane == 0);
    SAME(all(thread::is_last_in_warp(), lane::is_last(), lane::is_last_in_warp()), t.lane == 31);
    SAME(all(warp::size(), warp::length(), warp::last_lane - warp::first_lane + 1, 2 * lane::half_warp_size), 32);
    SAME(warp::num_lanes(), t.lanes);
    SAME(all(warp::index_in_block(), warp::index(), warp::id_in_block(), warp::id()), t.warp);
    SAME(all(warp::index_in_grid(), warp::id_in_grid(), warp::global_index(), warp::global_id()),
         t.block_id * warps + t.warp);
    SAME(all(warp::index_of_first_lane(), warp::index_in_block_of_first_lane()), t.id - t.lane);
    SAME(all(warp::global_index_of_first_lane(), warp::index_in_grid_of_first_lane()), t.global_id - t.lane);
    SAME(warp::is_first_in_block(), t.warp == 0);
    SAME(warp::is_last_in_block(), t.warp == warps - 1);
    SAME(warp::is_first_in_grid(), first_block && t.warp == 0);
    SAME(warp::is_last_in_grid(), last_block && t.warp == warps - 1);
    SAME(all(lane::id(), lane::id_in_warp(), lane::index(), lane::index_in_warp(), lane::id(t.id), lane::id_of(t.id)),
         t.lane);
    SAME(all(lane::id_in_half_warp(), lane::index_in_half_warp(), lane::id_in_half_warp(t.id)), t.lane % 16);
    SAME(all(lane::is_in_first_half_warp(), !lane::is_in_second_half_warp()), t.lane < 16);
}

// A digest of the positions that a thread visits, in order.
struct Visits {
    u64 digest = 0;
    BOTH void operator()(u64 position) { digest = digest * 1000003 + position + 1; }
};
inline BOTH u64 visits(u64 first, u64 stride, i64 end) {
    Visits seen;
    for (i64 i = i64(first); i < end; i += i64(stride))
        seen(u64(i));
    return seen.digest;
}
#define LOOP(function, ...)                                                                                            \
    [&] {                                                                                                              \
        Visits seen;                                                                                                   \
        function(                                                                                                      \
            length, [&](u64 i) { seen(i); }, ##__VA_ARGS__);                                                           \
        return seen.digest;                                                                                            \
    }()
#define RANGE(range)                                                                                                   \
    [&] {                                                                                                              \
        Visits seen;                                                                                                   \
        for (auto i : range)                                                                                           \
            seen(i);                                                                                                   \
        return seen.digest;                                                                                            \
    }()

template <typename Size>
BOTH void loops(Probe &t, Size length) {
    DEVICE(namespace lg = kat::linear_grid;)
    SAME(all(LOOP(kat::collaborative::warp::at_warp_stride), RANGE(kat::ranges::warp_stride(length))),
         visits(t.lane, t.lanes, length));
    SAME(all(LOOP(kat::block::at_block_stride), RANGE(kat::ranges::block_stride(length))),
         visits(t.id, t.size, length));
    if (t.size != t.block.x || t.blocks != t.grid.x)
        return;
    HOST(const u64 warps = (t.size + 31) / 32, run = 3 * t.size;)
    SAME(all(LOOP(lg::collaborative::warp::at_warp_stride), RANGE(lg::ranges::warp_stride(length))),
         visits(t.lane, t.lanes, length));
    SAME(all(LOOP(lg::collaborative::block::at_block_stride), RANGE(lg::ranges::block_stride(length))),
         visits(t.id, t.size, length));
    SAME(all(LOOP(lg::collaborative::grid::at_grid_stride), RANGE(lg::ranges::grid_stride(length))),
         visits(t.global_id, t.blocks * t.size, length));
    SAME(all(LOOP(lg::grid::warp_per_input_element::at_grid_stride),
             RANGE(lg::ranges::warp_per_input_element::grid_stride(length))),
         visits(t.block_id * warps + t.warp, t.blocks * warps, length));
    SAME(LOOP(lg::grid::at_block_stride, 3),
         visits(t.block_id * run + t.id, t.size, std::min<i64>(length, (t.block_id + 1) * run)));
}

// The loop under all of them, at strides that make it short near 2^32 and beyond.
template <typename Size>
BOTH void long_loop(Probe &t, Size length, u64 stride) {
    DEVICE(Visits seen; kat::detail::strided_loop(u64(t.id), stride, length, seen);)
    SAME(all(seen.digest, RANGE(kat::detail::share_of(u64(t.id), stride, length))), visits(t.id, stride, length));
}

BOTH void checks(Probe &t) {
    any_shape(t);
    if (t.size == t.block.x && t.blocks == t.grid.x)
        linear(t);
    loops(t, t.block_id == 1 ? -5 : 333 + int(t.seed % 7));
    loops(t, u64(t.seed / 1000 + 500));
    long_loop(t, 0xFFFFFFF0u + t.seed % 7, 0x50000000u + t.seed);
    long_loop(t, t.seed, (1ull << 32) + 1);
    long_loop(t, (9ll << 32) + t.seed, (1ull << 32) + 1);

    using kat::dimensions_t;
    const dimensions_t dims = t.block;
    SAME(dims.volume() + kat::size<2>(dims), t.size + t.block.x * t.block.y);
    SAME(dims.dimensionality(), (t.block.x > 1) + (t.block.y > 1) + (t.block.z > 1));
    SAME(dim3(dims.operator dim3()).y, t.block.y);
    static_assert(dimensions_t(2, 0).empty() && dimensions_t(2, 0).dimensionality() == 0 && !dimensions_t().empty(),
                  "");
    static_assert(dimensions_t(1, 2, 3) == dimensions_t(1, 2, 3) && dimensions_t(1, 2, 3) != dimensions_t(1, 2, 4), "");
    static_assert(kat::equals<2>(dimensions_t(1, 2, 3), dimensions_t(1, 2, 4)), "");
    static_assert(kat::less_than({0, 0, 0}, {1, 0, 0}) && !kat::less_than({2, 0, 0}, {1, 9, 9}) &&
                      !kat::less_than<2>({1, 1, 0}, {1, 1, 1}),
                  "");
    static_assert(kat::dimensionality_is_canonical({4, 2, 1}) && !kat::dimensionality_is_canonical({4, 1, 2}), "");
}

LAUNCHES({{3, 1, 1}, {48, 1, 1}}, {{2, 3, 2}, {5, 3, 6}}, {{2, 1, 1}, {64, 1, 1}})
