#include "plan/pack.h"

#include <ctype.h>
#include <string.h>

#include "plan/pointers.h"
#include "plan/views.h"

/* One value on its way into some bytes. */
typedef struct {
    const char *name;
    const char *text, *place; /* from an entry, or from an item of a list; NULL if there is none */
    const Type *type;
    size_t at_bytes;
    const Field *field; /* or NULL */
} Slot;

typedef struct {
    Names *names;
    Packed *packed;
    Strings unset;
    Error *err;
} Packer;

bool name_is_given(const Names *names, const char *name) {
    return map_get(&names->entries, name) || map_get(&names->wholes, name);
}

bool missing_argument(const char *name, Error *err) {
    return fail_as(err, STATUS_BAD_INPUT, ERROR_MISSING_ARGUMENT, "no value for the argument '%s'", name);
}

static bool is_aggregate(const Type *type) {
    return type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY;
}

static size_t member_count(const Type *type) {
    if (type->kind == TYPE_ARRAY)
        return type->count;
    return type->kind == TYPE_STRUCT ? type->fields.count : 0;
}

static Slot member_slot(Arena *arena, const Slot *whole, size_t index) {
    const Type *type = whole->type;
    if (type->kind == TYPE_ARRAY)
        return (Slot){.name = arena_format(arena, "%s[%zu]", whole->name, index),
                      .place = whole->place,
                      .type = type->element,
                      .at_bytes = whole->at_bytes + index * type->element->size_bytes};

    const Field *field = &type->fields.items[index];
    return (Slot){.name = arena_format(arena, "%s.%s", whole->name, field->name ? field->name : "?"),
                  .place = whole->place,
                  .type = field->type,
                  .at_bytes = whole->at_bytes + field->offset_bytes,
                  .field = field};
}

/* What a pointer type points at; NULL for void and for other types. */
static const Type *pointee_of(const Type *type) {
    return type->kind == TYPE_POINTER && type->element->kind != TYPE_VOID ? type->element : NULL;
}

static void declare_entry(Names *names, Entry *entry, const Type *type) {
    entry->is_used = true;
    bool is_void_pointer = entry->type && entry->type->kind == TYPE_POINTER && !pointee_of(entry->type);
    if (!entry->type || is_void_pointer)
        entry->type = type;

    /* With x=@buffer, the buffer takes its type from x. */
    Value value;
    Error ignored; /* packing reports it */
    if (!entry->text || !value_parse(names->arena, entry->text, &value, &ignored) || value.form != FORM_POINTER)
        return;
    Entry *target = names_find(names, value.target);
    if (target && !target->pointee)
        target->pointee = pointee_of(type);
}

void declare_name(Names *names, const char *name, const Type *type) {
    if (type->kind == TYPE_ENUM)
        LIST_PUSH(names->arena, names->enums, type);

    Entry *entry = map_get(&names->entries, name);
    if (entry)
        declare_entry(names, entry, type);
    if (!map_get(&names->wholes, name))
        return;

    Slot whole = {.name = name, .type = type->kind == TYPE_POINTER ? type->element : type};
    for (size_t i = 0; i < member_count(whole.type); i++) {
        Slot member = member_slot(names->arena, &whole, i);
        declare_name(names, member.name, member.type);
    }
}

bool pack_hex(Arena *arena, const char *digits, Packed *packed, Error *err) {
    size_t length = strlen(digits);
    if (length % 2 || strspn(digits, "0123456789abcdefABCDEF") != length)
        return fail(err, STATUS_BAD_INPUT, "expected two hexadecimal digits for each byte");

    *packed = (Packed){arena_alloc(arena, length / 2), length / 2};
    parse_hex(digits, packed->bytes, packed->size_bytes);
    return true;
}

