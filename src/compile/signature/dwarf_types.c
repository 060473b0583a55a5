/* A const or typedef type is a copy of the one beneath it, which therefore has to be complete. Only pointers form
 * cycles, so their targets are read last, from a list.
 *
 * NVIDIA's front end describes C++ after lowering it to C: a base class is a member named __b_..., padding is a member,
 * an anonymous type is named __C1, and names in a scope are mangled. */
#include "compile/signature/dwarf_types.h"

#include <ctype.h>
#include <dwarf.h>
#include <string.h>

#include "compile/signature/demangle.h"

enum { DEEPEST_TYPE = 200 };

static const Type void_type = {TYPE_VOID, "void"};

static bool target_of(Dwarf_Die *die, Dwarf_Die *target) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), target) != NULL;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *value) {
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), value) == 0;
}

/* "[2][3]" */
static const char *spell_extents(Arena *arena, Dwarf_Die *array, size_t extents[8], size_t *rank) {
    Text text = {.arena = arena};
    Dwarf_Die child;
    *rank = 0;
    EACH_CHILD(child, array) {
        Dwarf_Word count = 0;
        if (dwarf_tag(&child) != DW_TAG_subrange_type || *rank == 8)
            continue;

        if (!number_of(&child, DW_AT_count, &count) && number_of(&child, DW_AT_upper_bound, &count))
            count++;
        extents[(*rank)++] = count;
        text_format(&text, "[%zu]", (size_t)count);
    }
    return text_string(&text);
}

static const char *spell_target(Arena *arena, Dwarf_Die *die, int depth);

static bool is_generated_name(const char *name) {
    return starts_with(name, "__C") && isdigit((unsigned char)name[3]);
}

static const char *spell(Arena *arena, Dwarf_Die *die, int depth) {
    const char *name = dwarf_diename(die);
    int tag = dwarf_tag(die);
    if (name && tag != DW_TAG_pointer_type)
        return is_generated_name(name) ? "(unnamed)" : name_demangle(arena, name).name;

    const char *inner = spell_target(arena, die, depth + 1);
    size_t extents[8], rank;
    switch (tag) {
    case DW_TAG_pointer_type:
        return arena_format(arena, "%s%s*", inner, ends_with(inner, "*") ? "" : " ");
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return arena_format(arena, "%s &", inner);
    case DW_TAG_const_type:
        return ends_with(inner, "*") || starts_with(inner, "const ") ? inner : arena_format(arena, "const %s", inner);
    case DW_TAG_array_type:
        return arena_format(arena, "%s%s", inner, spell_extents(arena, die, extents, &rank));
    case DW_TAG_subroutine_type:
        return "function";
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return inner;
    default:
        return "(unnamed)";
    }
}

static const char *spell_target(Arena *arena, Dwarf_Die *die, int depth) {
    Dwarf_Die target;
    return depth < DEEPEST_TYPE && target_of(die, &target) ? spell(arena, &target, depth) : "void";
}

static const Type *read_target(TypeReader *reader, Dwarf_Die *die);

static bool find_scalar(bool is_float, bool is_signed, size_t size_bytes, Scalar *scalar) {
    static const Scalar plain[] = {SCALAR_I8,  SCALAR_U8,  SCALAR_I16, SCALAR_U16, SCALAR_I32, SCALAR_U32,
                                   SCALAR_I64, SCALAR_U64, SCALAR_F16, SCALAR_F32, SCALAR_F64};
    for (size_t i = 0; i < COUNT(plain); i++) {
        *scalar = plain[i];
        if (scalars[*scalar].size_bytes == size_bytes && scalar_is_float(*scalar) == is_float &&
            (is_float || scalars[*scalar].is_signed == is_signed))
            return true;
    }
    return false;
}

