/* Runs one block. Its warps take turns, each up to a barrier. Where the lanes of a warp part, those that are furthest
 * back in the code go first, so they meet again at the end of an `if` or a loop, as they do on a GPU. */
#include <string.h>

#include "explain/count/record.h"

enum {
    TURN_WORK = 50000,   /* so that all warps get on, also in a block that is cut short */
    PATIENT_POLLS = 4,   /* then the other warps get a turn */
    HOPELESS_POLLS = 64, /* then what it waits for is outside the block */
    BARRIER_CYCLES = 30,
};

/* Paths */

static unsigned exit_block(const Frame *frame) {
    return (unsigned)frame->routine->flow.blocks.count - 1;
}

static void add_path(Frame *frame, Path path) {
    for (Path *other = frame->paths; other < frame->paths + frame->path_count; other++)
        if (other->block == path.block && other->order == path.order && other->step == path.step &&
            other->barrier == path.barrier) {
            other->lanes |= path.lanes;
            return;
        }
    frame->paths[frame->path_count++] = path;
}

/* Removes the path that goes next. False if all have ended or wait at a barrier. */
static bool take_path(Frame *frame, Path *taken) {
    Path *best = NULL;
    for (Path *path = frame->paths; path < frame->paths + frame->path_count; path++) {
        if (path->barrier || path->block == exit_block(frame))
            continue;
        if (!best || path->order < best->order || (path->order == best->order && path->block > best->block))
            best = path;
    }
    if (!best)
        return false;

    *taken = *best;
    *best = frame->paths[--frame->path_count];
    return true;
}

/* Lanes that go round a loop again wait at its end for the rest. */
static void go_to(Frame *frame, Path path, uint32_t lanes, unsigned target) {
    unsigned loop_end = MAX(frame->routine->flow.blocks.items[target].loop_end, path.block + 1);
    unsigned order = target > path.block ? 2 * target : 2 * loop_end - 1;
    if (lanes)
        add_path(frame, (Path){lanes, target, .order = order, .split = path.split});
}

static void start_frame(Frame *frame, uint32_t lanes) {
    frame->path_count = 0;
    add_path(frame, (Path){lanes});
}

static bool has_ended(const Frame *frame) {
    return frame->path_count == 1 && frame->paths[0].block == exit_block(frame);
}

/* Calls */

static void copy_variables(Warp *warp, const Frame *callee, PtxVariables own, const PtxOperand *list, bool inwards) {
    const Frame *caller = callee->caller;
    size_t lane_bytes = warp->machine->local_bytes;

    for (unsigned i = 0; list->kind == PTX_LIST && i < MIN(list->count, own.count); i++) {
        const PtxVariable *theirs = list->items[i].kind == PTX_VARIABLE ? list->items[i].variable : NULL;
        if (!theirs || theirs->owner != caller->routine->function || theirs->space != PTX_PARAM)
            continue;

        uint64_t inner = callee->base_bytes + callee->routine->offsets[own.items[i]->index];
        uint64_t outer = caller->base_bytes + caller->routine->offsets[theirs->index];
        size_t size_bytes = MIN(MIN(theirs->size_bytes, own.items[i]->size_bytes), lane_bytes - inner);
        EVERY_LANE (lane) {
            char *locals = warp->locals + lane * lane_bytes;
            memmove(locals + (inwards ? inner : outer), locals + (inwards ? outer : inner), size_bytes);
        }
    }
}

/* NULL for a function that the module does not define, such as vprintf. */
static Routine *find_callee(const Warp *warp, const PtxOperand *target, uint32_t lanes) {
    const KernelCode *code = warp->machine->counts->code;
    Row scratch;
    uint64_t index = operand_bits(warp, target, &scratch)->of[__builtin_ctz(lanes)] - 1;
    return index < code->module->functions.count ? code->of_function[index] : NULL;
}

static bool has_needed_result(const Frame *frame, const Site *call) {
    const Site *end = frame->routine->sites + frame->routine->function->instructions.count;
    return ptx_has_destination(call->instruction) && call + 1 < end && call[1].is_needed;
}

