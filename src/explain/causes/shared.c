/* Causes in shared memory. */
#include <math.h>
#include <string.h>

#include "compile/signature/demangle.h"
#include "explain/causes/cause.h"
#include "explain/count/patterns.h"

enum { MOST_PADDING_BYTES = 64, LEAST_REUSE = 4 };

static uint64_t first_address(const Pattern *pattern) {
    return pattern->addresses[__builtin_ctz(pattern->lanes)];
}

/* The array that a site's worst access lies in. Its variable is NULL for OpenCL's __local parameters. */
static SharedArray array_of(const Profile *profile, const Site *site) {
    const KernelCode *code = profile->subject.counts->code;
    uint64_t address = first_address(&site->traffic[PTX_SHARED]->worst);
    SharedArray found = {NULL, code->static_shared_bytes};

    LIST_EACH (array, code->shared_arrays) {
        uint64_t size_bytes = array->variable->size_bytes;
        if (address >= array->offset_bytes && (!size_bytes || address - array->offset_bytes < size_bytes))
            found = *array;
    }
    return found;
}

/* A static variable of a function is named "f(int)::tile", and one of OpenCL "f_$_tile". */
static const char *array_name(Arena *arena, SharedArray array) {
    if (!array.variable)
        return "local memory";

    ReadableName readable = name_demangle(arena, array.variable->name);
    const char *name = name_with_parameters(arena, readable), *scope = strrchr(name, ':'), *mark = strstr(name, "_$_");
    if (scope)
        name = scope + 1;
    return arena_format(arena, "'%s'", mark && !scope ? mark + strlen("_$_") : name);
}

/* Padding */

typedef struct {
    uint64_t row_bytes, added_bytes;
} Padding;

static bool is_in_array(const Profile *profile, const Site *site, SharedArray array) {
    return site->traffic[PTX_SHARED] && array_of(profile, site).variable == array.variable;
}

/* The conflicts that would be left at all accesses to the array, judged by the worst of each. */
static double conflicts_with(const Profile *profile, SharedArray array, Padding padding) {
    double conflicts = 0;
    EACH_SITE (site, profile->subject.counts->code) {
        if (!is_in_array(profile, site, array))
            continue;

        const Traffic *traffic = site->traffic[PTX_SHARED];
        Pattern padded = traffic->worst;
        if (padding.added_bytes % site->size_bytes) /* it would be misaligned */
            return INFINITY;
        for (unsigned lane = 0; lane < LANES; lane++)
            padded.addresses[lane] +=
                (padded.addresses[lane] - array.offset_bytes) / padding.row_bytes * padding.added_bytes;

        /* The assembler no longer joins accesses that have lost their alignment. */
        double pieces = padding.added_bytes % padded.size_bytes ? padded.size_bytes / site->size_bytes : 1;
        BankCycles before = bank_cycles(&traffic->worst, site->operation.opcode);
        padded.size_bytes /= (unsigned)pieces;
        conflicts +=
            traffic->requests * (pieces * bank_cycles(&padded, site->operation.opcode).cycles - before.least_cycles);
    }
    return conflicts;
}

/* The rows' length is not in the code, but the lanes that collide are a whole number of rows apart. */
static uint64_t least_distance(const Pattern *pattern, uint64_t multiple_bytes) {
    uint64_t least = 0;
    for (unsigned a = 0; a < LANES; a++)
        for (unsigned b = 0; b < LANES; b++) {
            bool are_both = pattern->lanes >> a & pattern->lanes >> b & 1;
            uint64_t distance = pattern->addresses[a] - pattern->addresses[b];
            if (are_both && pattern->addresses[a] > pattern->addresses[b] && distance % multiple_bytes == 0)
                least = least ? MIN(least, distance) : distance;
        }
    return least;
}

/* Its `added_bytes` are 0 if no padding removes most of the conflicts. */
static Padding best_padding(const Profile *profile, const Site *site, SharedArray array, bool *removes_all) {
    const Pattern *pattern = &site->traffic[PTX_SHARED]->worst;
    const uint64_t rows[] = {least_distance(pattern, SECTOR_BYTES), least_distance(pattern, LINE_BYTES)};
    Padding best = {LINE_BYTES, 0};
    double fewest = conflicts_with(profile, array, best) * 0.6;

    for (size_t i = 0; i < COUNT(rows); i++)
        for (uint64_t added = BANK_BYTES; rows[i] && added <= MIN(MOST_PADDING_BYTES, rows[i] / 2);
             added += BANK_BYTES) {
            double left = conflicts_with(profile, array, (Padding){rows[i], added});
            if (left < fewest) {
                best = (Padding){rows[i], added};
                fewest = left;
            }
        }

    *removes_all = fewest <= 0;
    return best;
}