static void read_base(TypeReader *reader, Dwarf_Die *die, Type *type) {
    Dwarf_Word encoding = 0;
    number_of(die, DW_AT_encoding, &encoding);
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;

    if (encoding == DW_ATE_complex_float) { /* C's _Complex has the members of cuComplex here */
        if (type->size_bytes == 8 || type->size_bytes == 16) {
            const Type *part = type_from_spelling(reader->arena, type->size_bytes == 8 ? "float" : "double", false);
            type_add_vector_fields(reader->arena, type, part, 2);
        }
    } else if (type->size_bytes == 16 && (is_signed || encoding == DW_ATE_unsigned)) {
        type_make_wide_integer(reader->arena, type, is_signed);
    } else if (find_scalar(encoding == DW_ATE_float, is_signed, type->size_bytes, &type->scalar)) {
        type->kind = TYPE_SCALAR;
    }

    if (encoding == DW_ATE_boolean && type->size_bytes == 1)
        type->scalar = SCALAR_BOOL;
    if (equal(type->name, "__bf16"))
        type->scalar = SCALAR_BF16;
}

static void read_enum(TypeReader *reader, Dwarf_Die *die, Type *type) {
    const Type *underlying = read_target(reader, die);
    bool has_negative = false;
    Dwarf_Die child;
    EACH_CHILD(child, die) {
        Dwarf_Attribute attribute;
        Dwarf_Word bits;
        if (!dwarf_diename(&child) || dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &bits))
            continue;

        WideInt value = dwarf_whatform(&attribute) == DW_FORM_sdata ? (WideInt)(int64_t)bits : (WideInt)bits;
        const char *name = name_demangle(reader->arena, dwarf_diename(&child)).name;
        LIST_PUSH(reader->arena, type->enumerators,
                  (Enumerator){strrchr(name, ':') ? strrchr(name, ':') + 1 : name, value});
        has_negative |= value < 0;
    }

    bool is_signed = underlying->kind == TYPE_SCALAR ? scalars[underlying->scalar].is_signed : has_negative;
    if (find_scalar(false, is_signed, type->size_bytes, &type->scalar))
        type->kind = TYPE_ENUM;
}

static void read_array(TypeReader *reader, Dwarf_Die *die, Type *type) {
    const Type *element = read_target(reader, die);
    size_t extents[8], rank;
    spell_extents(reader->arena, die, extents, &rank);
    if (rank == 1 && extents[0] <= 16 && dwarf_hasattr(die, DW_AT_GNU_vector)) {
        type->size_bytes = (extents[0] == 3 ? 4 : extents[0]) * element->size_bytes;
        type_add_vector_fields(reader->arena, type, element, extents[0]);
        return;
    }

    const char *innermost = element->name, *spelled = "";
    while (rank--) {
        Type *level = rank ? NEW(reader->arena, Type) : type;
        spelled = arena_format(reader->arena, "[%zu]%s", extents[rank], spelled);
        *level = (Type){TYPE_ARRAY,
                        arena_format(reader->arena, "%s%s", innermost, spelled),
                        extents[rank] * element->size_bytes,
                        element->is_const,
                        .element = element,
                        .count = extents[rank]};
        element = level;
    }
}

/* DWARF 2 has an expression here, and later versions a number. */
static size_t member_offset(Dwarf_Die *member) {
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(member, DW_AT_data_member_location, &attribute) ||
        dwarf_getlocation(&attribute, &operations, &count) || count != 1)
        return 0;
    return operations[0].number;
}

static Field read_member(TypeReader *reader, Dwarf_Die *member) {
    Field field = {arena_strdup(reader->arena, dwarf_diename(member)), read_target(reader, member),
                   member_offset(member)};
    Dwarf_Word bits, first_bit = 0, from_top;
    if (!number_of(member, DW_AT_bit_size, &bits))
        return field;

    size_t unit_bytes = MAX(field.type->size_bytes, 1);
    if (number_of(member, DW_AT_bit_offset, &from_top))
        first_bit = 8 * (field.offset_bytes + unit_bytes) - from_top - bits;
    else
        number_of(member, DW_AT_data_bit_offset, &first_bit);

    field.offset_bytes = first_bit / 8 / unit_bytes * unit_bytes;
    if (first_bit + bits > 8 * (field.offset_bytes + unit_bytes)) /* in a packed struct */
        field.offset_bytes = first_bit / 8;
    field.bit_offset = (unsigned)(first_bit - 8 * field.offset_bytes);
    field.bit_size = (unsigned)bits;
    return field;
}

