/* Finds code that relies on the lockstep of a warp's lanes, with no `volatile` or __syncwarp to say so.
 *
 * NVIDIA's GPUs run a warp's lanes through each instruction together, so a lane sees what another stored a line before.
 * Where threads run one after another, the second of two such accesses must be a sync point. A sync point at every
 * access would make all kernels slow, and no proof of independence copes with the indices of a sort or a scan. So a few
 * warps are run on a model, and a sync point goes where two lanes are seen to meet at one address.
 *
 * The model guesses what it cannot know, so the two spaces are treated differently. In shared memory any meeting
 * counts, and an access that no trial reached is assumed to meet all others. In global memory, where most kernels
 * update arrays in place, a meeting counts only if the addresses do not depend on data or on sizes being small.
 * overlap.c then guards the accesses of which the guesses leave it open whether they meet. */
#include "translate/passes/passes.h"
#include "translate/passes/warp_model.h"

#include "base/scramble.h"

enum { HISTORY_CELLS = 8192, MAX_EXPLORATIONS = 8 };
/* Enough for a loop that halves the largest guess down to 1. */
enum { MAX_ITERATIONS = 17, MAX_NESTED_ITERATIONS = 64, MAX_VISITS = 4 * MAX_NESTED_ITERATIONS };

typedef enum { TOUCH_NONE, TOUCH_LOAD, TOUCH_STORE, TOUCH_ATOMIC } Touch;

/* Who has touched some bytes since the last sync point. Cells may be overwritten. */
typedef struct {
    uint64_t granule, value;
    unsigned interval, writer; /* the latter is an instruction */
    uint32_t readers, writers; /* lanes; all the writers stored `value`, unless they are atomics */
} History;

typedef struct {
    uint32_t waiting;            /* lanes */
    unsigned iterations, visits; /* in this entry to its loop, and in this trial */
    bool was_reached;            /* by any trial */
    bool may_be_reached;         /* a branch passed it by, for a reason that may not hold in a real launch */
    bool leads_to_unreached;     /* to an access that no earlier trial reached, without going around a loop */
} BlockState;

typedef struct {
    Translation *t;
    WarpModel *model;
    WarpTrial trial;
    Touch *touches; /* by instruction */
    unsigned granule_bytes;
    History *shared_history, *global_history;
    unsigned interval; /* counts the sync points that have been passed */
    BlockState *blocks;
    unsigned reached_count;
    bool ran_out_of_trials; /* the last ones still reached new code */
} Search;

static Touch touch_of(const Translation *t, const PtxInstruction *instruction) {
    PtxSpace space = instruction->opcode->space;
    if (!ptx_address(instruction) || !access_bytes(instruction) || space == PTX_CONST || ptx_has(instruction, "nc"))
        return TOUCH_NONE;
    if (!(accessed_spaces(t, instruction) & (IN_SHARED | IN_GLOBAL)))
        return TOUCH_NONE;

    if (is_atomic_access(instruction))
        return TOUCH_ATOMIC;
    if (ptx_is(instruction, "st"))
        return TOUCH_STORE;
    return ptx_is(instruction, "ld") ? TOUCH_LOAD : TOUCH_NONE;
}

/* Accesses */

typedef struct {
    unsigned instruction;
    uint32_t active;
    WarpValue address, value;
} WarpAccess;

/* NULL where a meeting would not count. */
static History *history_at(const Search *search, const WarpAccess *access, uint64_t address) {
    uint64_t granule = address / search->granule_bytes;
    bool is_trusted = !search->trial.has_small_guesses && !(access->address.origins & FROM_DATA);
    History *history;
    if (warp_model_space(address) == PTX_SHARED)
        history = &search->shared_history[granule % HISTORY_CELLS];
    else if (warp_model_space(address) == PTX_GLOBAL && is_trusted)
        history = &search->global_history[scramble(granule) % HISTORY_CELLS];
    else
        return NULL;

    if (history->granule != granule || history->interval != search->interval)
        *history = (History){.granule = granule, .interval = search->interval};
    return history;
}

