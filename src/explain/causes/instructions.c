/* Causes in what a line computes. */
#include <math.h>
#include <string.h>

#include "explain/causes/cause.h"

enum { SHORT_PHASE_CYCLES = 250, MANY_BARRIERS = 4, NEARBY_LINES = 6, MOST_SOURCE_BYTES = 1 << 20 };

static double runs_per_thread(const Search *search, double lanes) {
    const Profile *profile = search->profile;
    return lanes / (profile->workload.blocks * profile->block_threads);
}

static void find_divergence(Search *search, const Line *line) {
    Cause cause = {"divergence", line->loc};
    LIST_EACH (site, line->sites) {
        const Divergence *divergence = &(*site)->stretch->divergence;
        if (*site != (*site)->stretch->branch || !divergence->splits)
            continue;

        demand_add(&cause.remedy.saved, &divergence->wasted, 1);
        if (!cause.split || divergence->wasted.of[RESOURCE_ISSUE] > cause.split->wasted.of[RESOURCE_ISSUE])
            cause.split = divergence;
    }
    if (!cause.split)
        return;

    double idle_share = cause.remedy.saved.of[RESOURCE_ISSUE] / search->profile->workload.demand.of[RESOURCE_ISSUE];
    cause.evidence = arena_format(
        search->arena, "the lanes of a warp part here, such as %d from %d, which leaves %.0f%% of all lanes idle",
        __builtin_popcount(cause.split->taken), __builtin_popcount(cause.split->not_taken), 100 * idle_share);
    cause.advice = "arrange the work so that the 32 threads of a warp take the same way, and loop equally long";
    LIST_PUSH(search->arena, search->causes, cause);
}

static void find_local_arrays(Search *search, const Line *line) {
    Cause cause = {"spill", line->loc};
    double lanes = 0;
    LIST_EACH (site, line->sites) {
        const Traffic *traffic = (*site)->traffic[PTX_LOCAL];
        if (!traffic)
            continue;

        Demand demand = traffic_demand(*site, PTX_LOCAL);
        demand_add(&cause.remedy.saved, &demand, 1);
        cause.remedy.saved.of[RESOURCE_ISSUE] += 4 * (*site)->stretch->runs; /* with its index and address */
        lanes += traffic->lanes;
    }
    if (!lanes)
        return;

    cause.evidence =
        arena_format(search->arena, "each thread makes %.0f accesses to an array in local memory, of %s",
                     runs_per_thread(search, lanes),
                     format_bytes(search->arena, search->profile->subject.counts->code->local_array_bytes));
    cause.advice = "index the array only by constants, as in a fully unrolled loop, so that it stays in registers";
    LIST_PUSH(search->arena, search->causes, cause);
}

static bool converts(const Site *site, PtxType to, PtxType from) {
    return site->operation.opcode == OP_CONVERT && site->instruction->opcode->types[0] == to &&
           site->operation.type == from;
}

/* Doubles are meant where the data are doubles. */
static bool computes_floats_as_doubles(const Profile *profile) {
    bool has_floats = false;
    EACH_SITE (site, profile->subject.counts->code) {
        if (site->traffic[PTX_GLOBAL] && site->operation.type == PTX_F64)
            return false;
        has_floats |= site->stretch->runs && (converts(site, PTX_F64, PTX_F32) || converts(site, PTX_F32, PTX_F64));
    }
    return has_floats;
}

static void find_doubles(Search *search, const Line *line) {
    Cause cause = {"double", line->loc};
    double *saved = cause.remedy.saved.of, operations = 0, conversions = 0;
    bool narrows = false, widens = false;

    LIST_EACH (site, line->sites) {
        const Demand *demand = &(*site)->cost.demand;
        if (!demand->of[RESOURCE_FP64])
            continue;

        widens |= converts(*site, PTX_F64, PTX_F32);
        narrows |= converts(*site, PTX_F32, PTX_F64);
        if ((*site)->operation.opcode == OP_CONVERT) {
            demand_add(&cause.remedy.saved, demand, (*site)->stretch->runs);
            conversions += (*site)->stretch->lanes;
        } else {
            saved[RESOURCE_FP64] += demand->of[RESOURCE_FP64] * (*site)->stretch->runs;
            saved[RESOURCE_ISSUE] += demand->of[RESOURCE_ISSUE] * (*site)->stretch->runs / 2;
            operations += (*site)->stretch->lanes;
        }
    }
    if (!saved[RESOURCE_FP64] || !((widens && narrows) || computes_floats_as_doubles(search->profile)))
        return;

    cause.evidence = arena_format(search->arena,
                                  "floats are computed as doubles: %.0f operations and %.0f conversions in each thread",
                                  runs_per_thread(search, operations), runs_per_thread(search, conversions));
    cause.advice = "write constants as 0.5f and call functions such as expf, unless the precision is needed";
    LIST_PUSH(search->arena, search->causes, cause);
}

