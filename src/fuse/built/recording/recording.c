/* Reads a trace, and finds each kernel's PTX. */
#include "fuse/built/recording/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "compile/signature/demangle.h"
#include "fuse/built/format/plan.h"
#include "fuse/built/format/trace.h"
#include "fuse/built/recording/embedded_ptx.h"

enum { MOST_NAME_LETTERS = 48 };

typedef struct {
    size_t next_launch;
    uint64_t start, size_bytes; /* that it copies */
} RecordedWait;

typedef struct {
    Arena *arena;
    ProgramRecording *recording;
    Map allocations; /* by address and size */
    size_t allocation_count;
    PtxLibrary ptx;
    LIST(RecordedWait) waits;
    LIST(bool *) read_bytes; /* by kernel */
} TraceReader;

RecordedAllocation *recorded_pointer_at(RecordedPointers pointers, size_t at_bytes) {
    LIST_EACH (pointer, pointers)
        if (pointer->at_bytes == at_bytes)
            return pointer->allocation;
    return NULL;
}

static RecordedAllocation *find_allocation(TraceReader *reader, uint64_t start, size_t size_bytes) {
    char key[40];
    snprintf(key, sizeof key, "%" PRIx64 " %zx", start, size_bytes);
    RecordedAllocation *allocation = map_get(&reader->allocations, key);
    if (allocation)
        return allocation;

    allocation = NEW(reader->arena, RecordedAllocation);
    *allocation =
        (RecordedAllocation){reader->allocation_count++, start, size_bytes, .is_private = true, .is_undisturbed = true};
    map_put(reader->arena, &reader->allocations, arena_strdup(reader->arena, key), allocation);
    return allocation;
}

/* `is_read` may be NULL. */
static RecordedPointers read_pointers(TraceReader *reader, const TracedPointer *traced, size_t count,
                                      const bool *is_read) {
    RecordedPointers pointers = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_read && !is_read[traced[i].at_bytes])
            continue;

        RecordedAllocation *allocation = find_allocation(reader, traced[i].start, traced[i].size_bytes);
        allocation->is_private &= traced[i].is_private;
        allocation->is_undisturbed &= traced[i].is_undisturbed;
        LIST_PUSH(reader->arena, pointers, (RecordedPointer){traced[i].at_bytes, allocation});
    }
    return pointers;
}

/* Kernels */

/* A template that runs a lambda is known by the function that the lambda is in, and the lambda's number. */
static const char *short_name(Arena *arena, const char *symbol) {
    const char *name = name_demangle(arena, symbol).name, *lambda = strstr(name, "::{lambda");
    size_t length = strcspn(name, "<");
    if (lambda && name[length]) {
        const char *owner = name + length + 1, *number = strchr(lambda, '#');
        int owner_length = (int)MIN(strcspn(owner, "("), MOST_NAME_LETTERS);
        return arena_format(arena, "%.*s%.*s", owner_length, owner, number ? (int)strcspn(number, "}") : 0,
                            number ? number : "");
    }

    if (strlen(name) <= MOST_NAME_LETTERS)
        return name;
    return arena_format(arena, "%.*s", (int)MIN(length, MOST_NAME_LETTERS), name);
}

static void mark_read(const RecordedKernel *kernel, const PtxVariable *variable, uint64_t at_bytes, size_t size_bytes,
                      bool *is_read) {
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const RecordedParameter *parameter = &kernel->parameters.items[i];
        if (kernel->function->parameters.items[i] == variable && at_bytes < parameter->size_bytes)
            memset(is_read + parameter->at_bytes + at_bytes, true, MIN(size_bytes, parameter->size_bytes - at_bytes));
    }
}

/* The variable that an operand names, or whose address it holds by `addresses`. */
static const PtxVariable *named_variable(const PtxOperand *operand, const PtxVariable *const *addresses) {
    if (operand->kind == PTX_ADDRESS)
        operand = &operand->items[0];
    if (operand->kind == PTX_VARIABLE)
        return operand->variable;
    return operand->kind == PTX_REGISTER ? addresses[operand->index] : NULL;
}