/* Returns whether the warp is now in another function. */
static bool enter_function(Warp *warp, Site *site, uint32_t lanes) {
    Frame *caller = warp->frame;
    unsigned target_index = ptx_has_destination(site->instruction);
    Routine *routine = find_callee(warp, ptx_operand(site->instruction, target_index), lanes);
    uint64_t base_bytes = caller->base_bytes + MAX(caller->routine->frame_bytes, 16);
    if (!routine || base_bytes + routine->frame_bytes > warp->machine->local_bytes) {
        site->is_guessed = routine || has_needed_result(caller, site);
        return false;
    }

    Arena *arena = warp->machine->arena;
    if (!caller->spare) {
        unsigned most_rows = 0;
        const KernelCode *code = warp->machine->counts->code;
        LIST_EACH (each, code->routines)
            most_rows = MAX(most_rows, (*each)->row_count);
        caller->spare = NEW(arena, Frame);
        *caller->spare = (Frame){.rows = NEW_ARRAY(arena, Row, most_rows), .caller = caller};
    }

    Frame *callee = warp->frame = caller->spare;
    callee->routine = routine;
    callee->base_bytes = base_bytes;
    callee->call = site;
    start_frame(callee, lanes);
    copy_variables(warp, callee, routine->function->parameters, ptx_operand(site->instruction, target_index + 1), true);
    return true;
}

static void leave_function(Warp *warp) {
    const Frame *callee = warp->frame;
    if (ptx_has_destination(callee->call->instruction))
        copy_variables(warp, callee, callee->routine->function->results, callee->call->instruction->operands, false);
    warp->frame = callee->caller;
}

/* Basic blocks */

static void count_stretch(Warp *warp, Path *path, Stretch *stretch) {
    const Frame *frame = warp->frame;
    stretch->runs++;
    stretch->lanes += __builtin_popcount(path->lanes);
    warp->cycles += stretch->cycles;
    warp->clock_cycles += stretch->cycles + 1;
    if (path->order % 2 || !path->block) /* another turn of a loop, or another function */
        warp->missed_round = 0;

    const Routine *routine = frame->routine;
    if (path->split && routine->flow.blocks.items[path->split - routine->stretches].postdominator == path->block)
        path->split = path->split->outer_split;

    for (const Path *idle = frame->paths; idle < frame->paths + frame->path_count; idle++)
        if (idle->split) {
            double share = (double)__builtin_popcount(idle->lanes) / LANES;
            demand_add(&idle->split->divergence.wasted, &stretch->demand, share);
        }
}

static void arrive_at_barrier(Warp *warp, const Site *site, uint32_t lanes) {
    const PtxInstruction *instruction = site->instruction;
    if (!site->is_needed)
        return;

    uint32_t in_favour = lanes & true_lanes(warp, ptx_operand(instruction, instruction->count - 1));
    warp->machine->voters += (unsigned)__builtin_popcount(lanes);
    warp->machine->votes += (unsigned)__builtin_popcount(in_favour);
}

static void run_site(Warp *warp, Site *site, uint32_t lanes) {
    if (site->trace_site)
        record_access(warp, site, lanes);

    Opcode opcode = site->operation.opcode;
    if (opcode_is_access(opcode))
        run_access(warp, site, lanes);
    else if (opcode >= OP_SHUFFLE && opcode <= OP_WAIT)
        run_collective(warp, site, lanes);
    else if (opcode != OP_UNKNOWN && opcode < OP_SHUFFLE)
        run_arithmetic(warp, site, lanes);
}

/* The lanes that take the first way out of a block with a branch. */
static uint32_t taken_lanes(Warp *warp, const PtxBlock *block, const Stretch *stretch, uint32_t lanes) {
    bool leaves[2];
    for (size_t way = 0; way < 2; way++)
        leaves[way] =
            block->successors.items[way] < block->loop_first || block->successors.items[way] >= block->loop_end;

    if (warp->idle_polls > HOPELESS_POLLS && leaves[0] != leaves[1]) {
        warp->idle_polls = 0;
        warp->machine->counts->left_a_wait = true;
        return leaves[0] ? lanes : 0;
    }

    const PtxOperand *guard = stretch->branch->instruction->guard;
    return guard ? lanes & true_lanes(warp, guard) : 0;
}

static void leave_stretch(Warp *warp, Path path, Stretch *stretch) {
    Frame *frame = warp->frame;
    const PtxBlock *block = &frame->routine->flow.blocks.items[path.block];
    const unsigned *ways = block->successors.items;
    uint32_t taken = stretch->branch ? taken_lanes(warp, block, stretch, path.lanes) : 0, rest = path.lanes & ~taken;

    if (taken && rest) {
        Divergence *divergence = &stretch->divergence;
        if (!divergence->splits++) {
            divergence->taken = taken;
            divergence->not_taken = rest;
        }
        if (path.split != stretch)
            stretch->outer_split = path.split;
        path.split = stretch;
    }

    go_to(frame, path, taken, ways[0]);
    go_to(frame, path, rest, ways[block->successors.count - 1]);
}

