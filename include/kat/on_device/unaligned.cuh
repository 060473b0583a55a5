// Reading values at addresses that their type's loads would fault on, and cutting bits out of integers.
#ifndef KAT_ON_DEVICE_UNALIGNED_CUH
#define KAT_ON_DEVICE_UNALIGNED_CUH

#include <kat/on_device/common.cuh>

namespace kat {

// Reads exactly the value's bytes, one by one.
template <typename T>
KAT_FD T read_unaligned(const T *address) {
    static_assert(detail::is_plain_data<T>::value, "kat: only plain data can be read unaligned");
    unsigned char bytes[sizeof(T)];
    // Volatile, or a compiler that trusts the pointer's type could join the loads again.
#pragma unroll
    for (unsigned i = 0; i < sizeof(T); i++)
        bytes[i] = reinterpret_cast<const volatile unsigned char *>(address)[i];
    return detail::bit_cast<T>(bytes);
}

// Fewer loads: reads the aligned words that the value touches, and so up to 3 bytes on either side of it.
template <typename T>
KAT_FD T read_unaligned_unsafe(const T *address) {
    static_assert(detail::is_plain_data<T>::value, "kat: only plain data can be read unaligned");
    constexpr unsigned count = (sizeof(T) + 3) / 4;
    const unsigned offset = unsigned(reinterpret_cast<size_t>(address) % 4);
    const auto *aligned =
        reinterpret_cast<const detail::aliasing_word *>(reinterpret_cast<const char *>(address) - offset);
    unsigned words[count + 1];
#pragma unroll
    for (unsigned i = 0; i <= count; i++)
        words[i] = 4 * i < offset + sizeof(T) || i == 0 ? detail::bit_cast<unsigned>(aligned[i]) : 0;
#pragma unroll
    for (unsigned i = 0; i < count; i++)
        words[i] = __funnelshift_r(words[i], words[i + 1], offset * 8);
    return detail::bit_cast<T>(words);
}

template <typename I>
constexpr KAT_FHD I lowest_k_bits(I x, unsigned num_bits) {
    return num_bits >= size_in_bits<I>() ? x : I(x & I((detail::make_unsigned_t<I>(1) << num_bits) - 1));
}
template <typename I>
constexpr KAT_FHD I bit_subsequence(I x, unsigned start, unsigned num_bits) {
    return start >= size_in_bits<I>() ? I(0) : kat::lowest_k_bits(I(detail::make_unsigned_t<I>(x) >> start), num_bits);
}

} // namespace kat

#endif
