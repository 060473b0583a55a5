/* Works out what a buffer is: its type, role, size and contents. */
#include "plan/resolve_buffer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "plan/pack.h"
#include "plan/pointers.h"
#include "plan/python/python_call.h"
#include "plan/sizes.h"

/* NULL where it is not known. */
static const Type *element_type(const Entry *entry) {
    const Type *type = entry->type;
    bool has_elements = type && (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) && type->element;
    if (!has_elements || type->element->kind == TYPE_VOID)
        return entry->pointee;

    const Type *element = type->element;
    while (type->kind == TYPE_ARRAY && element->kind == TYPE_ARRAY)
        element = element->element;
    return element;
}

static Scalar first_scalar(const Layout *layout) {
    return layout->leaves.count ? layout->leaves.items[0].scalar : SCALAR_U8;
}

/* A stated type may stand for raw bytes, for the members of a struct, or for integers that only carry its bits. */
static bool restate_type(Names *names, Scalar scalar, Buffer *buffer, Error *err) {
    const Layout *layout = &buffer->layout;
    Scalar declared = first_scalar(layout);
    bool is_one_number = layout->leaves.count == 1;
    if (is_one_number && layout->is_uniform && declared == scalar && !layout->is_untyped)
        return true;

    bool may_carry_its_bits = !scalar_is_float(declared) && layout->element_bytes == scalars[scalar].size_bytes;
    if (is_one_number && layout->element_bytes > 1 && !may_carry_its_bits)
        return fail(err, STATUS_BAD_INPUT, "the value's type is %s, but the elements of '%s' have type %s",
                    scalars[scalar].c_name, buffer->name, layout_name(layout));

    buffer->layout = layout_of(names->arena, scalar_type(names->arena, scalar));
    return true;
}

static bool apply_stated_type(Names *names, Buffer *buffer, Error *err) {
    const char *type = parameter_text(names, buffer->name, "type");
    if (!type)
        return true;

    Scalar scalar;
    if (!scalar_from_name(type, &scalar))
        fail(err, STATUS_BAD_INPUT, "unknown type '%s'", type);
    else if (restate_type(names, scalar, buffer, err))
        return true;
    return case_blame(names->subject, parameter_place(names, buffer->name, "type"), err);
}

static bool describe_input(Names *names, const char *typed, const char *place, bool is_raw, Buffer *buffer,
                           Error *err) {
    const char *path = case_input_path(names->arena, names->subject, place, typed);
    buffer->destination = arena_format(names->arena, "%s.out", typed);
    return describe_file(names, path, is_raw, TYPE_MUST_MATCH, buffer, err);
}

/* A pointer with no value is the file of its name or of an alias, or else an output. */
static bool describe_unnamed(Names *names, const Entry *entry, Buffer *buffer, Error *err) {
    const char *role = parameter_text(names, entry->name, "role");
    bool must_be_read = entry_is_read_only(entry) || !entry->type;
    if (role)
        must_be_read = starts_with(role, "in");

    Strings files = {0};
    if (must_be_read || (!role && names->options->files_name_buffers)) {
        LIST_PUSH(names->arena, files, entry->name);
        strings_add_all(names->arena, &files,
                        case_list(names->arena, names->subject, parameter_place(names, entry->name, "aliases")));
    }
    LIST_EACH (file, files) {
        const char *path = case_input_path(names->arena, names->subject, "", *file);
        if (file_exists(path) && !is_directory(path))
            return describe_input(names, *file, "", false, buffer, err);
    }

    if (must_be_read || names->parent)
        return missing_argument(entry->name, err);
    return describe_output(names, buffer, err);
}

static bool describe_named_file(Names *names, const Entry *entry, const Value *value, Buffer *buffer, Error *err) {
    const char *typed = value->target;
    if (!names->options->files_name_buffers)
        return describe_input(names, typed, entry->place, value->is_raw, buffer, err);

    /* The file of an output is its destination. With no role, a writable buffer that has a size may be one. */
    const char *role = parameter_text(names, entry->name, "role");
    bool has_size = names_map_place(names, "sizes", entry->name) || parameter_text(names, entry->name, "bytes");
    bool may_be_output = !role && !entry_is_read_only(entry) && has_size;
    bool exists = file_exists(case_input_path(names->arena, names->subject, entry->place, typed));
    if (equal(role, "out") || (may_be_output && !exists)) {
        buffer->destination = typed;
        return describe_output(names, buffer, err);
    }

    if (may_be_output)
        result_add_finding(names->result, SEVERITY_WARNING, FINDING_FILE_IS_INPUT, entry->name,
                           arena_format(names->arena,
                                        "%s exists, so it is read as the input of '%s', whose result goes to %s.out; "
                                        "to write it instead, remove it or give --role %s=out",
                                        typed, entry->name, typed, entry->name));
    return describe_input(names, typed, entry->place, value->is_raw, buffer, err);
}