static bool *find_read_bytes(Arena *arena, const RecordedKernel *kernel) {
    bool *is_read = NEW_ARRAY(arena, bool, kernel->argument_bytes + 1);
    if (!kernel->function || kernel->function->problem)
        return memset(is_read, true, kernel->argument_bytes);

    const PtxVariable **addresses = NEW_ARRAY(arena, const PtxVariable *, kernel->function->registers.count + 1);
    LIST_EACH (instruction, kernel->function->instructions) {
        const PtxOperand *source = ptx_operand(instruction, 1);
        const PtxOpcode *opcode = instruction->opcode;
        const PtxVariable *variable = named_variable(source, addresses);
        bool takes_address = ptx_is(instruction, "mov") && source->kind == PTX_VARIABLE && !source->value;

        if (takes_address && instruction->operands[0].kind == PTX_REGISTER &&
            !addresses[instruction->operands[0].index]) {
            addresses[instruction->operands[0].index] = variable;
        } else if (variable && ptx_is(instruction, "ld") && source->kind == PTX_ADDRESS) {
            mark_read(kernel, variable, source->value + source->items[0].value,
                      opcode->vector * ptx_types[opcode->types[0]].bits / 8, is_read);
        } else {
            for (unsigned i = 0; i < instruction->count; i++)
                mark_read(kernel, named_variable(&instruction->operands[i], addresses), 0, SIZE_MAX, is_read);
        }
    }
    return is_read;
}

static void read_kernel(TraceReader *reader, const char *text) {
    Arena *arena = reader->arena;
    const json_t *object = json_keep(arena, json_loads(text, 0, NULL)), *item;
    RecordedKernel *kernel = NEW(arena, RecordedKernel);
    *kernel = (RecordedKernel){json_get_string(object, "symbol"), json_get_string(object, "code_hash")};
    kernel->name = short_name(arena, kernel->symbol);

    size_t index;
    json_array_foreach (json_object_get(object, "parameters"), index, item) {
        LIST_PUSH(arena, kernel->parameters,
                  (RecordedParameter){kernel->argument_bytes, (size_t)json_integer_value(item)});
        kernel->argument_bytes += ROUND_UP((size_t)json_integer_value(item), sizeof(uint64_t));
    }
    json_array_foreach (json_object_get(object, "variables"), index, item) {
        RecordedAllocation *allocation = find_allocation(reader, (uint64_t)json_get_integer(item, "address"),
                                                         (size_t)json_get_integer(item, "size"));
        LIST_PUSH(arena, kernel->variables, (RecordedVariable){json_get_string(item, "symbol"), allocation});
    }

    kernel->is_transfer = equal(kernel->code_hash, COPY_SYMBOL) || equal(kernel->code_hash, FILL_SYMBOL);

    const json_t *number = json_object_get(object, "ptx");
    kernel->module = ptx_library_find(&reader->ptx, kernel->symbol, number ? (int)json_integer_value(number) : -1);
    kernel->function = kernel->module ? ptx_find_kernel(kernel->module, kernel->symbol) : NULL;
    if (kernel->function && kernel->function->parameters.count != kernel->parameters.count)
        kernel->function = NULL;
    kernel->is_in_library = !kernel->function && !ptx_library_mentions(&reader->ptx, kernel->symbol);

    LIST_PUSH(arena, reader->recording->kernels, kernel);
    LIST_PUSH(arena, reader->read_bytes, find_read_bytes(arena, kernel));
}

/* Launches and memory */

static void read_launch(TraceReader *reader, char *record) {
    ProgramRecording *recording = reader->recording;
    const TracedLaunch *traced = (const TracedLaunch *)record;
    const TracedPointer *pointers = (const TracedPointer *)(traced + 1);
    const RecordedKernel *kernel = recording->kernels.items[traced->kernel];
    const bool *is_read = reader->read_bytes.items[traced->kernel];

    char *arguments = record + sizeof *traced + traced->pointer_count * sizeof *pointers;
    for (size_t i = 0; i < kernel->argument_bytes; i++)
        if (!is_read[i])
            arguments[i] = 0;

    RecordedLaunch launch = {kernel,
                             traced->shape,
                             arguments,
                             read_pointers(reader, pointers, traced->pointer_count, is_read),
                             traced->host_seconds,
                             traced->follows_barrier,
                             .is_on_only_queue = traced->is_on_only_queue};
    LIST_PUSH(reader->arena, recording->launches, launch);
}