static const char *division_advice(const Site *site) {
    PtxType type = site->operation.type;
    if (type == PTX_F64)
        return "multiply by a reciprocal that is computed once";
    if (ptx_is_real(type))
        return "multiply by a reciprocal that is computed once, or use __fdividef or rsqrtf, which are off by 2 ulps";
    if (ptx_types[type].bits == 64)
        return "use 32-bit integers, a divisor that is known when compiling, or a shift or a mask for a power of two";
    return "make the divisor known when compiling, use a shift or a mask for a power of two, or take indices from a "
           "2-D grid";
}

/* NVIDIA's compiler gives a division of 64-bit integers no line, so it has inherited that of the code before it. */
static SourceLoc locate_wide_division(Arena *arena, SourceLoc loc, char sign) {
    Error unread;
    const char *source = file_read_text(arena, loc.file, MOST_SOURCE_BYTES, &unread);
    Strings lines = split(arena, source ? source : "", '\n');

    for (size_t line = (size_t)loc.line; line >= 1 && line <= MIN(lines.count, (size_t)loc.line + NEARBY_LINES);
         line++) {
        const char *found = strchr(lines.items[line - 1], sign), *comment = strstr(lines.items[line - 1], "//");
        if (found && (!comment || found < comment) && found[1] != '*')
            return (SourceLoc){loc.file, (int)line};
    }
    return loc;
}

static void find_divisions(Search *search, const Line *line) {
    Cause cause = {"division", line->loc};
    const Site *heaviest = NULL;
    double lanes = 0, most_issued = 0;
    LIST_EACH (site, line->sites) {
        if (!(*site)->cost.is_division)
            continue;

        double issued = (*site)->cost.demand.of[RESOURCE_ISSUE] * (*site)->stretch->runs;
        demand_add(&cause.remedy.saved, &(*site)->cost.demand, (*site)->stretch->runs);
        cause.remedy.saved.of[RESOURCE_ISSUE] -= (*site)->stretch->runs;
        lanes += (*site)->stretch->lanes;
        if (issued > most_issued) {
            heaviest = *site;
            most_issued = issued;
        }
    }
    if (!heaviest)
        return;

    cause.evidence = arena_format(
        search->arena, "each thread makes %.3g exact %s here, of about %.0f instructions each",
        runs_per_thread(search, lanes), heaviest->operation.opcode == OP_ROOT ? "square roots" : "divisions",
        heaviest->cost.demand.of[RESOURCE_ISSUE]);
    cause.advice = division_advice(heaviest);
    if (heaviest->operation.type == PTX_U64 || heaviest->operation.type == PTX_S64)
        cause.loc = locate_wide_division(search->arena, line->loc, heaviest->operation.opcode == OP_DIVIDE ? '/' : '%');
    LIST_PUSH(search->arena, search->causes, cause);
}

static void find_barriers(Search *search, const Line *line) {
    const Profile *profile = search->profile;
    double waits = 0, cycles = 0, blocks = profile->workload.blocks;
    LIST_EACH (site, line->sites) {
        waits += (*site)->waits / blocks;
        cycles += (*site)->wait_cycles / blocks;
    }
    if (waits < MANY_BARRIERS || cycles > waits * SHORT_PHASE_CYCLES)
        return;

    Cause cause = {"barrier", line->loc, .remedy.saved_path_cycles = cycles / 2};
    cause.evidence = arena_format(search->arena, "a block waits here %.0f times, after only %.0f cycles of work each",
                                  waits, cycles / waits);
    cause.advice = "pass values within a warp by shuffles, which need no barrier, or do more work between barriers";
    LIST_PUSH(search->arena, search->causes, cause);
}

void find_instruction_causes(Search *search, const Line *line) {
    find_divergence(search, line);
    find_local_arrays(search, line);
    find_doubles(search, line);
    find_divisions(search, line);
    find_barriers(search, line);
}