static bool put_bytes(Packer *packer, const Slot *slot, const char *bytes, size_t size_bytes) {
    if (size_bytes != slot->type->size_bytes)
        return fail(packer->err, STATUS_BAD_INPUT, "the value has %zu bytes, but '%s' has %zu", size_bytes, slot->name,
                    slot->type->size_bytes);
    memcpy(packer->packed->bytes + slot->at_bytes, bytes, size_bytes);
    return true;
}

static bool put_bit_field(Packer *packer, const Slot *slot, uint64_t bits, WideInt value) {
    unsigned width = slot->field->bit_size, is_signed = scalars[slot->type->scalar].is_signed;
    WideInt end = (WideInt)1 << (width - is_signed);
    if (value >= end || value < (is_signed ? -end : 0))
        return fail(packer->err, STATUS_BAD_INPUT, "the value does not fit %u bits", width);

    for (unsigned bit = 0; bit < width; bit++) {
        unsigned at = slot->field->bit_offset + bit;
        char *byte = &packer->packed->bytes[slot->at_bytes + at / 8];
        *byte = (char)((*byte & ~(1 << at % 8)) | (int)(bits >> bit & 1) << at % 8);
    }
    return true;
}

/* Without debug information only the size is known, so the way that the number is written gives its type. */
static bool guess_scalar(Packer *packer, const Slot *slot, Number number, Scalar *scalar) {
    const char *stated = case_text(packer->names->subject, parameter_place(packer->names, slot->name, "type"));
    if (stated && scalar_from_name(stated, scalar) && scalars[*scalar].size_bytes == slot->type->size_bytes)
        return true;

    for (*scalar = SCALAR_I8; *scalar < SCALAR_COUNT; ++*scalar) {
        bool has_its_sign = number.is_real || scalars[*scalar].is_signed == (number.integer < 0);
        bool has_its_kind = scalar_is_float(*scalar) == number.is_real && has_its_sign;
        if (has_its_kind && scalars[*scalar].size_bytes == slot->type->size_bytes)
            return true;
    }
    return fail(packer->err, STATUS_BAD_INPUT, "the parameter has %zu bytes of unknown type; give them as bytes:HEX",
                slot->type->size_bytes);
}

static bool evaluate_slot(Packer *packer, const Slot *slot, Entry *entry, Number *number) {
    if (entry)
        return names_number(packer->names, entry, number, packer->err);
    return names_evaluate(packer->names, slot->text, number, packer->err);
}

static bool pack_number(Packer *packer, const Slot *slot, Entry *entry) {
    Names *names = packer->names;
    if (slot->type->kind == TYPE_ENUM)
        LIST_PUSH(names->arena, names->enums, slot->type);

    Number number;
    Scalar scalar = slot->type->scalar;
    if (!evaluate_slot(packer, slot, entry, &number))
        return false;
    if (slot->type->kind == TYPE_BYTES && !guess_scalar(packer, slot, number, &scalar))
        return false;

    uint64_t bits = 0;
    if (!scalar_store(scalar, number, &bits, packer->err))
        return false;
    if (scalar_is_float(scalar))
        names_warn_if_truncated(names, slot->name, slot->text, entry && entry->has_number ? entry->number : number);

    if (slot->field && slot->field->bit_size)
        return put_bit_field(packer, slot, bits, scalar_load(scalar, &bits).integer);
    return put_bytes(packer, slot, (const char *)&bits, scalars[scalar].size_bytes);
}

/* Expressions have 64 bits and a sign. A larger __int128 is given by its members, `low` and `high`. */
static bool pack_wide_integer(Packer *packer, const Slot *slot, Entry *entry) {
    Number number;
    WideInt whole;
    if (!evaluate_slot(packer, slot, entry, &number))
        return false;

    bool is_signed = scalars[slot->type->fields.items[1].type->scalar].is_signed;
    if (!number_as_whole(number, &whole) || (whole < 0 && !is_signed))
        return fail(packer->err, STATUS_BAD_INPUT, "%s does not fit %s; {LOW,HIGH} gives the two halves of any value",
                    number_format(packer->names->arena, number), slot->type->name);
    return put_bytes(packer, slot, (const char *)&whole, sizeof whole);
}

