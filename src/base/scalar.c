#include "base/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_bits.h"
#include "base/guest.h"

const ScalarInfo scalars[SCALAR_COUNT] = {
    [SCALAR_BOOL] = {"bool", "bool", "|b1", 1, false, 0, 0},
    [SCALAR_I8] = {"i8", "char", "|i1", 1, true, 0, 0},
    [SCALAR_U8] = {"u8", "unsigned char", "|u1", 1, false, 0, 0},
    [SCALAR_I16] = {"i16", "short", "<i2", 2, true, 0, 0},
    [SCALAR_U16] = {"u16", "unsigned short", "<u2", 2, false, 0, 0},
    [SCALAR_I32] = {"i32", "int", "<i4", 4, true, 0, 0},
    [SCALAR_U32] = {"u32", "unsigned int", "<u4", 4, false, 0, 0},
    [SCALAR_I64] = {"i64", "long", "<i8", 8, true, 0, 0},
    [SCALAR_U64] = {"u64", "unsigned long", "<u8", 8, false, 0, 0},
    [SCALAR_E4M3] = {"e4m3", "fp8_e4m3", NULL, 1, true, 4, 3},
    [SCALAR_E5M2] = {"e5m2", "fp8_e5m2", NULL, 1, true, 5, 2},
    [SCALAR_F16] = {"f16", "half", "<f2", 2, true, 5, 10},
    [SCALAR_BF16] = {"bf16", "bfloat16", NULL, 2, true, 8, 7},
    [SCALAR_F32] = {"f32", "float", "<f4", 4, true, 8, 23},
    [SCALAR_F64] = {"f64", "double", "<f8", 8, true, 11, 52},
};

/* The "int" of "int32", for the types that have such a name; otherwise "". */
static const char *family_name(const ScalarInfo *info) {
    switch (info->name[0]) {
    case 'i':
        return "int";
    case 'u':
        return "uint";
    case 'f':
        return "float";
    default:
        return "";
    }
}

bool scalar_from_name(const char *name, Scalar *scalar) {
    for (*scalar = 0; *scalar < SCALAR_COUNT; ++*scalar) {
        const ScalarInfo *info = &scalars[*scalar];
        const char *family = family_name(info);
        char sized[16], sized_t[20];
        snprintf(sized, sizeof sized, "%s%u", family, 8 * info->size_bytes);
        snprintf(sized_t, sizeof sized_t, "%s_t", sized);

        bool is_sized_name = *family && (equal(name, sized) || equal(name, sized_t));
        if (is_sized_name || equal(name, info->name) || equal(name, info->c_name))
            return true;
    }
    return false;
}

bool number_as_whole(Number number, WideInt *whole) {
    if (number.is_real && !(number.real == floor(number.real) && number.real >= -0x1p63 && number.real < 0x1p64))
        return false;
    *whole = number.is_real ? (WideInt)number.real : number.integer;
    return true;
}

Number number_as_written(Number number, const char *text) {
    WideInt whole;
    return !strchr(text, '.') && number_as_whole(number, &whole) ? number_integer(whole) : number;
}

/* The text becomes a macro or a value in a case, so it has a point whatever the caller's locale is. */
static const char *format_float(Arena *arena, Scalar scalar, double value) {
    locale_t callers_locale = uselocale(plain_locale());
    char text[32];
    for (int digits = 1; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (float_encode(scalar, strtod(text, NULL)) == float_encode(scalar, value))
            break;
    }
    if (strstr(text, "e+") && fabs(value) < 1e7)
        snprintf(text, sizeof text, "%.0f", value);

    uselocale(callers_locale);
    return arena_strdup(arena, isnan(value) ? "nan" : text);
}

const char *number_format(Arena *arena, Number number) {
    if (number.is_real)
        return format_float(arena, SCALAR_F64, number.real);
    if (number.integer < 0)
        return arena_format(arena, "%" PRId64, (int64_t)number.integer);
    return arena_format(arena, "%" PRIu64, (uint64_t)number.integer);
}

uint64_t float_encode(Scalar scalar, double value) {
    return encode_float(value, scalars[scalar].exponent_bits, scalars[scalar].fraction_bits);
}

double float_decode(Scalar scalar, uint64_t bits) {
    return decode_float(bits, scalars[scalar].exponent_bits, scalars[scalar].fraction_bits);
}

Number scalar_load(Scalar scalar, const void *bytes) {
    uint64_t bits = 0;
    unsigned width = 8 * scalars[scalar].size_bytes;
    memcpy(&bits, bytes, width / 8);
    if (scalar_is_float(scalar))
        return number_real(float_decode(scalar, bits));
    bool negative = scalars[scalar].is_signed && bits >> (width - 1);
    return number_integer((WideInt)bits - (negative ? (WideInt)1 << width : 0));
}

static bool refuse(Scalar scalar, Number value, const char *problem, Error *err) {
    Arena arena = {0};
    fail(err, STATUS_BAD_INPUT, "%s %s %s", number_format(&arena, value), problem, scalars[scalar].c_name);
    arena_free(&arena);
    return false;
}

static bool encode_integer(Scalar scalar, Number value, uint64_t *bits, Error *err) {
    const ScalarInfo *info = &scalars[scalar];
    unsigned value_bits = scalar == SCALAR_BOOL ? 1 : 8 * info->size_bytes - info->is_signed;
    WideInt end = (WideInt)1 << value_bits, lowest = info->is_signed ? -end : 0;
    if (value.is_real && value.real != floor(value.real))
        return refuse(scalar, value, "is not a whole number, so it does not fit", err);

    WideInt whole;
    if (!number_as_whole(value, &whole) || whole >= end || whole < lowest) {
        refuse(scalar, value, "does not fit", err);
        return error_append(err, " (%" PRId64 " to %" PRIu64 ")", (int64_t)lowest, (uint64_t)(end - 1));
    }
    *bits = (uint64_t)whole;
    return true;
}

bool scalar_store(Scalar scalar, Number value, void *bytes, Error *err) {
    uint64_t bits = 0;
    if (scalar_is_float(scalar)) {
        bits = float_encode(scalar, number_as_double(value));
        if (isfinite(number_as_double(value)) && !isfinite(float_decode(scalar, bits)))
            return refuse(scalar, value, "is too large for", err);
    } else if (!encode_integer(scalar, value, &bits, err)) {
        return false;
    }

    memcpy(bytes, &bits, scalars[scalar].size_bytes);
    return true;
}

const char *scalar_format(Arena *arena, Scalar scalar, const void *bytes) {
    Number value = scalar_load(scalar, bytes);
    return value.is_real ? format_float(arena, scalar, value.real) : number_format(arena, value);
}
