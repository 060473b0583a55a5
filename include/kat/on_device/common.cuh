// The types and constants that all device headers share.
#ifndef KAT_ON_DEVICE_COMMON_CUH
#define KAT_ON_DEVICE_COMMON_CUH

#include <kat/common.hpp>

// Declared rather than included: the half-precision headers are slow to compile, and only their users need them.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace kat {

using grid_dimension_t = unsigned;
using grid_block_dimension_t = unsigned;
using native_word_t = unsigned;
using lane_mask_t = unsigned;

template <typename Size>
using promoted_size_t = detail::common_type_t<Size, native_word_t>;

enum : native_word_t { warp_size = 32, log_warp_size = 5 };
enum : lane_mask_t { full_warp_mask = 0xFFFFFFFFu, empty_warp_mask = 0u };

template <typename T>
constexpr KAT_FHD size_t size_in_bits() {
    return sizeof(T) * 8;
}
template <typename T>
constexpr KAT_FHD size_t size_in_bits(const T &) {
    return sizeof(T) * 8;
}

namespace detail {

using uint64 = unsigned long; // uint64_t, which NVRTC does not have

// A word that may stand for the bytes of any type.
struct alignas(4) aliasing_word {
    unsigned char bytes[4];
};

template <typename T>
using is_half_precision = is_one_of<remove_cv_t<T>, __half, __half2, __nv_bfloat16, __nv_bfloat162>;

// Whether copying a T's bytes copies the T. The paired half types qualify although they spell out their copying.
template <typename T>
struct is_plain_data : bool_constant<__is_trivially_copyable(T) || __is_trivially_constructible(T, const T &) ||
                                     is_half_precision<T>::value> {};

// Room for a T that may have no default constructor.
template <typename T>
union uninitialized {
    T value;
    KAT_FHD uninitialized() {}
    KAT_FHD ~uninitialized() {}
};

template <typename To, typename From>
KAT_FHD To bit_cast(const From &from) {
    static_assert(sizeof(To) <= sizeof(From), "kat::reinterpret: the new type is larger than the value");
    uninitialized<remove_cv_t<To>> to;
    detail::copy_bytes(&to.value, &from, sizeof(To));
    return to.value;
}

// A value's bytes as 32-bit words, the last padded with zeros.
template <typename T>
struct words_of {
    enum : unsigned { count = (sizeof(T) + 3) / 4 };
    native_word_t word[count];

    KAT_FHD explicit words_of(const T &value) {
        word[count - 1] = 0;
        detail::copy_bytes(word, &value, sizeof(T));
    }
    KAT_FHD T value() const { return detail::bit_cast<T>(word); }
};

template <typename To, typename From>
KAT_FHD To reinterpret(From &x, true_type /* by value */) {
    return detail::bit_cast<To>(x);
}
template <typename To, typename From>
KAT_FHD To reinterpret(From &x, false_type) {
    return reinterpret_cast<To>(x);
}

} // namespace detail

// The same bits as another type, which may be a reference.
template <typename To, typename From>
KAT_FHD To reinterpret(From &x) {
    return detail::reinterpret<To>(x, detail::is_same<To, detail::remove_reference_t<To>>{});
}

} // namespace kat

#endif
