// Block-wide reductions, scans and broadcasts, directly after one another, in blocks of awkward sizes.
#include "affine.cuh"

#include <kat/on_device/sequence_ops/block.cuh>

namespace block = kat::linear_grid::collaborative::block;

#ifndef __CUDA_ARCH__
template <typename T, typename F>
T over_threads(const Probe &t, unsigned count, T total, F f, unsigned which = 0) {
    for (unsigned id = 0; id < count; id++)
        f(total, t.bits_of(id, which));
    return total;
}
inline int sum_of(const Probe &t, unsigned count, unsigned which = 0) {
    return over_threads(
        t, count, 0, [](int &sum, u64 b) { sum += small(b); }, which);
}
inline Affine composed(const Probe &t, unsigned count) {
    return over_threads(t, count, Affine{}, [](Affine &f, u64 b) { Compose{}(f, affine(b)); });
}
#endif

struct WithoutDefault {
    int count;
    BOTH explicit WithoutDefault(int n) : count(n) {}
    BOTH WithoutDefault operator+(WithoutDefault other) const { return WithoutDefault(count + other.count); }
};

BOTH void checks(Probe &t) {
    const int x = small(t.bits());
#pragma unroll 1
    for (unsigned round = 0; round < 3 + t.seed % 1000; round++) {
        const int y = small(t.bits(round));
        SAME(kat::block::sum(float(y)), float(t.warp == 0 ? sum_of(t, t.size, round) : 0));
        SAME((kat::block::sum<int, true>(y)), sum_of(t, t.size, round));
        SAME(kat::block::exclusive_prefix_sum(y), sum_of(t, t.id, round));
        SAME(kat::block::collaborative::prefix_sum(float(y)), float(sum_of(t, t.id + 1, round)));
    }
    HOST(const int highest =
             over_threads(t, t.size, -999, [](int &high, u64 b) { high = std::max(high, small(b) - 200); });)
    if (t.size == t.block.x)
        SAME(block::sum(x) + block::all_reduce(x + 0.0, kat::ops::plus{}),
             sum_of(t, t.size) * (t.warp == 0 ? 2.0 : 1.0));
    SAME(kat::block::all_reduce(x - 200.0, kat::ops::maximum{}), double(highest));
    SAME((kat::block::reduce<int, kat::ops::maximum, false, -999>(x - 200, {})), t.warp == 0 ? highest : -999);
    SAME(block::exclusive_scan(float(x), kat::ops::minimum{}, 1e9f),
         over_threads(t, t.id, 1e9f, [](float &low, u64 b) { low = std::min<float>(low, small(b)); }));

    HOST(const auto count_positive = [](int &count, u64 b) { count += small(b) > 0; };)
    SAME((kat::block::sum<bool, true>(x > 0)), over_threads(t, t.size, 0, count_positive));
    SAME(block::exclusive_prefix_sum(x > 0), over_threads(t, t.id, 0, count_positive));

    SAME(block::prefix_sum(WithoutDefault(x)).count, sum_of(t, t.id + 1));

    DEVICE(
        __shared__ i64 scratch[32]; auto add = [](i64 &total, i64 more) { total += more; }; i64 scanned, total;
        Affine maps, all_maps;)
    SAME(block::scan(i64(x), add, scratch), sum_of(t, t.id + 1));
    DEVICE(block::scan_and_reduce<i64, decltype(add), kat::Exclusive>(scratch, x, add, scanned, total);)
    SAME(scanned, sum_of(t, t.id));
    SAME(total, sum_of(t, t.size));
    DEVICE(block::scan_and_reduce(affine(t.bits()), Compose{}, maps, all_maps);)
    SAME(maps, composed(t, t.id + 1));
    SAME(all_maps, composed(t, t.size));

    SAME(kat::collaborative::block::get_from_thread(x, kat::block::last_thread_position()),
         small(t.bits_of(t.size - 1)));
    SAME(block::get_from_first_thread(int(x)), small(t.bits_of(0)));
    if (t.size == t.block.x)
        SAME(block::get_from_thread(x, t.size / 2), small(t.bits_of(t.size / 2)));
    const unsigned other_warp = t.id % ((t.size + 31) / 32);
    DEVICE(block::share_per_warp_data(i64(x), scratch);)
    SAME(scratch[other_warp], small(t.bits_of(32 * other_warp)));
    DEVICE(block::barrier(); block::share_per_warp_data<i64, false>(t.id, scratch, t.lanes - 1); block::barrier();)
    SAME(scratch[other_warp], std::min(32 * other_warp + 31, t.size - 1));
}

LAUNCHES({{2, 1, 1}, {77, 1, 1}}, {{2, 1, 1}, {256, 1, 1}}, {{1, 1, 1}, {1024, 1, 1}}, {{1, 1, 1}, {512, 1, 1}},
         {{1, 1, 1}, {128, 1, 1}}, {{1, 1, 1}, {128, 3, 1}}, {{1, 1, 1}, {993, 1, 1}}, {{1, 1, 1}, {33, 1, 1}},
         {{1, 1, 1}, {7, 5, 6}}, {{1, 1, 1}, {32, 5, 1}}, {{1, 1, 1}, {1, 1, 1}})
