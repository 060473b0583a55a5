#include "explain/steps.h"

#include <math.h>
#include <stdlib.h>

#include "explain/launch.h"

/* Of the whole case. */
#define LEAST_GAIN 1.02
/* A launch that loads no more than this many times what it needs has little halo. */
#define SMALL_HALO 3

void step_keep_counts(Arena *arena, ExplainedStep *step, const Counts *counts, size_t buffer_count) {
    step->followed_blocks = MIN(counts->evenly_sampled_blocks, FOLLOWED_BLOCKS);
    for (size_t i = 0; i < buffer_count; i++)
        LIST_PUSH(arena, step->regions, counts->regions.items[i]);

    EACH_SITE (site, counts->code) {
        Opcode opcode = site->operation.opcode;
        bool involves_others = opcode == OP_BARRIER || opcode == OP_ATOMIC || opcode == OP_SHUFFLE;
        step->threads_cooperate |= involves_others && site->stretch->runs;
    }
}

/* Fusion */

/* How a launch depends on the one before, from the loosest to the tightest. */
typedef enum { INDEPENDENT, OWN_BLOCK, EACH_ONCE, NEIGHBOURS, ALL_BLOCKS } Dependence;

static bool overlap(Extent a, Extent b) {
    return a.first < b.end && b.first < a.end;
}

static bool same_grid(const ExplainedStep *a, const ExplainedStep *b) {
    for (size_t axis = 0; axis < 3; axis++)
        if (a->shape.grid[axis] != b->shape.grid[axis])
            return false;
    return true;
}

static double needed_bytes(const Region *region, const RegionUse *use) {
    return fmin(use->block_bytes, (double)region->size_bytes);
}

/* Launches with one grid have the same sample, so their blocks can be compared. */
static Dependence dependence_on(const ExplainedStep *first, const RegionUse *before, const ExplainedStep *second,
                                const RegionUse *after, const Region *region) {
    if (!overlap(before->extent, after->extent))
        return INDEPENDENT;

    bool is_inside = same_grid(first, second), is_near = is_inside;
    for (size_t i = 0; i < MIN(first->followed_blocks, second->followed_blocks); i++) {
        Extent earlier = before->of_block[i], later = after->of_block[i];
        is_inside &= !later.end || (earlier.first <= later.first && later.end <= earlier.end);
        is_near &= !later.end || overlap(earlier, later);
    }

    double passed_bytes = needed_bytes(region, before), growth = after->block_bytes / passed_bytes;
    bool is_shared_out = before->block_bytes < 1.1 * passed_bytes;
    if (is_inside && is_shared_out && growth < 1.1)
        return OWN_BLOCK;
    if (!first->threads_cooperate && is_shared_out && after->lane_bytes < 1.1 * passed_bytes)
        return EACH_ONCE;
    return is_near && is_shared_out && growth < SMALL_HALO ? NEIGHBOURS : ALL_BLOCKS;
}

/* NULL if the two cannot be one kernel. */
static json_t *consider_fusing(Arena *arena, const Gpu *gpu, const ExplainedStep *first, const ExplainedStep *second) {
    static const char *const reasons[] = {
        [INDEPENDENT] = "neither uses what the other writes",
        [OWN_BLOCK] = "each block of the second reads only the part of %s that the same block of the first writes",
        [EACH_ONCE] = "the second reads each element of %s once, and could compute it in place",
        [NEIGHBOURS] = "the second also reads the neighbours' parts of %s, which each block would compute again",
    };
    Dependence tightest = INDEPENDENT;
    Strings passed = {0};
    double saved_bytes = 0;

    for (size_t i = 0; i < first->regions.count; i++) {
        const Region *region = &first->regions.items[i];
        const RegionUse *before = region->uses, *after = second->regions.items[i].uses;
        Dependence reads = dependence_on(first, &before[1], second, &after[0], region);
        if (reads != INDEPENDENT)
            LIST_PUSH(arena, passed, arena_format(arena, "'%s'", region->name));
        if (reads != INDEPENDENT || overlap(before[0].extent, after[0].extent))
            saved_bytes += needed_bytes(region, &after[0]);

        /* The second may overwrite only what no other block of the first still uses. */
        for (int is_store = 0; is_store < 2; is_store++)
            if (dependence_on(first, &before[is_store], second, &after[1], region) > OWN_BLOCK)
                return NULL;
        tightest = MAX(tightest, reads);
    }
    if (tightest == ALL_BLOCKS)
        return NULL;

    double gap_ns = json_get_number(second->explanation, "gap_ns");
    double own_ns =
        fmin(json_get_number(first->explanation, "time_ns"), json_get_number(second->explanation, "time_ns"));
    double saved_ns = gap_ns + fmin(1e9 * (LAUNCH_SECONDS + saved_bytes / gpu->memory_bytes_per_second), own_ns);
    const char *reason = replace_all(arena, reasons[tightest], "%s", strings_join(arena, passed, " and "));
    return json_pack("{so sI sI}", "reason", json_text(reason), "saved_bytes", (json_int_t)saved_bytes, "saved_ns",
                     (json_int_t)saved_ns);
}

/* Ranking */

static int by_saving(const void *a, const void *b) {
    double left = json_get_number(*(json_t *const *)a, "saved_ns"),
           right = json_get_number(*(json_t *const *)b, "saved_ns");
    return (left < right) - (left > right);
}

static int by_time(const void *a, const void *b) {
    double left = json_get_number(*(json_t *const *)a, "time_ns"),
           right = json_get_number(*(json_t *const *)b, "time_ns");
    if (left == right)
        return (int)(json_get_integer(*(json_t *const *)a, "step") - json_get_integer(*(json_t *const *)b, "step"));
    return (left < right) - (left > right);
}

