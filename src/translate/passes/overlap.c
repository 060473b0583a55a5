/* Adds a sync point between two accesses to one array unless their addresses show that different lanes do not meet.
 *
 * The warp model has been run by now, and sync points stand wherever it saw lanes meet. That settles a pair of accesses
 * only if the distance between them does not rest on one of its guesses. One kind of guess is trusted: a number that
 * multiplies an index is a pitch, and rows that lie a pitch apart do not overlap. Without that, no kernel that writes a
 * matrix could be cleared. */
#include "translate/passes/passes.h"
#include "translate/passes/polynomial.h"
#include "translate/passes/warp_model.h"

/* These keep the time in line with the code's size. A search that gets too long ends in a sync point. */
enum { MAX_BASE_SEARCH = 256, MAX_CONDITION_DEPTH = 4, MAX_COMPARISONS = 1024 };

typedef LIST(uint64_t) Keys;

/* A symbol that a lane's index is known to lie below. */
typedef struct Extent {
    uint64_t key;
    const struct Extent *next;
} Extent;

/* What the branches on the way to a block say of the lanes that come there. */
typedef struct {
    unsigned lone_block; /* the first that only one lane of a warp enters, as after `if (threadIdx.x == 0)`; or 0 */
    const Extent *extents;
} Guards;

typedef struct {
    Polynomial address;
    Keys bases;   /* the parameters, variables and loaded pointers that the address may start from */
    Keys pitches; /* symbols */
    unsigned traits, size_bytes;
    bool is_store, was_reached;
    Guards guards;
} Access;

typedef struct {
    Translation *t;
    Polynomials *polynomials;
    Access *accesses;         /* by instruction; most have no bases */
    unsigned *register_marks; /* the last access whose bases were looked for there, counted from 1 */
    Polynomial difference;    /* scratch */
} Overlaps;

static bool has_key(Keys keys, uint64_t key) {
    LIST_EACH (each, keys)
        if (*each == key)
            return true;
    return false;
}

static bool share_a_key(Keys a, Keys b) {
    LIST_EACH (key, a)
        if (has_key(b, *key))
            return true;
    return false;
}

/* Describing an access */

static void find_bases(Overlaps *overlaps, unsigned access, const PtxOperand *operand, unsigned *steps_left) {
    const Translation *t = overlaps->t;
    Keys *bases = &overlaps->accesses[access].bases;
    if (operand->kind == PTX_VARIABLE) {
        PtxOperand start = *operand;
        start.value = 0;
        LIST_PUSH(t->arena, *bases, polynomial_key(polynomial_of(overlaps->polynomials, &start)));
    }
    if (operand->kind != PTX_REGISTER || overlaps->register_marks[operand->index] == access + 1 || !*steps_left)
        return;

    overlaps->register_marks[operand->index] = access + 1;
    --*steps_left;
    LIST_EACH (writer, t->registers.items[operand->index].writers) {
        const PtxInstruction *instruction = &t->code.items[*writer];
        if (ptx_is(instruction, "ld") && ptx_types[instruction->opcode->types[0]].bits == 64)
            LIST_PUSH(t->arena, *bases, polynomial_key(polynomial_of(overlaps->polynomials, ptx_address(instruction))));

        bool takes_either = ptx_is(instruction, "add") || ptx_is(instruction, "selp");
        bool moves = ptx_is(instruction, "mov") || ptx_is(instruction, "cvta") || ptx_is(instruction, "cvt");
        bool adjusts = ptx_is(instruction, "sub") || ptx_is(instruction, "or") || ptx_is(instruction, "and");
        if (takes_either || moves || adjusts)
            find_bases(overlaps, access, ptx_operand(instruction, 1), steps_left);
        if (takes_either)
            find_bases(overlaps, access, ptx_operand(instruction, 2), steps_left);
        if (ptx_is(instruction, "mad"))
            find_bases(overlaps, access, ptx_operand(instruction, 3), steps_left);
    }
}

