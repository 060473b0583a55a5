// Making a thread wait.
#ifndef KAT_ON_DEVICE_TIME_CUH
#define KAT_ON_DEVICE_TIME_CUH

#include <kat/on_device/common.cuh>

namespace kat {

enum class sleep_resolution { clock_cycles, nanoseconds };
using clock_value_t = long long;
template <sleep_resolution Resolution>
using sleep_unit_t = detail::conditional_t<Resolution == sleep_resolution::nanoseconds, unsigned, clock_value_t>;

// Spins for at least that many cycles, or suspends the thread for 0 to twice that many nanoseconds (1 ms at most).
template <sleep_resolution Resolution = sleep_resolution::clock_cycles>
KAT_FD void sleep(sleep_unit_t<Resolution> amount) {
    if (Resolution == sleep_resolution::nanoseconds)
        return __nanosleep(unsigned(amount));
    const clock_value_t start = ::clock64();
    while (::clock64() - start < clock_value_t(amount)) {
    }
}

} // namespace kat

#endif
