// A single thread's copy, and counting warps.
#ifndef KAT_ON_DEVICE_MISCELLANY_CUH
#define KAT_ON_DEVICE_MISCELLANY_CUH

#include <kat/on_device/constexpr_math.cuh>
#include <kat/utility.hpp>

namespace kat {
namespace detail {

// Whole words move together where both arrays lie alike within a word.
template <bool AssumeSameAlignment>
KAT_FD void copy_by_words(unsigned char *to, const unsigned char *from, size_t size) {
    size_t i = 0;
    if (AssumeSameAlignment || (reinterpret_cast<size_t>(to) ^ reinterpret_cast<size_t>(from)) % 4 == 0) {
        for (; i < size && reinterpret_cast<size_t>(to + i) % 4 != 0; i++)
            to[i] = from[i];
        for (; size - i >= 4; i += 4)
            *reinterpret_cast<aliasing_word *>(to + i) = *reinterpret_cast<const aliasing_word *>(from + i);
    }
    for (; i < size; i++)
        to[i] = from[i];
}

} // namespace detail

// One thread copies between arrays that do not overlap. As with memcpy, the destination comes first and is returned.
template <typename T, bool AssumeSameAlignmentWithinWord = false>
KAT_FD T *copy(T *destination, const T *source, size_t num_elements) {
    if (alignof(T) < 4 && __is_trivially_copyable(T))
        detail::copy_by_words<AssumeSameAlignmentWithinWord>(reinterpret_cast<unsigned char *>(destination),
                                                             reinterpret_cast<const unsigned char *>(source),
                                                             num_elements * sizeof(T));
    else
        for (size_t i = 0; i < num_elements; i++)
            destination[i] = source[i];
    return destination;
}

template <typename I>
constexpr KAT_FHD I num_warp_sizes_to_cover(I num_threads) {
    return kat::div_rounding_up(num_threads, 32);
}

} // namespace kat

#endif
