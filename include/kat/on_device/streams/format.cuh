// Wrappers that say how a streamed value is written: `stream << kat::format::hex(x).fill('0') % 8`.
#ifndef KAT_ON_DEVICE_STREAMS_FORMAT_CUH
#define KAT_ON_DEVICE_STREAMS_FORMAT_CUH

#include <kat/detail/format.hpp>

namespace kat {
namespace format {

// Each setter returns a changed copy.
class field {
  public:
    detail::field_value value;
    detail::field_format format;

    KAT_IHD field dec() const { return with(&detail::field_format::conversion, '\0'); }
    KAT_IHD field hex() const { return with(&detail::field_format::conversion, 'x'); }
    KAT_IHD field oct() const { return with(&detail::field_format::conversion, 'o'); }
    KAT_IHD field bin() const { return with(&detail::field_format::conversion, 'b'); }
    KAT_IHD field fixed() const { return with(&detail::field_format::conversion, 'f'); }
    KAT_IHD field sci() const { return with(&detail::field_format::conversion, 'e'); }
    KAT_IHD field fill(char c) const { return with(&detail::field_format::fill, c); }
    // As printf's precision.
    KAT_IHD field p(int precision) const { return with(&detail::field_format::precision, precision); }
    // Shows the sign of a positive number; shows the base, or the decimal point.
    KAT_IHD field operator+() const { return with(&detail::field_format::positive_sign, '+'); }
    KAT_IHD field operator~() const { return with(&detail::field_format::alternate, true); }
    // Within a width: right, left, centred, or with the fill between the sign and the digits.
    KAT_IHD field operator>(int width) const { return aligned('>', width); }
    KAT_IHD field operator<(int width) const { return aligned('<', width); }
    KAT_IHD field operator^(int width) const { return aligned('^', width); }
    KAT_IHD field operator%(int width) const { return aligned('=', width); }

  private:
    template <typename T>
    KAT_IHD field with(T detail::field_format::*setting, T choice) const {
        field changed = *this;
        changed.format.*setting = choice;
        return changed;
    }
    KAT_IHD field aligned(char alignment, int width) const {
        return with(&detail::field_format::alignment, alignment).with(&detail::field_format::width, width);
    }
};

KAT_IHD field fmt(detail::field_value value) {
    return {value, {}};
}
KAT_IHD field dec(detail::field_value value) {
    return fmt(value);
}
KAT_IHD field hex(detail::field_value value) {
    return fmt(value).hex();
}
KAT_IHD field oct(detail::field_value value) {
    return fmt(value).oct();
}
KAT_IHD field bin(detail::field_value value) {
    return fmt(value).bin();
}
KAT_IHD field fixed(detail::field_value value, int precision = -1) {
    return fmt(value).fixed().p(precision);
}
KAT_IHD field sci(detail::field_value value, int precision = -1) {
    return fmt(value).sci().p(precision);
}
KAT_IHD field right(detail::field_value value, int width, char fill = ' ') {
    return fmt(value).fill(fill) > width;
}
KAT_IHD field left(detail::field_value value, int width, char fill = ' ') {
    return fmt(value).fill(fill) < width;
}
KAT_IHD field center(detail::field_value value, int width, char fill = ' ') {
    return fmt(value).fill(fill) ^ width;
}

template <typename It>
struct sequence {
    It first, last;
    const char *separator;
};
template <typename It>
KAT_IHD sequence<It> range(It first, It last, const char *separator = "") {
    return {first, last, separator};
}

} // namespace format
} // namespace kat

// cuda-kat's streams take the wrappers of the strf library, whose names these share.
#ifndef KAT_NO_STRF_NAMES
namespace strf {
using namespace kat::format;
}
#endif

#endif
