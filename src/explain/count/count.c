/* Sets up a launch's memory and warps. */
#include "explain/count/count.h"

#include <string.h>

#include "compile/signature/demangle.h"
#include "explain/count/record.h"

enum {
    MOST_SHARED_BYTES = 1 << 20,
    RECURSION_BYTES = 4096,
    MOST_LOCAL_BYTES = 512 << 10,
};

/* Far from any address that a driver gives. */
#define VARIABLES_ADDRESS (0x7DULL << 56)
#define VARIABLE_SPACING (1ULL << 36)

typedef struct {
    const PtxVariable *variable;
    const uint64_t *addresses; /* of all variables */
} InitialValue;

static bool read_initial_value(void *context, uint64_t offset_bytes, char *bytes, size_t size_bytes, Error *err) {
    const InitialValue *initial = context;
    Bytes given = initial->variable->initial;
    (void)err;
    if (offset_bytes < given.size_bytes)
        memcpy(bytes, given.data + offset_bytes, MIN(size_bytes, given.size_bytes - offset_bytes));

    LIST_EACH (relocation, initial->variable->relocations) {
        const PtxOperand *target = &relocation->target;
        uint64_t address = target->kind == PTX_FUNCTION ? target->function->index + 1 : 0;
        if (target->kind == PTX_VARIABLE && !target->variable->owner)
            address = initial->addresses[target->variable->index];

        address = (address + (uint64_t)relocation->addend) >> relocation->shift_bits;
        uint64_t at = relocation->offset_bytes - offset_bytes;
        if (at < size_bytes)
            memcpy(bytes + at, &address, MIN(relocation->size_bytes, sizeof address));
    }
    return true;
}

static uint64_t place_variable(Arena *arena, Counts *counts, const PtxVariable *variable, const uint64_t *addresses) {
    if (variable->space == PTX_SHARED)
        return counts->code->shared_offsets[variable->index];
    LIST_EACH (region, counts->regions)
        if (equal(region->symbol, variable->name))
            return region->address;

    Region region = {.name = name_demangle(arena, variable->name).name,
                     .symbol = variable->name,
                     .address = VARIABLES_ADDRESS + variable->index * VARIABLE_SPACING,
                     .size_bytes = MIN(variable->size_bytes, VARIABLE_SPACING),
                     .read = read_initial_value,
                     .context = arena_copy(arena, &(InitialValue){variable, addresses}, sizeof(InitialValue))};
    LIST_PUSH(arena, counts->regions, region);
    return region.address;
}

static void place_regions(Machine *machine, const CountRequest *request) {
    Arena *arena = machine->arena;
    Counts *counts = machine->counts;
    LIST_EACH (region, request->regions)
        LIST_PUSH(arena, counts->regions, *region);

    uint64_t *addresses = NEW_ARRAY(arena, uint64_t, request->module->variables.count);
    LIST_EACH (variable, request->module->variables)
        addresses[(*variable)->index] = place_variable(arena, counts, *variable, addresses);
    machine->variable_addresses = addresses;
}

static void place_arguments(Machine *machine, const CountRequest *request) {
    const PtxFunction *kernel = request->kernel;
    machine->parameter_bytes = kernel->parameter_bytes;
    machine->parameters = arena_alloc(machine->arena, kernel->parameter_bytes + 1);
    uint64_t shared_bytes = machine->counts->code->static_shared_bytes + request->shape.shared_bytes;

    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const PtxVariable *parameter = kernel->parameters.items[i];
        Bytes value = request->arguments[i];
        if (request->local_bytes[i])
            value = (Bytes){(const char *)&shared_bytes, sizeof shared_bytes};

        if (value.size_bytes)
            memcpy(machine->parameters + parameter->offset_bytes, value.data,
                   MIN(value.size_bytes, parameter->size_bytes));
        shared_bytes += ROUND_UP(request->local_bytes[i], 16);
    }

    machine->shared_bytes = MIN(shared_bytes, MOST_SHARED_BYTES);
    machine->shared = arena_alloc(machine->arena, machine->shared_bytes + 1);
}

static void make_warps(Machine *machine) {
    Arena *arena = machine->arena;
    const KernelCode *code = machine->counts->code;
    LIST_EACH (routine, code->routines)
        machine->local_bytes += (*routine)->frame_bytes;
    machine->local_bytes =
        MIN(machine->local_bytes + (code->routines.count > 1 ? RECURSION_BYTES : 0), MOST_LOCAL_BYTES);

    const uint32_t *block = machine->shape->block;
    machine->warp_count = CEIL_DIV(block[0] * block[1] * block[2], LANES);
    machine->warps = NEW_ARRAY(arena, Warp, machine->warp_count);

    Routine *kernel = code->routines.items[0];
    for (unsigned i = 0; i < machine->warp_count; i++) {
        Frame *frame = NEW(arena, Frame);
        *frame = (Frame){kernel, NEW_ARRAY(arena, Row, kernel->row_count)};
        machine->warps[i] = (Warp){machine, i, frame, arena_alloc(arena, machine->local_bytes * LANES + 1)};
    }
}

static bool start_machine(Machine *machine, const CountRequest *request, CodeOptions options) {
    const uint32_t *block = request->shape.block;
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    if (threads > LANES * LANES)
        return fail(machine->err, STATUS_BAD_INPUT, "a block of an NVIDIA GPU has at most %d threads", LANES * LANES);

    *machine->counts =
        (Counts){prepare_kernel(machine->arena, request->ptx, request->module, request->kernel, options, machine->err)};
    if (!machine->counts->code)
        return false;

    place_regions(machine, request);
    place_arguments(machine, request);
    make_warps(machine);
    return true;
}

static bool count_once(Arena *arena, const CountRequest *request, bool keeps_stores, Counts *counts, Error *err) {
    Machine machine = {arena, counts, &request->shape, .err = err};
    if (!start_machine(&machine, request, (CodeOptions){keeps_stores}))
        return false;

    run_sample(&machine, request->effort, !keeps_stores);
    return !machine.has_failed;
}

bool count_launch(Arena *arena, const CountRequest *request, Counts *counts, Error *err) {
    if (!count_once(arena, request, false, counts, err))
        return false;
    return !reads_lost_stores(counts) || count_once(arena, request, true, counts, err);
}

bool trace_launch(Arena *arena, const CountRequest *request, const TraceOptions *options, Recording *recording,
                  Error *err) {
    *recording = (Recording){0};
    Machine machine = {arena, &recording->counts, &request->shape, .err = err};
    if (!start_machine(&machine, request, (CodeOptions){options->keeps_values, .is_traced = true}))
        return false;

    record_blocks(&machine, options, recording);
    recording->follows_lost_stores = reads_lost_stores(&recording->counts);
    return !machine.has_failed;
}
