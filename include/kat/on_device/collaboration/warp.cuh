// What a warp's lanes do together: votes, broadcasts, leaders and loops.
//
// With a `mask`, exactly those lanes call. Without one, all of the warp's lanes do, which leaves out those that a
// partial warp lacks and those that have returned from the kernel. The "active" functions take whoever is there.
#ifndef KAT_ON_DEVICE_COLLABORATION_WARP_CUH
#define KAT_ON_DEVICE_COLLABORATION_WARP_CUH

#include <kat/on_device/atomics.cuh>
#include <kat/on_device/builtins.cuh>
#include <kat/on_device/detail/strided_loop.cuh>
#include <kat/on_device/grid_info.cuh>
#include <kat/on_device/math.cuh>
#include <kat/on_device/non-builtins.cuh>
#include <kat/on_device/shuffle.cuh>

namespace kat {

KAT_FD unsigned num_lanes_in(lane_mask_t mask) {
    return builtins::population_count(mask);
}
template <bool ReturnWarpSizeForEmptyMask = true>
KAT_FD int first_lane_in(lane_mask_t mask) {
    return non_builtins::count_trailing_zeros<lane_mask_t, ReturnWarpSizeForEmptyMask>(mask);
}
KAT_FD int last_lane_in(lane_mask_t mask) {
    return mask == empty_warp_mask ? 32 : 31 - builtins::count_leading_zeros(mask);
}

namespace detail {

// The caller's lane in one instruction, whatever the block's shape.
KAT_FD unsigned own_lane() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}
KAT_FD lane_mask_t preceding_lanes() {
    return (1u << own_lane()) - 1;
}
KAT_FD int highest_lane(lane_mask_t non_empty_mask) {
    return 31 - builtins::count_leading_zeros(non_empty_mask);
}

// The lanes of `mask` that exist and are still running. Unlike __activemask, this waits for stragglers.
KAT_FD lane_mask_t present_lanes(lane_mask_t mask = full_warp_mask) {
    return __ballot_sync(mask, 1);
}
KAT_FD int first_present_lane() {
    return first_lane_in<false>(present_lanes());
}

// Shares out [0, length) among the lanes that are still running.
template <typename Size, typename F>
KAT_FD void share_among_lanes(Size length, F &&f) {
    const lane_mask_t present = present_lanes();
    detail::strided_loop(num_lanes_in(present & preceding_lanes()), num_lanes_in(present), length, f);
}

template <typename F>
KAT_FD auto compute_in_lane(F &f, unsigned lane, lane_mask_t mask) {
    decay_t<decltype(f())> result{};
    if (own_lane() == lane)
        result = f();
    return kat::shuffle_arbitrary(result, lane, mask);
}

} // namespace detail

namespace warp {
inline namespace any_shape {

KAT_FD void barrier(lane_mask_t mask = full_warp_mask) {
    __syncwarp(mask);
}

KAT_FD bool all_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return __all_sync(mask, condition);
}
KAT_FD bool some_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return __any_sync(mask, condition);
}
KAT_FD bool no_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return !__any_sync(mask, condition);
}
KAT_FD bool all_lanes_agree_on(bool condition, lane_mask_t mask = full_warp_mask) {
    return __uni_sync(mask, condition);
}
KAT_FD unsigned num_lanes_satisfying(bool condition, lane_mask_t mask = full_warp_mask) {
    return num_lanes_in(__ballot_sync(mask, condition));
}

// The lanes with the caller's truth value, the caller included.
KAT_FD unsigned num_lanes_agreeing_on(bool condition, lane_mask_t mask = full_warp_mask) {
    const lane_mask_t yes = __ballot_sync(mask, condition), no = __ballot_sync(mask, !condition);
    return num_lanes_in(condition ? yes : no);
}

// Strictly more than half.
KAT_FD bool majority_vote(bool condition, lane_mask_t mask = full_warp_mask) {
    const unsigned yes = num_lanes_satisfying(condition, mask);
    return yes > num_lanes_satisfying(!condition, mask);
}

// 32 if there is none.
template <bool DefinedResultOnNoSatisfaction = true>
KAT_FD unsigned first_lane_satisfying(bool condition, lane_mask_t mask = full_warp_mask) {
    return first_lane_in<DefinedResultOnNoSatisfaction>(__ballot_sync(mask, condition));
}

// No other lane holds the same bits.
template <typename T>
KAT_FD bool in_unique_lane_with(T value, lane_mask_t mask = full_warp_mask) {
    return num_lanes_in(detail::matching_lanes(value, mask)) == 1;
}

template <typename T>
KAT_FD T get_from_lane(T value, int source_lane) {
    return kat::shuffle_arbitrary(value, source_lane);
}
template <typename T>
KAT_FD T get_from_first_lane(T value) {
    return kat::shuffle_arbitrary(value, detail::first_present_lane());
}
template <typename T>
KAT_FD T get_from_last_lane(T value) {
    return kat::shuffle_arbitrary(value, detail::highest_lane(detail::present_lanes()));
}

KAT_FD lane_mask_t get_active_lanes() {
    return __activemask();
}
KAT_FD unsigned num_active_lanes() {
    return num_lanes_in(get_active_lanes());
}
KAT_FD unsigned index_among_active_lanes() {
    return num_lanes_in(get_active_lanes() & detail::preceding_lanes());
}
KAT_FD unsigned last_active_lane_index() {
    return detail::highest_lane(get_active_lanes());
}

