#include "apply/replacement.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "apply/coverage.h"

/* Vector loads need at most this, so a replacement is not held to the rest of a captured pointer's alignment. */
enum { MOST_ALIGNMENT = 16 };

typedef struct {
    Arena *arena;
    Replacement *replacement;
    const json_t *binding;
    Map workspace_numbers; /* from a buffer's name to its index plus one */
    Error *err;
} Reader;

static bool PRINTF_LIKE(2, 3) refuse(Reader *reader, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return fail_as(reader->err, STATUS_BAD_INPUT, ERROR_UNSUPPORTED, "%s", message);
}

static char *bytes_of_hex(Arena *arena, const char *digits, size_t *size_bytes) {
    *size_bytes = digits ? strlen(digits) / 2 : 0;
    char *bytes = arena_alloc(arena, *size_bytes + 1);
    if (digits)
        parse_hex(digits, bytes, *size_bytes);
    return bytes;
}

static uint64_t captured_address(const Replacement *replacement, const PatternPointer *pointer) {
    return replacement->original.buffers.items[pointer->buffer].address + pointer->offset_bytes;
}

static bool is_same_buffer(const json_t *bound, const CapturedBuffer *captured) {
    if (captured->address)
        return (uint64_t)json_get_integer(bound, "address") == captured->address;
    return equal(json_get_string(bound, "key"), captured->name);
}

bool variable_is_compilers_own(const char *name, size_t size_bytes) {
    return strchr(name, '$') || starts_with(name, "__unnamed") || (size_bytes == 1 && strstr(name, "::"));
}

const json_t *binding_find_buffer(const json_t *binding, const CapturedBuffer *captured) {
    const char *name;
    const json_t *about;
    json_object_foreach (json_object_get(binding, "buffers"), name, about)
        if (is_same_buffer(about, captured))
            return about;
    return NULL;
}

static Comparison comparison_of(const json_t *buffer) {
    const char *type = json_get_string(buffer, "scalar");
    Comparison comparison = {.is_ignored = json_get_bool(buffer, "is_scratch"),
                             .rtol = json_get_number(buffer, "rtol"),
                             .atol = json_object_get(buffer, "atol") ? json_get_number(buffer, "atol") : -1};
    comparison.has_type = type && scalar_from_name(type, &comparison.type);
    return comparison;
}

static void add_pattern_pointers(Reader *reader, size_t launch, size_t index) {
    Replacement *replacement = reader->replacement;
    const CapturedArgument *argument = &replacement->pattern[launch].arguments.items[index];
    LIST_EACH (found, argument->pointers) {
        const CapturedBuffer *buffer = &replacement->original.buffers.items[found->buffer];
        PatternPointer pointer = {launch, index, found->at_bytes, found->buffer, found->offset_bytes};
        pointer.extent_bytes = buffer->size_bytes - found->offset_bytes;
        pointer.alignment = 1;
        pointer.is_guarded = argument->kind == ARG_MEMORY;
        pointer.may_be_written = captured_buffer_is_written(buffer);
        pointer.comparison = comparison_of(binding_find_buffer(reader->binding, buffer));
        LIST_PUSH(reader->arena, replacement->pointers, pointer);
    }
}

/* Once it is known which pointers are guarded. */
static void relate_pointers(Replacement *replacement) {
    LIST_EACH (pointer, replacement->pointers) {
        pointer->first_equal = NO_INDEX;
        LIST_EACH (other, replacement->pointers) {
            if (!other->is_guarded || other->buffer != pointer->buffer)
                continue;
            if (other->offset_bytes > pointer->offset_bytes)
                pointer->extent_bytes = MIN(pointer->extent_bytes, other->offset_bytes - pointer->offset_bytes);
            if (other->offset_bytes == pointer->offset_bytes && other < pointer && pointer->first_equal == NO_INDEX)
                pointer->first_equal = (int)(other - replacement->pointers.items);
        }
    }
}

static void use_pointer(Replacement *replacement, PatternPointer *pointer, bool may_write) {
    uint64_t address = captured_address(replacement, pointer) | MOST_ALIGNMENT;
    pointer->alignment = (unsigned)(address & -address);
    pointer->is_guarded = pointer->is_taken = true;
    pointer->may_be_written |= may_write;
}

