// Writing one value as text, for the streams and the printf family.
#ifndef KAT_DETAIL_FORMAT_HPP
#define KAT_DETAIL_FORMAT_HPP

#include <kat/detail/decimal.hpp>

namespace kat {
namespace detail {

// Keeps the text that fits, and counts all of it.
struct text_sink {
    char *buffer;
    size_t capacity, length;

    KAT_IHD void put(char c) {
        if (length < capacity)
            buffer[length] = c;
        length++;
    }
    KAT_OUT_OF_LINE void insert(size_t at, size_t count, char c) {
        length += count;
        for (size_t i = length < capacity ? length : capacity; count != 0 && i-- > at;)
            buffer[i] = i - at >= count ? buffer[i - count] : c;
    }
};

struct field_format {
    char conversion = '\0'; // printf's letter, or b for binary; none: decimal, with the fewest digits that read back
    char fill = ' ';
    char alignment = '>'; // <, >, ^ (centre) or = (the fill follows the sign and base)
    char positive_sign = '\0';
    bool alternate = false;
    int width = 0, precision = -1;

    KAT_IHD char kind() const { return conversion != '\0' ? char(conversion | 0x20) : '\0'; }
    KAT_IHD char cased(char letter) const { return conversion != kind() ? char(letter & ~0x20) : letter; }
    KAT_IHD char digit(unsigned value) const { return value < 10 ? char('0' + value) : cased(char('a' + value - 10)); }
};

// Any value that can be printed.
struct field_value {
    enum kind_t : unsigned char { none, signed_integer, unsigned_integer, character, float32, float64, text, pointer };
    kind_t kind = none;
    unsigned long long bits = 0;
    const char *characters = nullptr;

    field_value() = default;
    template <typename I, enable_if_t<is_integral<I>::value> = 0>
    KAT_IHD field_value(I x)
        : kind(is_same<I, char>::value ? character
               : is_signed<I>::value   ? signed_integer
                                       : unsigned_integer),
          bits(static_cast<unsigned long long>(x)) {}
    template <typename E, enable_if_t<__is_enum(E)> = 0>
    KAT_IHD field_value(E x) : field_value(static_cast<__underlying_type(E)>(x)) {}
    KAT_IHD field_value(double x) : kind(float64) { detail::copy_bytes(&bits, &x, sizeof x); }
    KAT_IHD field_value(float x) : field_value(double(x)) { kind = float32; }
    KAT_IHD field_value(const char *x) : kind(text), bits(reinterpret_cast<size_t>(x)), characters(x) {}
    KAT_IHD field_value(const void *x) : kind(pointer), bits(reinterpret_cast<size_t>(x)) {}
    KAT_IHD field_value(decltype(nullptr)) : kind(text) {}