static bool varies_by_lane(Polynomial polynomial) {
    LIST_EACH (term, polynomial)
        if (term_traits(term) & VARIES_BY_LANE)
            return true;
    return false;
}

/* The factor by which the polynomial grows with threadIdx.x, if lanes differ in nothing else; otherwise 0. */
static int64_t lane_stride(Polynomial polynomial) {
    int64_t stride = 0;
    LIST_EACH (term, polynomial) {
        if (term->count == 1 && term_traits(term) & IS_THREAD_X)
            stride = (int64_t)term->coefficient;
        else if (term_traits(term) & VARIES_BY_LANE)
            return 0;
    }
    return stride;
}

/* Learns from a comparison of the lane's index that is known to hold, or known not to. */
static void add_comparison(Overlaps *overlaps, Guards *guards, const PtxInstruction *test, bool holds, unsigned block) {
    const Translation *t = overlaps->t;
    Polynomial a = polynomial_of(overlaps->polynomials, ptx_operand(test, 1));
    Polynomial b = polynomial_of(overlaps->polynomials, ptx_operand(test, 2));
    bool warps_lie_in_rows = t->target->block[0] % WARP_LANES == 0 || t->target->block[0] == t->threads;
    bool picks_lane = ptx_has(test, holds ? "eq" : "ne") && lane_stride(a) && !varies_by_lane(b);
    bool keeps_lane = !t->blocks.items[block].loop_end || !(polynomial_last_block(a) || polynomial_last_block(b));
    if (picks_lane && keeps_lane && warps_lie_in_rows && !guards->lone_block)
        guards->lone_block = block;

    bool tests_less = ptx_has(test, "lt") || ptx_has(test, "le");
    if (!tests_less && !ptx_has(test, "gt") && !ptx_has(test, "ge"))
        return;

    Polynomial index = tests_less == holds ? a : b, limit = tests_less == holds ? b : a;
    if (lane_stride(index) <= 0 || limit.count != 1 || limit.items[0].count != 1)
        return;

    Extent *extent = NEW(t->arena, Extent);
    *extent = (Extent){limit.items[0].factors[0]->key, guards->extents};
    guards->extents = extent;
}

static void add_condition(Overlaps *overlaps, Guards *guards, const PtxOperand *condition, bool holds, unsigned block,
                          unsigned depth) {
    const Translation *t = overlaps->t;
    if (condition->kind != PTX_REGISTER || t->registers.items[condition->index].writers.count != 1 || !depth)
        return;

    const PtxInstruction *test = &t->code.items[t->registers.items[condition->index].writers.items[0]];
    holds ^= condition->negated;
    if (ptx_is(test, "setp") && test->count == 3 && test->operands[0].kind == PTX_REGISTER)
        add_comparison(overlaps, guards, test, holds, block);
    for (unsigned side = 1; side <= 2 && ptx_is(test, holds ? "and" : "or"); side++)
        add_condition(overlaps, guards, ptx_operand(test, side), holds, block, depth - 1);
}

/* Adds what the branch into the block says, if that is the only way in. */
static void add_guards(Overlaps *overlaps, Guards *guards, unsigned block) {
    const Translation *t = overlaps->t;
    PtxIndices predecessors = t->blocks.items[block].predecessors;
    const BasicBlock *branch = predecessors.count == 1 ? &t->blocks.items[predecessors.items[0]] : NULL;
    if (branch && block_condition(t, branch))
        add_condition(overlaps, guards, block_condition(t, branch), branch->successors.items[0] == block, block,
                      MAX_CONDITION_DEPTH);
}

