#include "plan/array_values.h"

#include <inttypes.h>
#include <string.h>

bool describe_bytes(uint64_t size_bytes, const char *what, Buffer *buffer, Error *err) {
    size_t element_bytes = buffer->layout.element_bytes;
    if (size_bytes % element_bytes)
        return fail(err, STATUS_BAD_INPUT,
                    "%s has %" PRIu64 " bytes, which is not a whole number of elements of type %s (%zu bytes each)",
                    what, size_bytes, layout_name(&buffer->layout), element_bytes);

    buffer->count = size_bytes / element_bytes;
    buffer->shape = (Shape){1, {buffer->count}};
    return true;
}

static void hold(Buffer *buffer, const char *bytes, size_t size_bytes) {
    buffer->source = (Source){.kind = SOURCE_PACKED, .packed = {(char *)bytes, size_bytes}};
    hash_add(&buffer->key, bytes, size_bytes);
}

bool describe_held_bytes(Bytes bytes, const char *what, Buffer *buffer, Error *err) {
    hold(buffer, bytes.data, bytes.size_bytes);
    return describe_bytes(bytes.size_bytes, what, buffer, err);
}

bool is_padded_triple(const Layout *layout) {
    if (layout->leaves.count != 3)
        return false;

    Scalar scalar = layout->leaves.items[0].scalar;
    size_t size_bytes = scalars[scalar].size_bytes;
    for (size_t i = 0; i < 3; i++)
        if (layout->leaves.items[i].scalar != scalar || layout->leaves.items[i].offset_bytes != i * size_bytes)
            return false;
    return layout->element_bytes == 4 * size_bytes;
}

static bool has_one_scalar(const Layout *layout) {
    return layout->is_uniform || is_padded_triple(layout);
}

static bool holds_type(const NpyHeader *header, const Layout *layout) {
    if (!header->has_scalar) {
        bool is_plain_number = layout->leaves.count == 1 && scalars[layout->leaves.items[0].scalar].numpy;
        return header->item_bytes == layout->element_bytes && !is_plain_number;
    }
    if (!has_one_scalar(layout))
        return false;

    const ScalarInfo *wanted = &scalars[layout->leaves.items[0].scalar];
    if (&scalars[header->scalar] == wanted)
        return true;

    /* NumPy has no bfloat16 or FP8, so people keep their bits as integers; and plain char has either sign. */
    bool takes_bits = !wanted->numpy || equal(layout_name(layout), "char");
    return takes_bits && !scalar_is_float(header->scalar) && header->item_bytes == wanted->size_bytes;
}

/* Records of the right size may still have their members in another order. Integers may be bits, so floats decide. */
static bool check_members(const NpyHeader *header, const Buffer *buffer, Error *err) {
    LIST_EACH (leaf, buffer->layout.leaves)
        LIST_EACH (member, header->members) {
            bool overlaps = leaf->offset_bytes - member->offset_bytes < member->size_bytes;
            bool has_float = scalar_is_float(leaf->scalar) || scalar_is_float(member->scalar);
            if (overlaps && has_float && leaf->scalar != member->scalar && scalars[leaf->scalar].numpy)
                return fail(err, STATUS_BAD_INPUT, "the array's records hold %s where %s[0]%s has type %s",
                            scalars[member->scalar].c_name, buffer->name, leaf->member, scalars[leaf->scalar].c_name);
        }
    return true;
}

static bool settle_type(Arena *arena, const NpyHeader *header, TypeRule rule, Buffer *buffer, Error *err) {
    Layout *layout = &buffer->layout;
    if (!layout->is_untyped && holds_type(header, layout))
        return check_members(header, buffer, err);

    bool adopts_type = layout->is_untyped || (rule == TYPE_FROM_ARRAY && layout->is_uniform);
    if (adopts_type && header->has_scalar) {
        *layout = layout_of(arena, scalar_type(arena, header->scalar));
        return true;
    }
    if (layout->is_untyped)
        return true;

    const char *held = header->dtype;
    if (header->has_scalar)
        held = arena_format(arena, "%s (%s)", scalars[header->scalar].c_name, header->dtype);
    return fail(err, STATUS_BAD_INPUT, "the array holds %s, but the elements of '%s' have type %s", held, buffer->name,
                layout_name(layout));
}

