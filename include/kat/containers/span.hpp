// std::span for host and device. Bounds are asserted, and a fixed extent is not stored.
#ifndef KAT_CONTAINERS_SPAN_HPP
#define KAT_CONTAINERS_SPAN_HPP

#include <kat/containers/array.hpp>

#if KAT_HAS_STD
#include <array>
#endif

namespace kat {

constexpr size_t dynamic_extent = ~size_t(0);

template <typename T, size_t Extent = dynamic_extent>
class span;

namespace detail {

// A function, so that comparing with a constant 0 draws no warning.
constexpr KAT_FHD bool at_most(size_t a, size_t b) {
    return a <= b;
}

template <size_t Extent>
struct span_size {
    constexpr KAT_FHD explicit span_size(size_t count) noexcept {
        assert(count == Extent);
        (void)count;
    }
    constexpr KAT_FHD size_t size() const noexcept { return Extent; }
};
template <>
class span_size<dynamic_extent> {
    size_t count_;

  public:
    constexpr KAT_FHD explicit span_size(size_t count) noexcept : count_(count) {}
    constexpr KAT_FHD size_t size() const noexcept { return count_; }
};

// The extent that a container's type fixes.
template <typename Container>
struct extent_of : integral_constant<size_t, dynamic_extent> {};
template <typename T, size_t N>
struct extent_of<T[N]> : integral_constant<size_t, N> {};
template <typename T, size_t N>
struct extent_of<array<T, N>> : integral_constant<size_t, N> {};
template <typename T, size_t N>
struct extent_of<span<T, N>> : integral_constant<size_t, N> {};
#if KAT_HAS_STD
template <typename T, size_t N>
struct extent_of<std::array<T, N>> : integral_constant<size_t, N> {};
#endif

template <typename T>
struct is_span : false_type {};
template <typename T, size_t N>
struct is_span<span<T, N>> : true_type {};

template <typename Container>
using element_of = remove_reference_t<decltype(*kat::data(detail::declval<Container &>()))>;
template <typename Container>
using span_of = span<element_of<Container>, extent_of<remove_cvref_t<Container>>::value>;

} // namespace detail

template <typename T, size_t Extent>
class span : private detail::span_size<Extent> {
    using size_base = detail::span_size<Extent>;

    // Elements may only gain qualifiers, and a temporary container only lends its elements for reading.
    template <typename Container, size_t Size = detail::extent_of<detail::remove_cvref_t<Container>>::value>
    using if_viewable =
        detail::enable_if_t<(Extent == dynamic_extent || Extent == Size) &&
                            detail::is_convertible<detail::element_of<Container> (*)[1], T (*)[1]>::value &&
                            (detail::is_same<Container, Container &>::value ||
                             detail::is_span<detail::remove_cvref_t<Container>>::value ||
                             detail::is_same<T, const T>::value)>;

  public:
    using element_type = T;
    using value_type = detail::remove_cv_t<T>;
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

    static constexpr size_t extent = Extent;

    template <size_t E = Extent, detail::enable_if_t<E == 0 || E == dynamic_extent> = 0>
    constexpr KAT_FHD span() noexcept : size_base(0), data_(nullptr) {}
    constexpr KAT_FHD span(T *first, size_t count) noexcept : size_base(count), data_(first) {}
    // A template, so that a literal 0 is a count and not a null pointer.
    template <typename End, detail::enable_if_t<detail::is_convertible<End, T *>::value> = 0>
    constexpr KAT_FHD span(T *first, End last) noexcept : span(first, size_t(static_cast<T *>(last) - first)) {
        assert(first <= static_cast<T *>(last));
    }
    // A C array, another span, or anything else with data() and size().
    template <typename Container, if_viewable<Container> = 0>
    constexpr KAT_FHD span(Container &&elements) noexcept : span(kat::data(elements), size_t(kat::size(elements))) {}

    using size_base::size;
    constexpr KAT_FHD size_t size_bytes() const noexcept { return size() * sizeof(T); }
    constexpr KAT_FHD bool empty() const noexcept { return size() == 0; }
    constexpr KAT_FHD T *data() const noexcept { return data_; }

    constexpr KAT_FHD T &operator[](size_t i) const {
        assert(!detail::at_most(size(), i));
        return data_[i];
    }
    constexpr KAT_FHD T &front() const { return (*this)[0]; }
    constexpr KAT_FHD T &back() const { return (*this)[size() - 1]; }

