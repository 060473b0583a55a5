#include "plan/sizes.h"

#include <inttypes.h>

#include "plan/array_values.h"
#include "plan/pack.h"
#include "plan/views.h"

#define NOT_STATED UINT64_MAX

/* From `sizes`, or from the parameter's `bytes`. */
static bool stated_bytes(Names *names, const Buffer *buffer, uint64_t *size_bytes, Error *err) {
    uint64_t by_rule = NOT_STATED;
    *size_bytes = NOT_STATED;
    if (!names_count_at(names, names_map_place(names, "sizes", buffer->name), size_bytes, err) ||
        !names_count_at(names, parameter_place(names, buffer->name, "bytes"), &by_rule, err))
        return false;

    if (*size_bytes != NOT_STATED && by_rule != NOT_STATED && *size_bytes != by_rule)
        return fail(err, STATUS_BAD_INPUT, "'%s' is given a size of %" PRIu64 " bytes, but its case asks for %" PRIu64,
                    buffer->name, *size_bytes, by_rule);
    *size_bytes = MIN(*size_bytes, by_rule);
    return true;
}

static bool may_be_input(Names *names, const Entry *entry) {
    if (!entry->type || entry->type->kind != TYPE_POINTER || entry->is_busy)
        return false;
    if (!entry->text)
        return entry_is_read_only(entry);

    Value value;
    Error ignored; /* packing reports it */
    return value_parse(names->arena, entry->text, &value, &ignored) && value.form < FORM_OUT;
}

static bool ask_for_size(const Names *names, const Buffer *buffer, Error *err) {
    missing_argument(buffer->name, err);
    if (names->options->files_name_buffers)
        return error_append(err, "; for an output, give its size, as in --arg-size %s=BYTES", buffer->name);
    return error_append(err, "; for an output, give its size, as in -a %s=out:N", buffer->name);
}

static bool guess_size(Names *names, Buffer *buffer, Error *err) {
    Strings counts = {0};
    const Buffer *model = NULL;
    bool inputs_agree = true;
    for (size_t i = 0; i < names->all.count; i++) {
        if (!may_be_input(names, names->all.items[i]))
            continue;
        const Buffer *input = names_buffer(names, names->all.items[i], err);
        if (!input)
            return false;
        if (input->role != ROLE_DATA)
            continue;

        LIST_PUSH(names->arena, counts, arena_format(names->arena, "%s has %" PRIu64, input->name, input->count));
        if (!model)
            model = input;
        inputs_agree &= model->count == input->count;
    }

    if (!inputs_agree) {
        ask_for_size(names, buffer, err);
        return error_append(err, " (the inputs do not agree on a count: %s)", strings_join(names->arena, counts, ", "));
    }
    if (!model || buffer->layout.is_untyped)
        return ask_for_size(names, buffer, err);

    buffer->count = model->count;
    buffer->shape = model->shape;
    buffer->size_was_guessed = true;
    return true;
}

bool describe_output(Names *names, Buffer *buffer, Error *err) {
    bool is_workspace = equal(parameter_text(names, buffer->name, "role"), "scratch");
    buffer->role = is_workspace ? ROLE_SCRATCH : ROLE_LOOSE_OUT;

    uint64_t size_bytes;
    if (!stated_bytes(names, buffer, &size_bytes, err))
        return false;
    if (size_bytes == NOT_STATED && !image_bytes(names, buffer, &size_bytes, err))
        return false;
    if (size_bytes != NOT_STATED)
        return describe_bytes(size_bytes, arena_format(names->arena, "'%s'", buffer->name), buffer, err);

    if (is_workspace)
        return fail(err, STATUS_BAD_INPUT, "the workspace '%s' needs a size: give its parameter `bytes`", buffer->name);
    return guess_size(names, buffer, err);
}

static bool check_size(Names *names, Buffer *buffer, Error *err) {
    uint64_t stated, actual = buffer_bytes(buffer);
    if (!stated_bytes(names, buffer, &stated, err))
        return false;

    if (stated == NOT_STATED || stated == actual || (actual > stated && names->options->accept_oversized))
        return true;
    if (actual < stated && names->options->accept_undersized && buffer->source.kind == SOURCE_FILE)
        return describe_bytes(stated, buffer->name, buffer, err);

    const char *remedy =
        actual > stated ? "--accept-oversized-inputs allows that" : "--accept-undersized-inputs pads a file with zeros";
    return fail(err, STATUS_BAD_INPUT, "'%s' has %" PRIu64 " bytes, but should have %" PRIu64 "; %s", buffer->name,
                actual, stated, remedy);
}

bool names_check_sizes(Names *names, Error *err) {
    /* Evaluating a size may add buffers. */
    for (size_t i = 0; i < names->buffers.count; i++)
        if (!check_size(names, names->buffers.items[i], err))
            return false;
    return true;
}
