/* Works out what a buffer is: its type, role, size and contents. Where the case gives no value, the rules of
 * kernel-runner and the sizes of the other buffers decide. */
#include "plan/resolve_buffer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

#include "plan/pack.h"
#include "plan/pointers.h"
#include "plan/python/python_call.h"
#include "plan/views.h"

static const char *about(const Names *names, const char *name, const char *key) {
    return case_text(names->subject, parameter_place(names, name, key));
}

static const Type *element_type(const Entry *entry) {
    const Type *type = entry->type;
    bool has_elements = type && (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) && type->element;
    const Type *element = has_elements && type->element->kind != TYPE_VOID ? type->element : entry->pointee;
    while (has_elements && type->kind == TYPE_ARRAY && element && element->kind == TYPE_ARRAY)
        element = element->element;
    return element;
}

static bool is_read_only(const Entry *entry) {
    return entry->type && (entry->type->kind == TYPE_POINTER ? entry->type->element->is_const : entry->type->is_const);
}

/* A stated type may stand for raw bytes, for the members of a struct, or for integers that only carry its bits. */
static bool restate_type(Names *names, Scalar scalar, Buffer *buffer, Error *err) {
    const Layout *layout = &buffer->layout;
    Scalar declared = layout->leaves.count ? layout->leaves.items[0].scalar : SCALAR_U8;
    if (layout->leaves.count == 1 && layout->is_uniform && declared == scalar && !layout->is_untyped)
        return true;
    if (layout->leaves.count == 1 && layout->element_bytes > 1 &&
        (scalar_is_float(declared) || layout->element_bytes != scalars[scalar].size_bytes))
        return fail(err, STATUS_BAD_INPUT, "the value's type is %s, but the elements of '%s' have type %s",
                    scalars[scalar].c_name, buffer->name, layout_name(layout));
    buffer->layout = layout_of(names->arena, scalar_type(names->arena, scalar));
    return true;
}

static bool apply_stated_type(Names *names, Buffer *buffer, Error *err) {
    const char *type = about(names, buffer->name, "type");
    Scalar scalar;
    if (!type)
        return true;
    return ((scalar_from_name(type, &scalar) || fail(err, STATUS_BAD_INPUT, "unknown type '%s'", type)) &&
            restate_type(names, scalar, buffer, err)) ||
           case_blame(names->subject, parameter_place(names, buffer->name, "type"), err);
}

/* From `sizes`, the parameter's rule or an image's dimensions. UINT64_MAX where none speaks. */
static bool stated_bytes(Names *names, const Buffer *buffer, uint64_t *size_bytes, Error *err) {
    uint64_t by_rule = UINT64_MAX;
    *size_bytes = UINT64_MAX;
    if (!names_count_at(names, names_map_place(names, "sizes", buffer->name), size_bytes, err) ||
        !names_count_at(names, parameter_place(names, buffer->name, "bytes"), &by_rule, err))
        return false;
    if (*size_bytes != UINT64_MAX && by_rule != UINT64_MAX && *size_bytes != by_rule)
        return fail(err, STATUS_BAD_INPUT, "'%s' is given a size of %" PRIu64 " bytes, but its case asks for %" PRIu64,
                    buffer->name, *size_bytes, by_rule);
    *size_bytes = MIN(*size_bytes, by_rule);
    return true;
}

static bool guess_size(Names *names, Buffer *buffer, Error *err) {
    Text counts = {.arena = names->arena};
    const Buffer *model = NULL;
    bool agree = true;
    for (size_t i = 0; i < names->all.count; i++) {
        Entry *entry = names->all.items[i];
        Value value;
        if (!entry->type || entry->type->kind != TYPE_POINTER || entry->is_busy ||
            (!entry->text && !is_read_only(entry)) ||
            (entry->text && (!value_parse(names->arena, entry->text, &value, err) || value.form >= FORM_OUT)))
            continue;
        const Buffer *input = names_buffer(names, entry, err);
        if (!input)
            return false;
        if (input->role != ROLE_DATA)
            continue;
        text_format(&counts, "%s%s has %" PRIu64, model ? ", " : "", input->name, input->count);
        agree &= !model || model->count == input->count;
        model = model ? model : input;
    }
    if (!model || !agree || buffer->layout.is_untyped)
        return missing_argument(buffer->name, err) ||
               error_append(err, "; for an output, give its size, as in %s",
                            arena_format(names->arena,
                                         names->options->files_name_buffers ? "--arg-size %s=BYTES" : "-a %s=out:N",
                                         buffer->name)) ||
               (!agree && error_append(err, " (the inputs do not agree on a count: %s)", text_string(&counts)));
    buffer->count = model->count;
    buffer->shape = model->shape;
    buffer->size_was_guessed = true;
    return true;
}

