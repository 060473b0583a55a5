#include "capture/captured_case.h"

#include <stdlib.h>
#include <string.h>

#include "base/expr.h"
#include "base/map.h"
#include "capture/app.h"
#include "case/compressed.h"
#include "case/keys.h"
#include "case/value.h"
#include "compile/signature/demangle.h"

typedef struct {
    Arena *arena;
    CapturedCase *captured;
    Map buffer_numbers; /* from a name to its index plus one */
    Error *err;
} Reader;

const char *recording_folder(Arena *arena, const Ledger *ledger, uint32_t number) {
    return arena_format(arena, "%s/%u", ledger->settings.directory, number);
}

const char *original_source_name(Arena *arena, const char *name) {
    return replace_all(arena, name, "kernel", "original");
}

const char *captured_file(Arena *arena, const CapturedCase *captured, const char *value) {
    if (!value || !starts_with(value, "file:"))
        return NULL;
    return path_join(arena, captured->directory, value + strlen("file:"));
}

bool captured_buffer_is_written(const CapturedBuffer *buffer) {
    return buffer->after && !equal(buffer->before, buffer->after);
}

bool captured_argument_is_struct(const CapturedArgument *argument) {
    if (argument->kind != ARG_BYTES || argument->varying_name)
        return false;
    return argument->size_bytes > sizeof(uint64_t) || argument->may_be_padding;
}

static void use_original_source(Arena *arena, json_t *step, json_t *hashes) {
    const char *source = arena_strdup(arena, json_get_string(step, "source"));
    if (!source || !app_kind_of_code(source)->code_is_source)
        return;

    const char *copy = original_source_name(arena, source);
    json_object_set(hashes, copy, json_object_get(hashes, source));
    json_object_set_new(step, "source", json_string(copy));
}

static bool write_settings(Arena *arena, json_t *settings, const char *path, Error *err) {
    json_t *ordered = json_keep(arena, json_pack("{si}", "lathe", CASE_FORMAT));
    Strings keys = case_key_names(arena, IN_CASE);
    LIST_EACH (key, keys)
        if (!equal(*key, "lathe") && json_object_get(settings, *key))
            json_object_set(ordered, *key, json_object_get(settings, *key));

    return file_write_text(path, document_format(arena, ordered), err);
}

bool captured_case_write(Arena *arena, json_t *settings, const char *directory, Error *err) {
    json_object_set_new(settings, "original", json_string(ORIGINAL_CASE_NAME));
    json_t *original = json_keep(arena, json_deep_copy(settings));
    json_t *hashes = json_object_get(json_object_get(original, "capture"), "code");

    size_t index;
    json_t *step;
    use_original_source(arena, original, hashes);
    json_array_foreach (json_object_get(original, "launches"), index, step)
        use_original_source(arena, step, hashes);

    if (!write_settings(arena, original, path_join(arena, directory, ORIGINAL_CASE_NAME), err))
        return false;
    return write_settings(arena, settings, path_join(arena, directory, "case.yaml"), err);
}

static bool add_buffer(Reader *reader, const char *name, const char *value, bool is_variable) {
    CapturedCase *captured = reader->captured;
    const Case *subject = &captured->subject;
    CapturedBuffer buffer = {.name = name, .before = value, .is_variable = is_variable};
    buffer.after = json_get_string(case_get(subject, "expect"), name);

    const char *address = json_get_string(json_object_get(case_get(subject, "parameters"), name), "address");
    if (address && !expr_count(address, NULL, &buffer.address, reader->err))
        return false;

    const char *path = captured_file(reader->arena, captured, value);
    if (path) {
        CompressedFile file;
        if (!compressed_describe(reader->arena, path, &file, reader->err))
            return false;
        buffer.size_bytes = file.content_bytes;
    } else if (starts_with(value, "bytes:")) {
        buffer.size_bytes = strlen(value + strlen("bytes:")) / 2;
    } else if (starts_with(value, "zeros<u8>:")) {
        buffer.size_bytes = strtoull(value + strlen("zeros<u8>:"), NULL, 10);
    }

    const char *role = json_get_string(json_object_get(case_get(subject, "parameters"), name), "role");
    buffer.was_freed = !buffer.after && equal(role, "scratch");
    LIST_PUSH(reader->arena, captured->buffers, buffer);
    map_put(reader->arena, &reader->buffer_numbers, name, (void *)(uintptr_t)captured->buffers.count);
    return true;
}

