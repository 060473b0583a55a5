#include "worker/sampled_memory.h"

#include <string.h>

#include "memory/elements.h"
#include "worker/launch.h"

/* For buffers that have no address, each of which gets this much room. */
#define FIRST_ADDRESS (0x7CULL << 56)
#define ADDRESS_SPACING (1ULL << 44)

typedef struct {
    SampledMemory *memory;
    Buffer *buffer;
    const Buffer *twin; /* the data job's, or NULL */
    MemorySpan copy;    /* on the host, of contents that cannot be read in parts */
} BufferReader;

static uint64_t address_of(const SampledMemory *memory, const Buffer *buffer) {
    for (size_t i = 0; i < memory->regions.count; i++)
        if (memory->job->plan.buffers.items[i] == buffer)
            return memory->regions.items[i].address;
    return 0;
}

static char *with_addresses(Arena *arena, const SampledMemory *memory, const Packed *packed) {
    char *bytes = arena_copy(arena, packed->bytes, packed->bytes ? packed->size_bytes : 0);
    LIST_EACH (link, packed->links) {
        uint64_t address = address_of(memory, link->buffer) + link->offset_bytes;
        if (!link->view_shape && link->at_bytes + sizeof address <= packed->size_bytes)
            memcpy(bytes + link->at_bytes, &address, sizeof address);
    }
    return bytes;
}

/* Runs the steps before the one that is counted. */
static bool catch_up(SampledMemory *memory, Error *err) {
    Plan *plan = &memory->data->plan;
    if (memory->data_step == memory->step)
        return true;
    if (!job_restore(memory->data, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;

    size_t step_count = plan->steps.count;
    uint64_t repeat = plan->settings.repeat;
    plan->steps.count = memory->data_step = memory->step;
    plan->settings.repeat = 1;
    bool ok = !memory->step || job_launch(memory->data, NULL, NULL, err);

    plan->steps.count = step_count;
    plan->settings.repeat = repeat;
    return ok;
}

static void generate(const Buffer *buffer, uint64_t offset_bytes, char *bytes, size_t size_bytes) {
    Arena scratch = {0};
    size_t element_bytes = buffer->layout.element_bytes;
    uint64_t first = offset_bytes / element_bytes, count = CEIL_DIV(offset_bytes + size_bytes, element_bytes) - first;

    char *elements = arena_alloc(&scratch, count * element_bytes);
    elements_make_here(elements, &buffer->layout, buffer->source.works, first, count);
    memcpy(bytes, elements + offset_bytes % element_bytes, size_bytes);
    arena_free(&scratch);
}

static bool make_copy(BufferReader *reader, Error *err) {
    const Buffer *buffer = reader->buffer;
    if (!span_allocate(&reader->memory->job->engine->host, buffer_bytes(buffer), &reader->copy, err))
        return false;
    if (buffer->source.kind != SOURCE_PACKED)
        return buffer_load(buffer, reader->copy, err);

    Arena scratch = {0};
    const Packed *packed = &buffer->source.packed;
    bool ok = span_write(reader->copy, 0, with_addresses(&scratch, reader->memory, packed),
                         MIN(packed->size_bytes, buffer_bytes(buffer)), err);
    arena_free(&scratch);
    return ok;
}

static bool read_buffer(void *context, uint64_t offset_bytes, char *bytes, size_t size_bytes, Error *err) {
    BufferReader *reader = context;
    if (reader->twin)
        return catch_up(reader->memory, err) &&
               span_read(reader->twin->allocation->data, offset_bytes, bytes, size_bytes, err);

    SourceKind kind = reader->buffer->source.kind;
    if (kind == SOURCE_MADE)
        generate(reader->buffer, offset_bytes, bytes, size_bytes);
    if (kind != SOURCE_FILE && kind != SOURCE_PACKED && kind != SOURCE_FOREIGN)
        return true;

    if (!reader->copy.device_state && !make_copy(reader, err))
        return false;
    return span_read(reader->copy, offset_bytes, bytes, size_bytes, err);
}

static void close_reader(void *reader) {
    span_release(&((BufferReader *)reader)->copy);
}

static const Buffer *find_twin(const Job *data, const Buffer *buffer) {
    for (size_t i = 0; data && i < data->plan.buffers.count; i++) {
        const Buffer *other = data->plan.buffers.items[i];
        if (other->allocation && equal(other->name, buffer->name) && buffer_bytes(other) == buffer_bytes(buffer))
            return other;
    }
    return NULL;
}

static Region region_of(Arena *arena, SampledMemory *memory, Buffer *buffer) {
    BufferReader *reader = NEW(arena, BufferReader);
    *reader = (BufferReader){memory, buffer, find_twin(memory->data, buffer)};
    arena_defer(arena, close_reader, reader);

    /* Without a device, only the PTX knows a variable's own initial value. */
    if (buffer->source.kind == SOURCE_MODULE && !reader->twin)
        return (Region){buffer->name};

    /* Pointers that are stored in a buffer are real addresses. */
    const MemorySpan *data = reader->twin ? &reader->twin->allocation->data : NULL;
    uint64_t address = data && data->memory.address ? data->memory.address + data->offset_bytes : buffer->address;
    return (Region){.name = buffer->name,
                    .symbol = buffer->symbol,
                    .address = address ? address : FIRST_ADDRESS + memory->regions.count * ADDRESS_SPACING,
                    .size_bytes = buffer_bytes(buffer),
                    .read = read_buffer,
                    .context = reader};
}

SampledMemory *open_sampled_memory(Arena *arena, Job *job, Job *data) {
    SampledMemory *memory = NEW(arena, SampledMemory);
    *memory = (SampledMemory){job, data, .data_step = SIZE_MAX};
    LIST_EACH (buffer, job->plan.buffers)
        LIST_PUSH(arena, memory->regions, region_of(arena, memory, *buffer));
    return memory;
}

void bind_sampled_launch(Arena *arena, SampledMemory *memory, const Launch *launch, CountRequest *request) {
    size_t count = request->kernel->parameters.count;
    memory->step = launch->step_index;
    request->regions = memory->regions;
    request->arguments = NEW_ARRAY(arena, Bytes, count);
    request->local_bytes = NEW_ARRAY(arena, size_t, count);

    for (size_t i = 0; i < MIN(count, launch->parameters.count); i++) {
        const Packed *value = &launch->values[i];
        if (launch->args[i].kind == ARG_LOCAL)
            request->local_bytes[i] = launch->args[i].size_bytes;
        else if (value->bytes)
            request->arguments[i] = (Bytes){with_addresses(arena, memory, value), value->size_bytes};
    }
}
