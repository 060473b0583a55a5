// Shuffles, votes, leaders, reductions and scans: in full warps, in partial ones, under masks, and after lanes return.
#include "affine.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <kat/on_device/sequence_ops/grid.cuh>

namespace warp = kat::collaborative::warp;
namespace builtin = kat::builtins::warp;

// The lanes of `mask` for which f holds.
template <typename F>
BOTH unsigned lanes_where(unsigned mask, F f) {
    unsigned found = 0;
    for (unsigned lane = 0; lane < 32; lane++)
        found |= (mask >> lane & 1 && f(lane)) << lane;
    return found;
}

#ifndef __CUDA_ARCH__
template <typename T, typename F>
T over_lanes(const Probe &t, unsigned mask, T total, F f) {
    for (unsigned lane = 0; lane < 32; lane++)
        if (mask >> lane & 1)
            f(total, t.lane_bits(lane));
    return total;
}
inline int sum_over(const Probe &t, unsigned mask) {
    return over_lanes(t, mask, 0, [](int &sum, u64 b) { sum += small(b); });
}
inline Affine composed(const Probe &t, unsigned mask) {
    return over_lanes(t, mask, Affine{}, [](Affine &f, u64 b) { Compose{}(f, affine(b)); });
}
#define POPCOUNT __builtin_popcount
#endif

// `given` is the mask argument, and `present` the lanes that call.
BOTH void collectives(Probe &t, unsigned given, unsigned present) {
    const int x = small(t.bits()), condition = t.warp == 1 || x > 0 ? 2 : 0;
    HOST(const unsigned yes =
             lanes_where(present, [&](unsigned l) { return t.warp == 1 || small(t.lane_bits(l)) > 0; }),
         no = present & ~yes;
         const unsigned before = present & ((1u << t.lane) - 1), through = before | 1u << t.lane;
         const unsigned alike = lanes_where(present, [&](unsigned l) { return small(t.lane_bits(l)) / 4 == x / 4; });
         (void)given;)
    SAME(builtin::ballot(condition, given), yes);
    SAME(warp::all_lanes_satisfy(condition, given) + bool(builtin::all_lanes_satisfy(condition, given)), 2 * (no == 0));
    SAME(warp::some_lanes_satisfy(!condition, given) + bool(builtin::any_lanes_satisfy(!condition, given)) +
             bool(builtin::some_lanes_satisfy(!condition, given)),
         3 * (no != 0));
    SAME(warp::no_lanes_satisfy(!condition, given), no == 0);
    SAME(warp::all_lanes_agree_on(condition, given) + bool(builtin::all_lanes_agree(!condition, given)),
         2 * (yes == 0 || no == 0));
    SAME(warp::num_lanes_satisfying(condition, given), POPCOUNT(yes));
    SAME(warp::num_lanes_satisfying(condition * 0.25f, given), POPCOUNT(yes));
    SAME(builtin::ballot(u64(condition) << 40, given), yes);
    SAME(warp::num_lanes_agreeing_on(condition, given), POPCOUNT(condition ? yes : no));
    SAME(warp::majority_vote(condition, given), POPCOUNT(yes) > POPCOUNT(no));
    SAME(warp::first_lane_satisfying(!condition, given), no ? __builtin_ctz(no) : 32);
    SAME(builtin::get_matching_lanes(x / 4, given), alike);
    SAME(warp::in_unique_lane_with(double(x / 4), given), POPCOUNT(alike) == 1);
    SAME(builtin::propagate_mask_if_lanes_agree(i64(condition) << 32, present), yes == 0 || no == 0 ? present : 0);

    SAME(warp::sum(x, given), sum_over(t, present));
    SAME(warp::sum(condition != 0, given), POPCOUNT(yes));
    SAME(warp::exclusive_prefix_sum(condition != 0, given), POPCOUNT(yes & before));
    SAME(warp::sum(float(x), given), float(sum_over(t, present)));
    SAME(warp::min(short(x), given),
         over_lanes(t, present, 999, [](int &low, u64 b) { low = std::min(low, small(b)); }));
    SAME(warp::max(x - 200.0, given),
         over_lanes(t, present, -999.0, [](double &high, u64 b) { high = std::max(high, small(b) - 200.0); }));
    SAME(warp::reduce(unsigned(t.bits()), kat::ops::bit_xor{}, given),
         over_lanes(t, present, 0u, [](unsigned &all, u64 b) { all ^= unsigned(b); }));
    SAME(warp::prefix_sum(float(x), given), float(sum_over(t, through)));
    SAME(warp::exclusive_prefix_sum(x, given), sum_over(t, before));
    SAME((warp::scan<Affine, Compose, kat::Exclusive>(affine(t.bits()), {}, given)), composed(t, before));
}