static bool find_workspace(Reader *reader, const char *name, const json_t *buffer, NewPointer *pointer) {
    Replacement *replacement = reader->replacement;
    const char *text = json_get_string(buffer, "text");
    bool starts_as_zeros = text && (starts_with(text, "scratch") || starts_with(text, "zeros"));
    if (!starts_as_zeros && !(text && starts_with(text, "out")))
        return refuse(reader, "the application has no buffer '%s'; one of a replacement's own is scratch:N", name);
    if (coverage_mentions_varying(replacement, json_object_get(reader->binding, "names"), text))
        return refuse(reader, "the size of '%s' depends on a value that changes; give it the largest size", name);

    size_t number = (uintptr_t)map_get(&reader->workspace_numbers, name);
    if (!number) {
        LIST_PUSH(reader->arena, replacement->workspaces,
                  (Workspace){json_get_integer(buffer, "bytes"), starts_as_zeros});
        number = replacement->workspaces.count;
        map_put(reader->arena, &reader->workspace_numbers, name, (void *)(uintptr_t)number);
    }
    pointer->workspace = (int)number - 1;
    return true;
}

/* A place in a captured buffer is found from the nearest of the pattern's pointers into that buffer. */
static bool locate(Reader *reader, const char *name, uint64_t offset_bytes, bool may_write, NewPointer *found) {
    Replacement *replacement = reader->replacement;
    const json_t *buffer = json_object_get(json_object_get(reader->binding, "buffers"), name);
    *found = (NewPointer){NO_INDEX, NO_INDEX, (int64_t)offset_bytes};

    PatternPointer *nearest = NULL;
    uint64_t least_distance = UINT64_MAX;
    LIST_EACH (pointer, replacement->pointers) {
        /* A pointer below the place wraps to a smaller distance than any above it. */
        uint64_t distance = offset_bytes - pointer->offset_bytes;
        if (distance >> 63)
            distance = -distance | UINT64_C(1) << 62;
        if (pointer->is_stale)
            distance |= UINT64_C(1) << 63;
        if (is_same_buffer(buffer, &replacement->original.buffers.items[pointer->buffer]) &&
            distance < least_distance) {
            nearest = pointer;
            least_distance = distance;
        }
    }
    if (!nearest)
        return find_workspace(reader, name, buffer, found);

    use_pointer(replacement, nearest, may_write);
    found->pointer = (int)(nearest - replacement->pointers.items);
    found->offset_bytes -= (int64_t)nearest->offset_bytes;
    return true;
}

/* Prefers the argument in the same position, of equals. */
static void find_passed_on(const Replacement *replacement, size_t position, NewArgument *argument) {
    for (size_t launch = 0; launch < replacement->pattern_count; launch++)
        for (size_t i = 0; i < replacement->pattern[launch].arguments.count; i++) {
            const CapturedArgument *captured = &replacement->pattern[launch].arguments.items[i];
            bool is_same = captured->kind == ARG_BYTES && captured->size_bytes == argument->size_bytes &&
                           memcmp(captured->bytes, argument->bytes, argument->size_bytes) == 0;
            if (is_same &&
                (argument->from_launch == NO_INDEX || (i == position && argument->from_argument != (int)i))) {
                argument->from_launch = (int)launch;
                argument->from_argument = (int)i;
            }
        }
}

static bool has_pointer_at(const NewArgument *argument, size_t at_bytes) {
    LIST_EACH (pointer, argument->pointers)
        if (pointer->at_bytes == at_bytes)
            return true;
    return false;
}