static Access describe_address(Overlaps *overlaps, const PtxInstruction *instruction) {
    Access access = {.address = polynomial_of(overlaps->polynomials, ptx_address(instruction)),
                     .size_bytes = access_bytes(instruction),
                     .is_store = ptx_is(instruction, "st")};

    LIST_EACH (term, access.address) {
        access.traits |= term_traits(term);
        for (unsigned i = 0; i < term->count && term_traits(term) & (IS_INDEX | VARIES_BY_LANE); i++)
            if (term->factors[i]->traits == IS_UNKNOWN)
                LIST_PUSH(overlaps->t->arena, access.pitches, term->factors[i]->key);
    }
    return access;
}

static void describe_accesses(Overlaps *overlaps, const bool *is_plain_access, const bool *was_reached) {
    const Translation *t = overlaps->t;
    Guards *guards = NEW_ARRAY(t->arena, Guards, t->blocks.count);

    for (unsigned b = 1; b < exit_block(t); b++) {
        guards[b] = guards[t->flow.blocks.items[b].dominator];
        add_guards(overlaps, &guards[b], b);

        for (unsigned i = t->blocks.items[b].first; i < t->blocks.items[b].end; i++) {
            if (!is_plain_access[i])
                continue;

            unsigned steps_left = MAX_BASE_SEARCH;
            overlaps->accesses[i] = describe_address(overlaps, &t->code.items[i]);
            overlaps->accesses[i].was_reached = was_reached[b];
            overlaps->accesses[i].guards = guards[b];
            find_bases(overlaps, i, &ptx_address(&t->code.items[i])->items[0], &steps_left);
        }
    }
}

/* Comparing two accesses */

typedef struct {
    const Access *earlier, *later;
    unsigned loop_first, loop_end; /* the widest loop that goes around between them; both 0 if none does */
} Pair;

static bool is_pitch(const Pair *pair, const Symbol *symbol) {
    return has_key(pair->earlier->pitches, symbol->key) || has_key(pair->later->pitches, symbol->key);
}

static bool has_pitch(const Pair *pair, const Term *term) {
    for (unsigned i = 0; i < term->count; i++)
        if (is_pitch(pair, term->factors[i]))
            return true;
    return false;
}

static bool changes_between(const Pair *pair, const Term *term) {
    for (unsigned i = 0; i < term->count; i++)
        if (term->factors[i]->block >= pair->loop_first && term->factors[i]->block < pair->loop_end)
            return true;
    return false;
}

/* The terms by which one lane's two addresses may differ. */
static Polynomial find_difference(Overlaps *overlaps, const Pair *pair) {
    Arena *arena = overlaps->t->arena;
    Polynomial *difference = &overlaps->difference;
    difference->count = 0;
    LIST_EACH (term, pair->later->address)
        polynomial_add_term(arena, difference, *term, 1);
    LIST_EACH (term, pair->earlier->address)
        if (!changes_between(pair, term))
            polynomial_add_term(arena, difference, *term, -1);

    LIST_EACH (term, pair->earlier->address)
        if (changes_between(pair, term))
            LIST_PUSH(arena, *difference, *term);
    return *difference;
}

/* Whether the term leads past all elements that the lower access can touch, as `n` does in `if (i < n) x[i] = x[n +
 * i]`. */
static bool skips_extent(const Pair *pair, const Term *term, int64_t stride) {
    int64_t bytes = (int64_t)term->coefficient;
    if (term->count != 1 || stride <= 0 || bytes % stride || changes_between(pair, term))
        return false;

    const Access *lower = bytes > 0 ? pair->earlier : pair->later;
    for (const Extent *extent = lower->guards.extents; extent; extent = extent->next)
        if (extent->key == term->factors[0]->key)
            return true;
    return false;
}

/* Whether all lanes move alike, and by whole rows or the width of whole warps, so that each stays in its column. */
static bool lanes_keep_columns(const Pair *pair, Polynomial difference) {
    int64_t stride = lane_stride(pair->later->address);
    bool lanes_share_row = true;
    LIST_EACH (term, pair->later->address)
        lanes_share_row &= !(term_traits(term) & VARIES_BY_LANE && has_pitch(pair, term));

    LIST_EACH (term, difference) {
        bool skips_warps = stride > 0 && stride < INT32_MAX && (int64_t)term->coefficient % (WARP_LANES * stride) == 0;
        bool skips_rows = lanes_share_row && has_pitch(pair, term);
        if (term_traits(term) & VARIES_BY_LANE || !(skips_warps || skips_rows || skips_extent(pair, term, stride)))
            return false;
    }
    return true;
}