static bool meets(const Search *search, const WarpAccess *access, const History *history, unsigned lane) {
    uint32_t others = ~(1U << lane);
    Touch touch = search->touches[access->instruction];

    if (history->writers && search->touches[history->writer] == TOUCH_ATOMIC) {
        /* A load that comes before the atomic in the code is the first look of a compare-and-swap loop. */
        bool is_first_look = touch == TOUCH_LOAD && access->instruction < history->writer;
        return history->writers & others && touch != TOUCH_ATOMIC && !is_first_look;
    }

    bool follows_other_store = history->writers && !(history->writers >> lane & 1);
    if (touch != TOUCH_STORE)
        return follows_other_store;
    if (history->writers && history->value == access->value.lanes[lane])
        return false;

    /* Two stores that meet only under unlikely guesses are most probably a scatter, or two arrays. */
    bool is_likely = !search->trial.has_small_guesses && !(access->address.origins & FROM_DATA);
    return history->readers & others || (history->writers & others && is_likely);
}

static void remember(const Search *search, const WarpAccess *access, History *history, unsigned lane) {
    Touch touch = search->touches[access->instruction];
    if (touch == TOUCH_LOAD) {
        history->readers |= 1U << lane;
        return;
    }

    bool joins_writers = touch == TOUCH_ATOMIC || history->value == access->value.lanes[lane];
    if (!joins_writers || search->touches[history->writer] != touch)
        history->writers = 0;
    history->writers |= 1U << lane;
    history->writer = access->instruction;
    history->value = access->value.lanes[lane];
}

static bool meets_another_lane(const Search *search, const WarpAccess *access, unsigned size_bytes) {
    LANES_EACH (lane, access->active)
        for (unsigned offset = 0; offset < size_bytes; offset += search->granule_bytes) {
            const History *history = history_at(search, access, access->address.lanes[lane] + offset);
            if (history && meets(search, access, history, lane))
                return true;
        }
    return false;
}

static void observe_access(Search *search, unsigned index, uint32_t active) {
    Translation *t = search->t;
    const PtxInstruction *instruction = &t->code.items[index];
    unsigned size_bytes = access_bytes(instruction);
    WarpAccess access = {index, active};
    warp_model_address(search->model, instruction, &access.address);
    if (search->touches[index] == TOUCH_STORE)
        warp_model_read(search->model, ptx_operand(instruction, 1), &access.value);

    if (t->needs_lockstep[index] || meets_another_lane(search, &access, size_bytes)) {
        t->needs_lockstep[index] = true;
        search->interval++;
    }

    LANES_EACH (lane, active)
        for (unsigned offset = 0; offset < size_bytes; offset += search->granule_bytes) {
            History *history = history_at(search, &access, access.address.lanes[lane] + offset);
            if (history)
                remember(search, &access, history, lane);
        }
}

/* Branches */

static bool leaves_loop(const BasicBlock *block, unsigned successor) {
    return block->loop_end && (successor < block->loop_first || successor >= block->loop_end);
}

/* A loop that has run long enough is left at its end if it can be, since other ways out often skip what follows it. */
static bool must_leave_loop(const Search *search, const BasicBlock *block, unsigned side) {
    unsigned other = block->successors.items[!side];
    if (!leaves_loop(block, block->successors.items[side]) || leaves_loop(block, other))
        return false;

    const BlockState *header = &search->blocks[block->loop_first];
    unsigned limit = header->visits > MAX_NESTED_ITERATIONS ? 1 : MAX_ITERATIONS;
    bool is_at_end = other == block->loop_first || other + 1 == block->loop_end;
    return header->iterations >= limit + !is_at_end;
}

static bool is_worth_exploring(const Search *search, const BasicBlock *block, unsigned side) {
    const BlockState *next = &search->blocks[block->successors.items[side]];
    const BlockState *other = &search->blocks[block->successors.items[!side]];
    if (!next->leads_to_unreached)
        return false;
    return !other->leads_to_unreached || (!next->was_reached && other->was_reached);
}

/* Returns the lanes that go to the block's first successor. */
static uint32_t decide_branch(Search *search, const BasicBlock *block, uint32_t active) {
    const PtxOperand *condition = block_condition(search->t, block);
    if (!condition)
        return active;

    WarpValue holds;
    warp_model_read(search->model, condition, &holds);
    uint32_t taken = 0;
    LANES_EACH (lane, active)
        taken |= (uint32_t)(holds.lanes[lane] != 0) << lane;

    for (unsigned side = 0; side < 2; side++)
        search->blocks[block->successors.items[side]].may_be_reached |= holds.origins || block->loop_end;

    for (unsigned side = 0; side < 2; side++)
        if (must_leave_loop(search, block, side))
            return side == 0 ? active : 0;

    /* Where all lanes agree only because of a guess, other inputs may send them the other way. */
    bool may_turn = search->trial.explores && holds.origins & (FROM_GUESS | FROM_DATA) && (!taken || taken == active);
    if (may_turn && is_worth_exploring(search, block, taken ? 1 : 0))
        return active & ~taken;
    return taken;
}