/* Bytes that were captured hold captured addresses. */
static bool add_captured_addresses(Reader *reader, NewArgument *argument) {
    Replacement *replacement = reader->replacement;
    for (size_t at = 0; at + sizeof(uint64_t) <= argument->size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, argument->bytes + at, sizeof word);
        if (!looks_like_address(word) || has_pointer_at(argument, at))
            continue;

        LIST_EACH (pointer, replacement->pointers) {
            bool is_in_place = (int)pointer->launch == argument->from_launch &&
                               (int)pointer->argument == argument->from_argument && pointer->at_bytes == at;
            bool is_equal = argument->from_launch == NO_INDEX && !pointer->is_stale &&
                            captured_address(replacement, pointer) == word;
            if (!is_in_place && !is_equal)
                continue;

            use_pointer(replacement, pointer, true);
            LIST_PUSH(reader->arena, argument->pointers,
                      (NewPointer){(int)(pointer - replacement->pointers.items), NO_INDEX, 0, at});
            break;
        }

        LIST_EACH (buffer, replacement->original.buffers) {
            if (!buffer->address || has_pointer_at(argument, at))
                continue;
            if (word - buffer->address < buffer->size_bytes)
                return refuse(reader, "it has an address in '%s' that the original launch is not given", buffer->name);
            if (argument->size_bytes == sizeof word && buffer->address - word <= MOST_LEAD_BYTES)
                return refuse(reader, "it has a pointer that lies before '%s', which cannot be followed", buffer->name);
        }
    }
    return true;
}

static bool read_object(Reader *reader, size_t position, NewArgument *argument) {
    const CapturedStep *original = reader->replacement->pattern;
    if (position >= original->arguments.count || original->arguments.items[position].kind != ARG_OBJECT)
        return refuse(reader,
                      "argument %zu is an image, a texture or a tensor map that the original does not have there",
                      position);

    argument->kind = ARG_OBJECT;
    argument->from_launch = 0;
    argument->from_argument = (int)position;
    return true;
}

static bool read_links(Reader *reader, const json_t *about, NewArgument *argument) {
    size_t index;
    const json_t *link;
    json_array_foreach (json_object_get(about, "links"), index, link) {
        NewPointer pointer;
        if (!locate(reader, json_get_string(link, "buffer"), json_get_integer(link, "offset"),
                    !json_get_bool(about, "is_const"), &pointer))
            return false;
        pointer.at_bytes = json_get_integer(link, "at");
        LIST_PUSH(reader->arena, argument->pointers, pointer);
    }

    if (argument->pointers.count && !reader->replacement->original.kind->has_addresses)
        argument->kind = ARG_MEMORY;
    return true;
}

/* A scalar parameter keeps its captured value, so a byte that it may stand for, such as an enum, is no
 * padding. */
static void guard_equal_bytes(Replacement *replacement, char value) {
    for (size_t launch = 0; launch < replacement->pattern_count; launch++)
        LIST_EACH (captured, replacement->pattern[launch].arguments)
            if (captured->may_be_padding && captured->bytes[0] == value)
                captured->may_be_padding = false;
}

static void learn_type(CoveredScalar *scalar, Scalar type) {
    if (scalar->is_untyped && scalars[type].size_bytes == scalars[scalar->type].size_bytes)
        scalar->value_type = type;
}

static bool read_argument(Reader *reader, const json_t *about, size_t position, NewArgument *argument) {
    Replacement *replacement = reader->replacement;
    *argument = (NewArgument){ARG_BYTES, .from_launch = NO_INDEX, .from_argument = NO_INDEX};
    argument->bytes = bytes_of_hex(reader->arena, json_get_string(about, "bytes"), &argument->size_bytes);
    if (json_get_bool(about, "is_object"))
        return read_object(reader, position, argument);
    if (json_object_get(about, "local_bytes")) {
        argument->kind = ARG_LOCAL;
        argument->size_bytes = json_get_integer(about, "local_bytes");
        return true;
    }

    const char *name = json_get_string(about, "name"), *type = json_get_string(about, "scalar");
    const CaseName *entry = name ? map_get(&replacement->names, name) : NULL;
    if (entry && entry->state == NAME_VARYING) {
        argument->name = entry;
        coverage_take(reader->arena, replacement, entry);
        argument->is_untyped = !type || !scalar_from_name(type, &argument->type);
        if (!argument->is_untyped && entry->covered != NO_INDEX)
            learn_type(&replacement->covered.items[entry->covered], argument->type);
        return !argument->is_untyped || entry->covered != NO_INDEX ||
               refuse(reader, "'%s' changes, and the type of its parameter is not known", name);
    }

    if (type && argument->size_bytes == 1)
        guard_equal_bytes(replacement, argument->bytes[0]);
    if (!read_links(reader, about, argument))
        return false;
    if (!argument->pointers.count && !type)
        find_passed_on(replacement, position, argument);
    return !replacement->original.kind->has_addresses || add_captured_addresses(reader, argument);
}

