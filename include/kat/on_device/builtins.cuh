// The GPU's single-instruction operations under one name for every type that they take.
#ifndef KAT_ON_DEVICE_BUILTINS_CUH
#define KAT_ON_DEVICE_BUILTINS_CUH

#include <kat/on_device/ptx.cuh>

namespace kat {
namespace detail {

template <typename I>
using is_wide_integer = bool_constant<is_integral<I>::value && sizeof(I) >= 4>;
// An integer's bits, zero-extended to 32 or 64.
template <typename I>
KAT_FD unsigned_of_size<(sizeof(I) < 4 ? 4 : sizeof(I))> wide_bits(I x) {
    return unsigned_of_size<sizeof(I)>(x);
}

// Half-precision types have no fmin and fmax that every compiler declares.
template <typename T, enable_if_t<is_one_of<T, __half, __nv_bfloat16>::value> = 0>
KAT_FD bool is_half_nan(const T &x) {
    const unsigned infinity = is_same<T, __half>::value ? 0x7C00 : 0x7F80;
    return (detail::bit_cast<unsigned short>(x) & 0x7FFFu) > infinity;
}
template <typename T, enable_if_t<!is_one_of<T, __half, __nv_bfloat16>::value> = 0>
KAT_FD bool is_half_nan(const T &) {
    return false;
}

template <typename T>
KAT_FD T minimum(const T &x, const T &y) {
    return y < x || detail::is_half_nan(x) ? y : x;
}
KAT_FD float minimum(float x, float y) {
    return ::fminf(x, y);
}
KAT_FD double minimum(double x, double y) {
    return ::fmin(x, y);
}
template <typename T>
KAT_FD T maximum(const T &x, const T &y) {
    return x < y || detail::is_half_nan(x) ? y : x;
}
KAT_FD float maximum(float x, float y) {
    return ::fmaxf(x, y);
}
KAT_FD double maximum(double x, double y) {
    return ::fmax(x, y);
}

template <typename T, enable_if_t<!is_integral<T>::value> = 0>
KAT_FD T absolute_value(const T &x) {
    return x < T(0) ? T(-x) : x;
}
template <typename I, enable_if_t<is_integral<I>::value> = 0>
KAT_FD I absolute_value(I x) {
    return detail::is_negative(x) ? I(0 - make_unsigned_t<I>(x)) : x;
}
KAT_FD int absolute_value(int x) {
    return ::abs(x);
}
KAT_FD float absolute_value(float x) {
    return ::fabsf(x);
}
KAT_FD double absolute_value(double x) {
    return ::fabs(x);
}

// The widest type that a load or store of this alignment can move.
template <size_t Alignment>
using access_unit = conditional_t<(Alignment >= 16), uint4, unsigned_of_size<Alignment>>;

// Which lanes hold the caller's bits, for plain data of any size.
template <typename T>
KAT_FD lane_mask_t matching_lanes(const T &value, lane_mask_t mask) {
    static_assert(is_plain_data<T>::value, "kat: only plain data can be matched across lanes");
    const words_of<T> words(value);
    if (words.count == 2)
        return __match_any_sync(mask, words.word[0] | (unsigned long long)words.word[words.count - 1] << 32);
    lane_mask_t matching = full_warp_mask;
#pragma unroll
    for (unsigned i = 0; i < words.count; i++)
        matching &= __match_any_sync(mask, words.word[i]);
    return matching;
}

} // namespace detail

namespace builtins {

// The upper half of the double-width product.
template <typename I>
KAT_FD I multiplication_high_bits(I x, I y) {
    static_assert(detail::is_wide_integer<I>::value, "kat: multiplication_high_bits takes 32- or 64-bit integers");
    constexpr bool is_signed = detail::is_signed<I>::value;
    return sizeof(I) == 4 ? (is_signed ? I(__mulhi(int(x), int(y))) : I(__umulhi(unsigned(x), unsigned(y))))
                          : (is_signed ? I(__mul64hi(x, y)) : I(__umul64hi(x, y)));
}

// Approximate for float under --use_fast_math, and otherwise correctly rounded.
template <typename F>
KAT_FD F divide(F dividend, F divisor) {
    return dividend / divisor;
}

// NaN becomes 0.
template <typename F>
KAT_FD F clamp_to_unit_segment(F x) {
    static_assert(detail::is_floating_point<F>::value, "kat: clamp_to_unit_segment takes float or double");
    return sizeof(F) == 4 ? F(__saturatef(float(x))) : F(::fmin(::fmax(double(x), 0.0), 1.0));
}

template <typename F>
KAT_FD F log2(F x) {
    static_assert(detail::is_floating_point<F>::value, "kat: builtins::log2 takes float or double");
    return sizeof(F) == 4 ? F(::log2f(float(x))) : F(::log2(double(x)));
}
template <typename F>
KAT_FD F log(F x) {
    static_assert(detail::is_floating_point<F>::value, "kat: builtins::log takes float or double");
    return sizeof(F) == 4 ? F(::logf(float(x))) : F(::log(double(x)));
}

// As fmin and fmax for floating-point types: a NaN loses to a number.
template <typename T>
KAT_FD T minimum(T x, T y) {
    return detail::minimum(x, y);
}
template <typename T>
KAT_FD T maximum(T x, T y) {
    return detail::maximum(x, y);
}
template <typename T>
KAT_FD T absolute_value(T x) {
    return detail::absolute_value(x);
}

template <typename I>
KAT_FD detail::make_unsigned_t<I> sum_with_absolute_difference(I x, I y, detail::make_unsigned_t<I> addend) {
    return detail::make_unsigned_t<I>(ptx::sad(x, y, addend));
}

// The mean, without overflow.
template <typename I>
KAT_FD I average(I x, I y) {
    return I((x & y) + ((x ^ y) >> 1));
}
template <typename I>
KAT_FD I average_rounded_up(I x, I y) {
    return I((x | y) - ((x ^ y) >> 1));
}

template <typename I>
KAT_FD int population_count(I x) {
    static_assert(detail::is_integral<I>::value, "kat: population_count takes an integer");
    return sizeof(I) <= 4 ? __popc(unsigned(detail::wide_bits(x))) : __popcll(x);
}

template <typename I>
KAT_FD I bit_reverse(I x) {
    static_assert(detail::is_wide_integer<I>::value, "kat: bit_reverse takes a 32- or 64-bit integer");
    return sizeof(I) == 4 ? I(__brev(unsigned(x))) : I(__brevll(x));
}

// Counted within the type's own width, which is the result for 0.
template <typename I>
KAT_FD int count_leading_zeros(I x) {
    static_assert(detail::is_integral<I>::value, "kat: count_leading_zeros takes an integer");
    return sizeof(I) <= 4 ? __clz(int(detail::wide_bits(x))) - (32 - int(size_in_bits<I>())) : __clzll(x);
}

template <typename I>
KAT_FD unsigned find_leading_non_sign_bit(I x) {
    return ptx::bfind(x);
}

KAT_FD unsigned permute_bytes(unsigned first, unsigned second, unsigned selectors) {
    return ptx::prmt(first, second, selectors);
}

// __ldg for any plain data, in the widest loads that its alignment allows.
template <typename T>
KAT_FD T load_global_with_non_coherent_cache(const T *address) {
    static_assert(detail::is_plain_data<T>::value, "kat: only plain data can be loaded through the read-only cache");
    using unit = detail::access_unit<alignof(T)>;
    unit units[sizeof(T) / sizeof(unit)];
#pragma unroll
    for (unsigned i = 0; i < sizeof(T) / sizeof(unit); i++)
        units[i] = __ldg(reinterpret_cast<const unit *>(address) + i);
    return detail::bit_cast<T>(units);
}

enum class funnel_shift_amount_resolution_mode_t { take_lower_bits_of_amount, cap_at_full_word_size };

// The low word of high_word:low_word, shifted right.
template <funnel_shift_amount_resolution_mode_t Mode = funnel_shift_amount_resolution_mode_t::cap_at_full_word_size>
KAT_FD unsigned funnel_shift_right(unsigned low_word, unsigned high_word, unsigned amount) {
    return Mode == funnel_shift_amount_resolution_mode_t::cap_at_full_word_size
               ? __funnelshift_rc(low_word, high_word, amount)
               : __funnelshift_r(low_word, high_word, amount);
}

// The high word of high_word:low_word, shifted left.
template <funnel_shift_amount_resolution_mode_t Mode = funnel_shift_amount_resolution_mode_t::cap_at_full_word_size>
KAT_FD unsigned funnel_shift_left(unsigned low_word, unsigned high_word, unsigned amount) {
    return Mode == funnel_shift_amount_resolution_mode_t::cap_at_full_word_size
               ? __funnelshift_lc(low_word, high_word, amount)
               : __funnelshift_l(low_word, high_word, amount);
}

namespace bit_field {
template <typename I>
KAT_FD I extract_bits(I field, unsigned start, unsigned num_bits) {
    return I(ptx::bfe(field, start, num_bits));
}
template <typename I>
KAT_FD I replace_bits(I bits_to_insert, I field, unsigned start, unsigned num_bits) {
    return I(ptx::bfi(detail::wide_bits(bits_to_insert), detail::wide_bits(field), start, num_bits));
}
} // namespace bit_field

namespace special_registers {
KAT_FD unsigned lane_index() {
    return ptx::special_registers::laneid();
}
KAT_FD unsigned symmetric_multiprocessor_index() {
    return ptx::special_registers::smid();
}
KAT_FD unsigned long long grid_index() {
    return ptx::special_registers::gridid();
}
KAT_FD unsigned dynamic_shared_memory_size() {
    return ptx::special_registers::dynamic_smem_size();
}
KAT_FD unsigned total_shared_memory_size() {
    return ptx::special_registers::total_smem_size();
}
} // namespace special_registers

namespace warp {

KAT_FD lane_mask_t ballot(bool condition, lane_mask_t mask = full_warp_mask) {
    return __ballot_sync(mask, condition);
}
KAT_FD int all_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return __all_sync(mask, condition);
}
KAT_FD int any_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return __any_sync(mask, condition);
}
KAT_FD int some_lanes_satisfy(bool condition, lane_mask_t mask = full_warp_mask) {
    return __any_sync(mask, condition);
}
KAT_FD int all_lanes_agree(bool condition, lane_mask_t mask = full_warp_mask) {
    return __uni_sync(mask, condition);
}

// Values match if their bits do.
template <typename T>
KAT_FD lane_mask_t get_matching_lanes(T value, lane_mask_t mask = full_warp_mask) {
    return detail::matching_lanes(value, mask);
}
template <typename T>
KAT_FD lane_mask_t propagate_mask_if_lanes_agree(T value, lane_mask_t mask) {
    static_assert(detail::is_plain_data<T>::value, "kat: only plain data can be matched across lanes");
    const detail::words_of<T> words(value);
    lane_mask_t result = full_warp_mask;
    int agree;
#pragma unroll
    for (unsigned i = 0; i < words.count; i++)
        result &= __match_all_sync(mask, words.word[i], &agree);
    return result;
}
template <typename T>
KAT_FD lane_mask_t propagate_mask_if_warp_agrees(T value) {
    return warp::propagate_mask_if_lanes_agree(value, full_warp_mask);
}

namespace mask_of_lanes {
KAT_FD lane_mask_t preceding() {
    return ptx::special_registers::lanemask_lt();
}
KAT_FD lane_mask_t preceding_and_self() {
    return ptx::special_registers::lanemask_le();
}
KAT_FD lane_mask_t self() {
    return ptx::special_registers::lanemask_eq();
}
KAT_FD lane_mask_t succeeding_and_self() {
    return ptx::special_registers::lanemask_ge();
}
KAT_FD lane_mask_t succeeding() {
    return ptx::special_registers::lanemask_gt();
}
} // namespace mask_of_lanes

// For the types that CUDA's own shuffles take; <kat/on_device/shuffle.cuh> takes any plain data.
namespace shuffle {
template <typename T>
KAT_FD T arbitrary(T x, int source_lane, int width = warp_size, lane_mask_t participants = full_warp_mask) {
    return T(__shfl_sync(participants, x, source_lane, width));
}
template <typename T>
KAT_FD T down(T x, unsigned delta, int width = warp_size, lane_mask_t participants = full_warp_mask) {
    return T(__shfl_down_sync(participants, x, delta, width));
}
template <typename T>
KAT_FD T up(T x, unsigned delta, int width = warp_size, lane_mask_t participants = full_warp_mask) {
    return T(__shfl_up_sync(participants, x, delta, width));
}
template <typename T>
KAT_FD T xor_(T x, int lane_xor, int width = warp_size, lane_mask_t participants = full_warp_mask) {
    return T(__shfl_xor_sync(participants, x, lane_xor, width));
}
} // namespace shuffle

} // namespace warp
} // namespace builtins
} // namespace kat

#endif