static bool read_buffers(Reader *reader) {
    const Case *subject = &reader->captured->subject;
    Strings variables = case_list(reader->arena, subject, "capture/variables");
    const char *name;
    json_t *value;

    json_object_foreach (case_get(subject, "args"), name, value) {
        const char *text = json_string_value(value);
        if (text && starts_with(text, "file:") && !add_buffer(reader, name, text, false))
            return false;
    }

    json_object_foreach (case_get(subject, "let"), name, value) {
        const char *text = json_string_value(value);
        bool is_number = !text || json_object_get(case_get(subject, "capture/varying"), name);
        if (!is_number && !add_buffer(reader, name, text, strings_contain(variables, name)))
            return false;
    }
    return true;
}

static void find_pointers(Reader *reader, CapturedArgument *argument) {
    const CapturedCase *captured = reader->captured;
    for (size_t at = 0; at + sizeof(uint64_t) <= argument->size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, argument->bytes + at, sizeof word);

        for (size_t i = 0; looks_like_address(word) && i < captured->buffers.count; i++) {
            const CapturedBuffer *buffer = &captured->buffers.items[i];
            if (buffer->address && word - buffer->address < buffer->size_bytes)
                LIST_PUSH(reader->arena, argument->pointers, (CapturedPointer){at, i, word - buffer->address});
        }
    }
}

static bool find_place(Reader *reader, const char *name, const char *offset, CapturedPointer *pointer) {
    size_t number = name ? (uintptr_t)map_get(&reader->buffer_numbers, name) : 0;
    if (!number)
        return fail(reader->err, STATUS_BAD_INPUT, "there is no buffer '%s'", name ? name : "");

    *pointer = (CapturedPointer){0, number - 1, offset ? strtoull(offset, NULL, 10) : 0};
    return true;
}

static bool read_pointer(Reader *reader, const char *name, const char *offset, CapturedArgument *argument) {
    CapturedPointer pointer = {0};
    if (!find_place(reader, name, offset, &pointer))
        return false;

    uint64_t address = reader->captured->buffers.items[pointer.buffer].address + pointer.offset_bytes;
    *argument = (CapturedArgument){ARG_MEMORY, arena_copy(reader->arena, &address, sizeof address), sizeof address};
    LIST_PUSH(reader->arena, argument->pointers, pointer);
    return true;
}

static bool read_varying(Reader *reader, const char *name, CapturedArgument *argument) {
    const Case *subject = &reader->captured->subject;
    const char *type = json_get_string(case_get(subject, "capture/varying"), name);
    const char *text = json_get_string(case_get(subject, "let"), name);
    if (!type || !text || !scalar_from_name(type, &argument->varying_type))
        return fail(reader->err, STATUS_BAD_INPUT, "'%s' is not a value that a capture writes", name);

    argument->varying_name = name;
    argument->size_bytes = scalars[argument->varying_type].size_bytes;
    argument->bytes = arena_alloc(reader->arena, argument->size_bytes);
    argument->is_untyped = starts_with(text, "bytes:") && strlen(text) == strlen("bytes:") + 2 * argument->size_bytes;
    if (argument->is_untyped) {
        parse_hex(text + strlen("bytes:"), argument->bytes, argument->size_bytes);
        return true;
    }

    Number number;
    if (!expr_value(text, NULL, &number, reader->err))
        return false;
    return scalar_store(argument->varying_type, number, argument->bytes, reader->err);
}

static bool read_argument(Reader *reader, const char *position, const char *text, CapturedArgument *argument) {
    Value value;
    *argument = (CapturedArgument){ARG_BYTES};
    if (!value_parse(reader->arena, text, &value, reader->err))
        return false;

    bool is_image = json_object_get(case_get(&reader->captured->subject, "dimensions"), position);
    if (is_image || value.form >= FORM_IMAGE) {
        argument->kind = ARG_OBJECT;
        return true;
    }

    switch (value.form) {
    case FORM_FILE:
        return read_pointer(reader, position, NULL, argument);
    case FORM_POINTER:
        return read_pointer(reader, value.target, value.offset, argument);
    case FORM_LOCAL:
        argument->kind = ARG_LOCAL;
        return expr_count(value.shape.items[0], NULL, &argument->size_bytes, reader->err);
    case FORM_BYTES:
        argument->size_bytes = strlen(value.target) / 2;
        argument->bytes = arena_alloc(reader->arena, argument->size_bytes + 1);
        parse_hex(value.target, argument->bytes, argument->size_bytes);
        find_pointers(reader, argument);
        return true;
    default:
        return read_varying(reader, text, argument);
    }
}

static uint64_t number_in(const json_t *value, uint64_t otherwise) {
    return json_is_string(value) ? strtoull(json_string_value(value), NULL, 10) : otherwise;
}