/* Whether each lane has a row of its own, and stays in it. */
static bool lanes_keep_rows(const Pair *pair, Polynomial difference) {
    LIST_EACH (term, pair->later->address)
        if (term_traits(term) & VARIES_BY_LANE && !has_pitch(pair, term))
            return false;

    LIST_EACH (term, difference)
        if (has_pitch(pair, term) || term_traits(term) & VARIES_BY_LANE)
            return false;
    return pair->earlier->traits & pair->later->traits & VARIES_BY_LANE;
}

static uint64_t lowest_bit(uint64_t bits) {
    return bits & -bits;
}

/* Whether each lane has a tile of a matrix, and the accesses go to different columns or different rows of such tiles.
 */
static bool places_in_tiles_differ(const Pair *pair, Polynomial difference) {
    if (varies_by_lane(difference))
        return false;

    /* Tiles start at multiples of the lowest bit that is set in these. */
    uint64_t column_bits = 1ULL << 62, row_bits = 1ULL << 62;
    LIST_EACH (term, pair->later->address) {
        if (term_traits(term) & VARIES_BY_LANE && has_pitch(pair, term))
            row_bits |= term->coefficient;
        else if (term_traits(term) & VARIES_BY_LANE)
            column_bits |= term->coefficient;
    }

    uint64_t columns = 0, rows = 0;
    LIST_EACH (term, difference) {
        if (!term->count)
            columns = term->coefficient;
        else if (!has_pitch(pair, term))
            column_bits |= term->coefficient;
        else if (term->count == 1 && !rows && !changes_between(pair, term))
            rows = term->coefficient;
        else
            row_bits |= term->coefficient;
    }

    uint64_t width = lowest_bit(column_bits), offset = columns % width;
    bool columns_differ = offset >= pair->earlier->size_bytes && offset + pair->later->size_bytes <= width;
    return columns_differ || rows % lowest_bit(row_bits);
}

static bool rests_on_guess(const Pair *pair, const Term *term) {
    for (unsigned i = 0; i < term->count; i++) {
        const Symbol *factor = term->factors[i];
        bool counts_rows = is_pitch(pair, factor) || (factor->traits & IS_CHOICE && has_pitch(pair, term));

        /* `x[t]` and `x[t * m]` do not index one matrix. */
        if (term_traits(term) & VARIES_BY_LANE)
            counts_rows = has_key(pair->earlier->pitches, factor->key) && has_key(pair->later->pitches, factor->key);
        if (factor->traits & IS_UNKNOWN && !counts_rows)
            return true;
    }
    return false;
}

/* Whether the model would have seen the lanes meet, whatever it guessed. */
static bool model_decides(const Pair *pair, Polynomial difference) {
    LIST_EACH (term, difference)
        if (rests_on_guess(pair, term))
            return false;

    /* Trials miss some of the many stores with which a tiled kernel handles the edges of its output. */
    bool are_stores = pair->earlier->is_store && pair->later->is_store;
    return are_stores || (pair->earlier->was_reached && pair->later->was_reached);
}

/* Whether all lanes name the same cell, which any of them may be the one to store. */
static bool hands_over_one_cell(const Pair *pair, Polynomial difference) {
    bool are_stores = pair->earlier->is_store && pair->later->is_store;
    return !are_stores && !difference.count && !(pair->later->traits & VARIES_BY_LANE);
}