static void adopt_packed(Buffer *buffer, Packed packed) {
    static atomic_ulong serial;
    buffer->count = packed.size_bytes / buffer->layout.element_bytes;
    buffer->shape = (Shape){1, {buffer->count}};
    buffer->source = (Source){.kind = SOURCE_PACKED, .packed = packed};

    hash_add(&buffer->key, packed.bytes, packed.size_bytes);
    if (packed.links.count) /* addresses differ from case to case */
        hash_add(&buffer->key, &(unsigned long){++serial}, sizeof(unsigned long));
}

/* Nested lists of plain elements give a shape. */
static bool flatten(Names *names, Strings items, unsigned axis, Buffer *buffer, Strings *flat, Error *err) {
    Shape *shape = &buffer->shape;
    bool is_new_axis = axis >= shape->rank;
    bool fits = is_new_axis ? axis < MOST_AXES && !flat->count : shape->extent[axis] == items.count;
    if (!fits)
        return fail(err, STATUS_BAD_INPUT, "the rows of the list differ in length, or it nests more than %d deep",
                    MOST_AXES);

    shape->extent[axis] = items.count;
    shape->rank = MAX(shape->rank, axis + 1);
    LIST_EACH (item, items)
        if (**item != '[' || buffer->layout.type->kind != TYPE_SCALAR)
            LIST_PUSH(names->arena, *flat, *item);
        else if (!flatten(names, list_items(names->arena, *item), axis + 1, buffer, flat, err))
            return false;
    return true;
}

static bool describe_list(Names *names, Strings items, Buffer *buffer, Error *err) {
    if (buffer->layout.is_untyped)
        return fail(err, STATUS_BAD_INPUT, "the type of the elements is not known; give it with --type %s=TYPE",
                    buffer->name);

    Strings flat = {0};
    if (!flatten(names, items, 0, buffer, &flat, err))
        return false;

    Shape shape = buffer->shape;
    uint64_t count = 1;
    for (unsigned axis = 0; axis < shape.rank; axis++)
        count *= shape.extent[axis];
    if (count != flat.count)
        return fail(err, STATUS_BAD_INPUT, "the rows of the list differ in length");

    Packed packed;
    if (!pack_elements(names, buffer->name, buffer->place, buffer->layout.type, flat, &packed, err))
        return false;
    adopt_packed(buffer, packed);
    buffer->shape = shape;
    return true;
}

static bool describe_value(Names *names, const Entry *entry, const Value *value, bool any_type, Buffer *buffer,
                           Error *err) {
    Packed packed;
    if (value->has_type && any_type)
        buffer->layout = layout_of(names->arena, scalar_type(names->arena, value->type));
    else if (value->has_type && !restate_type(names, value->type, buffer, err))
        return false;

    switch (value->form) {
    case FORM_PLAIN:
    case FORM_FILE:
        if (!any_type)
            return describe_named_file(names, entry, value, buffer, err);
        return describe_file(names, case_input_path(names->arena, names->subject, entry->place, value->target),
                             value->is_raw, TYPE_FROM_ARRAY, buffer, err);
    case FORM_PYTHON:
        return python_value(names, case_input_path(names->arena, names->subject, entry->place, value->target),
                            value->function, any_type ? TYPE_FROM_ARRAY : TYPE_FROM_BUFFER, buffer, err);
    case FORM_LIST:
        return describe_list(names, value->parts, buffer, err);
    case FORM_BYTES:
        if (!pack_hex(names->arena, value->target, &packed, err) ||
            !describe_bytes(packed.size_bytes, "the value", buffer, err))
            return false;
        adopt_packed(buffer, packed);
        return true;
    default:
        if (value->form > FORM_SCRATCH)
            return fail(err, STATUS_BAD_INPUT, "this value is not a buffer");
        return describe_generated(names, value, buffer, err);
    }
}