static void read_struct(TypeReader *reader, Dwarf_Die *die, Type *type) {
    /* NVIDIA's front end leaves out the body of a struct that is only pointed at, and gives it no size. */
    if (dwarf_hasattr(die, DW_AT_declaration) || (type->size_bytes == 0 && dwarf_haschildren(die) <= 0)) {
        const Type *built_in = type_from_spelling(reader->arena, type->name, false);
        *type = built_in ? *built_in : (Type){TYPE_VOID, type->name};
        return;
    }

    type->kind = TYPE_STRUCT;
    Dwarf_Die child;
    EACH_CHILD(child, die) {
        if ((dwarf_tag(&child) != DW_TAG_member && dwarf_tag(&child) != DW_TAG_inheritance) ||
            dwarf_hasattr(&child, DW_AT_declaration))
            continue;

        Field field = read_member(reader, &child);
        if (field.name && (starts_with(field.name, "__nv_no_debug_dummy") || starts_with(field.name, "__dummy")))
            continue;
        if (field.name && *field.name && !starts_with(field.name, "__b_")) {
            LIST_PUSH(reader->arena, type->fields, field);
            continue;
        }

        /* A base class, or an anonymous struct or union: its members become this type's. */
        LIST_EACH (inner, field.type->fields) {
            Field moved = *inner;
            moved.offset_bytes += field.offset_bytes;
            LIST_PUSH(reader->arena, type->fields, moved);
        }
    }
    type_recognize(type, type->name);
}

static void read_entry(TypeReader *reader, Dwarf_Die *die, Type *type) {
    const char *name = arena_strdup(reader->arena, spell(reader->arena, die, 0));
    *type = (Type){TYPE_BYTES, name, (size_t)MAX(dwarf_bytesize(die), 0)};

    int tag = dwarf_tag(die);
    switch (tag) {
    case DW_TAG_base_type:
        read_base(reader, die, type);
        break;
    case DW_TAG_enumeration_type:
        read_enum(reader, die, type);
        break;
    case DW_TAG_array_type:
        read_array(reader, die, type);
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        read_struct(reader, die, type);
        break;
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type: {
        Type *element = NEW(reader->arena, Type);
        *type = (Type){TYPE_POINTER, name, sizeof(uint64_t), .element = element};
        LIST_PUSH(reader->arena, reader->pending, (PendingTarget){element, *die});
        break;
    }
    case DW_TAG_typedef:
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        *type = *read_target(reader, die);
        type->name = name;
        type->is_const |= tag == DW_TAG_const_type;
        type_recognize(type, name);
        break;
    case DW_TAG_unspecified_type:
    case DW_TAG_subroutine_type:
        type->kind = TYPE_VOID;
        break;
    default:
        break;
    }
}

static const Type *read_target(TypeReader *reader, Dwarf_Die *die) {
    Dwarf_Die target;
    if (reader->depth >= DEEPEST_TYPE || !target_of(die, &target))
        return &void_type;

    const char *key = arena_format(reader->arena, "%p", target.addr);
    Type *type = map_get(&reader->known, key);
    if (type)
        return type;

    type = NEW(reader->arena, Type);
    reader->depth++;
    read_entry(reader, &target, type);
    reader->depth--;
    map_put(reader->arena, &reader->known, key, type);
    return type;
}

const Type *dwarf_type_of(TypeReader *reader, Dwarf_Die *entry) {
    const Type *type = read_target(reader, entry);
    while (reader->pending.count) {
        PendingTarget next = reader->pending.items[--reader->pending.count];
        *next.type = *read_target(reader, &next.pointer);
    }
    return type;
}