static const char *padding_advice(Arena *arena, const Profile *profile, const Site *site, SharedArray array) {
    bool removes_all;
    Padding padding = best_padding(profile, site, array, &removes_all);
    const char *name = array_name(arena, array);
    if (!padding.added_bytes)
        return arena_format(arena,
                            "no padding helps; let neighbouring threads take neighbouring words of %s, or XOR its "
                            "column with its row",
                            name);

    /* The type of a vector or a matrix row says nothing of the array's own. */
    bool is_scalar = site->size_bytes == ptx_types[site->operation.type].bits / 8;
    uint64_t unit_bytes = is_scalar ? site->size_bytes : 1;
    double row = (double)padding.row_bytes / (double)unit_bytes,
           added = (double)padding.added_bytes / (double)unit_bytes;

    /* What repeats may be a row as it is declared, a part of one, or several. */
    return arena_format(
        arena, "pad %s with %.0f %s%s after every %.0f, which removes %s; if its rows have %.0f%s, make them %.0f",
        name, added, unit_bytes > 1 ? "element" : "byte", added == 1 ? "" : "s", row,
        removes_all ? "the conflicts" : "most conflicts", row, unit_bytes > 1 ? "" : " bytes", row + added);
}

/* The causes */

static bool is_contended(const Site *site) {
    const Traffic *traffic = site->traffic[PTX_SHARED];
    return traffic->repeats > 2 * traffic->requests;
}

static const char *access_name(const Site *site) {
    if (site->operation.opcode == OP_ATOMIC)
        return "atomic";
    return site->operation.is_store || site->operation.opcode == OP_ASYNC_COPY ? "store" : "load";
}

static void find_bank_conflicts(Search *search, const Line *line) {
    Cause cause = {"bank-conflict", line->loc, .space = PTX_SHARED};
    const Site *worst = NULL;
    double most_conflicts = 0;
    LIST_EACH (site, line->sites) {
        const Traffic *traffic = (*site)->traffic[PTX_SHARED];
        if (!traffic || is_contended(*site))
            continue;

        double conflicts = traffic->units - traffic->least_units;
        cause.remedy.saved.of[RESOURCE_L1] += conflicts;
        if (conflicts > most_conflicts) {
            worst = *site;
            most_conflicts = conflicts;
        }
    }
    if (!worst)
        return;

    Arena *arena = search->arena;
    const Traffic *traffic = worst->traffic[PTX_SHARED];
    SharedArray array = array_of(search->profile, worst);
    cause.pattern = &traffic->worst;
    cause.evidence =
        arena_format(arena, "%u-way conflicts in %s: a warp's %s takes %.3g cycles where %.3g would do",
                     CEIL_DIV(traffic->worst_units, traffic->worst_least_units), array_name(arena, array),
                     access_name(worst), traffic->units / traffic->requests, traffic->least_units / traffic->requests);
    cause.advice = padding_advice(arena, search->profile, worst, array);
    LIST_PUSH(arena, search->causes, cause);
}

static void find_contention(Search *search, const Line *line) {
    Cause cause = {"atomic-contention", line->loc, .space = PTX_SHARED};
    LIST_EACH (site, line->sites) {
        const Traffic *traffic = (*site)->traffic[PTX_SHARED];
        if (!traffic || !is_contended(*site))
            continue;

        Demand demand = traffic_demand(*site, PTX_SHARED);
        demand_add(&cause.remedy.saved, &demand, 1 - traffic->requests / traffic->repeats);
        cause.pattern = &traffic->worst;
        cause.evidence = arena_format(search->arena, "%.3g lanes of a warp wait for each other at one word of %s",
                                      traffic->repeats / traffic->requests,
                                      array_name(search->arena, array_of(search->profile, *site)));
        cause.advice = "combine the values within the warp by shuffles, and let one lane make the atomic";
    }

    if (cause.evidence)
        LIST_PUSH(search->arena, search->causes, cause);
}

static double times_loaded(const Profile *profile, SharedArray array) {
    double bytes[2] = {0};
    EACH_SITE (site, profile->subject.counts->code)
        if (is_in_array(profile, site, array)) {
            bool is_store = site->operation.is_store || site->operation.opcode == OP_ASYNC_COPY;
            bytes[is_store] += site->traffic[PTX_SHARED]->lanes * site->counted_bytes;
        }
    return bytes[1] ? bytes[0] / bytes[1] : 0;
}

/* Twice the results in each direction need half of the loads for each. */
static void find_repeated_loads(Search *search, const Line *line) {
    const Profile *profile = search->profile;
    Cause cause = {"reuse", line->loc, .space = PTX_SHARED};
    const Site *heaviest = NULL;
    LIST_EACH (site, line->sites) {
        const Traffic *traffic = (*site)->traffic[PTX_SHARED];
        if (!traffic || (*site)->operation.is_store || (*site)->operation.opcode == OP_ASYNC_COPY)
            continue;

        cause.remedy.saved.of[RESOURCE_L1] += traffic->least_units / 2;
        cause.remedy.saved.of[RESOURCE_ISSUE] += traffic->requests / 2;
        if (!heaviest || traffic->least_units > heaviest->traffic[PTX_SHARED]->least_units)
            heaviest = *site;
    }
    if (!heaviest)
        return;

    SharedArray array = array_of(profile, heaviest);
    double times = times_loaded(profile, array);
    cause.pattern = &heaviest->traffic[PTX_SHARED]->worst;
    cause.evidence = arena_format(search->arena, "each value that is stored in %s is loaded %.0f times",
                                  array_name(search->arena, array), times);
    cause.advice =
        "let each thread compute more results, so that it uses each loaded value several times from a register";
    if (times >= LEAST_REUSE)
        LIST_PUSH(search->arena, search->causes, cause);
}

void find_shared_causes(Search *search, const Line *line) {
    find_bank_conflicts(search, line);
    find_contention(search, line);
    find_repeated_loads(search, line);
}