static Buffer *new_buffer(Names *names, const char *name, const char *place, const Type *element) {
    Buffer *buffer = NEW(names->arena, Buffer);
    *buffer = (Buffer){.name = name, .place = place, .layout = layout_of(names->arena, element)};
    buffer->destination = arena_format(names->arena, "%s.out", name);
    return buffer;
}

static Buffer *enlist(Names *names, Buffer *buffer) {
    buffer->number = (unsigned)names->buffers.count;
    LIST_PUSH(names->arena, names->buffers, buffer);
    return buffer;
}

Buffer *names_packed_buffer(Names *names, const Entry *entry, const Type *element, Packed packed) {
    Buffer *buffer = new_buffer(names, entry->name, entry->place, element);
    adopt_packed(buffer, packed);
    hash_add_string(&buffer->key, buffer->name);
    return enlist(names, buffer);
}

/* A reference sees the case's buffer in its own float type. Any other difference of types only changes the view. */
static bool check_inherited_type(const Buffer *theirs, const Buffer *buffer, bool *converts, Error *err) {
    const Layout *own = &buffer->layout, *other = &theirs->layout;
    Scalar own_scalar = first_scalar(own), their_scalar = first_scalar(other);
    bool have_one_type_each = own->is_uniform && other->is_uniform && !own->is_untyped && !other->is_untyped;
    bool differs = have_one_type_each && own_scalar != their_scalar && theirs->role != ROLE_SCRATCH;
    *converts = differs && scalar_is_float(own_scalar) && scalar_is_float(their_scalar);

    /* Such as a std::vector, which would take the numbers for its pointers. */
    bool is_handle = own->type->kind == TYPE_STRUCT && !own->leaves.count && layout_is_real(other);
    bool differs_in_size = scalars[own_scalar].size_bytes != scalars[their_scalar].size_bytes;
    if (is_handle || (differs && !*converts && differs_in_size))
        return fail(err, STATUS_BAD_INPUT, "'%s' holds %s in the case, but %s here", buffer->name, layout_name(other),
                    layout_name(own));
    return true;
}

/* The buffer of a reference or a checker, from the case's own. */
static bool inherit(Names *names, Buffer *theirs, bool from_before, Buffer *buffer, Error *err) {
    bool converts;
    if (!check_inherited_type(theirs, buffer, &converts, err))
        return false;

    Scalar own_scalar = first_scalar(&buffer->layout);
    *buffer = (Buffer){.name = buffer->name,
                       .place = theirs->place,
                       .layout = theirs->layout,
                       .shape = theirs->shape,
                       .count = theirs->count,
                       .role = theirs->role,
                       .key = theirs->key,
                       .address = from_before || converts ? 0 : theirs->address,
                       .source.other = theirs};
    if (converts) {
        buffer->layout = layout_of(names->arena, scalar_type(names->arena, own_scalar));
        buffer->count *= layout_lane_width(&theirs->layout);
        if (buffer->count != theirs->count)
            buffer->shape = (Shape){1, {buffer->count}};
        hash_add_string(&buffer->key, scalars[own_scalar].name);
    }

    if (equal(names->scope, "checker") && !from_before)
        buffer->source.kind = SOURCE_AFTER;
    else if (theirs->source.kind != SOURCE_NONE)
        buffer->source.kind = SOURCE_BEFORE;

    if (from_before || theirs->symbol)
        hash_add_string(&buffer->key, names->scope);
    return true;
}

static bool apply_stated_role(Names *names, Buffer *buffer, Error *err) {
    const char *role = parameter_text(names, buffer->name, "role");
    Strings roles = split(names->arena, "in out in-out scratch", ' ');
    if (role && !strings_contain(roles, role)) {
        fail(err, STATUS_BAD_INPUT, "unknown role '%s'%s", role, suggestion(names->arena, role, roles));
        return case_blame(names->subject, parameter_place(names, buffer->name, "role"), err);
    }

    if (equal(role, "scratch"))
        buffer->role = ROLE_SCRATCH;
    return true;
}

