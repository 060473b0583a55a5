// What the containers share: a reverse iterator that works in device code, and the free begin, end, size and data.
#ifndef KAT_DETAIL_RANGE_ACCESS_HPP
#define KAT_DETAIL_RANGE_ACCESS_HPP

#include <kat/detail/tuple_protocol.hpp>

#if KAT_HAS_STD
#include <iterator>
#endif

namespace kat {
namespace detail {

template <typename T>
class reverse_pointer {
  public:
#if KAT_HAS_STD
    using iterator_category = std::random_access_iterator_tag;
    operator std::reverse_iterator<T *>() const {
        return std::reverse_iterator<T *>(base_);
    }
#endif
    using iterator_type = T *;
    using value_type = remove_cv_t<T>;
    using difference_type = ptrdiff_t;
    using pointer = T *;
    using reference = T &;

    constexpr KAT_FHD reverse_pointer() : base_(nullptr) {}
    constexpr KAT_FHD explicit reverse_pointer(T *after) : base_(after) {}
    template <typename U, enable_if_t<is_convertible<U *, T *>::value> = 0>
    constexpr KAT_FHD reverse_pointer(reverse_pointer<U> other) : base_(other.base()) {}

    constexpr KAT_FHD T *base() const {
        return base_;
    }
    constexpr KAT_FHD T &operator*() const {
        return base_[-1];
    }
    constexpr KAT_FHD T *operator->() const {
        return base_ - 1;
    }
    constexpr KAT_FHD T &operator[](ptrdiff_t n) const {
        return base_[-1 - n];
    }
    constexpr KAT_FHD reverse_pointer &operator+=(ptrdiff_t n) {
        return base_ -= n, *this;
    }
    constexpr KAT_FHD reverse_pointer &operator-=(ptrdiff_t n) {
        return base_ += n, *this;
    }
    constexpr KAT_FHD reverse_pointer &operator++() {
        return *this += 1;
    }
    constexpr KAT_FHD reverse_pointer &operator--() {
        return *this -= 1;
    }
    constexpr KAT_FHD reverse_pointer operator++(int) {
        return reverse_pointer(base_--);
    }
    constexpr KAT_FHD reverse_pointer operator--(int) {
        return reverse_pointer(base_++);
    }
    constexpr KAT_FHD reverse_pointer operator+(ptrdiff_t n) const {
        return reverse_pointer(base_ - n);
    }
    constexpr KAT_FHD reverse_pointer operator-(ptrdiff_t n) const {
        return reverse_pointer(base_ + n);
    }

  private:
    T *base_;
};

template <typename T>
constexpr KAT_FHD reverse_pointer<T> operator+(ptrdiff_t n, reverse_pointer<T> it) {
    return it + n;
}
template <typename T, typename U>
constexpr KAT_FHD ptrdiff_t operator-(reverse_pointer<T> a, reverse_pointer<U> b) {
    return b.base() - a.base();
}
template <typename T, typename U>
constexpr KAT_FHD bool operator==(const reverse_pointer<T> &a, const reverse_pointer<U> &b) {
    return a.base() == b.base();
}
template <typename T, typename U>
constexpr KAT_FHD bool operator<(const reverse_pointer<T> &a, const reverse_pointer<U> &b) {
    return b.base() < a.base();
}
KAT_DERIVED_COMPARISONS((typename T, typename U), (reverse_pointer<T>), (reverse_pointer<U>))

} // namespace detail

// Taking any reference makes std's function of the same name the better match wherever both are candidates.
#define KAT_FREE_FORM(name)                                                                                            \
    KAT_ANY_SPACE template <typename Container>                                                                        \
    constexpr KAT_FHD auto name(Container &&c)->decltype(c.name()) {                                                   \
        return c.name();                                                                                               \
    }
KAT_FREE_FORM(begin)
KAT_FREE_FORM(end)
KAT_FREE_FORM(cbegin)
KAT_FREE_FORM(cend)
KAT_FREE_FORM(rbegin)
KAT_FREE_FORM(rend)
KAT_FREE_FORM(size)
KAT_FREE_FORM(empty)
KAT_FREE_FORM(data)
#undef KAT_FREE_FORM

template <typename T, size_t N>
constexpr KAT_FHD T *begin(T (&elements)[N]) noexcept {
    return elements;
}
template <typename T, size_t N>
constexpr KAT_FHD T *end(T (&elements)[N]) noexcept {
    return elements + N;
}
template <typename T, size_t N>
constexpr KAT_FHD T *data(T (&elements)[N]) noexcept {
    return elements;
}
template <typename T, size_t N>
constexpr KAT_FHD size_t size(const T (&)[N]) noexcept {
    return N;
}
template <typename T, size_t N>
constexpr KAT_FHD bool empty(const T (&)[N]) noexcept {
    return false;
}

} // namespace kat

#endif