BOTH void whole_warp(Probe &t) {
    const int x = small(t.bits());
    const unsigned source = t.bits(1) % t.lanes, last = t.lanes - 1;
    HOST(
        const unsigned all = t.warp_mask(), before = (1u << t.lane) - 1;
        auto x_of = [&](unsigned lane) { return small(t.lane_bits(lane)); };)
    SAME(warp::reduce(x,
                      [](int &total, int more) {
                          total += more;
                          return 42;
                      }),
         sum_over(t, all));
    SAME(warp::reduce(i64(x) * (1ll << 33), [](i64 a, i64 b) { return a + b; }), sum_over(t, all) * (1ll << 33));
    SAME(float(kat::warp::sum(__half(float(x / 2)))),
         float(over_lanes(t, all, 0, [](int &sum, u64 b) { sum += small(b) / 2; })));
    DEVICE(const float not_a_number = __int_as_float(0x7FC00000), lane_or_nan = t.lane == 1 ? not_a_number : t.lane;)
    SAME(float(warp::min(__half(lane_or_nan))), 0.0f);
    SAME(float(kat::maximum(__nv_bfloat16(not_a_number), __nv_bfloat16(float(x)))), float(x));
    SAME(warp::reduce(x | 0xF0, kat::ops::bit_and{}),
         over_lanes(t, all, -1, [](int &bits, u64 b) { bits &= small(b) | 0xF0; }));
    SAME(warp::reduce(1u << t.bits() % 32, kat::ops::bit_or{}),
         over_lanes(t, all, 0u, [](unsigned &bits, u64 b) { bits |= 1u << b % 32; }));
    SAME((warp::scan<unsigned, kat::ops::multiplies, kat::collaborative::inclusivity_t::Exclusive, 1>(
             unsigned(t.bits()) | 1, {})),
         over_lanes(t, before, 1u, [](unsigned &product, u64 b) { product *= unsigned(b) | 1; }));
    SAME(kat::warp::collaborative::exclusive_scan(float(x), kat::ops::maximum{}, -1e9f),
         over_lanes(t, before, -1e9f, [](float &high, u64 b) { high = std::max<float>(high, small(b)); }));
    SAME(kat::shuffle_arbitrary(affine(t.bits()), source), affine(t.lane_bits(source)));
    SAME(float(kat::shuffle_arbitrary(__nv_bfloat16(float(x)), source)), float(x_of(source)));
    SAME(__high2float(kat::shuffle_up(__floats2half2_rn(0, float(x)), 3)),
         float(x_of(t.lane < 3 ? t.lane : t.lane - 3)));
    SAME(warp::get_from_lane((signed char)x, source), x_of(source));
    DEVICE(volatile int *stored = reinterpret_cast<int *>(t.workspace + 8192) + t.id; *stored = x;)
    SAME(kat::shuffle_arbitrary(*stored, source), x_of(source));
    SAME(warp::get_from_first_lane(t.bits()), t.lane_bits(0));
    SAME(warp::get_from_last_lane(x), x_of(last));
    SAME(warp::have_a_single_lane_compute([&] { return t.bits(); }, last / 2), t.lane_bits(last / 2));
    SAME(warp::have_first_lane_compute([&] { return x; }), x_of(0));
    SAME(warp::have_last_lane_compute([&] { return x; }), x_of(last));
    DEVICE(warp::barrier();)
    if (t.lanes < 32)
        return;
    SAME(kat::shuffle_down(affine(t.bits()), 5), affine(t.lane_bits(t.lane < 27 ? t.lane + 5 : t.lane)));
    SAME(kat::shuffle_xor(double(x), 21), double(x_of(t.lane ^ 21)));
    SAME(builtin::shuffle::arbitrary(x, 3, 8), x_of(t.lane / 8 * 8 + 3));
    SAME(builtin::shuffle::down(x, 1, 4), x_of(t.lane + (t.lane % 4 < 3)));
    SAME(builtin::shuffle::up(t.bits(), 1), t.lane_bits(t.lane - (t.lane > 0)));
    SAME(builtin::shuffle::xor_(float(x), 1), float(x_of(t.lane ^ 1)));
    SAME(builtin::propagate_mask_if_warp_agrees(t.warp == 0 ? 7 : t.lane), t.warp == 0 ? ~0u : 0);
}

