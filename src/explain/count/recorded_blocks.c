/* Chooses the blocks to record, and runs them. An access that is not recorded can only hide a race, but a sync
 * operation that is missed would make one up. So the recording says where the code does something that is not followed.
 */
#include <string.h>

#include "compile/signature/demangle.h"
#include "explain/count/record.h"
#include "translate/trace/sites.h"

enum {
    MOST_BLOCKS = 4,
    BLOCK_RECORDS = 256 << 10,
    BLOCK_WORK = 500000, /* some hundredths of a second */
};

/* Sites */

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