// The highest active lane takes one instruction less to find than the lowest.
template <bool PreferFirstLane = true>
KAT_FD unsigned select_leader_lane() {
    return PreferFirstLane ? unsigned(first_lane_in<false>(get_active_lanes())) : last_active_lane_index();
}
template <bool PreferFirstLane = true>
KAT_FD bool am_leader_lane() {
    return select_leader_lane<PreferFirstLane>() == detail::own_lane();
}

// One lane runs f(), and all get its result.
template <typename F>
KAT_FD auto have_a_single_lane_compute(F f, unsigned computing_lane) {
    return detail::compute_in_lane(f, computing_lane, full_warp_mask);
}
template <typename F, bool PreferFirstLane = true>
KAT_FD auto have_a_single_lane_compute(F f) {
    const lane_mask_t active = get_active_lanes();
    return detail::compute_in_lane(f, PreferFirstLane ? first_lane_in<false>(active) : detail::highest_lane(active),
                                   active);
}
template <typename F>
KAT_FD auto have_first_lane_compute(F f) {
    return detail::compute_in_lane(f, detail::first_present_lane(), full_warp_mask);
}
template <typename F>
KAT_FD auto have_last_lane_compute(F f) {
    return detail::compute_in_lane(f, detail::highest_lane(detail::present_lanes()), full_warp_mask);
}

// The active lanes, which all name the same counter, each take a number from it with one atomic add between them.
template <typename T>
KAT_FD T active_lanes_atomically_increment(T *counter) {
    const lane_mask_t active = get_active_lanes();
    auto reserve = [=] { return atomic::add(counter, T(num_lanes_in(active))); };
    return T(detail::compute_in_lane(reserve, detail::highest_lane(active), active) +
             num_lanes_in(active & detail::preceding_lanes()));
}

// Each warp covers all of [0, length); a partial warp takes shorter steps.
template <typename F, typename Size = unsigned>
KAT_FD void at_warp_stride(Size length, F f) {
    detail::strided_loop(lane::id(), kat::warp::num_lanes(), length, f);
}

} // namespace any_shape
} // namespace warp

namespace linear_grid {

namespace collaborative {
namespace warp {
template <typename T>
struct search_result_t {
    native_word_t lane_index; // 32: nothing was found
    T value;

    KAT_FHD bool is_set() const { return lane_index < warp_size; }
    KAT_FHD void unset() { lane_index = warp_size; }
    KAT_FHD bool operator==(const search_result_t &other) const {
        return lane_index == other.lane_index && (!is_set() || value == other.value);
    }
    KAT_FHD bool operator!=(const search_result_t &other) const { return !(*this == other); }
};
} // namespace warp
} // namespace collaborative

namespace warp {

using linear_grid::collaborative::warp::search_result_t;

template <typename F, typename Size = unsigned>
KAT_FD void at_warp_stride(Size length, F f) {
    kat::detail::strided_loop(lane::id(), num_lanes(), length, f);
}

// The straws ascend by lane. Each lane gets the first one that is strictly above its own needle.
template <typename T, bool AssumeNeedlesAreSorted = false>
KAT_FD search_result_t<T> multisearch(const T &needle, const T &hay_straw) {
    const unsigned last = num_lanes() - 1;
    unsigned passed = 0; // straws known not to be above the needle
#pragma unroll
    for (unsigned step = warp_size / 2; step > 0; step /= 2) {
        const unsigned probe = passed + step - 1;
        const T straw = kat::shuffle_arbitrary(hay_straw, builtins::minimum(probe, last));
        if (probe < last && !(needle < straw))
            passed += step;
    }
    const T straw = kat::shuffle_arbitrary(hay_straw, passed);
    return {needle < straw ? passed : unsigned(warp_size), straw};
}

namespace detail {
// What the caller promises of the length: a multiple of 1024, a multiple of 32, or nothing.
enum predicate_computation_length_slack_t { has_no_slack, may_have_full_warps_of_slack, may_have_arbitrary_slack };
} // namespace detail

// Bit i % 32 of bits[i / 32] becomes predicate(i); the last word's spare bits become 0.
template <typename Predicate, typename Size = unsigned,
          detail::predicate_computation_length_slack_t Slack = detail::may_have_arbitrary_slack>
KAT_FD void compute_predicate_at_warp_stride(native_word_t *bits, Predicate &predicate, Size length) {
    using Position = promoted_size_t<Size>;
    if (kat::detail::is_negative(length))
        return;

    const Position num_words = kat::div_rounding_up(Position(length), 32u);
    const unsigned lanes = num_lanes();

    // Each lane keeps one word of a batch, so that the batch is written in one coalesced store.
    for (Position batch = 0; batch < num_words; batch += lanes) {
        const unsigned batch_words = unsigned(builtins::minimum<Position>(lanes, num_words - batch));
        native_word_t own_word = 0;
        for (unsigned w = 0; w < batch_words; w++) {
            native_word_t word = 0;
            for (unsigned first_bit = 0; first_bit < warp_size; first_bit += lanes) {
                const unsigned bit = first_bit + lane::id();
                const Position position = (batch + w) * warp_size + bit;
                const bool inside =
                    bit < warp_size && (Slack != detail::may_have_arbitrary_slack || position < Position(length));
                word |= __ballot_sync(full_warp_mask, inside && predicate(position)) << first_bit;
            }
            if (w == lane::id())
                own_word = word;
        }

        if (lane::id() < batch_words)
            bits[batch + lane::id()] = own_word;
    }
}

} // namespace warp
} // namespace linear_grid
} // namespace kat

#endif