bool describe_npy_header(Arena *arena, const NpyHeader *header, TypeRule rule, Buffer *buffer, Error *err) {
    if (!settle_type(arena, header, rule, buffer, err))
        return false;
    if (!describe_bytes(header->count * header->item_bytes, "the array", buffer, err))
        return false;

    Shape shape = header->shape;
    size_t element_bytes = buffer->layout.element_bytes;
    if (header->item_bytes == element_bytes && shape.rank) {
        buffer->shape = shape;
    } else if (shape.rank > 1 && shape.extent[shape.rank - 1] * header->item_bytes == element_bytes) {
        shape.rank--; /* the last axis is the members of a vector */
        buffer->shape = shape;
    }
    return true;
}

bool npy_is_laid_out_for(const NpyHeader *header, const Layout *layout) {
    return !header->is_fortran_order && !header->is_big_endian && !is_padded_triple(layout);
}

/* Each of the next three steps gives the items in a new form, and brings the header up to date. */

static const char *in_c_order(Arena *arena, NpyHeader *header, const char *items) {
    if (!header->is_fortran_order && !header->is_big_endian)
        return items;

    char *normal = arena_alloc(arena, header->count * header->item_bytes);
    npy_normalize(header, items, normal);
    header->is_fortran_order = header->is_big_endian = false;
    return normal;
}

static const char *converted(Arena *arena, NpyHeader *header, const char *items, Scalar wanted, Error *err) {
    size_t wanted_bytes = scalars[wanted].size_bytes;
    char *into = arena_alloc(arena, header->count * wanted_bytes);
    for (uint64_t i = 0; i < header->count; i++) {
        Number value = scalar_load(header->scalar, items + i * header->item_bytes);
        if (!scalar_store(wanted, value, into + i * wanted_bytes, err)) {
            error_context(err, "value %" PRIu64 " of the array", i);
            return NULL;
        }
    }

    header->scalar = wanted;
    header->item_bytes = wanted_bytes;
    return into;
}

static const char *padded_to_four(Arena *arena, NpyHeader *header, const char *items, const Buffer *buffer,
                                  Error *err) {
    Shape *shape = &header->shape;
    uint64_t members = shape->rank ? shape->extent[shape->rank - 1] : 1;
    if (members == 4)
        return items;
    if (members != 3) {
        fail(err, STATUS_BAD_INPUT,
             "the elements of '%s' have type %s, so the array's last axis must have 3 or 4 values", buffer->name,
             layout_name(&buffer->layout));
        return NULL;
    }

    uint64_t vector_count = header->count / 3;
    char *into = arena_alloc(arena, vector_count * 4 * header->item_bytes);
    for (uint64_t i = 0; i < vector_count; i++)
        memcpy(into + i * 4 * header->item_bytes, items + i * 3 * header->item_bytes, 3 * header->item_bytes);

    shape->extent[shape->rank - 1] = 4;
    header->count = vector_count * 4;
    return into;
}

static bool needs_conversion(const NpyHeader *header, const Layout *layout, TypeRule rule) {
    if (!header->has_scalar || layout->is_untyped || !has_one_scalar(layout) || holds_type(header, layout))
        return false;
    return rule == TYPE_FROM_BUFFER || (rule == TYPE_FROM_ARRAY && !layout->is_uniform);
}

bool describe_npy(Arena *arena, Bytes npy, const char *bits_of, TypeRule rule, Buffer *buffer, Error *err) {
    NpyHeader header;
    if (!npy_parse(arena, npy, npy.size_bytes, &header, err))
        return false;
    if (bits_of && scalar_from_name(bits_of, &header.scalar))
        header.dtype = bits_of;

    const Layout *layout = &buffer->layout;
    const char *items = in_c_order(arena, &header, npy.data + header.data_offset);
    if (needs_conversion(&header, layout, rule))
        items = converted(arena, &header, items, layout->leaves.items[0].scalar, err);
    if (items && header.has_scalar && is_padded_triple(layout))
        items = padded_to_four(arena, &header, items, buffer, err);
    if (!items || !describe_npy_header(arena, &header, rule, buffer, err))
        return false;

    hold(buffer, items, buffer_bytes(buffer));
    return true;
}
