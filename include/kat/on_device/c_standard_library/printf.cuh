// The printf family for host and device, with C's formats (and %b) and correctly rounded floating-point digits.
//
// Each function returns the length of the whole text, or -1 for %n, an unknown conversion, or an argument that is
// missing or of the wrong kind. The forms that take a va_list are left out under clang, which has none in device code.
#ifndef KAT_ON_DEVICE_C_STANDARD_LIBRARY_PRINTF_CUH
#define KAT_ON_DEVICE_C_STANDARD_LIBRARY_PRINTF_CUH

#include <kat/detail/format.hpp>

#if KAT_HAS_STD
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#endif

namespace kat {
namespace detail {

// A source of arguments has next(kind, size), which gives one of that kind, or one of kind `none`.
struct listed_arguments {
    const field_value *values; // ends with `none`

    KAT_IHD field_value next(field_value::kind_t wanted, unsigned) {
        field_value value = *values;
        if (value.kind != field_value::none)
            values++;
        const bool fits = wanted == field_value::text
                              ? value.kind == wanted
                              : value.kind != field_value::none && value.is_float() == (wanted == field_value::float64);
        value.kind = fits ? wanted : field_value::none;
        return value;
    }
};

KAT_IHD bool skip(const char *&format, char c) {
    return *format == c && ++format;
}

// A width or precision. Sets `bad` if it is missing from the arguments or does not fit an int.
template <typename Arguments>
KAT_IHD int parse_count(const char *&format, Arguments &arguments, bool &bad) {
    long long count = 0;
    if (skip(format, '*')) {
        const field_value value = arguments.next(field_value::signed_integer, sizeof(int));
        bad |= value.kind == field_value::none;
        count = int(value.bits);
    } else {
        for (; *format >= '0' && *format <= '9' && count <= 0x7FFFFFFF; format++)
            count = count * 10 + (*format - '0');
    }
    bad |= count > 0x7FFFFFFF || count < -0x7FFFFFFF;
    return bad ? 0 : int(count);
}

KAT_IHD void parse_flags(const char *&format, field_format &field) {
    for (;;) {
        if (skip(format, '-'))
            field.alignment = '<';
        else if (skip(format, '0'))
            field.alignment = field.alignment == '<' ? '<' : '=';
        else if (skip(format, '+'))
            field.positive_sign = '+';
        else if (skip(format, ' '))
            field.positive_sign = field.positive_sign == '+' ? '+' : ' ';
        else if (skip(format, '#'))
            field.alternate = true;
        else
            return;
    }
}

// The size in bytes of the integer that a length modifier names.
KAT_IHD unsigned parse_length(const char *&format) {
    if (skip(format, 'I')) { // Microsoft's I8, I16, I32 and I64, or a bare I for size_t
        unsigned bits = 0;
        for (; *format >= '0' && *format <= '9' && bits < 8; format++)
            bits = bits * 10 + unsigned(*format - '0');
        return bits == 8 || bits == 16 || bits == 32 ? bits / 8 : 8;
    }
    if (skip(format, 'h'))
        return skip(format, 'h') ? 1 : 2;
    if (skip(format, 'l'))
        return skip(format, 'l'), 8;
    return skip(format, 'z') || skip(format, 'j') || skip(format, 't') ? 8 : 4;
}

KAT_IHD field_value::kind_t kind_of_conversion(char conversion) {
    switch (conversion) {
    case 'd':
    case 'i':
        return field_value::signed_integer;
    case 'u':
    case 'o':
    case 'x':
    case 'X':
    case 'b':
    case 'B':
        return field_value::unsigned_integer;
    case 'f':
    case 'F':
    case 'e':
    case 'E':
    case 'g':
    case 'G':
    case 'a':
    case 'A':
        return field_value::float64;
    case 'c':
        return field_value::character;
    case 's':
        return field_value::text;
    case 'p':
        return field_value::pointer;
    default:
        return field_value::none;
    }
}

// Writes the conversion that starts after a percent sign, and moves `format` past it.
template <typename Arguments>
KAT_IHD bool write_conversion(text_sink &sink, const char *&format, Arguments &arguments) {
    field_format field;
    bool bad = false;
    parse_flags(format, field);
    field.width = detail::parse_count(format, arguments, bad);
    if (field.width < 0) {
        field.width = -field.width;
        field.alignment = '<';
    }
    if (skip(format, '.'))
        field.precision = detail::parse_count(format, arguments, bad);

    const unsigned size = parse_length(format);
    field.conversion = *format;
    const field_value::kind_t kind = kind_of_conversion(field.conversion);
    if (bad || kind == field_value::none)
        return false;
    format++;

    field_value value = arguments.next(kind, size);
    if (value.kind == field_value::none)
        return false;

    const bool is_integer = kind == field_value::signed_integer || kind == field_value::unsigned_integer;
    if (is_integer) {
        const unsigned spare = 64 - 8 * size;
        value.bits = kind == field_value::signed_integer
                         ? static_cast<unsigned long long>(static_cast<long long>(value.bits << spare) >> spare)
                         : value.bits << spare >> spare;
    }

    if (kind == field_value::unsigned_integer)
        field.positive_sign = '\0';
    if (value.is_float() && field.precision < 0 && field.kind() != 'a')
        field.precision = 6;
    if (field.alignment == '=' && (value.is_float() || (is_integer && field.precision < 0)))
        field.fill = '0';
    else if (field.alignment == '=')
        field.alignment = '>';

    write_field(sink, value, field);
    return true;
}

template <typename Arguments>
KAT_OUT_OF_LINE int format_text(char *buffer, size_t count, const char *format, Arguments arguments) {
    const bool has_room = buffer != nullptr && count != 0;
    text_sink sink{buffer, has_room ? count - 1 : 0, 0};
    bool good = true;
    while (good && *format != '\0') {
        const char c = *format++;
        if (c != '%' || skip(format, '%'))
            sink.put(c);
        else
            good = detail::write_conversion(sink, format, arguments);
    }
    if (has_room)
        buffer[sink.length < sink.capacity ? sink.length : sink.capacity] = '\0';
    return good && sink.length <= 0x7FFFFFFF ? int(sink.length) : -1;
}

KAT_IHD int print_scratch(const char *scratch, size_t count, int length) {
    if (scratch != nullptr && count != 0 && length >= 0)
        ::printf("%s", scratch);
    return length;
}

// `format_into(buffer, count)` runs twice: to measure the text, and to write it on the heap.
template <typename F>
KAT_IHD int print_from_heap(F format_into) {
    const int length = format_into(nullptr, 0);
    char *buffer = length >= 0 ? static_cast<char *>(::malloc(size_t(length) + 1)) : nullptr;
    if (buffer == nullptr)
        return -1;
    print_scratch(buffer, 1, format_into(buffer, size_t(length) + 1));
    ::free(buffer);
    return length;
}

} // namespace detail

// A null buffer only counts. A result of `count` or more means that the text was cut short.
template <typename... Args>
KAT_IHD int snprintf(char *buffer, size_t count, const char *format, Args... args) {
    const detail::field_value values[] = {detail::field_value(args)..., detail::field_value()};
    return detail::format_text(buffer, count, format, detail::listed_arguments{values});
}
template <typename... Args>
KAT_IHD int sprintf(char *buffer, const char *format, Args... args) {
    return kat::snprintf(buffer, ~size_t(0), format, args...);
}

// Formats into the caller's buffer, and prints what fits.
template <typename... Args>
KAT_IHD int nprintf_with_scratch(char *scratch, size_t count, const char *format, Args... args) {
    return detail::print_scratch(scratch, count, kat::snprintf(scratch, count, format, args...));
}

// Unlike CUDA's own, takes any number of arguments and returns the length. It allocates, and gives -1 if it cannot.
template <typename... Args>
KAT_IHD int printf(const char *format, Args... args) {
    return detail::print_from_heap(
        [&](char *buffer, size_t count) { return kat::snprintf(buffer, count, format, args...); });
}

#if !(defined(__clang__) && defined(__CUDA__))
namespace detail {
struct variable_arguments {
    va_list *list;