static bool pack_slot(Packer *packer, Slot slot, bool is_covered);

/* `p.x=1`, where p points at a struct, makes a buffer of one. */
static Buffer *buffer_of_members(Packer *packer, const Slot *slot) {
    Names *names = packer->names;
    const Type *element = slot->type->element;
    Packed packed = {arena_alloc(names->arena, element->size_bytes), element->size_bytes};
    Packer inner = {names, &packed, packer->unset, packer->err};
    if (!pack_slot(&inner, (Slot){.name = slot->name, .type = element}, false))
        return NULL;
    packer->unset = inner.unset;

    Entry *entry = names_add(names, slot->name, NULL, NULL);
    entry->buffer = names_packed_buffer(names, entry, element, packed);
    return entry->buffer;
}

/* The buffer that a pointer or a view leads to. */
static Buffer *linked_buffer(Packer *packer, const Slot *slot, Entry *entry, const Value *value, bool is_view) {
    Names *names = packer->names;
    if (value_points_at_buffer(value))
        return pointed_buffer(names, value->target, is_view ? NULL : pointee_of(slot->type), packer->err);
    if (!entry && !slot->text)
        return buffer_of_members(packer, slot);

    if (!entry)
        entry = names_add(names, slot->name, slot->text, slot->place);
    if (!entry->type)
        entry->type = slot->type;
    return names_buffer(names, entry, packer->err);
}

static bool is_null(const Names *names, const Slot *slot, const Value *value) {
    /* OpenCL passes a null buffer just as it passes the size of a __local one, so a capture cannot tell them apart. */
    bool may_be_null = equal(slot->text, "local<u8>:8") && case_get(names->subject, "capture");
    return value->form == FORM_NULL || may_be_null;
}

static bool pack_link(Packer *packer, const Slot *slot, Entry *entry, const Value *value) {
    Names *names = packer->names;
    Error *err = packer->err;
    const Type *type = slot->type;
    bool is_view = is_view_type(type) || value_is_view(value);
    if (is_null(names, slot, value))
        return !is_view || fail(err, STATUS_BAD_INPUT, "'%s' cannot be null", slot->name);
    if (value->form == FORM_LOCAL)
        return fail(err, STATUS_BAD_INPUT,
                    "local:N is for OpenCL's __local parameters; CUDA's dynamic shared memory is -S BYTES");

    Link link = {.at_bytes = slot->at_bytes};
    if (value->form != FORM_SAMPLER) {
        link.buffer = linked_buffer(packer, slot, entry, value, is_view);
        if (!link.buffer || !add_pointer_offsets(names, *value, &link, err))
            return false;

        /* Such an array, as a reduction gives it, is meant as its number. The kernel would get its address. */
        if (type->kind == TYPE_SCALAR && value->form == FORM_PYTHON && link.buffer->count == 1)
            return fail(err, STATUS_BAD_INPUT, "'%s' has type %s, so it takes one number, not an array of one",
                        slot->name, type->name);

        link.buffer->is_used = true;
        link.buffer->has_view |= is_view;
    }
    if (is_view && !describe_view(names, slot->name, type, value, &link, err))
        return false;

    bool is_const_pointer = type->kind == TYPE_POINTER && type->element->is_const;
    if (link.buffer)
        link.buffer->is_writable |= is_view ? link.view_is_written : !is_const_pointer;
    LIST_PUSH(names->arena, packer->packed->links, link);
    return true;
}

/* As the members of a union do. */
static bool shares_offset(const Type *type, const Field *field) {
    LIST_EACH (other, type->fields)
        if (other != field && other->offset_bytes == field->offset_bytes && !field->bit_size)
            return true;
    return false;
}

