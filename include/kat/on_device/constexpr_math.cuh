// Integer arithmetic for host, device and compile time. Outside `unsafe`, no step overflows if the result fits.
#ifndef KAT_ON_DEVICE_CONSTEXPR_MATH_CUH
#define KAT_ON_DEVICE_CONSTEXPR_MATH_CUH

#include <kat/on_device/common.cuh>

namespace kat {

// Both `kat` and `kat::constexpr_` offer these.
inline namespace arithmetic {

template <typename T, typename Lower = T, typename Upper = T>
constexpr KAT_FHD bool between_or_equal(const T &x, const Lower &lower, const Upper &upper) {
    return lower <= x && x <= upper;
}
template <typename T, typename Lower = T, typename Upper = T>
constexpr KAT_FHD bool strictly_between(const T &x, const Lower &lower, const Upper &upper) {
    return lower < x && x < upper;
}

template <typename I>
constexpr KAT_FHD bool is_power_of_2(I x) {
    return x > 0 && (x & (x - 1)) == 0;
}
template <typename I>
constexpr KAT_FHD bool is_even(I x) {
    return (x & 1) == 0;
}
template <typename I>
constexpr KAT_FHD bool is_odd(I x) {
    return (x & 1) != 0;
}

template <typename I>
constexpr KAT_FHD I ipow(I base, unsigned exponent) {
    I power = exponent & 1 ? base : I(1);
    while (exponent >>= 1) {
        base = I(base * base);
        if (exponent & 1)
            power = I(power * base);
    }
    return power;
}

// Neither gcd nor lcm is ever negative.
template <typename S, typename T = S>
constexpr KAT_FHD detail::common_type_t<S, T> gcd(S u, T v) {
    using U = detail::make_unsigned_t<detail::common_type_t<S, T>>;
    U a = detail::is_negative(u) ? U(0 - U(u)) : U(u), b = detail::is_negative(v) ? U(0 - U(v)) : U(v);
    while (b != 0) {
        const U remainder = U(a % b);
        a = b;
        b = remainder;
    }
    return detail::common_type_t<S, T>(a);
}
template <typename S, typename T = S>
constexpr KAT_FHD detail::common_type_t<S, T> lcm(S u, T v) {
    using I = detail::common_type_t<S, T>;
    const I a = detail::is_negative(u) ? I(0 - I(u)) : I(u), b = detail::is_negative(v) ? I(0 - I(v)) : I(v);
    return a == 0 || b == 0 ? I(0) : I(a / arithmetic::gcd(a, b) * b);
}

// The ceiling of the quotient, for either sign.
template <typename I, typename I2>
constexpr KAT_FHD I div_rounding_up(I dividend, I2 divisor) {
    // Beside an unsigned divisor such as warp_size, a negative dividend would turn into a large number.
    using Divisor = detail::conditional_t<detail::is_signed<I>::value && !detail::is_signed<I2>::value, long long, I2>;
    const bool same_sign = detail::is_negative(dividend) == detail::is_negative(Divisor(divisor));
    return I(dividend / Divisor(divisor) + (same_sign && dividend % Divisor(divisor) != 0));
}

// To a multiple of the positive y.
template <typename I, typename I2>
constexpr KAT_FHD I round_down(I x, I2 y) {
    return detail::is_negative(x) ? I(x - (y - 1 - I(~x) % y)) : I(x - x % y);
}
template <typename I, typename I2 = I>
constexpr KAT_FHD I round_up(I x, I2 y) {
    return I(arithmetic::div_rounding_up(x, y) * I(y));
}

// To a multiple of the given power of 2.
template <typename I, typename I2 = I>
constexpr KAT_FHD I round_down_to_power_of_2(I x, I2 power_of_2) {
    return I(x & ~I(power_of_2 - 1));
}
template <typename I, typename I2 = I>
constexpr KAT_FHD I round_up_to_power_of_2(I x, I2 power_of_2) {
    using U = detail::make_unsigned_t<I>;
    return I(arithmetic::round_down_to_power_of_2(U(U(x) + U(power_of_2 - 1)), power_of_2));
}
template <typename I>
constexpr KAT_FHD I round_down_to_full_warps(I x) {
    return arithmetic::round_down_to_power_of_2(x, 32);
}
template <typename I>
constexpr KAT_FHD I round_up_to_full_warps(I x) {
    return arithmetic::round_up_to_power_of_2(x, 32);
}

template <typename I>
constexpr KAT_FHD bool divides(I divisor, I dividend) {
    assert(divisor != 0);
    return dividend % divisor == 0;
}
template <typename I>
constexpr KAT_FHD bool is_divisible_by(I dividend, I divisor) {
    return arithmetic::divides(divisor, dividend);
}

template <typename I>
constexpr KAT_FHD I modulo_power_of_2(I x, I power_of_2) {
    assert(arithmetic::is_power_of_2(power_of_2));
    return I(x & (power_of_2 - 1));
}
template <typename I>
constexpr KAT_FHD bool power_of_2_divides(I power_of_2, I dividend) {
    return arithmetic::modulo_power_of_2(dividend, power_of_2) == 0;
}
template <typename I>
constexpr KAT_FHD bool is_divisible_by_power_of_2(I dividend, I power_of_2) {
    return arithmetic::power_of_2_divides(power_of_2, dividend);
}

template <typename I>
constexpr KAT_FHD I modular_increment(I x, I modulus) {
    const I next = I(x % modulus + 1);
    return next == modulus ? I(0) : next;
}
template <typename I>
constexpr KAT_FHD I modular_decrement(I x, I modulus) {
    const I remainder = I(x % modulus);
    return I((remainder == 0 ? modulus : remainder) - 1);
}

// Cheaper forms for non-negative numbers, which may overflow near the type's maximum.
namespace unsafe {
template <typename I, typename I2>
constexpr KAT_FHD I div_rounding_up(I dividend, I2 divisor) {
    return I((dividend + divisor - 1) / divisor);
}
template <typename I, typename I2 = I>
constexpr KAT_FHD I round_up(I x, I2 y) {
    return I(unsafe::div_rounding_up(x, y) * y);
}
template <typename I>
constexpr KAT_FHD I modular_increment(I x, I modulus) {
    return I((x + 1) % modulus);
}
template <typename I>
constexpr KAT_FHD I modular_decrement(I x, I modulus) {
    return I((x + modulus - 1) % modulus);
}
using arithmetic::round_up_to_full_warps;
using arithmetic::round_up_to_power_of_2;
} // namespace unsafe

} // namespace arithmetic

// The rest of this namespace loops, and is meant for compile time; math.cuh has the forms for run time.
namespace constexpr_ {

using namespace arithmetic;

// The floor; -1 for 0.
template <typename I>
constexpr KAT_FHD int log2(I x) {
    int exponent = -1;
    for (auto rest = +x; rest > 0; rest >>= 1)
        exponent++;
    return exponent;
}
template <typename I>
constexpr KAT_FHD I log2_of_power_of_2(I power_of_2) {
    return I(constexpr_::log2(power_of_2));
}
template <typename I, typename P>
constexpr KAT_FHD I div_by_power_of_2(I dividend, P power_of_2) {
    return I(dividend >> constexpr_::log2(power_of_2));
}

// The floor, found bit by bit.
template <typename I>
constexpr KAT_FHD I sqrt(I x) {
    unsigned long long root = 0;
    for (unsigned long long bit = 1ull << 31; bit != 0; bit >>= 1)
        if ((root | bit) * (root | bit) <= static_cast<unsigned long long>(x))
            root |= bit;
    return I(root);
}

} // namespace constexpr_
} // namespace kat

#endif
