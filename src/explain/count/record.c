/* A block's warps take turns from barrier to barrier, so the order of the records agrees with all that orders them. An
 * access that is not recorded can only hide a race, but a sync operation that is missed would make one up. So the
 * recording says where the code does something that is not followed. */
#include "explain/count/record.h"

#include <string.h>

#include "base/scramble.h"
#include "compile/signature/demangle.h"
#include "translate/trace/sites.h"

enum {
    MOST_BLOCKS = 4,
    BLOCK_RECORDS = 256 << 10,
    BLOCK_WORK = 500000, /* some hundredths of a second */
    BARRIER_SITE = 0,
};

typedef struct Recorder {
    const TraceOptions *options;
    Recording *recording;
    LIST(TraceRecord) records;
    TracedBlock *block;
} Recorder;

/* Sites */

static unsigned item_bytes(const Site *site) {
    return MAX(ptx_types[site->operation.type].bits / 8, 1);
}

static bool is_recorded(const Site *site) {
    Opcode opcode = site->operation.opcode;
    PtxSpace space = site->instruction->opcode->space;
    bool is_plain = opcode == OP_LOAD || opcode == OP_STORE || opcode == OP_ATOMIC;
    return is_plain && (space == PTX_GLOBAL || space == PTX_SHARED || space == PTX_GENERIC);
}

/* An access has a site for global memory, and after it one for shared memory. Each item of a vector gets a record,
 * since `vload4` and its kin need no more alignment than their items do. */
static void add_sites(Arena *arena, Routine *routine, LaunchTrace *trace) {
    for (unsigned index = 0; index < routine->function->instructions.count; index++) {
        Site *site = &routine->sites[index];
        if (!site->stretch || !is_recorded(site))
            continue;

        TraceSite traced = site_of_access(&routine->flow, index);
        traced.loc = site->loc;
        traced.size_bytes = item_bytes(site);
        trace->has_signals |= access_waits(&routine->flow, index);

        site->trace_site = (unsigned)trace->sites.count;
        traced.space = PTX_GLOBAL;
        LIST_PUSH(arena, trace->sites, traced);
        traced.space = PTX_SHARED;
        LIST_PUSH(arena, trace->sites, traced);
    }
}

/* Records */

static void add_record(Machine *machine, TraceRecord record) {
    Recorder *recorder = machine->recorder;
    TracedBlock *block = recorder->block;
    if (block->count < block->capacity) {
        LIST_PUSH(machine->arena, recorder->records, record);
        block->count++;
        return;
    }

    block->has_lost_records = true;
    if (!recorder->options->keeps_values)
        machine->end_work = 0;
}

static void add_stored_value(Warp *warp, const Site *site, unsigned lane, uint64_t address, uint64_t value,
                             TraceRecord *record) {
    unsigned size_bytes = MIN(item_bytes(site), sizeof value);
    const char *old = locate_bytes(warp, site, site->instruction->opcode->space, lane, address);
    record->is_silent = old && !memcmp(old, &value, size_bytes);
    record->value = (uint32_t)scramble(value & low_bits(8 * size_bytes));
}

static void record_item(Warp *warp, const Site *site, const Pattern *pattern, unsigned item) {
    Recorder *recorder = warp->machine->recorder;
    bool has_values = site->operation.opcode == OP_STORE && recorder->options->keeps_values;
    Row values;
    if (has_values) {
        const PtxOperand *data = ptx_operand(site->instruction, 1);
        operand_values(warp, data->kind == PTX_VECTOR ? &data->items[item] : data, site->operation.type, &values);
    }

    LANES_EACH (lane, pattern->lanes) {
        uint64_t address = pattern->addresses[lane] + (uint64_t)item * item_bytes(site);
        TraceRecord record = {address, (uint32_t)recorder->records.count, warp->index * LANES + lane};
        PtxSpace space = resolve_address(site->instruction->opcode->space, &record.address);
        if (space == PTX_LOCAL)
            continue;

        /* The counting is left out, so this is the only place to see it. */
        bool is_lost = space == PTX_GLOBAL && site->operation.opcode != OP_LOAD && !site->is_needed;
        Region *region = is_lost ? find_region(warp->machine->counts->regions, record.address) : NULL;
        if (region)
            region->lost_stores = true;

        record.site = site->trace_site + (space == PTX_SHARED);
        if (has_values)
            add_stored_value(warp, site, lane, address, values.of[lane], &record);
        add_record(warp->machine, record);
    }
}

void record_access(Warp *warp, const Site *site, const Pattern *pattern) {
    if (!site->trace_site)
        return;

    for (unsigned item = 0; item < site->size_bytes / item_bytes(site); item++)
        record_item(warp, site, pattern, item);
}

