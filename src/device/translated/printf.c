/* Formats what kernels passed to printf. The log is device memory, which a wild kernel may have spoilt, so no part of
 * it reaches the C library as a format until it has been taken apart. */
#include "device/translated/state.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_WIDTH = 1 << 16 };

typedef struct {
    const char *at, *end;
} Reader;

static uint64_t take_number(Reader *reader, size_t size_bytes) {
    uint64_t value = 0;
    size_bytes = MIN(size_bytes, (size_t)(reader->end - reader->at));
    memcpy(&value, reader->at, size_bytes);
    reader->at += size_bytes;
    return value;
}

static const char *take_string(Reader *reader) {
    const char *start = reader->at, *terminator = memchr(start, 0, reader->end - start);
    reader->at = terminator ? terminator + 1 : reader->end;
    return terminator ? start : "";
}

typedef struct {
    char flags[8];
    int width, precision;
    unsigned integer_bits;
} Conversion;

static void add_conversion(Text *text, const Conversion *conversion, char letter, Reader *reader) {
    bool is_integer = strchr("diouxX", letter);
    const char *format = arena_format(text->arena, "%%%s*.*%s%c", conversion->flags, is_integer ? "ll" : "", letter);
    int width = conversion->width, precision = conversion->precision;
    bool is_narrow = letter == 'c' || (is_integer && conversion->integer_bits < 64);
    uint64_t value = take_number(reader, is_narrow ? 4 : 8);
    unsigned unused = 64 - conversion->integer_bits;

    if (letter == 'd' || letter == 'i')
        text_format(text, format, width, precision, (long long)(value << unused) >> unused);
    else if (is_integer)
        text_format(text, format, width, precision, (unsigned long long)value << unused >> unused);
    else if (letter == 'c')
        text_format(text, format, width, precision, (int)value);
    else if (letter == 's')
        text_format(text, format, width, precision, value ? take_string(reader) : "(null)");
    else if (letter == 'p')
        text_format(text, format, width, precision, (void *)value);
    else
        text_format(text, format, width, precision, float_decode(SCALAR_F64, value));
}

static void set_figure(Conversion *conversion, int64_t figure) {
    figure = MAX(-MAX_WIDTH, MIN(figure, MAX_WIDTH));
    if (conversion->precision == -1)
        conversion->width = (int)figure;
    else
        conversion->precision = (int)figure;
}

/* Takes the same arguments as log_record in the translator's library did. Returns the rest of the format. */
static const char *add_specification(Text *text, const char *start, Reader *reader) {
    Conversion conversion = {.precision = -1, .integer_bits = 32};
    for (const char *at = start + 1;; at++) {
        size_t flag_count = strlen(conversion.flags);
        if (*at && strchr("diouxXcspaAeEfFgG", *at)) {
            add_conversion(text, &conversion, *at, reader);
            return at + 1;
        }

        if (*at && strchr("lzjtL", *at)) {
            conversion.integer_bits = 64;
        } else if (*at == 'h') {
            conversion.integer_bits = conversion.integer_bits == 64 ? 64 : MAX(conversion.integer_bits / 2, 8);
        } else if (*at == '*') {
            set_figure(&conversion, (int32_t)take_number(reader, 4));
        } else if (*at == '.') {
            conversion.precision = 0;
        } else if (*at >= '1' && *at <= '9') {
            set_figure(&conversion, strtoll(at, NULL, 10));
            at += strspn(at, "0123456789") - 1;
        } else if (*at && strchr("-+ #0", *at) && flag_count + 1 < sizeof conversion.flags) {
            conversion.flags[flag_count] = *at == '0' && conversion.precision != -1 ? '\0' : *at;
        } else if (!*at || *at == '%' || (unsigned char)*at > '9') {
            text_add_bytes(text, start, *at == '%' ? 1 : at - start + (*at != 0));
            return at + (*at != 0);
        }
    }
}

void translated_format_log(Text *text, const char *log, size_t size_bytes) {
    for (Reader reader = {log, log + size_bytes}; reader.at < reader.end;)
        for (const char *format = take_string(&reader); *format;) {
            size_t plain = strcspn(format, "%");
            text_add_bytes(text, format, plain);
            format = format[plain] ? add_specification(text, format + plain, &reader) : format + plain;
        }
}
