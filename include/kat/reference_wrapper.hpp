// A reference that can be copied and rebound, as std::reference_wrapper.
#ifndef KAT_REFERENCE_WRAPPER_HPP
#define KAT_REFERENCE_WRAPPER_HPP

#include <kat/utility.hpp>

namespace kat {

template <typename T>
class reference_wrapper {
  public:
    using type = T;

    constexpr KAT_FHD reference_wrapper(T &x) noexcept : pointer_(kat::addressof(x)) {}
    template <typename U = T, detail::enable_if_t<!detail::is_same<detail::decay_t<U>, U *>::value> = 0>
    reference_wrapper(detail::identity_t<U> &&) = delete;

    constexpr KAT_FHD T &get() const noexcept { return *pointer_; }
    constexpr KAT_FHD operator T &() const noexcept { return *pointer_; }

    KAT_ANY_SPACE
    template <typename... Args>
    constexpr KAT_FHD decltype(auto) operator()(Args &&...args) const {
        return get()(detail::forward<Args>(args)...);
    }

  private:
    T *pointer_;
};

template <typename T>
constexpr KAT_FHD reference_wrapper<T> ref(T &x) noexcept {
    return x;
}
template <typename T>
constexpr KAT_FHD reference_wrapper<T> ref(reference_wrapper<T> x) noexcept {
    return x;
}
template <typename T>
void ref(const T &&) = delete;
template <typename T>
constexpr KAT_FHD reference_wrapper<const T> cref(const T &x) noexcept {
    return x;
}
template <typename T>
constexpr KAT_FHD reference_wrapper<const T> cref(reference_wrapper<T> x) noexcept {
    return x.get();
}
template <typename T>
void cref(const T &&) = delete;

template <typename T>
struct is_reference_wrapper : false_type {};
template <typename T>
struct is_reference_wrapper<reference_wrapper<T>> : true_type {};
template <typename T>
struct is_reference_wrapper<const T> : is_reference_wrapper<T> {};

template <typename T>
struct remove_reference_wrapper : detail::identity<T> {};
template <typename T>
struct remove_reference_wrapper<reference_wrapper<T>> : detail::identity<T &> {};
template <typename T>
struct remove_reference_wrapper<const reference_wrapper<T>> : detail::identity<T &> {};

namespace detail {
// What make_tuple and make_pair store for an argument.
template <typename T>
using stored_t = typename remove_reference_wrapper<decay_t<T>>::type;
} // namespace detail

} // namespace kat

#endif
