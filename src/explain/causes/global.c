/* Causes in global and constant memory. */
#include <math.h>

#include "explain/causes/cause.h"

enum { WIDEST_BYTES = 16, LEAST_REUSE = 4, TYPICAL_MISS_CYCLES = 700 };

/* A warp whose addresses are neighbours but not aligned takes one sector more, which is no cause. */
#define SCATTERED 1.6
/* What is left of repeated loads once a thread or a block uses each value four times more. */
#define REUSED_SHARE 0.25

static const Traffic *global_traffic(const Site *site) {
    const Traffic *traffic = site->traffic[PTX_GLOBAL];
    return traffic && traffic->region ? traffic : NULL;
}

/* Its programs have no threads, so advice needs other words. */
static bool is_triton(const Profile *profile) {
    return has_extension(profile->kernel_loc.file, ".py");
}

static const char *verb_of(const Site *site) {
    if (site->operation.opcode == OP_ATOMIC)
        return "atomics on";
    return site->operation.is_store ? "stores to" : "loads from";
}

/* Uncoalesced accesses */

static bool is_scattered(const Site *site) {
    const Traffic *traffic = global_traffic(site);
    if (!traffic || site->operation.opcode == OP_FRAGMENT) /* whose lanes are not the programmer's choice */
        return false;
    return traffic->units > SCATTERED * traffic->least_units && traffic->units > 3 * traffic->requests;
}

/* The distance between neighbouring lanes, if most have the same; else 0. */
static uint64_t usual_stride(const Pattern *pattern) {
    uint64_t stride = 0;
    unsigned pairs = 0, agreeing = 0;
    for (unsigned lane = 1; lane < LANES; lane++) {
        if ((pattern->lanes >> (lane - 1) & 3) != 3)
            continue;

        uint64_t step = pattern->addresses[lane] - pattern->addresses[lane - 1];
        stride = pairs++ ? stride : step;
        agreeing += step == stride;
    }
    return 2 * agreeing > pairs ? MIN(stride, -stride) : 0;
}

static double least_lines(const Traffic *traffic) {
    return fmax(traffic->requests, traffic->least_units * SECTOR_BYTES / LINE_BYTES);
}

static Demand scattering_waste(const Profile *profile, const Site *site) {
    const Traffic *traffic = site->traffic[PTX_GLOBAL];
    bool is_store = site->operation.is_store;
    const RegionUse *use = &traffic->region->uses[is_store];
    Demand waste = traffic_demand(site, PTX_GLOBAL);
    waste.of[RESOURCE_ATOMICS] = 0;

    /* The L1 cache keeps the rest of a loaded sector for the block, and the L2 cache keeps it for all. */
    waste.of[RESOURCE_L1] -= least_lines(traffic);
    if (is_store)
        waste.of[RESOURCE_L2] -= traffic->least_units * SECTOR_BYTES * STORE_SLOWDOWN;
    else
        waste.of[RESOURCE_L2] *= 1 - use->block_bytes / (use->block_sectors * SECTOR_BYTES);

    double unused_bytes = region_traffic(profile, traffic->region, is_store, true) -
                          region_traffic(profile, traffic->region, is_store, false);
    if (profile->workload.demand.of[RESOURCE_MEMORY])
        waste.of[RESOURCE_MEMORY] = unused_bytes * traffic->new_sectors / use->block_sectors;
    return waste;
}

static const char *coalescing_advice(Arena *arena, const Profile *profile, const Site *site, uint64_t stride_bytes) {
    const Traffic *traffic = site->traffic[PTX_GLOBAL];
    const char *name = traffic->region->name;
    const uint32_t *block = profile->subject.shape.block;

    if (is_triton(profile))
        return arena_format(
            arena, "let one axis of the block of pointers run along '%s' with a stride that is known to be 1", name);
    if (!stride_bytes)
        return arena_format(arena, "sort or group the indices, so that the threads of a warp touch neighbours in '%s'",
                            name);
    if (stride_bytes == site->size_bytes && block[0] < LANES)
        return arena_format(arena, "a warp spans several short rows; make blockDim.x, now %u, a multiple of 32",
                            block[0]);
    if (stride_bytes < LINE_BYTES / 2)
        return arena_format(arena,
                            "give each member of '%s' an array of its own, or let neighbouring threads take "
                            "neighbouring elements",
                            name);
    return arena_format(arena,
                        "let threadIdx.x run along the contiguous axis of '%s'; if another access forbids that, turn "
                        "tiles in shared memory",
                        name);
}

