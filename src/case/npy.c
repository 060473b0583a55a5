#include "case/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1 };

/* What follows 'key': in the header's dictionary, at its top level. */
static const char *header_entry(Arena *arena, const char *dictionary, const char *key) {
    const char *open = strchr(dictionary, '{'), *close = strrchr(dictionary, '}');
    if (!open || !close || close < open)
        return NULL;

    Strings members = split_outside_brackets(arena, arena_copy(arena, open + 1, (size_t)(close - open - 1)), ',');
    LIST_EACH (text, members) {
        const char *colon = strchr(*text, ':'), *name = strstr(*text, key);
        if (colon && name && name < colon)
            return trimmed(arena, colon + 1, strlen(colon + 1));
    }
    return NULL;
}

static bool parse_shape(const char *text, NpyHeader *header, Error *err) {
    header->count = 1;
    for (text += strspn(text, "( "); isdigit((unsigned char)*text); text += strspn(text, ", L")) {
        char *end;
        uint64_t extent = strtoull(text, &end, 10);
        if (header->shape.rank == MOST_AXES)
            return fail(err, STATUS_BAD_INPUT, "the array has more than %d axes", MOST_AXES);

        if (__builtin_mul_overflow(header->count, extent, &header->count))
            return fail(err, STATUS_BAD_INPUT, "the array's shape is too large");

        header->shape.extent[header->shape.rank++] = extent;
        text = end;
    }
    return *text == ')' || fail(err, STATUS_BAD_INPUT, "the .npy header's shape is damaged");
}

static bool scalar_of_dtype(const char *dtype, Scalar *scalar) {
    for (*scalar = 0; *scalar < SCALAR_COUNT; ++*scalar)
        if (scalars[*scalar].numpy && equal(scalars[*scalar].numpy + 1, dtype + 1))
            return true;
    return false;
}

/* Each member is ('name', '<f4'), perhaps with a shape after that. Arrays of nested records are not followed, which
 * shows in sizes that do not add up. */
static void parse_members(Arena *arena, const char *text, NpyHeader *header) {
    uint64_t offset_bytes = 0;
    for (const char *at = text; (at = strstr(at, "', '")) && strlen(at) > 6;) {
        at += strlen("', '");
        const char *end = strchrnul(at, '\'');
        NpyHeader array = {.count = 1};
        Error ignored;
        Scalar scalar;
        if (starts_with(end, "', (") && !parse_shape(end + strlen("', "), &array, &ignored))
            break;

        uint64_t size_bytes = strtoull(at + 2, NULL, 10) * array.count;
        if (end > at && scalar_of_dtype(arena_copy(arena, at, (size_t)(end - at)), &scalar))
            LIST_PUSH(arena, header->members, (NpyMember){offset_bytes, size_bytes, scalar});
        offset_bytes += size_bytes;
    }

    if (offset_bytes != header->item_bytes)
        header->members.count = 0;
}

static bool parse_dtype(Arena *arena, const char *text, uint64_t data_bytes, NpyHeader *header, Error *err) {
    if (text[0] == '[') {
        header->dtype = "records";
        header->item_bytes = header->count ? data_bytes / header->count : 1;
        parse_members(arena, text, header);
        return !strstr(text, "'>") || fail(err, STATUS_BAD_INPUT, "big-endian records are not supported");
    }

    size_t length = strlen(text);
    const char *dtype = length > 2 ? arena_copy(arena, text + 1, length - 2) : "";
    if (strlen(dtype) < 3 || !strchr("biufcV", dtype[1]))
        return fail(err, STATUS_BAD_INPUT, "the array's type '%s' is not numeric", dtype);

    header->item_bytes = strtoul(dtype + 2, NULL, 10);
    header->is_big_endian = dtype[0] == '>';
    header->has_scalar = scalar_of_dtype(dtype, &header->scalar);
    header->dtype = header->has_scalar ? scalars[header->scalar].name : dtype;
    return header->has_scalar || !header->is_big_endian ||
           fail(err, STATUS_BAD_INPUT, "the big-endian type '%s' is not supported", dtype);
}