BOTH void active_lanes(Probe &t, unsigned active) {
    HOST(const int first = __builtin_ctz(active), last = 31 - __builtin_clz(active),
         rank = POPCOUNT(active & ((1u << t.lane) - 1));)
    SAME(warp::get_active_lanes(), active);
    SAME(warp::num_active_lanes() + kat::num_lanes_in(active), 2 * POPCOUNT(active));
    SAME(warp::index_among_active_lanes(), rank);
    SAME(warp::last_active_lane_index() + kat::last_lane_in(active) + warp::select_leader_lane<false>(), 3 * last);
    SAME(warp::select_leader_lane() + kat::first_lane_in(active), 2 * first);
    SAME(warp::am_leader_lane(), rank == 0);
    SAME(warp::have_a_single_lane_compute([&] { return t.bits(); }), t.lane_bits(first));
    DEVICE(u64 *counter = reinterpret_cast<u64 *>(t.workspace) + t.warp;)
    SAME(warp::active_lanes_atomically_increment(counter), rank);
    SAME(warp::active_lanes_atomically_increment(counter), POPCOUNT(active) + rank);
    SAME(kat::first_lane_in(active >> 31 >> 1) + kat::first_lane_in<false>(0) + kat::last_lane_in(0), 63);
}

BOTH void linear_warp(Probe &t) {
    DEVICE(namespace linear = kat::linear_grid::collaborative::warp;)
    const int needle = int(t.bits() % 60) - 5;
    HOST(unsigned above = 0; while (above < t.lanes && int(above / 2 * 3) <= needle) above++;)
    DEVICE(auto found = linear::multisearch(needle, int(t.lane / 2 * 3)), nothing = found; nothing.unset();)
    SAME(found.is_set() ? found.lane_index * 100 + found.value : 9999,
         above < t.lanes ? above * 100 + above / 2 * 3 : 9999);
    SAME(found == nothing, above == t.lanes);

    const unsigned length = 1061 + t.seed % 7, word = t.id * 7 % 35;
    auto predicate = [&](u64 i) { return t.bits_of(unsigned(i)) % 3 == 0; };
    DEVICE(unsigned *bits = reinterpret_cast<unsigned *>(t.workspace + 1024) + 40 * t.warp;
           linear::compute_predicate_at_warp_stride(bits, predicate, length); warp::barrier();)
    SAME(bits[word], lanes_where(~0u, [&](unsigned i) { return 32 * word + i < length && predicate(32 * word + i); }));
}

// The lanes that have not returned do all of a warp's work, whether or not lane 0 is among them.
BOTH void remaining_lanes(Probe &t, unsigned remaining) {
    HOST(const unsigned first = __builtin_ctz(remaining);)
    SAME(warp::get_from_first_lane(t.bits()), t.lane_bits(first));

    constexpr int count = 50;
    DEVICE(int *fragment = reinterpret_cast<int *>(t.workspace + 16384) + 256 * t.warp;
           int *length = fragment + count, *list = length + 1; warp::fill_n(fragment, count, 3); warp::barrier();
           kat::warp_to_grid::append_to_global_memory(list, length, fragment, count); warp::barrier();
           int total = *length; for (int i = 0; i < 2 * count; i++) total += list[i];)
    SAME(total, count + 3 * count);
}

BOTH void checks(Probe &t) {
    whole_warp(t);
    if (t.size == t.block.x)
        linear_warp(t);
    // One copy of the code serves all three rounds: every lane, a masked few, and the few that have not returned.
    const unsigned few = (unsigned(t.lane_bits(0, 5)) | 1u << t.lanes / 2) & t.warp_mask();
    const bool is_among_few = few >> t.lane & 1;
#pragma unroll 1
    for (unsigned round = 0; round < 3 + t.seed % 1000; round++) {
        if (round == 2 && !is_among_few)
            return;
        if (round != 1 || is_among_few)
            collectives(t, round == 1 ? few : ~0u, round == 0 ? t.warp_mask() : few);
    }
    active_lanes(t, few);
    remaining_lanes(t, few);
}

LAUNCHES({{2, 1, 1}, {83, 1, 1}}, {{1, 1, 1}, {11, 3, 2}}, {{1, 1, 1}, {1, 1, 1}})