typedef LIST(json_t *) Rows;

/* Takes over the rows. */
static json_t *ranked(Rows rows, int (*order)(const void *, const void *)) {
    if (rows.count)
        qsort(rows.items, rows.count, sizeof *rows.items, order);

    json_t *array = json_array();
    LIST_EACH (row, rows)
        json_array_append_new(array, *row);
    return array;
}

static json_t *rank_fusions(Arena *arena, const Gpu *gpu, const ExplainedStep *steps, size_t count) {
    Rows fusions = {0};
    for (size_t i = 1; i < count; i++) {
        const ExplainedStep *first = &steps[i - 1], *second = &steps[i];
        bool are_neighbours = first->followed_blocks && second->followed_blocks && first->queue == second->queue;
        json_t *fusion = are_neighbours ? consider_fusing(arena, gpu, first, second) : NULL;
        if (!fusion)
            continue;

        json_object_set_new(fusion, "steps", json_pack("[II]", (json_int_t)i, (json_int_t)i + 1));
        LIST_PUSH(arena, fusions, fusion);
    }
    return ranked(fusions, by_saving);
}

static bool same_cause(const json_t *a, const json_t *b) {
    static const char *const members[] = {"kind", "file", "line"};
    for (size_t i = 0; i < COUNT(members); i++)
        if (!json_equal(json_object_get(a, members[i]), json_object_get(b, members[i])))
            return false;
    return true;
}

/* A cause that several steps have in one line is one cause, and its gain is that of the whole case. */
static void add_causes(Arena *arena, Rows *causes, const json_t *step) {
    double left_ns = json_get_number(step, "time_ns");
    size_t index;
    json_t *cause;
    json_array_foreach (json_object_get(step, "causes"), index, cause) {
        double saved_ns = left_ns * (1 - 1 / fmax(json_get_number(cause, "gain"), 1));
        left_ns -= saved_ns;

        json_t *known = NULL;
        LIST_EACH (other, *causes)
            if (same_cause(*other, cause))
                known = *other;
        if (!known) {
            known = json_copy(cause);
            json_object_set(known, "step", json_object_get(step, "step"));
            LIST_PUSH(arena, *causes, known);
        }
        json_object_set_new(known, "saved_ns",
                            json_integer(json_get_integer(known, "saved_ns") + (json_int_t)saved_ns));
    }
}

static json_t *rank_causes(Arena *arena, const json_t *steps, double total_ns) {
    Rows causes = {0};
    size_t index;
    json_t *row;
    json_array_foreach (steps, index, row)
        add_causes(arena, &causes, row);

    json_t *ranking = json_keep(arena, ranked(causes, by_saving)), *kept = json_array();
    json_array_foreach (ranking, index, row) {
        double left_ns = fmax(total_ns - json_get_number(row, "saved_ns"), 1), gain = total_ns / left_ns;
        if (gain < LEAST_GAIN)
            break;

        json_object_set_new(row, "gain", json_real(round(100 * gain) / 100));
        json_array_append(kept, row);
        total_ns = left_ns;
    }
    return kept;
}

static void add_limit(json_t *whole, const json_t *slowest, double gaps_ns, double total_ns) {
    static const char *const members[] = {"file", "limit", "limit_name", "busiest", "busiest_share"};
    json_object_update_new(whole, json_pack("{ss ss}", "limit", "unknown", "limit_name", "not known"));
    for (size_t i = 0; i < COUNT(members); i++)
        json_object_set(whole, members[i], json_object_get(slowest, members[i]));

    if (2 * gaps_ns > total_ns)
        json_object_update_new(whole, json_pack("{ss ss}", "limit", "launch", "limit_name", "launch cost"));
}

json_t *explain_steps(Arena *arena, const Gpu *gpu, const ExplainedStep *steps, size_t count) {
    json_t *whole = json_pack("{s[]}", "missing");
    Rows rows = {0};
    double total_ns = 0, gaps_ns = 0;
    bool is_at_limit = true;

    for (size_t i = 0; i < count; i++) {
        json_t *step = steps[i].explanation;
        json_object_set_new(step, "step", json_integer((json_int_t)i + 1));
        gaps_ns += json_get_number(step, "gap_ns");
        total_ns += json_get_number(step, "gap_ns") + json_get_number(step, "time_ns");
        LIST_PUSH(arena, rows, json_incref(step));

        Strings missing = json_to_strings(arena, json_object_get(step, "missing"));
        LIST_EACH (sentence, missing)
            explanation_lacks(whole, "%s", *sentence);
    }
    LIST_EACH (row, rows)
        is_at_limit &= json_get_bool(*row, "nothing_to_gain") || json_get_number(*row, "time_ns") < total_ns / 10;

    json_t *ranking = ranked(rows, by_time), *causes = rank_causes(arena, ranking, total_ns);
    json_t *fusions = rank_fusions(arena, gpu, steps, count);
    add_limit(whole, json_array_get(ranking, 0), gaps_ns, total_ns);

    double fusion_ns = json_get_number(json_array_get(fusions, 0), "saved_ns");
    is_at_limit &= !json_array_size(causes) && fmax(fusion_ns, gaps_ns / 5) < total_ns * (LEAST_GAIN - 1);
    json_object_update_new(whole, json_pack("{sI sI so so so sb}", "time_ns", (json_int_t)total_ns, "gaps_ns",
                                            (json_int_t)gaps_ns, "causes", causes, "steps", ranking, "fusions", fusions,
                                            "nothing_to_gain", is_at_limit));
    return whole;
}