/* With `is_covered`, the whole already has a value, so a member that is left out is not unset. */
static bool pack_members(Packer *packer, const Slot *slot, Strings items, bool is_covered) {
    Names *names = packer->names;
    size_t count = member_count(slot->type);

    /* As in C, the braces of a lone inner struct or array may be left out: thrust::complex takes {re, im}. */
    if (count == 1 && items.count > 1) {
        Slot inner = member_slot(names->arena, slot, 0);
        if (is_aggregate(inner.type))
            return pack_members(packer, &inner, items, is_covered);
    }
    if (items.count > count)
        return fail(packer->err, STATUS_BAD_INPUT, "%zu values are too many for the %zu members of %s", items.count,
                    count, slot->type->name);

    for (size_t i = 0; i < count; i++) {
        Slot member = member_slot(names->arena, slot, i);
        member.text = i < items.count ? items.items[i] : NULL;

        if (member.text || name_is_given(names, member.name)) {
            if (!pack_slot(packer, member, is_covered))
                return false;
        } else if (!is_covered && member.field && !shares_offset(slot->type, member.field)) {
            LIST_PUSH(names->arena, packer->unset, member.name);
        }
    }
    return true;
}

/* An array inside a struct takes a generator as a buffer does. */
static bool pack_generated(Packer *packer, const Slot *slot) {
    Names *names = packer->names;
    Entry entry = {.name = slot->name, .text = slot->text, .place = slot->place, .type = slot->type};
    Buffer *buffer = names_buffer(names, &entry, packer->err);
    if (!buffer)
        return false;
    if (buffer_bytes(buffer) != slot->type->size_bytes)
        return put_bytes(packer, slot, "", buffer_bytes(buffer));

    for (uint64_t i = 0; i < buffer->count; i++)
        if (!buffer_peek(buffer, i, packer->packed->bytes + slot->at_bytes + i * buffer->layout.element_bytes,
                         packer->err))
            return false;
    return true;
}

static bool names_a_file(Names *names, const Slot *slot, const Value *value) {
    if (value->form != FORM_PLAIN || names_find(names, value->target) || isdigit((unsigned char)*value->target))
        return false;

    const char *path = case_input_path(names->arena, names->subject, slot->place ? slot->place : "", value->target);
    return file_exists(path) && !is_directory(path);
}

/* Whether the slot holds a pointer or a view. An integer of 64 bits holds a pointer if its value is a buffer. */
static bool takes_link(Names *names, const Slot *slot, const Value *value) {
    const Type *type = slot->type;
    if (type->kind == TYPE_POINTER || is_view_type(type))
        return true;
    if (type->kind == TYPE_BYTES && value->form == FORM_TENSOR_MAP)
        return true;

    bool may_be_integer = type->kind == TYPE_BYTES || (type->kind == TYPE_SCALAR && !scalar_is_float(type->scalar));
    if (!may_be_integer || type->size_bytes != 8 || !slot->text)
        return false;
    return value->form != FORM_PLAIN || names_a_file(names, slot, value);
}

/* Members that have values of their own are laid over the bytes. */
static bool pack_raw_bytes(Packer *packer, const Slot *slot, const char *digits) {
    Packed raw;
    if (!pack_hex(packer->names->arena, digits, &raw, packer->err) ||
        !put_bytes(packer, slot, raw.bytes, raw.size_bytes))
        return false;
    return !map_get(&packer->names->wholes, slot->name) || pack_members(packer, slot, (Strings){0}, true);
}

