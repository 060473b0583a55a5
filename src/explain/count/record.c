/* A block's warps take turns from barrier to barrier, so the order of the records agrees with all that orders them. */
#include "explain/count/record.h"

#include <string.h>

#include "base/scramble.h"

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

void record_access(Warp *warp, const Site *site, uint32_t lanes) {
    Pattern pattern = {.lanes = lanes};
    read_addresses(warp, ptx_address(site->instruction), &pattern);
    for (unsigned item = 0; item < site->size_bytes / item_bytes(site); item++)
        record_item(warp, site, &pattern, item);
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
