#include "memory/layout.h"

enum { MOST_LEAVES = 4096 };

const Type *scalar_type(Arena *arena, Scalar scalar) {
    Type type = {.kind = TYPE_SCALAR,
                 .name = scalars[scalar].c_name,
                 .size_bytes = scalars[scalar].size_bytes,
                 .scalar = scalar};
    return arena_copy(arena, &type, sizeof type);
}

static void add_leaf(Arena *arena, Layout *layout, Leaf leaf) {
    const Leaf *last = layout->leaves.count ? &layout->leaves.items[layout->leaves.count - 1] : NULL;
    bool overlaps = last && leaf.offset_bytes < last->offset_bytes + scalars[last->scalar].size_bytes;
    if (!overlaps) /* a union counts as its first member */
        LIST_PUSH(arena, layout->leaves, leaf);
}

static void add_leaves(Arena *arena, Layout *layout, const Type *type, const char *member, size_t offset_bytes) {
    if (type->kind == TYPE_SCALAR || type->kind == TYPE_ENUM)
        add_leaf(arena, layout, (Leaf){member, offset_bytes, type->scalar});

    for (size_t i = 0; type->kind == TYPE_ARRAY && i < type->count && layout->leaves.count <= MOST_LEAVES; i++)
        add_leaves(arena, layout, type->element, arena_format(arena, "%s[%zu]", member, i),
                   offset_bytes + i * type->element->size_bytes);

    LIST_EACH (field, type->fields) {
        const char *inner = field->name ? arena_format(arena, "%s.%s", member, field->name) : member;
        if (!field->bit_size)
            add_leaves(arena, layout, field->type, inner, offset_bytes + field->offset_bytes);

        for (size_t byte = field->bit_offset / 8; field->bit_size && 8 * byte < field->bit_offset + field->bit_size;
             byte++)
            add_leaf(arena, layout, (Leaf){inner, offset_bytes + field->offset_bytes + byte, SCALAR_U8});
    }
}

Layout layout_of(Arena *arena, const Type *element) {
    bool is_untyped = !element || element->kind == TYPE_VOID || element->kind == TYPE_BYTES || !element->size_bytes;
    element = is_untyped ? scalar_type(arena, SCALAR_U8) : element;
    Layout layout = {.type = element, .element_bytes = element->size_bytes, .is_untyped = is_untyped};
    add_leaves(arena, &layout, element, "", 0);

    /* An element with too many members is compared as bytes. */
    if (layout.leaves.count > MOST_LEAVES) {
        layout.leaves.count = 1;
        layout.leaves.items[0] = (Leaf){"", 0, SCALAR_U8};
        layout.is_uniform = true;
        return layout;
    }

    size_t same_bytes = 0;
    LIST_EACH (leaf, layout.leaves)
        same_bytes += leaf->scalar == layout.leaves.items[0].scalar ? scalars[leaf->scalar].size_bytes : 0;
    layout.is_uniform = same_bytes == layout.element_bytes;
    return layout;
}

const char *layout_name(const Layout *layout) {
    const char *name = layout->type->name;
    if (layout->is_untyped)
        return "byte";
    if (!name)
        return "element";
    return starts_with(name, "const ") ? name + sizeof "const" : name;
}

bool layout_has_floats(const Layout *layout) {
    LIST_EACH (leaf, layout->leaves)
        if (scalar_is_float(leaf->scalar))
            return true;
    return false;
}

bool layout_is_real(const Layout *layout) {
    return layout->is_uniform && layout_has_floats(layout);
}

size_t layout_lane_count(const Layout *layout) {
    return layout->is_uniform ? 1 : layout->leaves.count;
}

size_t layout_lane_width(const Layout *layout) {
    return layout->is_uniform ? layout->element_bytes / scalars[layout->leaves.items[0].scalar].size_bytes : 1;
}

Lane scalar_lane(Scalar scalar) {
    const ScalarInfo *info = &scalars[scalar];
    return (Lane){
        0, info->size_bytes, info->size_bytes, (Word)info->exponent_bits, (Word)info->fraction_bits, info->is_signed};
}

Lane layout_lane(const Layout *layout, size_t lane) {
    Lane values = scalar_lane(layout->leaves.items[lane].scalar);
    if (!layout->is_uniform) {
        values.offset = layout->leaves.items[lane].offset_bytes;
        values.stride = layout->element_bytes;
    }
    return values;
}

const char *layout_format(Arena *arena, const Layout *layout, const char *element) {
    Strings values = {0};
    LIST_EACH (leaf, layout->leaves)
        LIST_PUSH(arena, values, scalar_format(arena, leaf->scalar, element + leaf->offset_bytes));
    return values.count == 1 ? values.items[0] : arena_format(arena, "{%s}", strings_join(arena, values, ", "));
}