/* Returns `to` if any lanes go there, and otherwise the exit. */
static unsigned send_lanes(Search *search, unsigned from, unsigned to, uint32_t lanes) {
    BlockState *state = &search->blocks[to];
    if (!lanes || state->visits > MAX_VISITS)
        return exit_block(search->t);

    if (to > from)
        state->iterations = 0;
    state->waiting |= lanes;
    return to;
}

/* Trials */

/* Returns the earliest block that its lanes go on to. */
static unsigned run_block(Search *search, unsigned index) {
    const BasicBlock *block = &search->t->blocks.items[index];
    BlockState *state = &search->blocks[index];
    uint32_t active = state->waiting;
    state->waiting = 0;
    state->iterations++;
    state->visits++;
    search->reached_count += !state->was_reached;
    state->was_reached = true;

    search->interval += block->sync != SYNC_NONE;
    for (unsigned i = block->first; i < block->end; i++) {
        if (search->touches[i])
            observe_access(search, i, active);
        warp_model_execute(search->model, i, active);
    }

    uint32_t taken = decide_branch(search, block, active);
    unsigned first = send_lanes(search, index, block->successors.items[0], taken);
    unsigned second = send_lanes(search, index, block->successors.items[block->successors.count - 1], active & ~taken);
    return MIN(first, second);
}

/* The earliest block with waiting lanes runs next, as under the kernel's own scheduler. */
static void run_trial(Search *search, WarpTrial trial) {
    search->trial = trial;
    search->interval++;
    warp_model_start(search->model, trial);
    for (size_t b = 0; b < search->t->blocks.count; b++)
        search->blocks[b].visits = 0;

    search->blocks[0].waiting = warp_model_lanes(search->model);
    for (unsigned b = 0; b < exit_block(search->t);) {
        unsigned next = search->blocks[b].waiting ? run_block(search, b) : b + 1;
        b = MIN(next, b + 1);
    }
}

/* Returns whether there are any. */
static bool mark_ways_to_unreached(Search *search) {
    for (unsigned b = exit_block(search->t); b-- > 0;) {
        const BasicBlock *block = &search->t->blocks.items[b];
        BlockState *state = &search->blocks[b];
        state->leads_to_unreached = false;
        for (unsigned i = block->first; i < block->end && !state->was_reached; i++)
            state->leads_to_unreached |= search->touches[i] != TOUCH_NONE;
        LIST_EACH (next, block->successors)
            state->leads_to_unreached |= *next > b && search->blocks[*next].leads_to_unreached;
    }
    return search->blocks[0].leads_to_unreached;
}

static void run_trials(Search *search, bool writes_shared) {
    unsigned last_warp = (search->t->threads - 1) / WARP_LANES;
    run_trial(search, (WarpTrial){.warp = 0});
    if (last_warp)
        run_trial(search, (WarpTrial){.warp = last_warp});
    if (writes_shared)
        run_trial(search, (WarpTrial){.has_small_guesses = true});
    if (last_warp > 1 && mark_ways_to_unreached(search))
        run_trial(search, (WarpTrial){.warp = 1});

    /* The first and the last warp take turns, until neither gets anywhere new. */
    unsigned fruitless_rounds = 0;
    for (unsigned round = 0; round < MAX_EXPLORATIONS && fruitless_rounds < 2; round++) {
        if (!mark_ways_to_unreached(search))
            break;

        unsigned reached_before = search->reached_count;
        run_trial(search, (WarpTrial){.explores = true, .warp = round % 2 * last_warp});
        fruitless_rounds = search->reached_count == reached_before ? fruitless_rounds + 1 : 0;
        search->ran_out_of_trials = round + 1 == MAX_EXPLORATIONS && fruitless_rounds < 2;
    }
}

/* Shared memory that no trial reached */

/* Accesses since the last sync point. The upper two bits repeat the lower two for those that no trial reached. */
enum { PENDING_LOAD = 1, PENDING_STORE = 2, UNREACHED_SHIFT = 2 };