static bool describe_output(Names *names, Buffer *buffer, Error *err) {
    uint64_t size_bytes;
    buffer->role = equal(about(names, buffer->name, "role"), "scratch") ? ROLE_SCRATCH : ROLE_LOOSE_OUT;
    if (!stated_bytes(names, buffer, &size_bytes, err) ||
        (size_bytes == UINT64_MAX && !image_bytes(names, buffer, &size_bytes, err)))
        return false;
    if (size_bytes != UINT64_MAX)
        return describe_bytes(size_bytes, arena_format(names->arena, "'%s'", buffer->name), buffer, err);
    return buffer->role == ROLE_SCRATCH
               ? fail(err, STATUS_BAD_INPUT, "the workspace '%s' needs a size: give its parameter `bytes`",
                      buffer->name)
               : guess_size(names, buffer, err);
}

static bool describe_input(Names *names, const char *typed, const char *place, bool is_raw, Buffer *buffer,
                           Error *err) {
    const char *path = case_input_path(names->arena, names->subject, place, typed);
    buffer->destination = arena_format(names->arena, "%s.out", typed);
    return describe_file(names, path, is_raw, TYPE_MUST_MATCH, buffer, err);
}

static bool describe_unnamed(Names *names, const Entry *entry, Buffer *buffer, Error *err) {
    const char *role = about(names, entry->name, "role");
    bool must_be_read = role ? starts_with(role, "in") : is_read_only(entry) || !entry->type;
    Strings files = {0};
    LIST_PUSH(names->arena, files, entry->name);
    strings_add_all(names->arena, &files,
                    case_list(names->arena, names->subject, parameter_place(names, entry->name, "aliases")));
    LIST_EACH (file, files) {
        const char *path = case_input_path(names->arena, names->subject, "", *file);
        if ((must_be_read || (!role && names->options->files_name_buffers)) && file_exists(path) && !is_directory(path))
            return describe_input(names, *file, "", false, buffer, err);
    }
    return must_be_read || names->parent ? missing_argument(entry->name, err) : describe_output(names, buffer, err);
}