static bool may_meet(Overlaps *overlaps, const Pair *pair) {
    const Access *earlier = pair->earlier, *later = pair->later;
    if (earlier->guards.lone_block && earlier->guards.lone_block == later->guards.lone_block)
        return false;

    /* A scatter's stores are in no order that a program can use. */
    if (earlier->is_store && later->is_store && earlier->traits & later->traits & IS_DATA)
        return false;
    if ((earlier->traits | later->traits) & IS_DATA)
        return true;

    Polynomial difference = find_difference(overlaps, pair);
    if (hands_over_one_cell(pair, difference))
        return true;
    if (lanes_keep_columns(pair, difference) || lanes_keep_rows(pair, difference))
        return false;
    return !places_in_tiles_differ(pair, difference) && !model_decides(pair, difference);
}

/* Searching back from an access */

typedef struct {
    unsigned block, end; /* the instructions before `end` are still to be compared */
    unsigned loop_first, loop_end;
} Way;

typedef struct {
    unsigned access; /* counted from 1 */
    unsigned loop_blocks;
} Visit;

typedef LIST(Way) Ways;

static void add_ways_into(const Translation *t, Way way, unsigned access, Visit *visits, Ways *ways) {
    const BasicBlock *block = &t->blocks.items[way.block];
    LIST_EACH (before, block->predecessors) {
        Way next = {*before, t->blocks.items[*before].end, way.loop_first, way.loop_end};
        if (*before >= way.block) {
            next.loop_first = way.loop_end ? MIN(way.loop_first, way.block) : way.block;
            next.loop_end = MAX(way.loop_end, MAX(block->loop_end, *before + 1));
        }

        Visit visit = {access + 1, next.loop_end - next.loop_first};
        if (visits[*before].access != visit.access || visits[*before].loop_blocks < visit.loop_blocks) {
            visits[*before] = visit;
            LIST_PUSH(t->arena, *ways, next);
        }
    }
}

static bool may_meet_earlier_access(Overlaps *overlaps, unsigned index, Visit *visits, Ways *ways) {
    const Translation *t = overlaps->t;
    const Access *later = &overlaps->accesses[index];
    unsigned comparisons = 0;
    ways->count = 0;
    LIST_PUSH(t->arena, *ways, (Way){t->effects[index].block, index});

    while (ways->count) {
        Way way = ways->items[--ways->count];
        const BasicBlock *block = &t->blocks.items[way.block];
        bool is_synced = false;
        for (unsigned i = way.end; i-- > block->first && !is_synced;) {
            const Access *earlier = &overlaps->accesses[i];
            is_synced = t->needs_lockstep[i];
            if (!(earlier->is_store || later->is_store) || !share_a_key(earlier->bases, later->bases))
                continue;
            if (++comparisons > MAX_COMPARISONS ||
                may_meet(overlaps, &(Pair){earlier, later, way.loop_first, way.loop_end}))
                return true;
        }

        if (!is_synced && !block->sync)
            add_ways_into(t, way, index, visits, ways);
    }
    return false;
}

void guard_possible_overlaps(Translation *t, const bool *is_plain_access, const bool *was_reached) {
    Overlaps overlaps = {t, polynomials_new(t, was_reached), NEW_ARRAY(t->arena, Access, t->code.count),
                         NEW_ARRAY(t->arena, unsigned, t->registers.count)};
    describe_accesses(&overlaps, is_plain_access, was_reached);

    Keys stored = {0};
    for (size_t i = 0; i < t->code.count; i++)
        LIST_EACH (base, overlaps.accesses[i].bases)
            if (overlaps.accesses[i].is_store && !has_key(stored, *base))
                LIST_PUSH(t->arena, stored, *base);

    Visit *visits = NEW_ARRAY(t->arena, Visit, t->blocks.count);
    Ways ways = {0};
    LIST_EACH (block, t->blocks)
        for (unsigned i = block->first; i < block->end; i++)
            if (!t->needs_lockstep[i] && share_a_key(overlaps.accesses[i].bases, stored))
                t->needs_lockstep[i] = may_meet_earlier_access(&overlaps, i, visits, &ways);
}