static void read_axes(const json_t *values, uint32_t axes[3]) {
    for (size_t axis = 0; axis < 3; axis++)
        axes[axis] = (uint32_t)json_integer_value(json_array_get(values, axis));
}

static bool read_launch(Reader *reader, const json_t *about, NewStep *step) {
    step->is_launch = true;
    step->module = json_get_integer(about, "module");
    step->symbol = json_get_string(about, "symbol");
    read_axes(json_object_get(about, "grid"), step->shape.grid);
    read_axes(json_object_get(about, "block"), step->shape.block);
    read_axes(json_object_get(about, "cluster"), step->shape.cluster);
    for (size_t axis = 0; axis < 3; axis++)
        step->shape.offset[axis] = json_integer_value(json_array_get(json_object_get(about, "offset"), axis));
    step->shape.shared_bytes = json_get_integer(about, "shared_bytes");
    step->shape.cooperative = json_get_bool(about, "cooperative");
    if (!coverage_read_shape(reader->arena, reader->replacement, json_object_get(about, "shape_texts"), step,
                             reader->err))
        return false;

    size_t index;
    const json_t *each;
    json_array_foreach (json_object_get(about, "arguments"), index, each) {
        NewArgument argument;
        if (!read_argument(reader, each, index, &argument))
            return false;
        LIST_PUSH(reader->arena, step->arguments, argument);
    }
    return true;
}

static bool read_transfer(Reader *reader, const json_t *about, NewStep *step) {
    const char *from = json_get_string(about, "from");
    if (reader->replacement->covers_shape)
        return refuse(reader, "a copy or a fill has a fixed size, so the case cannot cover other sizes");

    step->transfer =
        (AppTransfer){from ? TRANSFER_COPY : TRANSFER_FILL, .size_bytes = json_get_integer(about, "bytes"),
                      .value = json_get_integer(about, "value"), .width = (unsigned)json_get_integer(about, "width")};
    if (from && !locate(reader, from, json_get_integer(about, "from_offset"), false, &step->from))
        return false;
    return locate(reader, json_get_string(about, "to"), json_get_integer(about, "to_offset"), true, &step->to);
}

static bool read_steps(Reader *reader) {
    size_t index;
    const json_t *about;
    json_array_foreach (json_object_get(reader->binding, "steps"), index, about) {
        NewStep step = {0};
        if (json_get_bool(about, "is_host_call"))
            return refuse(reader, "a host function cannot be put into an application");
        if (!(json_object_get(about, "symbol") ? read_launch : read_transfer)(reader, about, &step))
            return false;
        LIST_PUSH(reader->arena, reader->replacement->steps, step);
    }
    return true;
}

static bool is_captured_variable(const CapturedCase *original, const char *name) {
    LIST_EACH (buffer, original->buffers)
        if (buffer->is_variable && equal(buffer->name, name))
            return true;
    return false;
}

static bool read_module(Reader *reader, const json_t *about, NewModule *module) {
    ModuleSource *source = &module->source;
    source->code.data = bytes_of_hex(reader->arena, json_get_string(about, "code"), &source->code.size_bytes);
    source->path = json_get_string(about, "path");
    source->options = json_to_strings(reader->arena, json_object_get(about, "options"));
    source->is_binary = json_get_bool(about, "is_binary");

    size_t index;
    const json_t *each;
    json_array_foreach (json_object_get(about, "variables"), index, each) {
        VariableInfo variable = {json_get_string(each, "name"), json_get_string(each, "symbol"),
                                 .is_constant = json_get_bool(each, "is_constant")};
        if (json_get_bool(each, "is_given") && !is_captured_variable(&reader->replacement->original, variable.name))
            return refuse(reader, "the application has no variable '%s'; give it its value in the source",
                          variable.name);
        LIST_PUSH(reader->arena, module->variables, variable);
    }
    return true;
}

