// Half-open ranges of integers, for range-for loops.
#ifndef KAT_RANGES_HPP
#define KAT_RANGES_HPP

#include <kat/common.hpp>

namespace kat {
namespace ranges {

// Counts up, or down with a negative stride, and stops on reaching or passing the end, without overflow.
template <typename I>
class strided {
  public:
    class iterator_type {
      public:
        constexpr KAT_FHD iterator_type(I position, I end, I stride, bool descends)
            : position_(position), end_(end), stride_(stride), descends_(descends) {}
        constexpr KAT_FHD I operator*() const { return position_; }
        constexpr KAT_FHD iterator_type &operator++() {
            using U = detail::make_unsigned_t<I>;
            const bool is_last =
                descends_ ? U(U(position_) - U(end_)) <= U(0 - U(stride_)) : U(U(end_) - U(position_)) <= U(stride_);
            position_ = is_last ? end_ : I(position_ + stride_);
            return *this;
        }
        constexpr KAT_FHD iterator_type operator++(int) {
            const iterator_type before = *this;
            ++*this;
            return before;
        }
        constexpr KAT_FHD bool operator==(const iterator_type &other) const { return position_ == other.position_; }
        constexpr KAT_FHD bool operator!=(const iterator_type &other) const { return position_ != other.position_; }

      private:
        I position_, end_, stride_;
        bool descends_;
    };
    using sentinel_type = iterator_type;

    // The step keeps its own type until its sign is known, so an unsigned range can count down.
    template <typename Step>
    constexpr KAT_FHD strided(I first, I last, Step step)
        : begin_((detail::is_negative(step) ? last < first : first < last) ? first : last), end_(last),
          stride_(I(step)), descends_(detail::is_negative(step)) {}
    constexpr KAT_FHD iterator_type begin() const { return {begin_, end_, stride_, descends_}; }
    constexpr KAT_FHD sentinel_type end() const { return {end_, end_, stride_, descends_}; }
    constexpr KAT_FHD I stride() const { return stride_; }

  private:
    I begin_, end_, stride_;
    bool descends_;
};

template <typename I>
class simple {
  public:
    class iterator_type {
      public:
        constexpr KAT_FHD explicit iterator_type(I position) : position_(position) {}
        constexpr KAT_FHD I operator*() const { return position_; }
        constexpr KAT_FHD iterator_type &operator++() { return ++position_, *this; }
        constexpr KAT_FHD iterator_type operator++(int) { return iterator_type(position_++); }
        constexpr KAT_FHD bool operator==(const iterator_type &other) const { return **this == *other; }
        constexpr KAT_FHD bool operator!=(const iterator_type &other) const { return **this != *other; }

      private:
        I position_;
    };
    using sentinel_type = iterator_type;

    constexpr KAT_FHD simple(I first, I last) : begin_(first), end_(first < last ? last : first) {}
    constexpr KAT_FHD iterator_type begin() const { return iterator_type(begin_); }
    constexpr KAT_FHD sentinel_type end() const { return iterator_type(end_); }
    constexpr KAT_FHD strided<I> at_stride(I stride) const { return {begin_, end_, stride}; }

  private:
    I begin_, end_;
};

} // namespace ranges

// The end decides the type, so `irange(0, n)` works for any n.
template <typename I>
constexpr KAT_FHD ranges::simple<I> irange(detail::identity_t<I> begin, I end) {
    return {begin, end};
}
template <typename I>
constexpr KAT_FHD ranges::simple<I> irange(I length) {
    return {I(0), length};
}
template <typename I, typename Step>
constexpr KAT_FHD ranges::strided<I> strided_irange(detail::identity_t<I> begin, I end, Step stride) {
    return {begin, end, stride};
}
template <typename I>
constexpr KAT_FHD ranges::strided<I> strided_irange(I length, detail::identity_t<I> stride) {
    return {I(0), length, stride};
}

} // namespace kat

#endif