    KAT_IHD field_value next(field_value::kind_t wanted, unsigned size) {
        if (wanted == field_value::float64)
            return va_arg(*list, double);
        if (wanted == field_value::text)
            return va_arg(*list, const char *);
        if (wanted == field_value::pointer)
            return va_arg(*list, const void *);
        field_value value = size == 8 ? va_arg(*list, long long) : va_arg(*list, int);
        value.kind = wanted;
        return value;
    }
};
} // namespace detail

KAT_IHD int vsnprintf(char *buffer, size_t count, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    const int length = detail::format_text(buffer, count, format, detail::variable_arguments{&copy});
    va_end(copy);
    return length;
}
KAT_IHD int vsprintf(char *buffer, const char *format, va_list arguments) {
    return kat::vsnprintf(buffer, ~size_t(0), format, arguments);
}
KAT_IHD int vnprintf_with_scratch(char *scratch, size_t count, const char *format, va_list arguments) {
    return detail::print_scratch(scratch, count, kat::vsnprintf(scratch, count, format, arguments));
}
KAT_IHD int vprintf(const char *format, va_list arguments) {
    return detail::print_from_heap(
        [&](char *buffer, size_t count) { return kat::vsnprintf(buffer, count, format, arguments); });
}
#endif

} // namespace kat

#endif