void record_barrier(Machine *machine) {
    Recording *recording = machine->recorder->recording;
    const Site *barrier = NULL;
    unsigned waiting = 0;
    bool is_in_call = false;
    for (const Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++) {
        is_in_call |= warp->frame->caller != NULL;
        for (const Path *path = warp->frame->paths; path < warp->frame->paths + warp->frame->path_count; path++)
            if (path->barrier) {
                barrier = path->barrier;
                waiting += (unsigned)__builtin_popcount(path->lanes);
            }
    }
    if (!barrier)
        return;

    /* Lanes that were left behind in a caller have not ended, but cannot be run either. */
    const uint32_t *shape = machine->shape->block;
    bool is_partial = waiting < shape[0] * shape[1] * shape[2];
    if (is_partial && is_in_call) {
        recording->obstacle = "only some threads call a function with a barrier";
    } else if (is_partial && !recording->partial_barrier) {
        recording->partial_barrier = barrier;
        recording->waiting_threads = waiting;
    }

    add_record(machine, (TraceRecord){.site = BARRIER_SITE});
}

/* What is not followed */

/* A built-in function that has no code here may synchronise, or write through a pointer. */
static bool has_unknown_effect(const char *symbol, const char *name) {
    if (!starts_with(symbol, "_Z"))
        return !ends_with(symbol, "printf");
    if (strstr(name, "group") || strstr(name, "barrier"))
        return true;

    const char *parameters = strstr(symbol, name) ? strstr(symbol, name) + strlen(name) : symbol;
    return strchr(parameters, 'P') && !starts_with(name, "vload") && !equal(name, "prefetch");
}

static void inspect_call(Arena *arena, const Site *call, Recording *recording) {
    const PtxOperand *target = ptx_operand(call->instruction, ptx_has_destination(call->instruction));
    if (target->kind != PTX_FUNCTION || target->function->is_defined)
        return;

    const char *symbol = target->function->name, *name = name_demangle(arena, symbol).name;
    recording->trace.has_signals |= ends_with(name, "fence");
    if (has_unknown_effect(symbol, name))
        recording->obstacle = arena_format(arena, "it calls %s", name);
}

static void find_obstacles(Machine *machine, Recording *recording) {
    if (machine->counts->left_a_wait)
        recording->obstacle = "a block waits for another";

    EACH_SITE (site, machine->counts->code) {
        if (!site->stretch->runs)
            continue;

        recording->has_guesses |= site->is_guessed;
        if (site->operation.opcode == OP_CALL)
            inspect_call(machine->arena, site, recording);
        else if (ptx_has(site->instruction, "sync") && site->operation.opcode != OP_BARRIER)
            recording->obstacle = "it has warp operations";
    }
}

/* Blocks */

static void record_block(Machine *machine, uint64_t index, TracedBlock *block) {
    Recorder *recorder = machine->recorder;
    move_to_block(machine, index);
    *block = (TracedBlock){
        .first = (uint32_t)recorder->records.count, .capacity = BLOCK_RECORDS, .first_lost_store = UINT32_MAX};
    memcpy(block->place, machine->block, sizeof block->place);
    recorder->block = block;

    memset(machine->shared, recorder->options->shared_fill, machine->shared_bytes);
    machine->counts->sampled_blocks++;
    run_block(machine, BLOCK_WORK);
}

void record_blocks(Machine *machine, const TraceOptions *options, Recording *recording) {
    Arena *arena = machine->arena;
    Recorder recorder = {options, recording};
    machine->recorder = &recorder;

    LaunchTrace *trace = &recording->trace;
    TracedBlock *blocks = NEW_ARRAY(arena, TracedBlock, MOST_BLOCKS);
    *trace = (LaunchTrace){.shared_bytes = machine->shared_bytes, .blocks = blocks};
    memcpy(trace->block, machine->shape->block, sizeof trace->block);
    LIST_PUSH(arena, trace->sites, (TraceSite){SITE_BARRIER});
    LIST_EACH (routine, machine->counts->code->routines)
        add_sites(arena, *routine, trace);

    const uint32_t *grid = machine->shape->grid;
    uint64_t count = machine->counts->blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    uint64_t indices[MOST_BLOCKS] = {0, 1, MAX(count / 2, 2), count - 1};
    for (size_t i = 0; i < MIN(count, MOST_BLOCKS) && !machine->has_failed; i++)
        record_block(machine, indices[i], &blocks[trace->block_count++]);

    /* Fences are not recorded, so the records do not show what a signal orders. */
    find_obstacles(machine, recording);
    for (size_t i = 0; i < trace->block_count; i++)
        blocks[i].has_lost_signals = trace->has_signals;
    trace->records = recorder.records.items;
    machine->recorder = NULL;
}