static bool pack_aggregate(Packer *packer, const Slot *slot, Entry *entry, const Value *value, bool is_covered) {
    const Type *type = slot->type;
    if (!slot->text || value->form == FORM_LIST)
        return pack_members(packer, slot, value->parts, is_covered);

    bool is_expression = value->form == FORM_PLAIN && !names_a_file(packer->names, slot, value);
    if (is_expression && !type->is_wide_integer && !strpbrk(slot->text, "/.")) {
        const char *first = member_count(type) ? member_slot(packer->names->arena, slot, 0).name : slot->name;
        return fail(packer->err, STATUS_BAD_INPUT, "'%s' has type %s; give its members, as in %s={1,2} or %s=1",
                    slot->name, type->name, slot->name, first);
    }

    bool ok =
        is_expression && type->is_wide_integer ? pack_wide_integer(packer, slot, entry) : pack_generated(packer, slot);
    return ok && pack_members(packer, slot, (Strings){0}, true);
}

static bool pack_value(Packer *packer, const Slot *slot, Entry *entry, bool is_covered) {
    const Type *type = slot->type;
    Value value = {0};
    const char *text =
        slot->text && type->kind != TYPE_POINTER ? names_captured_bytes(packer->names, slot->text) : slot->text;
    if (text && !value_parse(packer->names->arena, text, &value, packer->err))
        return false;

    /* For a pointer, bytes of another size than its own are the contents of a buffer. */
    if (value.form == FORM_BYTES && (type->kind != TYPE_POINTER || strlen(value.target) == 2 * type->size_bytes))
        return pack_raw_bytes(packer, slot, value.target);
    if (takes_link(packer->names, slot, &value))
        return pack_link(packer, slot, entry, &value);
    if (is_aggregate(type))
        return pack_aggregate(packer, slot, entry, &value, is_covered);

    if (value.form != FORM_PLAIN)
        return fail(packer->err, STATUS_BAD_INPUT, "'%s' has type %s, so it takes one number", slot->name, type->name);
    return pack_number(packer, slot, entry);
}

static bool pack_slot(Packer *packer, Slot slot, bool is_covered) {
    Entry *entry = map_get(&packer->names->entries, slot.name);
    if (entry) {
        entry->is_used = true;
        slot.text = entry->text;
        slot.place = entry->place;
    }

    packer->names->blamed_place = NULL;
    if (pack_value(packer, &slot, entry, is_covered))
        return true;

    if (entry && !equal(packer->names->blamed_place, entry->place))
        names_blame(packer->names, entry, packer->err);
    return false;
}

static void warn_of_unset(const Packer *packer, const char *name) {
    enum { MOST_SHOWN = 8 };
    Strings shown = packer->unset;
    shown.count = MIN(shown.count, MOST_SHOWN);
    if (shown.count)
        result_add_finding(packer->names->result, SEVERITY_WARNING, FINDING_UNSET_MEMBER, name,
                           arena_format(packer->names->arena, "%s%s: no value was given, so it is zero",
                                        strings_join(packer->names->arena, shown, ", "),
                                        packer->unset.count > MOST_SHOWN ? ", ..." : ""));
}

bool pack_name(Names *names, const char *name, const Type *type, Packed *packed, Error *err) {
    *packed = (Packed){arena_alloc(names->arena, MAX(type->size_bytes, 8)), type->size_bytes};
    Packer packer = {.names = names, .packed = packed, .err = err};
    if (!name_is_given(names, name))
        return (type->kind == TYPE_STRUCT && !type->fields.count) || missing_argument(name, err);

    bool ok = pack_slot(&packer, (Slot){.name = name, .type = type}, false);
    warn_of_unset(&packer, name);
    return ok;
}

bool pack_elements(Names *names, const char *name, const char *place, const Type *element, Strings items,
                   Packed *packed, Error *err) {
    Type array = {
        .kind = TYPE_ARRAY, .element = element, .count = items.count, .size_bytes = items.count * element->size_bytes};
    *packed = (Packed){arena_alloc(names->arena, array.size_bytes), array.size_bytes};

    Packer packer = {.names = names, .packed = packed, .err = err};
    bool ok = pack_members(&packer, &(Slot){.name = name, .place = place, .type = &array}, items, false);
    warn_of_unset(&packer, name);
    return ok;
}