/* To the end of its basic block, or to a barrier or a call. */
static void run_path(Warp *warp, Path path) {
    Frame *frame = warp->frame;
    Stretch *stretch = &frame->routine->stretches[path.block];
    if (!path.step)
        count_stretch(warp, &path, stretch);
    warp->machine->work += 1 + frame->path_count;

    while (path.step < stretch->steps.count) {
        Site *site = stretch->steps.items[path.step++];
        const PtxOperand *guard = site->instruction->guard;
        uint32_t lanes = guard ? path.lanes & true_lanes(warp, guard) : path.lanes;
        warp->machine->work++;
        if (!lanes)
            continue;

        if (site->operation.opcode == OP_BARRIER) {
            arrive_at_barrier(warp, site, lanes);
            path.barrier = site;
        }
        if (path.barrier || (site->operation.opcode == OP_CALL && enter_function(warp, site, lanes))) {
            path.order = 2 * path.block;
            add_path(frame, path);
            return;
        }
        run_site(warp, site, lanes);
    }
    leave_stretch(warp, path, stretch);
}

/* Returns whether the warp could go on. */
static bool take_turn(Warp *warp) {
    uint64_t end_work = warp->machine->work + TURN_WORK;
    unsigned earlier_polls = warp->idle_polls;

    while (warp->machine->work < end_work && warp->idle_polls <= earlier_polls + PATIENT_POLLS) {
        Path path;
        if (take_path(warp->frame, &path))
            run_path(warp, path);
        else if (warp->frame->caller && has_ended(warp->frame))
            leave_function(warp);
        else
            return false;
    }
    return true;
}

/* Barriers */

/* Returns the cycles of the warp that took longest. */
static double end_phase(Machine *machine) {
    Warp slowest = {0};
    for (Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++) {
        if (warp->cycles + warp->misses * MISS_CYCLES > slowest.cycles + slowest.misses * MISS_CYCLES)
            slowest = *warp;
        warp->cycles = warp->misses = 0;
    }

    machine->counts->path_cycles += slowest.cycles;
    machine->counts->path_misses += slowest.misses;
    return slowest.cycles;
}

static void give_votes(Warp *warp, const Path *path) {
    const Machine *machine = warp->machine;
    const Site *site = path->barrier;
    uint64_t result = machine->votes;
    if (site->operation.inner)
        result = site->operation.inner == OP_AND ? machine->votes == machine->voters : machine->votes > 0;

    Row results;
    EVERY_LANE (lane)
        results.of[lane] = result;
    set_operand(warp, ptx_operand(site->instruction, 0), path->lanes, &results);
}

/* Lets all who wait go on, whichever barrier they name. Returns one of those, or NULL if the block has ended. */
static Site *open_barriers(Machine *machine) {
    Site *opened = NULL;
    for (Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++)
        for (Path *path = warp->frame->paths; path < warp->frame->paths + warp->frame->path_count; path++) {
            if (path->barrier && path->barrier->is_needed)
                give_votes(warp, path);
            opened = opened ? opened : path->barrier;
            path->barrier = NULL;
        }

    machine->voters = machine->votes = 0;
    return opened;
}

void move_to_block(Machine *machine, uint64_t index) {
    const uint32_t *grid = machine->shape->grid;
    machine->block[0] = (uint32_t)(index % grid[0]);
    machine->block[1] = (uint32_t)(index / grid[0] % grid[1]);
    machine->block[2] = (uint32_t)(index / grid[0] / grid[1]);
}

void run_block(Machine *machine, uint64_t most_work) {
    const uint32_t *block = machine->shape->block;
    for (Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++) {
        start_frame(warp->frame, (uint32_t)low_bits(MIN(block[0] * block[1] * block[2] - warp->index * LANES, LANES)));
        warp->idle_polls = 0;
        memset(warp->polled, 0, sizeof warp->polled);
    }

    machine->end_work = machine->work + most_work;
    while (machine->work < machine->end_work && !machine->has_failed) {
        bool can_go_on = false;
        for (Warp *warp = machine->warps; warp < machine->warps + machine->warp_count; warp++)
            can_go_on |= take_turn(warp);
        if (can_go_on)
            continue;

        if (machine->recorder)
            record_barrier(machine);

        double cycles = end_phase(machine);
        Site *barrier = open_barriers(machine);
        if (!barrier)
            return;

        barrier->waits++;
        barrier->wait_cycles += cycles + BARRIER_CYCLES;
        machine->counts->path_cycles += BARRIER_CYCLES;
    }

    end_phase(machine);
    machine->counts->is_cut_short = true;
}
