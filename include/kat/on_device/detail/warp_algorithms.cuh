// Reductions and scans within a warp: a fast form for consecutive lanes, and a compact one for any set of lanes.
#ifndef KAT_ON_DEVICE_DETAIL_WARP_ALGORITHMS_CUH
#define KAT_ON_DEVICE_DETAIL_WARP_ALGORITHMS_CUH

#include <kat/on_device/collaboration/warp.cuh>
#include <kat/on_device/sequence_ops/common.cuh>

// Through `lathe cc`, each copy of a shuffle is a piece of the kernel for the OpenCL driver to build.
#ifdef __LATHE_CC__
#define KAT_UNROLL_SHUFFLES _Pragma("unroll 1")
#else
#define KAT_UNROLL_SHUFFLES _Pragma("unroll")
#endif

namespace kat {
namespace detail {

// The redux.sync instruction, for the operations and types that have one.
template <typename Op, typename T, typename = void>
struct redux : false_type {};

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800 && !defined(__LATHE_CC__)
#define KAT_REDUX(Op, intrinsic, Operand)                                                                              \
    template <typename T>                                                                                              \
    struct redux<ops::Op, T, enable_if_t<is_integral<T>::value && sizeof(T) <= 4, void>> : true_type {                 \
        using Number = conditional_t<is_signed<T>::value, int, unsigned>;                                              \
        static KAT_FD T reduce(T value, lane_mask_t mask) { return T(intrinsic(mask, Operand(value))); }               \
    }
KAT_REDUX(plus, __reduce_add_sync, Number);
KAT_REDUX(minimum, __reduce_min_sync, Number);
KAT_REDUX(maximum, __reduce_max_sync, Number);
KAT_REDUX(bit_and, __reduce_and_sync, unsigned);
KAT_REDUX(bit_or, __reduce_or_sync, unsigned);
KAT_REDUX(bit_xor, __reduce_xor_sync, unsigned);
#undef KAT_REDUX
#endif

// Makes `value` the combination of `earlier` and itself, in that order.
template <typename T, typename Op>
KAT_FD void prepend(Op &op, T earlier, T &value) {
    detail::accumulate(op, earlier, value);
    value = earlier;
}

template <typename T, typename Op>
KAT_FD void scan_step(T &value, Op &op, unsigned distance) {
    const T earlier = kat::shuffle_up(value, distance);
    if (own_lane() >= distance)
        detail::prepend(op, earlier, value);
}

template <typename T, typename Op>
KAT_FD void reduce_step(T &value, Op &op, unsigned distance, unsigned last_lane) {
    const T later = kat::shuffle_down(value, distance);
    if (own_lane() + distance <= last_lane)
        detail::accumulate(op, value, later);
}

#ifndef __LATHE_CC__
// The shuffle itself says whether its source lane exists, which makes a step of a sum two instructions.
#define KAT_SUM_STEP(Type, suffix, constraint)                                                                         \
    KAT_FD void scan_step(Type &value, ops::plus &, unsigned distance) {                                               \
        asm volatile("{ .reg .pred p; .reg ." suffix " x; shfl.sync.up.b32 x|p, %0, %1, 0, -1; @p add." suffix         \
                     " x, x, %0; mov." suffix " %0, x; }"                                                              \
                     : constraint(value)                                                                               \
                     : "r"(distance));                                                                                 \
    }                                                                                                                  \
    KAT_FD void reduce_step(Type &value, ops::plus &, unsigned distance, unsigned last_lane) {                         \
        asm volatile("{ .reg .pred p; .reg ." suffix " x; shfl.sync.down.b32 x|p, %0, %1, %2, -1; @p add." suffix      \
                     " x, x, %0; mov." suffix " %0, x; }"                                                              \
                     : constraint(value)                                                                               \
                     : "r"(distance), "r"(last_lane));                                                                 \
    }
KAT_SUM_STEP(int, "s32", "+r")
KAT_SUM_STEP(unsigned, "u32", "+r")
KAT_SUM_STEP(float, "f32", "+f")
#undef KAT_SUM_STEP
#endif

// Lanes 0 to n - 1 call, for any n.
template <typename T, typename Op>
KAT_FD T scan_leading_lanes(T value, Op &op) {
    KAT_UNROLL_SHUFFLES
    for (unsigned distance = 1; distance < warp_size; distance *= 2)
        detail::scan_step(value, op, distance);
    return value;
}

// Lanes 0 to `last_lane` call, and only the first gets the total.
template <typename T, typename Op>
KAT_FD T reduce_to_first_lane(T value, Op &op, unsigned last_lane) {
    KAT_UNROLL_SHUFFLES
    for (unsigned distance = warp_size / 2; distance > 0; distance /= 2)
        detail::reduce_step(value, op, distance, last_lane);
    return value;
}

// The nearest lane of `mask` below the caller, or -1.
KAT_FD int previous_lane(lane_mask_t mask) {
    return highest_lane(mask & preceding_lanes());
}

// Each lane follows a link to an earlier one, and then takes over that lane's link, which doubles its reach.
template <typename T, typename Op>
KAT_FD T scan_any_lanes(T value, Op &op, lane_mask_t mask) {
    int link = previous_lane(mask);
#pragma unroll 1
    for (unsigned reach = 1; reach < warp_size; reach *= 2) {
        const int source = link < 0 ? int(own_lane()) : link;
        const T earlier = kat::shuffle_arbitrary(value, source, mask);
        if (link >= 0)
            detail::prepend(op, earlier, value);
        link = __shfl_sync(mask, link, source);
    }
    return value;
}

template <typename T, typename Op>
KAT_FD T reduce_all_lanes(T value, Op &op) {
    KAT_UNROLL_SHUFFLES
    for (int distance = warp_size / 2; distance > 0; distance /= 2)
        detail::accumulate(op, value, kat::shuffle_xor(value, distance));
    return value;
}

template <typename T, typename Op>
KAT_FD T reduce_any_lanes(T value, Op &op, lane_mask_t mask) {
    return kat::shuffle_arbitrary(detail::scan_any_lanes(value, op, mask), highest_lane(mask), mask);
}

template <typename T, typename Op, enable_if_t<redux<Op, T>::value> = 0>
KAT_FD T warp_reduce(T value, Op &, lane_mask_t mask) {
    return redux<Op, T>::reduce(value, mask);
}
template <typename T, typename Op, enable_if_t<!redux<Op, T>::value> = 0>
KAT_FD T warp_reduce(T value, Op &op, lane_mask_t mask) {
    const lane_mask_t present = present_lanes(mask);
    return __builtin_expect(present == full_warp_mask, 1) ? detail::reduce_all_lanes(value, op)
                                                          : detail::reduce_any_lanes(value, op, present);
}

// Whether an exclusive scan is the inclusive one less the caller's value, which saves a shuffle.
template <typename T, typename Op>
using is_invertible = bool_constant<is_wide_integer<T>::value && is_same<Op, ops::plus>::value>;

// The exclusive scan that goes with an inclusive one; unspecified in the first lane.
template <typename Op, typename T, enable_if_t<is_invertible<T, Op>::value> = 0>
KAT_FD T exclude_own(T inclusive, T own) {
    return T(inclusive - own);
}
template <typename Op, typename T, enable_if_t<!is_invertible<T, Op>::value> = 0>
KAT_FD T exclude_own(T inclusive, T) {
    return kat::shuffle_up(inclusive, 1);
}

template <bool Inclusivity, typename T, typename Op>
KAT_FD T warp_scan(T value, Op &op, const T &neutral, lane_mask_t mask) {
    const lane_mask_t present = present_lanes(mask);
    if (__builtin_expect(present == full_warp_mask, 1)) {
        const T inclusive = detail::scan_leading_lanes(value, op);
        if (Inclusivity)
            return inclusive;
        const T exclusive = detail::exclude_own<Op>(inclusive, value);
        return own_lane() == 0 ? neutral : exclusive;
    }

    const T inclusive = detail::scan_any_lanes(value, op, present);
    if (Inclusivity)
        return inclusive;
    const int previous = previous_lane(present);
    const T exclusive = kat::shuffle_arbitrary(inclusive, previous < 0 ? int(own_lane()) : previous, present);
    return previous < 0 ? neutral : exclusive;
}

} // namespace detail
} // namespace kat

#endif
