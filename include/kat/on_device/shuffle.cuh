// Warp shuffles of plain data of any size, a 32-bit word at a time. The lanes in `mask` call together.
#ifndef KAT_ON_DEVICE_SHUFFLE_CUH
#define KAT_ON_DEVICE_SHUFFLE_CUH

#include <kat/on_device/common.cuh>

namespace kat {
namespace detail {

template <typename T, typename Shuffle>
KAT_FD T shuffle_words(const T &value, Shuffle shuffle) {
    static_assert(
        is_plain_data<T>::value,
        "kat: this type cannot be shuffled: copying its bytes does not copy it (it is not trivially copyable)");
    words_of<T> words(value);
#pragma unroll
    for (unsigned i = 0; i < words.count; i++)
        words.word[i] = shuffle(words.word[i]);
    return words.value();
}

} // namespace detail

template <typename T>
KAT_FD detail::remove_cv_t<T> shuffle_arbitrary(const T &value, int source_lane, lane_mask_t mask = full_warp_mask) {
    return detail::shuffle_words(detail::remove_cv_t<T>(value),
                                 [=](unsigned word) { return __shfl_sync(mask, word, source_lane); });
}

// Lane i gets the value of lane i + delta, or keeps its own if that is past 31.
template <typename T>
KAT_FD detail::remove_cv_t<T> shuffle_down(const T &value, unsigned delta, lane_mask_t mask = full_warp_mask) {
    return detail::shuffle_words(detail::remove_cv_t<T>(value),
                                 [=](unsigned word) { return __shfl_down_sync(mask, word, delta); });
}

// Lane i gets the value of lane i - delta, or keeps its own if that is below 0.
template <typename T>
KAT_FD detail::remove_cv_t<T> shuffle_up(const T &value, unsigned delta, lane_mask_t mask = full_warp_mask) {
    return detail::shuffle_words(detail::remove_cv_t<T>(value),
                                 [=](unsigned word) { return __shfl_up_sync(mask, word, delta); });
}

template <typename T>
KAT_FD detail::remove_cv_t<T> shuffle_xor(const T &value, int lane_xor, lane_mask_t mask = full_warp_mask) {
    return detail::shuffle_words(detail::remove_cv_t<T>(value),
                                 [=](unsigned word) { return __shfl_xor_sync(mask, word, lane_xor); });
}

} // namespace kat

#endif