static bool apply_stated_shape(Names *names, Buffer *buffer, Error *err) {
    const char *place = parameter_place(names, buffer->name, "shape");
    Strings axes = case_list(names->arena, names->subject, place);
    if (!axes.count)
        return true;
    if (axes.count == 1)
        axes = list_items(names->arena, axes.items[0]);

    uint64_t count = buffer->count;
    if (!describe_shape(names, axes, buffer, err))
        return case_blame(names->subject, place, err);
    if (buffer->count == count)
        return true;

    fail(err, STATUS_BAD_INPUT, "the shape has %" PRIu64 " elements, but the buffer has %" PRIu64, buffer->count,
         count);
    return case_blame(names->subject, place, err);
}

/* The case's buffer that a reference or a checker shares under this name; else NULL. */
static Buffer *inherited_buffer(const Entry *entry) {
    Buffer *theirs = entry->inherited ? entry->inherited->buffer : NULL;
    if (!theirs || !theirs->is_used || theirs->source.packed.links.count)
        return NULL;
    return equal(theirs->name, entry->inherited->name) ? theirs : NULL;
}

/* The case's scalar, where a reference takes it as `const int &n`; else NULL. */
static const char *number_by_reference(Names *names, const Entry *entry) {
    Entry *theirs = entry->inherited;
    bool is_const_pointer = entry->type && entry->type->kind == TYPE_POINTER && entry_is_read_only(entry);
    if (!theirs || theirs->buffer || !is_const_pointer)
        return NULL;

    Number number;
    Error ignored; /* then it is not a scalar */
    return names_number(names->parent, theirs, &number, &ignored) ? number_format(names->arena, number) : NULL;
}

/* `value` is the entry's, if it has one. */
static bool describe_own(Names *names, const Entry *entry, const Value *value, Buffer *buffer, Error *err) {
    if (!apply_stated_type(names, buffer, err))
        return false;

    bool ok = entry->text ? describe_value(names, entry, value, false, buffer, err)
                          : describe_unnamed(names, entry, buffer, err);
    if (!ok || !apply_stated_role(names, buffer, err) || !apply_stated_shape(names, buffer, err))
        return false;
    if (!names_count_at(names, parameter_place(names, buffer->name, "address"), &buffer->address, err))
        return false;

    /* Equal contents under two names are two buffers, unless an address says which one is meant. */
    hash_add_string(&buffer->key, buffer->address ? NULL : buffer->name);
    return true;
}

static Buffer *describe(Names *names, Entry *entry, Error *err) {
    Buffer *buffer = new_buffer(names, entry->name, entry->place, element_type(entry));
    Buffer *theirs = inherited_buffer(entry);
    if (theirs)
        return inherit(names, theirs, entry->wants_before, buffer, err) ? enlist(names, buffer) : NULL;

    const char *number = number_by_reference(names, entry);
    if (number) {
        hash_add_string(&buffer->key, buffer->name);
        return describe_list(names, list_items(names->arena, number), buffer, err) ? enlist(names, buffer) : NULL;
    }

    Value value = {0};
    if (entry->text && !value_parse(names->arena, entry->text, &value, err))
        return NULL;
    if (value_points_at_buffer(&value))
        return pointed_buffer(names, value.target, element_type(entry), err);
    return describe_own(names, entry, &value, buffer, err) ? enlist(names, buffer) : NULL;
}

Buffer *names_buffer(Names *names, Entry *entry, Error *err) {
    if (entry->buffer)
        return entry->buffer;
    if (entry->is_busy) {
        fail(err, STATUS_BAD_INPUT, "'%s' depends on itself", entry->name);
        return NULL;
    }

    entry->is_busy = true;
    if (++names->buffer_depth > MOST_VALUE_DEPTH)
        fail(err, STATUS_BAD_INPUT, "buffers depend on each other more than %d deep", MOST_VALUE_DEPTH);
    else
        entry->buffer = describe(names, entry, err);
    names->buffer_depth--;
    entry->is_busy = false;

    if (!entry->buffer)
        names_blame(names, entry, err);
    return entry->buffer;
}

Buffer *names_expected_buffer(Names *names, const Buffer *like, const char *text, const char *place, Error *err) {
    Buffer *buffer = new_buffer(names, arena_format(names->arena, "%s (expected)", like->name), place,
                                like->layout.is_untyped ? NULL : like->layout.type);
    Value value;
    if (value_parse(names->arena, text, &value, err) &&
        describe_value(names, &(Entry){.place = place}, &value, true, buffer, err))
        return buffer;

    case_blame(names->subject, place, err);
    return NULL;
}