static void read_contents(TraceReader *reader, const char *record) {
    const TracedContents *traced = (const TracedContents *)record;
    const TracedPointer *pointers = (const TracedPointer *)(traced + 1);
    const char *contents = (const char *)(pointers + traced->pointer_count);
    RecordedAllocation *allocation = find_allocation(reader, traced->start, traced->size_bytes);

    if (!allocation->contents)
        allocation->changes = NEW_ARRAY(reader->arena, bool, allocation->size_bytes);
    for (size_t i = 0; allocation->contents && i < allocation->size_bytes; i++)
        allocation->changes[i] |= allocation->contents[i] != contents[i];

    allocation->contents = contents;
    allocation->pointers = read_pointers(reader, pointers, traced->pointer_count, NULL);
}

static void read_record(TraceReader *reader, TraceRecordKind kind, char *record) {
    ProgramRecording *recording = reader->recording;
    switch (kind) {
    case TRACE_DEVICE:
        memcpy(&recording->device, record, sizeof recording->device);
        reader->ptx.architecture = 10 * recording->device.compute_major + recording->device.compute_minor;
        break;
    case TRACE_FILE:
        LIST_PUSH(reader->arena, recording->files, record);
        ptx_library_add_file(&reader->ptx, record);
        break;
    case TRACE_PTX:
        ptx_library_add_text(&reader->ptx, record);
        break;
    case TRACE_KERNEL:
        read_kernel(reader, record);
        break;
    case TRACE_LAUNCH:
        read_launch(reader, record);
        break;
    case TRACE_CONTENTS:
        read_contents(reader, record);
        break;
    case TRACE_WAIT: {
        const TracedPointer *copied = (const TracedPointer *)record;
        LIST_PUSH(reader->arena, reader->waits,
                  (RecordedWait){recording->launches.count, copied->start, copied->size_bytes});
        break;
    }
    }
}

/* Waits */

static bool copy_reaches(const RecordedWait *wait, const RecordedAllocation *allocation, int depth) {
    if (wait->start < allocation->start + allocation->size_bytes && allocation->start < wait->start + wait->size_bytes)
        return true;

    LIST_EACH (pointer, allocation->pointers)
        if (depth < MOST_TABLE_DEPTH && copy_reaches(wait, pointer->allocation, depth + 1))
            return true;
    return false;
}

/* Whether a launch since the last barrier may use what is copied. */
static bool copy_needs_launches(const ProgramRecording *recording, const RecordedWait *wait) {
    for (size_t i = wait->next_launch; wait->size_bytes && i-- && wait->next_launch - i <= MOST_FUSED_LAUNCHES;) {
        const RecordedLaunch *launch = &recording->launches.items[i];
        LIST_EACH (pointer, launch->pointers)
            if (copy_reaches(wait, pointer->allocation, 0))
                return true;
        LIST_EACH (variable, launch->kernel->variables)
            if (copy_reaches(wait, variable->allocation, 0))
                return true;
        if (launch->follows_barrier)
            break;
    }
    return false;
}

static void place_waits(const TraceReader *reader) {
    ProgramRecording *recording = reader->recording;
    LIST_EACH (wait, reader->waits) {
        if (!wait->next_launch || wait->next_launch == recording->launches.count)
            continue;

        RecordedLaunch *next = &recording->launches.items[wait->next_launch];
        next->follows_barrier = next->follows_barrier || copy_needs_launches(recording, wait);
        next[-1].is_followed_by_wait = true;
    }
}

bool program_recording_read(Arena *arena, const char *path, ProgramRecording *recording, Error *err) {
    Bytes file;
    if (!file_read(arena, path, SIZE_MAX / 2, &file, err))
        return false;

    *recording = (ProgramRecording){0};
    TraceReader reader = {arena, recording, .ptx = {arena}};
    TraceRecordHeader header;
    for (size_t at = 0; at + sizeof header <= file.size_bytes;) {
        memcpy(&header, file.data + at, sizeof header);
        char *record = (char *)file.data + at + sizeof header;
        at += sizeof header + ROUND_UP((size_t)header.size_bytes + 1, sizeof(uint64_t));
        if (at <= file.size_bytes)
            read_record(&reader, header.kind, record);
    }

    place_waits(&reader);
    return true;
}
