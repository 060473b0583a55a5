// Bit operations that take a few instructions rather than one.
#ifndef KAT_ON_DEVICE_NON_BUILTINS_CUH
#define KAT_ON_DEVICE_NON_BUILTINS_CUH

#include <kat/on_device/builtins.cuh>

namespace kat {
namespace non_builtins {

// The lowest set bit, counted from 1; 0 for 0.
template <typename I>
KAT_FD int find_first_set(I x) {
    static_assert(detail::is_integral<I>::value, "kat: find_first_set takes an integer");
    return sizeof(I) <= 4 ? __ffs(int(x)) : __ffsll(x);
}

// For 0, the width of I, or -1 without FixSemanticsForZero.
template <typename I, bool FixSemanticsForZero = true>
KAT_FD int count_trailing_zeros(I x) {
    return FixSemanticsForZero && x == 0 ? int(size_in_bits<I>()) : non_builtins::find_first_set(x) - 1;
}

using builtins::count_leading_zeros;

// The amount counts modulo the width; a negative one rotates the other way.
template <typename I>
KAT_FD I rotate_left(I value, int amount) {
    static_assert(detail::is_integral<I>::value && !detail::is_signed<I>::value,
                  "kat: only unsigned integers can be rotated");
    if (sizeof(I) == 4)
        return I(__funnelshift_l(unsigned(value), unsigned(value), unsigned(amount)));
    constexpr unsigned last_bit = size_in_bits<I>() - 1;
    const auto bits = detail::wide_bits(value);
    const unsigned shift = unsigned(amount) & last_bit;
    // Not the usual idiom, which clang 14 turns into a 64-bit rotation that forgets to reduce the amount.
    return I((bits << shift) + (bits >> 1 >> (last_bit - shift)));
}
template <typename I>
KAT_FD I rotate_right(I value, int amount) {
    return non_builtins::rotate_left(value, int(0 - unsigned(amount)));
}

} // namespace non_builtins
} // namespace kat

#endif