    KAT_IHD bool is_float() const { return kind == float32 || kind == float64; }
    KAT_IHD bool is_negative() const { return (is_float() || kind == signed_integer) && bits >> 63 != 0; }
};

KAT_OUT_OF_LINE void write_digits(text_sink &sink, unsigned long long value, unsigned base, int at_least,
                                  const field_format &format) {
    int count = 0;
    for (unsigned long long rest = value; rest != 0; rest /= base)
        count++;
    sink.insert(sink.length, size_t(count > at_least ? count : at_least), '0');
    for (size_t i = sink.length; value != 0; value /= base)
        if (--i < sink.capacity)
            sink.buffer[i] = format.digit(unsigned(value % base));
}

KAT_IHD void write_exponent(text_sink &sink, char letter, int exponent, int at_least, const field_format &format) {
    sink.put(format.cased(letter));
    sink.put(exponent < 0 ? '-' : '+');
    write_digits(sink, unsigned(exponent < 0 ? -exponent : exponent), 10, at_least, format);
}

KAT_IHD void write_hexadecimal_float(text_sink &sink, unsigned long long magnitude, const field_format &format) {
    const binary_float number(magnitude, 52, 1023);
    unsigned long long significand = number.significand;
    int digits = format.precision;
    if (digits < 0)
        for (digits = 13; digits > 0 && (significand >> (52 - 4 * digits)) % 16 == 0;)
            digits--;

    if (digits < 13) {
        const int dropped = 52 - 4 * digits;
        significand += (1ull << (dropped - 1)) - 1 + (significand >> dropped) % 2;
    }

    sink.put(format.digit(unsigned(significand >> 52)));
    if (digits > 0 || format.alternate)
        sink.put('.');
    for (int i = 1; i <= digits; i++)
        sink.put(i <= 13 ? format.digit(unsigned(significand >> (52 - 4 * i)) % 16) : '0');
    write_exponent(sink, 'p', magnitude != 0 ? number.exponent + 52 : 0, 1, format);
}

KAT_IHD binary_float at_own_precision(const field_value &value, unsigned long long magnitude) {
    if (value.kind == field_value::float64)
        return {magnitude, 52, 1023};
    double wide;
    detail::copy_bytes(&wide, &magnitude, sizeof wide);
    const float narrow = float(wide);
    unsigned bits;
    detail::copy_bytes(&bits, &narrow, sizeof bits);
    return {bits, 23, 127};
}

KAT_OUT_OF_LINE void write_decimal_float(text_sink &sink, const field_value &value, unsigned long long magnitude,
                                         const field_format &format) {
    const char kind = format.kind();
    const bool shortest = format.precision < 0, general = kind != 'f' && kind != 'e';
    const int significant = general ? (format.precision > 0 ? format.precision : 1) : format.precision + 1;
    const binary_float exact = at_own_precision(value, magnitude);
    decimal number;
    if (shortest) {
        number.assign_shortest(exact);
    } else {
        number.assign(exact.significand, exact.exponent);
        number.round(kind == 'f' ? -format.precision : number.highest_place() + 1 - significant);
    }

    const int top = number.highest_place();
    int last = kind == 'f' ? -format.precision : top + 1 - significant;
    if (shortest || (general && !format.alternate))
        last = number.lowest_place();
    bool scientific = kind == 'e';
    if (general && shortest) // whichever is shorter
        scientific = (top < 0 ? -top : last > 0 ? last : 0) > 4 + (top > last && top >= 0) - (top < 0 && top == last);
    else if (general)
        scientific = top < -4 || top >= significant;

    const int point = scientific ? top : 0;
    for (int place = top > point ? top : point; place >= point || place >= last; place--) {
        sink.put(char('0' + number.digit(place)));
        if (place == point && (last < point || format.alternate))
            sink.put('.');
    }
    if (scientific)
        write_exponent(sink, 'e', top, 2, format);
}

// The number writers return where the digits begin, after the sign and base.
KAT_IHD size_t write_float(text_sink &sink, const field_value &value, field_format &format) {
    const unsigned long long magnitude = value.bits << 1 >> 1, infinity = 0x7FFull << 52;
    if (magnitude >= infinity) {
        for (const char *name = magnitude == infinity ? "inf" : "nan"; *name != '\0'; name++)
            sink.put(format.cased(*name));
        if (format.alignment == '=') {
            format.alignment = '>';
            format.fill = ' ';
        }
        return sink.length;
    }

    if (format.kind() == 'a' || format.kind() == 'x') {
        sink.put('0');
        sink.put(format.cased('x'));
        const size_t start = sink.length;
        write_hexadecimal_float(sink, magnitude, format);
        return start;
    }

    const size_t start = sink.length;
    write_decimal_float(sink, value, magnitude, format);
    return start;
}

KAT_IHD size_t write_integer(text_sink &sink, unsigned long long magnitude, const field_format &format) {
    const char kind = format.kind();
    const unsigned base = kind == 'x' ? 16 : kind == 'o' ? 8 : kind == 'b' ? 2 : 10;
    int at_least = format.precision < 0 ? 1 : format.precision;
    if (format.alternate && (base == 8 || (base != 10 && magnitude != 0))) {
        sink.put('0');
        if (base == 8)
            at_least--; // the prefix is itself a digit
        else
            sink.put(format.conversion);
    }
    const size_t start = sink.length;
    write_digits(sink, magnitude, base, at_least, format);
    return start;
}

// Most of the code is for floating-point numbers, so a caller that has none says so.
template <bool MayBeFloat = true>
KAT_OUT_OF_LINE void write_field(text_sink &sink, const field_value &value, field_format format) {
    const size_t start = sink.length;
    size_t digits_start = start;
    if (value.kind == field_value::text || (value.kind == field_value::pointer && value.bits == 0)) {
        const char *text = value.characters ? value.characters : value.kind == field_value::text ? "(null)" : "(nil)";
        for (size_t i = 0; (format.precision < 0 || i < size_t(format.precision)) && text[i] != '\0'; i++)
            sink.put(text[i]);
    } else if (value.kind == field_value::character) {
        sink.put(char(value.bits));
    } else {
        if (value.is_negative() || format.positive_sign != '\0')
            sink.put(value.is_negative() ? '-' : format.positive_sign);
        if (value.kind == field_value::pointer) {
            format.conversion = 'x';
            format.alternate = true;
        }
        digits_start = MayBeFloat && value.is_float()
                           ? write_float(sink, value, format)
                           : write_integer(sink, value.is_negative() ? 0 - value.bits : value.bits, format);
    }

    if (format.width <= 0 || sink.length - start >= size_t(format.width))
        return;
    const size_t padding = size_t(format.width) - (sink.length - start);
    const size_t before = format.alignment == '<' ? 0 : format.alignment == '^' ? padding / 2 : padding;
    sink.insert(format.alignment == '=' ? digits_start : start, before, format.fill);
    sink.insert(sink.length, padding - before, format.fill);
}

} // namespace detail
} // namespace kat

#endif
