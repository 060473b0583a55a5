// Arithmetic that uses the GPU's bit instructions, beside all of constexpr_math.cuh.
#ifndef KAT_ON_DEVICE_MATH_CUH
#define KAT_ON_DEVICE_MATH_CUH

#include <kat/on_device/builtins.cuh>
#include <kat/on_device/constexpr_math.cuh>

namespace kat {

// The floor.
template <typename I, detail::enable_if_t<!detail::is_floating_point<I>::value> = 0>
KAT_FD unsigned log2(I x) {
    assert(x > 0);
    return ptx::bfind(detail::wide_bits(x));
}
template <typename F, detail::enable_if_t<detail::is_floating_point<F>::value> = 0>
KAT_FD F log2(F x) {
    return builtins::log2(x);
}

template <typename I>
KAT_FD unsigned log2_of_power_of_2(I power_of_2) {
    return ptx::bfind(detail::wide_bits(power_of_2));
}

template <typename I, typename P>
KAT_FD I div_by_power_of_2(I dividend, P power_of_2) {
    return I(dividend >> kat::log2_of_power_of_2(power_of_2));
}
template <typename I, typename P>
KAT_FD I div_by_power_of_2_rounding_up(I dividend, P power_of_2) {
    return I(kat::div_by_power_of_2(dividend, power_of_2) + ((dividend & I(power_of_2 - 1)) != 0));
}

using builtins::absolute_value;
using builtins::maximum;
using builtins::minimum;

} // namespace kat

#endif
