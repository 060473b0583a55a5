// What a block's threads do together. All of them call.
#ifndef KAT_ON_DEVICE_COLLABORATION_BLOCK_CUH
#define KAT_ON_DEVICE_COLLABORATION_BLOCK_CUH

#include <kat/on_device/collaboration/warp.cuh>

namespace kat {
namespace detail {

// Static shared memory for N values of a type that may have a constructor. Each Owner has its own.
template <typename T, unsigned N, typename Owner>
KAT_FD T *shared_storage() {
    static_assert(is_plain_data<T>::value, "kat: only plain data (a trivially copyable type) can be shared in a block");
    struct alignas(alignof(T) > 16 ? alignof(T) : 16) aligned_bytes {
        unsigned char bytes[N * sizeof(T)];
    };
    __shared__ aligned_bytes storage;
    return reinterpret_cast<T *>(&storage);
}

template <bool Synchronize, typename T>
KAT_FD T broadcast(const T &value, bool is_source) {
    T *shared = detail::shared_storage<T, 1, void>();
    if (Synchronize)
        __syncthreads(); // an earlier call's value may still be being read
    if (is_source)
        *shared = value;
    if (Synchronize)
        __syncthreads();
    return *shared;
}

} // namespace detail

namespace block {

inline namespace any_shape {

KAT_FD void barrier() {
    __syncthreads();
}

// One lane of each warp writes its datum to the warp's element of `per_warp`.
template <typename T, bool Synchronize = true>
KAT_FD void share_per_warp_data(T datum, T *per_warp, unsigned writing_lane = 0) {
    if (lane::id() == writing_lane)
        per_warp[warp::id()] = datum;
    if (Synchronize)
        barrier();
}

template <typename T, bool Synchronize = true>
KAT_FD detail::remove_cvref_t<T> get_from_first_thread(T &&value) {
    return detail::broadcast<Synchronize>(value, thread::is_first_in_block());
}

// Each block covers all of [0, length).
template <typename F, typename Size = size_t>
KAT_FD void at_block_stride(Size length, F f) {
    detail::strided_loop(thread::id(), block::size(), length, f);
}

} // namespace any_shape

template <typename T, bool Synchronize = true, unsigned D = 3>
KAT_FD T get_from_thread(const T &value, position_t source) {
    return detail::broadcast<Synchronize>(value, kat::equals<D>(thread::position(), source));
}

} // namespace block

namespace linear_grid {
namespace block {

template <typename T, bool Synchronize = true>
KAT_FD detail::remove_cvref_t<T> get_from_thread(T &&value, unsigned source_id) {
    return detail::broadcast<Synchronize>(value, thread::id() == source_id);
}

template <typename F, typename Size = size_t>
KAT_FD void at_block_stride(Size length, F f) {
    detail::strided_loop(thread::id(), size(), length, f);
}

} // namespace block
} // namespace linear_grid
} // namespace kat

#endif