static LaunchShape read_shape(const json_t *record) {
    const json_t *cluster = json_object_get(record, "cluster");
    LaunchShape shape = {.shared_bytes = number_in(json_object_get(record, "shared"), 0),
                         .cooperative = equal(json_get_string(record, "cooperative"), "true")};

    for (size_t axis = 0; axis < 3; axis++) {
        shape.grid[axis] = (uint32_t)number_in(json_array_get(json_object_get(record, "grid"), axis), 1);
        shape.block[axis] = (uint32_t)number_in(json_array_get(json_object_get(record, "block"), axis), 1);
        shape.cluster[axis] = (uint32_t)number_in(json_array_get(cluster, axis), cluster != NULL);
        shape.offset[axis] = number_in(json_array_get(json_object_get(record, "offset"), axis), 0);
    }
    return shape;
}

/* Only a C++ kernel's symbol tells an empty struct from a flag. Without it, a byte counts as a value. */
static void mark_padding(Arena *arena, CapturedStep *step) {
    const char *parameters = name_demangle(arena, step->symbol).parameters;
    if (!parameters)
        return;

    Strings types = split_outside_brackets(arena, parameters, ',');
    for (size_t i = 0; i < step->arguments.count; i++) {
        const char *type = types.count == step->arguments.count ? types.items[i] : "";
        bool is_number = ends_with(type, "bool") || ends_with(type, "char");
        step->arguments.items[i].may_be_padding = step->arguments.items[i].size_bytes == 1 && !is_number;
    }
}

static bool read_transfer(Reader *reader, const json_t *copy, const json_t *fill) {
    const json_t *record = copy ? copy : fill;
    CapturedTransfer transfer = {.size_bytes = number_in(json_object_get(record, "bytes"), 0),
                                 .value = number_in(json_object_get(fill, "value"), 0),
                                 .width = (unsigned)number_in(json_object_get(fill, "width"), 0)};

    const char *to_offset = json_get_string(record, copy ? "to-offset" : "offset");
    if (!find_place(reader, json_get_string(record, "to"), to_offset, &transfer.to))
        return false;
    if (copy &&
        !find_place(reader, json_get_string(copy, "from"), json_get_string(copy, "from-offset"), &transfer.from))
        return false;

    LIST_PUSH(reader->arena, reader->captured->steps, (CapturedStep){.transfer = transfer});
    return true;
}

static bool read_step(Reader *reader, const json_t *record) {
    CapturedCase *captured = reader->captured;
    const Case *subject = &captured->subject;
    const char *source = json_get_string(record, "source"), *kernel = json_get_string(record, "kernel");
    const json_t *copy = json_object_get(record, "copy"), *fill = json_object_get(record, "fill");
    if (copy || fill)
        return read_transfer(reader, copy, fill);
    if (!source || !kernel)
        return fail(reader->err, STATUS_BAD_INPUT, "a launch has no source or no kernel");

    CapturedStep step = {.is_launch = true, .shape = read_shape(record)};
    step.source = path_join(reader->arena, captured->directory, source);
    step.symbol = json_get_string(case_get(subject, "capture/symbols"), kernel);
    if (!step.symbol)
        step.symbol = case_text(subject, "capture/symbol");
    step.code_hash = json_get_string(case_get(subject, "capture/code"), path_name(source));
    if (!step.symbol || !step.code_hash)
        return fail(reader->err, STATUS_BAD_INPUT, "it does not say which code the application ran");

    captured->kind = app_kind_of_code(source);

    const json_t *values = json_object_get(record, "args");
    for (size_t i = 0; i < json_object_size(values); i++) {
        const char *position = arena_format(reader->arena, "%zu", i);
        const char *text = json_get_string(values, position);
        CapturedArgument argument;
        if (!text)
            return fail(reader->err, STATUS_BAD_INPUT, "argument %zu of %s has no value", i, kernel);
        if (!read_argument(reader, position, text, &argument))
            return false;
        LIST_PUSH(reader->arena, step.arguments, argument);
    }

    mark_padding(reader->arena, &step);
    LIST_PUSH(reader->arena, captured->steps, step);
    return true;
}

static bool read_steps(Reader *reader) {
    const Case *subject = &reader->captured->subject;
    if (!case_get(subject, "launches"))
        return read_step(reader, subject->settings);

    size_t index;
    const json_t *record;
    json_array_foreach (case_get(subject, "launches"), index, record)
        if (!read_step(reader, record))
            return false;
    return true;
}

bool captured_case_read(Arena *arena, const char *path, CapturedCase *captured, Error *err) {
    *captured = (CapturedCase){case_new(arena), path_directory(arena, path), app_kinds};
    if (!case_read(arena, &captured->subject, path, err))
        return false;

    Reader reader = {arena, captured, .err = err};
    if (!read_buffers(&reader) || !read_steps(&reader))
        return error_context(err, "%s", path);
    return true;
}