static void find_uncoalesced(Search *search, const Line *line) {
    Cause cause = {"uncoalesced", line->loc, .space = PTX_GLOBAL};
    const Site *worst = NULL;
    double most_excess = 0;
    LIST_EACH (site, line->sites) {
        if (!is_scattered(*site))
            continue;

        Demand waste = scattering_waste(search->profile, *site);
        demand_add(&cause.remedy.saved, &waste, 1);
        double excess = (*site)->traffic[PTX_GLOBAL]->units - (*site)->traffic[PTX_GLOBAL]->least_units;
        if (excess > most_excess) {
            worst = *site;
            most_excess = excess;
        }
    }
    if (!worst)
        return;

    Arena *arena = search->arena;
    const Traffic *traffic = worst->traffic[PTX_GLOBAL];
    uint64_t stride_bytes = usual_stride(&traffic->worst);
    const char *spacing = stride_bytes > worst->size_bytes
                              ? arena_format(arena, "are %s apart, and ", format_bytes(arena, stride_bytes))
                              : "";

    cause.pattern = &traffic->worst;
    cause.evidence = arena_format(arena, "a warp's %s '%s' %stouch %.3g sectors of 32 bytes where %.3g would do",
                                  verb_of(worst), traffic->region->name, spacing, traffic->units / traffic->requests,
                                  traffic->least_units / traffic->requests);
    cause.advice = coalescing_advice(arena, search->profile, worst, stride_bytes);
    LIST_PUSH(arena, search->causes, cause);
}

/* Repeated loads */

static void find_repeated_loads(Search *search, const Line *line) {
    const Profile *profile = search->profile;
    Cause cause = {"reuse", line->loc, .space = PTX_GLOBAL};
    double *saved = cause.remedy.saved.of, most_lanes = 0;

    LIST_EACH (site, line->sites) {
        const Traffic *traffic = global_traffic(*site);
        if (!traffic || (*site)->operation.is_store)
            continue;

        const RegionUse *use = &traffic->region->uses[0];
        double in_block = use->lane_bytes / use->block_bytes;
        double needed_bytes = region_traffic(profile, traffic->region, false, false);
        double in_grid = needed_bytes ? use->block_bytes / needed_bytes : 1;
        double saved_share = 1 - REUSED_SHARE;
        bool is_fragment = (*site)->operation.opcode == OP_FRAGMENT; /* which a larger tile would use several times */
        if (fmax(in_block, is_fragment ? in_grid : 0) >= LEAST_REUSE) {
            saved[RESOURCE_L1] += (is_scattered(*site) ? least_lines(traffic) : traffic->lines) * saved_share;
            saved[RESOURCE_ISSUE] += 2 * traffic->requests * saved_share;
        }
        if (in_grid >= LEAST_REUSE)
            saved[RESOURCE_L2] += traffic->new_sectors * use->block_bytes / use->block_sectors * saved_share;
        if (fmax(in_block, in_grid) < LEAST_REUSE || traffic->lanes <= most_lanes)
            continue;

        const char *name = traffic->region->name;
        most_lanes = traffic->lanes;
        cause.pattern = &traffic->worst;
        if (in_block >= LEAST_REUSE) {
            cause.evidence = arena_format(search->arena, "a block loads each value of '%s' %.0f times", name, in_block);
            cause.advice = "load it once into shared memory, and let each thread compute several results from it";
        } else {
            cause.evidence =
                arena_format(search->arena, "%.0f blocks each load the same values of '%s'", in_grid, name);
            cause.advice = "give each block a larger tile of the result, and load each value once for all of it";
        }
    }

    if (cause.evidence)
        LIST_PUSH(search->arena, search->causes, cause);
}

/* Atomics */

static const char *contention_advice(const Profile *profile, const Traffic *traffic) {
    if (traffic->lanes > 2 * traffic->requests)
        return "combine the values within the warp by shuffles, or within the block in shared memory, and then make "
               "one "
               "atomic for all of them";
    if (traffic->requests > 2 * profile->workload.blocks)
        return "combine the values within the block, in registers and shared memory, and then make one atomic for all "
               "of them";
    return "launch fewer blocks, each of which loops over more of the data";
}

static void find_contention(Search *search, const Line *line) {
    Cause cause = {"atomic-contention", line->loc, .space = PTX_GLOBAL};
    double most = LANES;

    LIST_EACH (site, line->sites) {
        double waiting = traffic_demand(*site, PTX_GLOBAL).of[RESOURCE_ATOMICS];
        if (waiting <= most)
            continue;

        const Traffic *traffic = (*site)->traffic[PTX_GLOBAL];
        most = waiting;
        cause.pattern = &traffic->worst;
        cause.remedy.saved.of[RESOURCE_ATOMICS] = waiting * (1 - 1.0 / LANES);
        cause.evidence = arena_format(search->arena,
                                      "%.0f atomics on '%s' take %.0f turns, one after another, at its busiest sector",
                                      traffic->lanes, traffic->region->name, waiting);
        cause.advice = contention_advice(search->profile, traffic);
    }

    if (cause.evidence)
        LIST_PUSH(search->arena, search->causes, cause);
}