static unsigned guard_block(Search *search, unsigned index, unsigned pending) {
    Translation *t = search->t;
    const BasicBlock *block = &t->blocks.items[index];
    bool is_unreached = !search->blocks[index].was_reached;

    for (unsigned i = block->first; i < block->end; i++) {
        if (t->needs_lockstep[i] || (i == block->first && block->sync))
            pending = 0;
        if (!search->touches[i] || !(accessed_spaces(t, &t->code.items[i]) & IN_SHARED))
            continue;

        unsigned own = search->touches[i] == TOUCH_LOAD ? PENDING_LOAD : PENDING_STORE;
        unsigned opposite = own ^ (PENDING_LOAD | PENDING_STORE);
        if (pending & (is_unreached ? opposite : opposite << UNREACHED_SHIFT)) {
            t->needs_lockstep[i] = true;
            pending = 0;
        }
        pending |= is_unreached ? own | own << UNREACHED_SHIFT : own;
    }
    return pending;
}

static void guard_unreached_accesses(Search *search) {
    const Translation *t = search->t;
    unsigned *pending = NEW_ARRAY(t->arena, unsigned, t->blocks.count);

    for (int round = 0; round < 2; round++) /* the second round sees what comes around a loop */
        for (unsigned b = 0; b < exit_block(t); b++) {
            const BlockState *state = &search->blocks[b];
            if (!state->was_reached && !state->may_be_reached)
                continue;

            unsigned at_end = guard_block(search, b, pending[b]);
            LIST_EACH (next, t->blocks.items[b].successors) {
                pending[*next] |= at_end;
                search->blocks[*next].may_be_reached |= !state->was_reached;
            }
        }
}

static void guard_undecided_accesses(const Search *search) {
    Translation *t = search->t;
    bool *is_plain_access = NEW_ARRAY(t->arena, bool, t->code.count);
    bool *was_reached = NEW_ARRAY(t->arena, bool, t->blocks.count);

    for (unsigned b = 0; b < exit_block(t); b++) {
        const BlockState *state = &search->blocks[b];
        /* A kernel that outlasts the trials has mostly been unrolled, so what was not reached repeats what was. */
        was_reached[b] = state->was_reached || search->ran_out_of_trials;
        if (!state->was_reached && !state->may_be_reached)
            continue;

        for (unsigned i = t->blocks.items[b].first; i < t->blocks.items[b].end; i++)
            is_plain_access[i] = search->touches[i] == TOUCH_LOAD || search->touches[i] == TOUCH_STORE;
    }
    guard_possible_overlaps(t, is_plain_access, was_reached);
}

static void search_for_meetings(Translation *t) {
    Search search = {t, .touches = NEW_ARRAY(t->arena, Touch, t->code.count), .granule_bytes = 8};
    unsigned written_spaces = 0;
    for (size_t i = 0; i < t->code.count; i++) {
        const PtxInstruction *instruction = &t->code.items[i];
        search.touches[i] = t->effects[i].block ? touch_of(t, instruction) : TOUCH_NONE;
        if (search.touches[i])
            search.granule_bytes = MIN(search.granule_bytes, access_bytes(instruction));
        if (search.touches[i] >= TOUCH_STORE)
            written_spaces |= accessed_spaces(t, instruction);
    }
    if (!written_spaces)
        return;

    search.model = warp_model_new(t);
    search.blocks = NEW_ARRAY(t->arena, BlockState, t->blocks.count);
    search.global_history = NEW_ARRAY(t->arena, History, HISTORY_CELLS);
    search.shared_history = NEW_ARRAY(t->arena, History, HISTORY_CELLS);
    run_trials(&search, written_spaces & IN_SHARED);
    guard_unreached_accesses(&search);
    guard_undecided_accesses(&search);
}

void find_lockstep(Translation *t) {
    /* Oclgrind is to see such code as the race that it is. */
    if (t->target->checked && t->result->form != FORM_LOOPS)
        return;

    if (!t->target->has_inline_ptx)
        find_common_updates(t);
    if (t->runs_once || t->threads == 1)
        return;
    search_for_meetings(t);

    for (size_t i = 0; i < t->code.count; i++)
        if (t->needs_lockstep[i]) {
            build_blocks(t);
            find_sync_points(t);
            return;
        }
}