bool npy_parse(Arena *arena, Bytes start, uint64_t file_bytes, NpyHeader *header, Error *err) {
    *header = (NpyHeader){0};
    if (start.size_bytes < MAGIC_BYTES + 6 || memcmp(start.data, magic, MAGIC_BYTES) != 0)
        return fail(err, STATUS_BAD_INPUT, "not a NumPy file: it does not start as one");

    unsigned version = (unsigned char)start.data[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return fail(err, STATUS_BAD_INPUT, "version %u of the .npy format is not supported", version);

    size_t length_bytes = version == 1 ? 2 : 4;
    size_t text_bytes = 0, text_offset = MAGIC_BYTES + 2 + length_bytes;
    memcpy(&text_bytes, start.data + MAGIC_BYTES + 2, length_bytes);
    header->data_offset = text_offset + text_bytes;
    if (header->data_offset > MIN(start.size_bytes, file_bytes))
        return fail(err, STATUS_BAD_INPUT, "the .npy header is cut short, or longer than 64 KiB");

    const char *text = arena_copy(arena, start.data + text_offset, text_bytes);
    const char *dtype = header_entry(arena, text, "descr"), *shape = header_entry(arena, text, "shape");
    const char *order = header_entry(arena, text, "fortran_order");
    if (!dtype || !shape || !order)
        return fail(err, STATUS_BAD_INPUT, "the .npy header is damaged");

    header->is_fortran_order = equal(order, "True");

    uint64_t data_bytes = file_bytes - header->data_offset, needed_bytes;
    if (!parse_shape(shape, header, err) || !parse_dtype(arena, dtype, data_bytes, header, err))
        return false;

    if (!header->item_bytes || __builtin_mul_overflow(header->count, header->item_bytes, &needed_bytes) ||
        needed_bytes != data_bytes)
        return fail(err, STATUS_BAD_INPUT,
                    "the .npy header promises %" PRIu64 " items of %zu bytes, but %" PRIu64 " bytes follow it",
                    header->count, header->item_bytes, data_bytes);
    return true;
}

/* Where the item that has this index in C order lies in Fortran order. */
static uint64_t fortran_index(const Shape *shape, uint64_t index) {
    uint64_t stored = 0;
    for (unsigned axis = shape->rank; axis-- > 0;) {
        stored = stored * shape->extent[axis] + index % shape->extent[axis];
        index /= shape->extent[axis];
    }
    return stored;
}

void npy_normalize(const NpyHeader *header, const char *items, char *into) {
    size_t size = header->item_bytes;
    for (uint64_t index = 0; index < header->count; index++) {
        uint64_t stored = header->is_fortran_order ? fortran_index(&header->shape, index) : index;
        for (size_t byte = 0; byte < size; byte++)
            into[index * size + byte] = items[stored * size + (header->is_big_endian ? size - 1 - byte : byte)];
    }
}

Bytes npy_format_header(Arena *arena, const char *dtype, Shape shape) {
    enum { ALIGNMENT = 64 };
    Text text = {.arena = arena};
    text_add_bytes(&text, "\x93NUMPY\1\0\0", MAGIC_BYTES + 4);
    text_format(&text, "{'descr': %s, 'fortran_order': False, 'shape': (",
                dtype[0] == '[' ? dtype : arena_format(arena, "'%s'", dtype));
    for (unsigned axis = 0; axis < shape.rank; axis++)
        text_format(&text, "%" PRIu64 ",", shape.extent[axis]);
    text_add(&text, "), }");

    text_format(&text, "%*s\n", (int)(ALIGNMENT - 1 - text.length % ALIGNMENT), "");
    uint16_t length = (uint16_t)(text.length - MAGIC_BYTES - 4);
    memcpy(text.data + MAGIC_BYTES + 2, &length, sizeof length);
    return (Bytes){text.data, text.length};
}