static bool read_pattern(Reader *reader, const json_t *description) {
    Replacement *replacement = reader->replacement;
    CapturedCase *original = &replacement->original;
    if (!captured_case_read(reader->arena, json_get_string(description, "original"), original, reader->err))
        return false;

    size_t first = json_get_integer(description, "first"), count = json_get_integer(description, "count");
    if (!count || first + count > original->steps.count)
        return refuse(reader, "it adds steps, and takes the place of none");
    if (count > MOST_PATTERN_LAUNCHES)
        return refuse(reader, "it stands for more than %d launches", MOST_PATTERN_LAUNCHES);
    if (count > 1 && !original->kind->holds_launches)
        return refuse(reader, "it stands for %zu launches, and OpenCL's launches are replaced one at a time", count);

    replacement->pattern = original->steps.items + first;
    replacement->pattern_count = count;
    replacement->is_part_of_step = count < original->steps.count;
    replacement->writes_indirectly = case_flag(&original->subject, "capture/writes-indirectly", false);
    for (size_t launch = 0; launch < count; launch++) {
        if (!replacement->pattern[launch].is_launch)
            return refuse(reader,
                          "it changes step %zu, or steps on both sides of it; that is a copy or a fill, and only "
                          "launches can be held back",
                          first + launch + 1);
        for (size_t i = 0; i < replacement->pattern[launch].arguments.count; i++)
            add_pattern_pointers(reader, launch, i);
    }
    return true;
}

static void read_guarded_bytes(Reader *reader, const json_t *about) {
    Replacement *replacement = reader->replacement;
    size_t launch = json_get_integer(about, "launch"), index = json_get_integer(about, "argument"), size_bytes;
    char *mask = bytes_of_hex(reader->arena, json_get_string(about, "guarded"), &size_bytes);
    for (size_t at = 0; at < size_bytes; at++)
        mask[at] = (char)(mask[at] ? 0xff : 0);
    replacement->guarded_bytes[launch][index] = mask;

    /* A pointer is guarded in its own way, by how it lies to the others. */
    LIST_EACH (pointer, replacement->pointers) {
        if (pointer->launch != launch || pointer->argument != index)
            continue;
        pointer->is_guarded = mask[pointer->at_bytes];
        pointer->is_stale = !pointer->is_guarded;
        memset(mask + pointer->at_bytes, 0, sizeof(uint64_t));
    }
}

static void read_probed(Reader *reader, const json_t *probed) {
    Replacement *replacement = reader->replacement;
    replacement->guarded_bytes = NEW_ARRAY(reader->arena, const char **, replacement->pattern_count);
    for (size_t i = 0; i < replacement->pattern_count; i++)
        replacement->guarded_bytes[i] =
            NEW_ARRAY(reader->arena, const char *, replacement->pattern[i].arguments.count + 1);

    size_t index;
    const json_t *about;
    json_array_foreach (json_object_get(probed, "structs"), index, about)
        read_guarded_bytes(reader, about);
    json_array_foreach (json_object_get(probed, "has_data"), index, about)
        replacement->pointers.items[index].has_data = json_is_true(about);

    json_array_foreach (json_object_get(probed, "ranges"), index, about) {
        ValueRange range = {INFINITY, -INFINITY};
        if (json_is_object(about))
            range = (ValueRange){json_get_number(about, "least"), json_get_number(about, "most"),
                                 json_get_bool(about, "differs_below"), json_get_bool(about, "differs_above")};
        replacement->covered.items[index].range = range;
    }
}

bool replacement_read(Arena *arena, const json_t *description, Replacement *replacement, Error *err) {
    Reader reader = {arena, replacement, json_object_get(description, "binding"), .err = err};
    *replacement = (Replacement){json_get_string(description, "name")};
    if (!read_pattern(&reader, description) || !coverage_read(arena, description, replacement, err))
        return false;
    read_probed(&reader, json_object_get(description, "probed"));

    size_t index;
    const json_t *about;
    json_array_foreach (json_object_get(reader.binding, "modules"), index, about) {
        NewModule module = {0};
        if (!read_module(&reader, about, &module))
            return false;
        LIST_PUSH(arena, replacement->modules, module);
    }
    if (!read_steps(&reader))
        return false;

    /* The original may write through an argument that the new steps do not take, and a check has to see that. */
    relate_pointers(replacement);
    LIST_EACH (pointer, replacement->pointers)
        if (pointer->is_guarded && pointer->first_equal == NO_INDEX && !pointer->is_taken)
            pointer->may_be_written = true;

    if (replacement->is_part_of_step && replacement->writes_indirectly)
        return refuse(&reader,
                      "its step writes through stored pointers, so a part of the step cannot be checked alone");
    return true;
}
