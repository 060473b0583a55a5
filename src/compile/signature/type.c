#include "compile/signature/type.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    TypeKind kind;
    size_t size_bytes;
    Scalar scalar;
} special_types[] = {
    {"half", TYPE_SCALAR, 2, SCALAR_F16},
    {"__half", TYPE_SCALAR, 2, SCALAR_F16},
    {"half_t", TYPE_SCALAR, 2, SCALAR_F16}, /* CUTLASS */
    {"Half", TYPE_SCALAR, 2, SCALAR_F16},   /* PyTorch */
    {"__nv_bfloat16", TYPE_SCALAR, 2, SCALAR_BF16},
    {"bfloat16_t", TYPE_SCALAR, 2, SCALAR_BF16},
    {"BFloat16", TYPE_SCALAR, 2, SCALAR_BF16},
    {"__nv_fp8_e4m3", TYPE_SCALAR, 1, SCALAR_E4M3},
    {"__nv_fp8_e5m2", TYPE_SCALAR, 1, SCALAR_E5M2},
    {"Float8_e4m3fn", TYPE_SCALAR, 1, SCALAR_E4M3},
    {"Float8_e5m2", TYPE_SCALAR, 1, SCALAR_E5M2},
    {"CUtensorMap_st", TYPE_TENSOR_MAP, 128},
    {"CUtensorMap", TYPE_TENSOR_MAP, 128},
    {"cudaTextureObject_t", TYPE_TEXTURE, 8},
    {"CUtexObject", TYPE_TEXTURE, 8},
    {"cudaSurfaceObject_t", TYPE_SURFACE, 8},
    {"CUsurfObject", TYPE_SURFACE, 8},
};

void type_recognize(Type *type, const char *declared_name) {
    const char *last = strrchr(declared_name, ':');
    declared_name = last ? last + 1 : declared_name;
    for (size_t i = 0; i < COUNT(special_types); i++) {
        /* A name for a scalar says nothing new: `typedef short half` is a short. */
        if (!equal(declared_name, special_types[i].name) || type->size_bytes != special_types[i].size_bytes ||
            (special_types[i].kind == TYPE_SCALAR && type->kind != TYPE_STRUCT))
            continue;
        type->kind = special_types[i].kind;
        type->scalar = special_types[i].scalar;
        type->fields = (Fields){0};
    }
}

static const struct {
    const char *name;
    Scalar scalar;
} scalar_spellings[] = {
    {"bool", SCALAR_BOOL},     {"char", SCALAR_I8},
    {"uchar", SCALAR_U8},      {"signed char", SCALAR_I8},
    {"short", SCALAR_I16},     {"unsigned char", SCALAR_U8},
    {"ushort", SCALAR_U16},    {"unsigned short", SCALAR_U16},
    {"int", SCALAR_I32},       {"unsigned int", SCALAR_U32},
    {"uint", SCALAR_U32},      {"unsigned", SCALAR_U32},
    {"long", SCALAR_I64},      {"long long", SCALAR_I64},
    {"ulong", SCALAR_U64},     {"unsigned long", SCALAR_U64},
    {"longlong", SCALAR_I64},  {"unsigned long long", SCALAR_U64},
    {"ulonglong", SCALAR_U64}, {"half", SCALAR_F16},
    {"__half", SCALAR_F16},    {"__nv_bfloat16", SCALAR_BF16},
    {"float", SCALAR_F32},     {"double", SCALAR_F64},
};

Type *type_of_bytes(Arena *arena, size_t size_bytes) {
    Type *type = NEW(arena, Type);
    *type = (Type){TYPE_BYTES, arena_format(arena, "bytes<%zu>", size_bytes), size_bytes};
    return type;
}

void type_add_vector_fields(Arena *arena, Type *vector, const Type *element, size_t count) {
    vector->kind = TYPE_STRUCT;
    for (size_t i = 0; i < count; i++) {
        const char *name = count <= 4 ? arena_format(arena, "%c", "xyzw"[i]) : arena_format(arena, "s%zx", i);
        LIST_PUSH(arena, vector->fields, (Field){name, element, i * element->size_bytes});
    }
}