    constexpr KAT_FHD iterator begin() const noexcept { return data_; }
    constexpr KAT_FHD iterator end() const noexcept { return data_ + size(); }
    constexpr KAT_FHD const_iterator cbegin() const noexcept { return begin(); }
    constexpr KAT_FHD const_iterator cend() const noexcept { return end(); }
    constexpr KAT_FHD reverse_iterator rbegin() const noexcept { return reverse_iterator(end()); }
    constexpr KAT_FHD reverse_iterator rend() const noexcept { return reverse_iterator(begin()); }
    constexpr KAT_FHD const_reverse_iterator crbegin() const noexcept { return rbegin(); }
    constexpr KAT_FHD const_reverse_iterator crend() const noexcept { return rend(); }

    constexpr KAT_FHD span<T> subspan(size_t offset, size_t count = dynamic_extent) const {
        assert(offset <= size() && (count == dynamic_extent || count <= size() - offset));
        return {data_ + offset, count == dynamic_extent ? size() - offset : count};
    }
    constexpr KAT_FHD span<T> first(size_t count) const { return subspan(0, count); }
    constexpr KAT_FHD span<T> last(size_t count) const { return subspan(size() - count, count); }

    template <size_t Offset, size_t Count = dynamic_extent>
    constexpr KAT_FHD span<T, Count != dynamic_extent || Extent == dynamic_extent ? Count : Extent - Offset>
    subspan() const {
        static_assert(detail::at_most(Offset + (Count == dynamic_extent ? 0 : Count), Extent),
                      "kat: the subspan reaches past the span");
        return {data_ + Offset, subspan(Offset, Count).size()};
    }
    template <size_t Count>
    constexpr KAT_FHD span<T, Count> first() const {
        return subspan<0, Count>();
    }
    template <size_t Count>
    constexpr KAT_FHD span<T, Count> last() const {
        static_assert(detail::at_most(Count, Extent), "kat: the subspan reaches past the span");
        return {last(Count).data(), Count};
    }

  private:
    T *data_;
};

#if __cplusplus < 201703L
template <typename T, size_t Extent>
constexpr size_t span<T, Extent>::extent;
#else
template <typename T, typename EndOrCount>
KAT_DEDUCTION_GUIDE span(T *, EndOrCount)->span<T>;
template <typename Container>
KAT_DEDUCTION_GUIDE span(Container &&)
    ->span<detail::element_of<Container>, detail::extent_of<detail::remove_cvref_t<Container>>::value>;

#if KAT_HAS_STD
using std::byte;
#else
enum class byte : unsigned char {};
#endif

template <typename T, size_t Extent>
KAT_FHD span<const byte, Extent == dynamic_extent ? Extent : Extent * sizeof(T)> as_bytes(span<T, Extent> s) noexcept {
    return {reinterpret_cast<const byte *>(s.data()), s.size_bytes()};
}
template <typename T, size_t Extent, detail::enable_if_t<!detail::is_same<T, const T>::value> = 0>
KAT_FHD span<byte, Extent == dynamic_extent ? Extent : Extent * sizeof(T)>
as_writable_bytes(span<T, Extent> s) noexcept {
    return {reinterpret_cast<byte *>(s.data()), s.size_bytes()};
}
#endif

template <typename T>
constexpr KAT_FHD span<T> make_span(T *first, size_t count) {
    return {first, count};
}
template <typename T>
constexpr KAT_FHD span<T> make_span(T *first, T *last) {
    return {first, last};
}
template <typename Container>
constexpr KAT_FHD detail::span_of<Container &> make_span(Container &&elements) {
    return elements;
}
// A smart pointer's elements: one, or none if it is null, unless told.
KAT_ANY_SPACE
template <typename Pointer, typename T = detail::remove_reference_t<decltype(*detail::declval<Pointer &>().get())>>
constexpr KAT_FHD span<T> make_span(Pointer &owner, size_t count = 1) {
    return {owner.get(), owner.get() ? count : 0};
}

template <size_t I, typename T, size_t Extent>
constexpr KAT_FHD T &get(span<T, Extent> s) noexcept {
    static_assert(Extent != dynamic_extent && I < Extent, "kat: get needs an index within a fixed extent");
    return s[I];
}

} // namespace kat

namespace std {
using kat::get;
template <typename T>
struct tuple_size<kat::span<T, kat::dynamic_extent>>;
} // namespace std

KAT_TUPLE_PROTOCOL((typename T, kat::size_t Extent), (kat::span<T, Extent>), (T), Extent)

#endif