static bool describe_named_file(Names *names, const Entry *entry, const Value *value, Buffer *buffer, Error *err) {
    const char *typed = value->target;
    const char *role = about(names, entry->name, "role");
    bool may_be_output = names->options->files_name_buffers && !role && !is_read_only(entry) &&
                         (names_map_place(names, "sizes", entry->name) || about(names, entry->name, "bytes"));
    bool exists = file_exists(case_input_path(names->arena, names->subject, entry->place, typed));
    if ((names->options->files_name_buffers && equal(role, "out")) || (may_be_output && !exists)) {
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
    if (axis < shape->rank ? shape->extent[axis] != items.count : axis == MOST_AXES || flat->count)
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
        return value->form <= FORM_SCRATCH ? describe_generated(names, value, buffer, err)
                                           : fail(err, STATUS_BAD_INPUT, "this value is not a buffer");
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

static Scalar first_scalar(const Layout *layout) {
    return layout->leaves.count ? layout->leaves.items[0].scalar : SCALAR_U8;
}

/* A reference sees the case's buffer in its own float type. Any other difference of types only changes the view. */
static bool derive(Names *names, Buffer *theirs, bool from_before, Buffer *buffer, Error *err) {
    Layout own = buffer->layout;
    Scalar own_scalar = first_scalar(&own), their_scalar = first_scalar(&theirs->layout);
    bool differs = own.is_uniform && theirs->layout.is_uniform && !own.is_untyped && !theirs->layout.is_untyped &&
                   own_scalar != their_scalar && theirs->role != ROLE_SCRATCH;
    bool converts = differs && scalar_is_float(own_scalar) && scalar_is_float(their_scalar);
    /* Such as a std::vector, which would take the numbers for its pointers. */
    bool is_handle = own.type->kind == TYPE_STRUCT && !own.leaves.count && layout_is_real(&theirs->layout);
    if (is_handle || (differs && !converts && scalars[own_scalar].size_bytes != scalars[their_scalar].size_bytes))
        return fail(err, STATUS_BAD_INPUT, "'%s' holds %s in the case, but %s here", buffer->name,
                    layout_name(&theirs->layout), layout_name(&own));
    *buffer = (Buffer){.name = buffer->name,
                       .place = theirs->place,
                       .layout = theirs->layout,
                       .shape = theirs->shape,
                       .count = theirs->count,
                       .role = theirs->role,
                       .key = theirs->key,
                       .address = theirs->address};
    if (converts) {
        buffer->layout = layout_of(names->arena, scalar_type(names->arena, own_scalar));
        buffer->count *= layout_lane_width(&theirs->layout);
        buffer->shape = buffer->count == theirs->count ? theirs->shape : (Shape){1, {buffer->count}};
        hash_add_string(&buffer->key, scalars[own_scalar].name);
    }
    bool is_checker = equal(names->scope, "checker");
    buffer->source.other = theirs;
    buffer->source.kind = is_checker && !from_before           ? SOURCE_AFTER
                          : theirs->source.kind == SOURCE_NONE ? SOURCE_NONE
                                                               : SOURCE_BEFORE;
    if (from_before || theirs->symbol)
        hash_add_string(&buffer->key, names->scope);
    buffer->address = from_before || converts ? 0 : buffer->address;
    return true;
}

static bool apply_parameter_keys(Names *names, Buffer *buffer, Error *err) {
    const char *role = about(names, buffer->name, "role"), *place = parameter_place(names, buffer->name, "shape");
    Strings roles = split(names->arena, "in out in-out scratch", ' '),
            axes = case_list(names->arena, names->subject, place);
    if (role && !strings_contain(roles, role))
        return fail(err, STATUS_BAD_INPUT, "unknown role '%s'%s", role, suggestion(names->arena, role, roles)) ||
               case_blame(names->subject, parameter_place(names, buffer->name, "role"), err);
    if (equal(role, "scratch"))
        buffer->role = ROLE_SCRATCH;
    uint64_t count = buffer->count;
    if (axes.count &&
        !(describe_shape(names, axes.count == 1 ? list_items(names->arena, axes.items[0]) : axes, buffer, err) &&
          (buffer->count == count ||
           fail(err, STATUS_BAD_INPUT, "the shape has %" PRIu64 " elements, but the buffer has %" PRIu64, buffer->count,
                count))))
        return case_blame(names->subject, place, err);
    return names_count_at(names, parameter_place(names, buffer->name, "address"), &buffer->address, err);
}

/* The case's scalar, where a reference takes it as `const int &n`; else NULL. */
static const char *number_by_reference(Names *names, const Entry *entry) {
    Entry *theirs = entry->inherited;
    Number number;
    Error ignored; /* then it is no scalar */
    return theirs && !theirs->buffer && entry->type && entry->type->kind == TYPE_POINTER && is_read_only(entry) &&
                   names_number(names->parent, theirs, &number, &ignored)
               ? number_format(names->arena, number)
               : NULL;
}

static Buffer *describe(Names *names, Entry *entry, Error *err) {
    Buffer *buffer = new_buffer(names, entry->name, entry->place, element_type(entry));
    Buffer *theirs = entry->inherited ? entry->inherited->buffer : NULL;
    Value value;
    if (theirs && theirs->is_used && !theirs->source.packed.links.count && equal(theirs->name, entry->inherited->name))
        return derive(names, theirs, entry->wants_before, buffer, err) ? enlist(names, buffer) : NULL;
    const char *text = number_by_reference(names, entry);
    if (text) {
        hash_add_string(&buffer->key, buffer->name);
        return describe_list(names, list_items(names->arena, text), buffer, err) ? enlist(names, buffer) : NULL;
    }
    if (entry->text && !value_parse(names->arena, entry->text, &value, err))
        return NULL;
    if (entry->text && value.target && value.form >= FORM_POINTER && value.form != FORM_BYTES &&
        value.form != FORM_SAMPLER)
        return pointed_buffer(names, value.target, element_type(entry), err);
    bool ok =
        apply_stated_type(names, buffer, err) && (entry->text ? describe_value(names, entry, &value, false, buffer, err)
                                                              : describe_unnamed(names, entry, buffer, err));
    if (!ok || !apply_parameter_keys(names, buffer, err))
        return NULL;
    /* Equal contents under two names are two buffers, unless an address says which one is meant. */
    hash_add_string(&buffer->key, buffer->address ? NULL : buffer->name);
    return enlist(names, buffer);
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

bool names_check_sizes(Names *names, Error *err) {
    for (size_t i = 0; i < names->buffers.count; i++) {
        Buffer *buffer = names->buffers.items[i];
        uint64_t stated, actual = buffer_bytes(buffer);
        if (!stated_bytes(names, buffer, &stated, err))
            return false;
        if (stated == UINT64_MAX || stated == actual || (actual > stated && names->options->accept_oversized))
            continue;
        if (actual > stated || !names->options->accept_undersized || buffer->source.kind != SOURCE_FILE)
            return fail(err, STATUS_BAD_INPUT,
                        "'%s' has %" PRIu64 " bytes, but should have %" PRIu64 "; --accept-%ssized-inputs %s",
                        buffer->name, actual, stated, actual > stated ? "over" : "under",
                        actual > stated ? "allows that" : "pads a file with zeros");
        if (!describe_bytes(stated, buffer->name, buffer, err))
            return false;
    }
    return true;
}