void type_make_wide_integer(Arena *arena, Type *type, bool is_signed) {
    static const Type unsigned_half = {TYPE_SCALAR, "unsigned long", 8, .scalar = SCALAR_U64};
    static const Type signed_half = {TYPE_SCALAR, "long", 8, .scalar = SCALAR_I64};
    *type = (Type){TYPE_STRUCT, type->name, 16, .is_wide_integer = true};
    LIST_PUSH(arena, type->fields, (Field){"low", &unsigned_half, 0});
    LIST_PUSH(arena, type->fields, (Field){"high", is_signed ? &signed_half : &unsigned_half, 8});
}

/* The 4 of a suffix such as that of "float4"; 0 if it is no vector's. */
static size_t vector_width(const char *suffix) {
    char *end = NULL;
    size_t width = isdigit((unsigned char)*suffix) ? strtoul(suffix, &end, 10) : 0;
    bool is_usual = width <= 4 || width == 8 || width == 16;
    return width && !*end && is_usual ? width : 0;
}

static Type *scalar_or_vector(Arena *arena, const char *name, bool is_opencl) {
    for (size_t i = 0; i < COUNT(scalar_spellings); i++) {
        if (!starts_with(name, scalar_spellings[i].name))
            continue;
        const char *suffix = name + strlen(scalar_spellings[i].name);
        size_t width = vector_width(suffix);
        if (*suffix && !width)
            continue;

        Scalar scalar = scalar_spellings[i].scalar;
        Type *element = NEW(arena, Type);
        *element = (Type){TYPE_SCALAR, scalar_spellings[i].name, scalars[scalar].size_bytes, .scalar = scalar};
        if (!width)
            return element;

        Type *vector = NEW(arena, Type);
        *vector = (Type){.name = name, .size_bytes = (is_opencl && width == 3 ? 4 : width) * element->size_bytes};
        type_add_vector_fields(arena, vector, element, width);
        return vector;
    }
    return NULL;
}

static Type *special_type(Arena *arena, const char *name) {
    Type *type = NEW(arena, Type);
    type->name = name;
    if (equal(name, "__int128") || equal(name, "unsigned __int128")) {
        type_make_wide_integer(arena, type, !starts_with(name, "unsigned"));
        return type;
    }

    for (size_t i = 0; i < COUNT(special_types); i++)
        if (equal(name, special_types[i].name)) {
            *type = (Type){special_types[i].kind, name, special_types[i].size_bytes, .scalar = special_types[i].scalar};
            return type;
        }
    return NULL;
}

Type *type_from_spelling(Arena *arena, const char *spelling, bool is_opencl) {
    const char *name = trimmed(arena, spelling, strlen(spelling));
    size_t length = strlen(name);
    if (ends_with(name, " const")) {
        Type *type = type_from_spelling(arena, arena_copy(arena, name, length - strlen(" const")), is_opencl);
        if (type) {
            type->is_const = true;
            type->name = type->kind == TYPE_POINTER ? name : arena_format(arena, "const %s", type->name);
        }
        return type;
    }

    if (!ends_with(name, "*") && !ends_with(name, "&")) {
        Type *type = scalar_or_vector(arena, name, is_opencl);
        return type || is_opencl ? type : special_type(arena, name);
    }

    const char *target = trimmed(arena, name, length - 1);
    Type *element = type_from_spelling(arena, target, is_opencl), *pointer = NEW(arena, Type);
    if (!element) {
        element = NEW(arena, Type);
        *element = (Type){TYPE_VOID, target, .is_const = ends_with(target, " const")};
    }

    const char *spelled = arena_format(arena, "%s%s*", element->name, ends_with(element->name, "*") ? "" : " ");
    *pointer = (Type){TYPE_POINTER, spelled, sizeof(uint64_t), .element = element};
    return pointer;
}

const char *type_declaration(Arena *arena, const Type *type, const char *name) {
    if (!name)
        return type->name;

    bool is_array = type->kind == TYPE_ARRAY && ends_with(type->name, "]");
    const char *extents = is_array ? strchrnul(type->name, '[') : strchr(type->name, '\0');
    const char *head = trimmed(arena, type->name, (size_t)(extents - type->name));
    const char *gap = ends_with(head, "*") || ends_with(head, "&") ? "" : " ";
    return arena_format(arena, "%s%s%s%s", head, gap, name, extents);
}
