// std::array for host and device.
#ifndef KAT_CONTAINERS_ARRAY_HPP
#define KAT_CONTAINERS_ARRAY_HPP

#include <kat/detail/range_access.hpp>

#if KAT_HAS_STD
#include <stdexcept>
#endif

namespace kat {

template <typename T, size_t N>
struct array_traits {
    using type = T[N];
    static constexpr KAT_FHD T *pointer(const type &elements) noexcept { return const_cast<T *>(elements); }
};
template <typename T>
struct array_traits<T, 0> {
    struct type {};
    static constexpr KAT_FHD T *pointer(const type &) noexcept { return nullptr; }
};

namespace detail {
KAT_IHD void index_out_of_range() {
#ifdef __CUDA_ARCH__
    asm volatile("trap;");
#else
    throw std::out_of_range("kat::array::at: the index is out of range");
#endif
}
} // namespace detail

template <typename T, size_t N>
struct array {
    using value_type = T;
    using size_type = size_t;
    using difference_type = ptrdiff_t;
    using pointer = T *;
    using const_pointer = const T *;
    using reference = T &;
    using const_reference = const T &;
    using iterator = T *;
    using const_iterator = const T *;
    using reverse_iterator = detail::reverse_pointer<T>;
    using const_reverse_iterator = detail::reverse_pointer<const T>;

    typename array_traits<T, N>::type elements;

    constexpr KAT_FHD T *data() noexcept { return array_traits<T, N>::pointer(elements); }
    constexpr KAT_FHD const T *data() const noexcept { return array_traits<T, N>::pointer(elements); }
    constexpr KAT_FHD size_t size() const noexcept { return N; }
    constexpr KAT_FHD size_t max_size() const noexcept { return N; }
    constexpr KAT_FHD bool empty() const noexcept { return N == 0; }

    constexpr KAT_FHD iterator begin() noexcept { return data(); }
    constexpr KAT_FHD iterator end() noexcept { return data() + N; }
    constexpr KAT_FHD const_iterator begin() const noexcept { return data(); }
    constexpr KAT_FHD const_iterator end() const noexcept { return data() + N; }
    constexpr KAT_FHD const_iterator cbegin() const noexcept { return begin(); }
    constexpr KAT_FHD const_iterator cend() const noexcept { return end(); }
    constexpr KAT_FHD reverse_iterator rbegin() noexcept { return reverse_iterator(end()); }
    constexpr KAT_FHD reverse_iterator rend() noexcept { return reverse_iterator(begin()); }
    constexpr KAT_FHD const_reverse_iterator rbegin() const noexcept { return const_reverse_iterator(end()); }
    constexpr KAT_FHD const_reverse_iterator rend() const noexcept { return const_reverse_iterator(begin()); }
    constexpr KAT_FHD const_reverse_iterator crbegin() const noexcept { return rbegin(); }
    constexpr KAT_FHD const_reverse_iterator crend() const noexcept { return rend(); }

    constexpr KAT_FHD T &operator[](size_t i) noexcept { return data()[i]; }
    constexpr KAT_FHD const T &operator[](size_t i) const noexcept { return data()[i]; }
    // Out of range, these trap on the device and throw std::out_of_range on the host.
    constexpr KAT_FHD T &at(size_t i) { return data()[checked(i)]; }
    constexpr KAT_FHD const T &at(size_t i) const { return data()[checked(i)]; }
    constexpr KAT_FHD T &front() noexcept { return *begin(); }
    constexpr KAT_FHD const T &front() const noexcept { return *begin(); }
    constexpr KAT_FHD T &back() noexcept { return *rbegin(); }
    constexpr KAT_FHD const T &back() const noexcept { return *rbegin(); }

    KAT_ANY_SPACE
    constexpr KAT_FHD void fill(const T &value) {
        for (size_t i = 0; i != N; i++)
            data()[i] = value;
    }
    constexpr KAT_FHD void
    swap(array &other) noexcept(noexcept(kat::swap(detail::declval<T &>(), detail::declval<T &>()))) {
        for (size_t i = 0; i != N; i++)
            detail::swap_values(data()[i], other[i]);
    }

  private:
    static constexpr KAT_FHD size_t checked(size_t i) {
        if (i >= array_size())
            detail::index_out_of_range();
        return i;
    }
    static constexpr KAT_FHD size_t array_size() { return N; } // hides a comparison with 0 from the compiler's warnings
};

#if __cplusplus >= 201703L
template <typename T, typename... Rest>
KAT_DEDUCTION_GUIDE array(T, Rest...)
    ->array<detail::enable_if_t<detail::all_true<detail::is_same<T, Rest>::value...>::value, T>, 1 + sizeof...(Rest)>;
#endif

template <typename T, size_t N>
constexpr KAT_FHD void swap(array<T, N> &a, array<T, N> &b) noexcept(noexcept(a.swap(b))) {
    a.swap(b);
}

KAT_ANY_SPACE
template <typename T, size_t N>
constexpr KAT_FHD bool operator==(const array<T, N> &a, const array<T, N> &b) {
    for (size_t i = 0; i != N; i++)
        if (!(a[i] == b[i]))
            return false;
    return true;
}
KAT_ANY_SPACE
template <typename T, size_t N>
constexpr KAT_FHD bool operator<(const array<T, N> &a, const array<T, N> &b) {
    for (size_t i = 0; i != N; i++)
        if (a[i] < b[i] || b[i] < a[i])
            return a[i] < b[i];
    return false;
}
KAT_DERIVED_COMPARISONS((typename T, size_t N), (array<T, N>), (array<T, N>))

template <size_t I, typename T, size_t N>
constexpr KAT_FHD T &get(array<T, N> &a) noexcept {
    static_assert(I < N, "kat: the index is out of range");
    return a[I];
}
template <size_t I, typename T, size_t N>
constexpr KAT_FHD const T &get(const array<T, N> &a) noexcept {
    return kat::get<I>(const_cast<array<T, N> &>(a));
}
template <size_t I, typename T, size_t N>
constexpr KAT_FHD T &&get(array<T, N> &&a) noexcept {
    return detail::move(kat::get<I>(a));
}
template <size_t I, typename T, size_t N>
constexpr KAT_FHD const T &&get(const array<T, N> &&a) noexcept {
    return detail::move(kat::get<I>(a));
}

} // namespace kat

KAT_TUPLE_PROTOCOL((typename T, kat::size_t N), (kat::array<T, N>), (T), N)

#endif