/* Constant memory */

static void find_scattered_constants(Search *search, const Line *line) {
    Cause cause = {"uncoalesced", line->loc};
    double requests = 0, addresses = 0;
    LIST_EACH (site, line->sites) {
        const Traffic *traffic = (*site)->traffic[PTX_CONST];
        if (!traffic)
            continue;

        Demand demand = traffic_demand(*site, PTX_CONST);
        demand_add(&cause.remedy.saved, &demand, 1);
        requests += traffic->requests;
        addresses += traffic->units;
    }
    if (addresses <= requests)
        return;

    cause.evidence = arena_format(search->arena,
                                  "a warp's loads from constant memory have %.3g addresses, which it serves one by one",
                                  addresses / requests);
    cause.advice = "keep a table that lanes index differently in shared or global memory";
    LIST_PUSH(search->arena, search->causes, cause);
}

void find_global_causes(Search *search, const Line *line) {
    find_uncoalesced(search, line);
    find_repeated_loads(search, line);
    find_contention(search, line);
    find_scattered_constants(search, line);
}

/* Narrow accesses */

/* Neighbouring lanes take neighbouring elements, so each could take several. */
static bool could_be_wider(const Site *site) {
    const Traffic *traffic = global_traffic(site);
    Opcode opcode = site->operation.opcode;
    if (!traffic || (opcode != OP_LOAD && opcode != OP_STORE) || site->size_bytes >= WIDEST_BYTES || is_scattered(site))
        return false;
    return traffic->lanes > traffic->requests * LANES / 4 && usual_stride(&traffic->worst) == site->size_bytes;
}

/* All accesses are widened together, so this is one cause, at the line that loads most. */
void find_narrow_accesses(Search *search) {
    const Profile *profile = search->profile;
    Cause cause = {"narrow", .space = PTX_GLOBAL};
    const Site *heaviest = NULL;
    double loaded_bytes = 0, most_weight = 0, sectors = 0, narrow_sectors = 0;

    LIST_EACH (line, profile->lines)
        LIST_EACH (each, line->sites) {
            const Site *site = *each;
            const Traffic *traffic = global_traffic(site);
            if (traffic && !site->operation.is_store)
                loaded_bytes += traffic->lanes * site->size_bytes;
            sectors += traffic ? traffic->units : 0;
            if (!could_be_wider(site))
                continue;

            narrow_sectors += traffic->units;
            double requests = traffic->requests;
            cause.remedy.saved.of[RESOURCE_ISSUE] += 3 * requests * (1 - (double)site->size_bytes / WIDEST_BYTES);
            cause.remedy.saved.of[RESOURCE_L1] += requests * fmax(1 - (double)site->size_bytes / BANK_BYTES, 0);

            double weight = traffic->new_sectors * (site->operation.is_store ? 1 : LANES);
            if (weight > most_weight) {
                heaviest = site;
                most_weight = weight;
            }
        }
    if (!heaviest || narrow_sectors < sectors / 10)
        return;

    const Counts *counts = profile->subject.counts;
    double waits = counts->path_misses * profile->block_threads;
    double bytes_per_wait = loaded_bytes && waits ? loaded_bytes / waits : heaviest->size_bytes;
    double factor = fmin(WIDEST_BYTES / bytes_per_wait, (double)WIDEST_BYTES / heaviest->size_bytes);

    /* Only the waits for these accesses shrink, and not the time that a warp computes. */
    double waiting_cycles = (profile->workload.path_misses + 1) * TYPICAL_MISS_CYCLES;
    double share = narrow_sectors / sectors * waiting_cycles / (waiting_cycles + profile->workload.path_cycles);
    cause.remedy.overlap = 1 / (1 - share + share / factor);
    cause.remedy.block_growth = factor;

    const Traffic *traffic = heaviest->traffic[PTX_GLOBAL];
    cause.loc = heaviest->loc;
    cause.pattern = &traffic->worst;
    cause.evidence = arena_format(search->arena, "each thread %s '%s' only %u byte%s at a time", verb_of(heaviest),
                                  traffic->region->name, heaviest->size_bytes, heaviest->size_bytes == 1 ? "" : "s");
    cause.advice =
        arena_format(search->arena, "let each thread take %u elements at once, as one 16-byte vector such as float4",
                     WIDEST_BYTES / heaviest->size_bytes);
    if (is_triton(profile))
        cause.advice = "use a larger block or fewer warps, with sizes and pointers that are multiples of 16";
    LIST_PUSH(search->arena, search->causes, cause);
}
