#include "explain/causes/profile.h"

#include <math.h>
#include <stdlib.h>

enum {
    ASSUMED_REGISTERS = 32,
    EVEN_SAMPLE_BLOCKS = 16,
    OUTLIER_FACTOR = 3,
    STORE_REQUEST_BYTES = 130, /* a store to a line keeps the L2 cache as long as loading this many bytes would */
    CONSTANT_CYCLES = 2,
    RETRY_CYCLES = 8, /* of a loop of compare and swap, which is how floats are added in shared memory */
    RETRY_INSTRUCTIONS = 5,
};

#define SPILLED_STORE_SHARE 0.2

double region_traffic(const Profile *profile, const Region *region, bool is_store, bool in_sectors) {
    const RegionUse *use = &region->uses[is_store];
    double sampled = (double)profile->subject.counts->sampled_blocks;
    double bytes = use->sample_sectors * SECTOR_BYTES;
    if (!in_sectors)
        bytes = fmin(bytes, use->block_bytes);

    /* Blocks outside the sample may use the same bytes again, but all of them together use no more than there are. */
    double reach = (double)region->size_bytes;
    if (sampled >= EVEN_SAMPLE_BLOCKS)
        reach = fmin(reach, (double)(use->extent.end - use->extent.first) * (1 + 2 / sampled));
    return fmin(bytes, reach);
}

Demand traffic_demand(const Site *site, PtxSpace space) {
    const Traffic *traffic = site->traffic[space];
    Demand demand = {0};
    bool is_atomic = site->operation.opcode == OP_ATOMIC;
    if (!traffic)
        return demand;

    demand.of[RESOURCE_L1] = space == PTX_GLOBAL ? traffic->lines : traffic->units;
    if (space == PTX_CONST)
        demand.of[RESOURCE_L1] = (traffic->units - traffic->least_units) * CONSTANT_CYCLES;

    if (space == PTX_GLOBAL && site->operation.is_store)
        demand.of[RESOURCE_L2] =
            fmax(traffic->units * SECTOR_BYTES * STORE_SLOWDOWN, traffic->lines * STORE_REQUEST_BYTES);
    else if (space == PTX_GLOBAL)
        demand.of[RESOURCE_L2] = traffic->new_sectors * SECTOR_BYTES;
    else if (space == PTX_LOCAL && site->operation.is_store) /* the L1 cache writes through */
        demand.of[RESOURCE_L2] = traffic->units * LINE_BYTES * STORE_SLOWDOWN;

    if (is_atomic && space == PTX_SHARED && ptx_is_real(site->operation.type)) {
        demand.of[RESOURCE_L1] += traffic->repeats * RETRY_CYCLES;
        demand.of[RESOURCE_ISSUE] = traffic->repeats * RETRY_INSTRUCTIONS;
    }

    demand.of[RESOURCE_ATOMICS] = fmax(traffic->busiest, traffic->busiest_in_block);
    return demand;
}

static int by_line(const void *a, const void *b) {
    const Site *left = *(const Site *const *)a, *right = *(const Site *const *)b;
    if (left->loc.line != right->loc.line)
        return left->loc.line - right->loc.line;
    return left->instruction->ptx_line - right->instruction->ptx_line;
}

static void group_by_line(Arena *arena, Profile *profile) {
    LIST(const Site *) sites = {0};
    EACH_SITE (site, profile->subject.counts->code)
        if (site->stretch->runs)
            LIST_PUSH(arena, sites, site);
    if (sites.count)
        qsort(sites.items, sites.count, sizeof *sites.items, by_line);

    LIST_EACH (site, sites) {
        if (site == sites.items || site[-1]->loc.line != (*site)->loc.line)
            LIST_PUSH(arena, profile->lines, (Line){(*site)->loc});
        LIST_PUSH(arena, profile->lines.items[profile->lines.count - 1].sites, *site);
    }
}

static void add_instructions(Profile *profile) {
    Demand *demand = &profile->workload.demand;
    double flops[RESOURCE_COUNT] = {0}, busiest = 0;

    EACH_SITE (site, profile->subject.counts->code) {
        demand_add(demand, &site->cost.demand, site->stretch->runs);
        flops[site->cost.arithmetic] += site->cost.flops * site->stretch->lanes;
        if (site->operation.opcode == OP_HIDDEN_ACCESS && site->stretch->runs)
            profile->hidden_access = site->instruction->opcode->name;

        for (PtxSpace space = PTX_GLOBAL; space < PTX_SPACE_COUNT; space++) {
            Demand traffic = traffic_demand(site, space);
            demand_add(demand, &traffic, 1);
            busiest = fmax(busiest, traffic.of[RESOURCE_ATOMICS]);
        }
    }
    demand->of[RESOURCE_ATOMICS] = busiest;

    static const double flops_per_unit[RESOURCE_COUNT] = {
        [RESOURCE_FP32] = 2 * LANES, [RESOURCE_FP16] = 4 * LANES, [RESOURCE_FP64] = 2 * LANES};
    double longest_seconds = -1;
    for (Resource unit = RESOURCE_FP32; unit <= RESOURCE_TENSOR; unit++) {
        double each = unit == RESOURCE_TENSOR ? flops[unit] / fmax(demand->of[unit], 1) : flops_per_unit[unit];
        double rate = resource_rate(profile->subject.gpu, unit) * each;
        if (rate > 0 && flops[unit] / rate > longest_seconds) {
            longest_seconds = flops[unit] / rate;
            profile->arithmetic = unit;
            profile->flops = flops[unit];
            profile->peaks.flops_per_second = rate;
        }
    }
}

static void add_memory(Profile *profile) {
    const Subject *subject = &profile->subject;
    double *demand = profile->workload.demand.of, touched_bytes = 0;
    LIST_EACH (region, subject->counts->regions) {
        for (int is_store = 0; is_store < 2; is_store++) {
            demand[RESOURCE_MEMORY] += region_traffic(profile, region, is_store, true);
            profile->needed_bytes += region_traffic(profile, region, is_store, false);
        }
        if (region->uses[0].block_sectors + region->uses[1].block_sectors)
            touched_bytes += (double)region->size_bytes;
    }

    /* The buffers that no counted access touched are taken to be those of the others. */
    double hidden_bytes = profile->hidden_access ? fmax(subject->buffer_bytes - touched_bytes, 0) : 0;
    profile->needed_bytes += hidden_bytes;
    demand[RESOURCE_MEMORY] += hidden_bytes;
    demand[RESOURCE_L2] += hidden_bytes;

    if (subject->gpu->is_warm && demand[RESOURCE_MEMORY] < (double)subject->gpu->device.l2_bytes / 2)
        demand[RESOURCE_MEMORY] = 0;
}

/* Spills are not in the PTX. They are taken to lie in the basic block that runs the most instructions. */
static void add_spills(Profile *profile) {
    const Subject *subject = &profile->subject;
    const KernelCode *code = subject->counts->code;
    int unexplained_bytes = subject->usage.local_bytes - (int)ROUND_UP(code->local_array_bytes, 16);
    profile->spill_bytes = (unsigned)(subject->spill_bytes >= 0 ? subject->spill_bytes : 2 * MAX(unexplained_bytes, 0));

    const Stretch *hottest = code->routines.items[0]->stretches;
    EACH_SITE (site, code)
        if (site->stretch->runs * site->stretch->demand.of[RESOURCE_ISSUE] >
            hottest->runs * hottest->demand.of[RESOURCE_ISSUE])
            hottest = site->stretch;

    double accesses = (double)profile->spill_bytes / BANK_BYTES * hottest->runs;
    profile->spills.of[RESOURCE_ISSUE] = profile->spills.of[RESOURCE_L1] = accesses;
    profile->spills.of[RESOURCE_L2] = accesses * SPILLED_STORE_SHARE * LINE_BYTES * STORE_SLOWDOWN;
    demand_add(&profile->workload.demand, &profile->spills, 1);
}

static void add_counts(Arena *arena, Profile *profile) {
    const Counts *counts = profile->subject.counts;
    profile->kernel_loc = counts->code->lines.kernel;
    profile->workload.path_cycles = counts->path_cycles / profile->workload.blocks;
    profile->workload.path_misses = counts->path_misses / profile->workload.blocks;

    /* A block that is only a little slower than the rest is hidden among them. */
    if (counts->longest.cycles > OUTLIER_FACTOR * profile->workload.path_cycles) {
        profile->workload.longest_cycles = counts->longest.cycles;
        profile->workload.longest_misses = counts->longest.misses;
    }

    group_by_line(arena, profile);
    add_instructions(profile);
    add_memory(profile);
    add_spills(profile);
}

/* With no code to read, all that memory does not explain is put down to latency, which bounds what the launch's shape
 * can cost. */
static void assume_work(Profile *profile) {
    const Subject *subject = &profile->subject;
    Workload *workload = &profile->workload;
    double waves = ceil(workload->blocks / (workload->resident_blocks * subject->gpu->device.multiprocessors));
    double seconds = subject->measured_seconds ? subject->measured_seconds : 1;

    profile->needed_bytes = workload->demand.of[RESOURCE_MEMORY] = subject->buffer_bytes;
    profile->spill_bytes = (unsigned)MAX(subject->usage.local_bytes, 0);
    workload->path_cycles = fmax(seconds - LAUNCH_SECONDS, 0) * subject->gpu->device.clock_mhz * 1e6 / waves;
}

Profile make_profile(Arena *arena, const Subject *subject) {
    const uint32_t *grid = subject->shape.grid, *block = subject->shape.block;
    Profile profile = {*subject, .kernel_loc = {subject->path}, .block_threads = block[0] * block[1] * block[2]};

    KernelUsage usage = subject->usage;
    if (usage.registers < 0)
        usage.registers = ASSUMED_REGISTERS;
    occupancy_of(&subject->gpu->device, &usage, profile.block_threads, subject->shape.shared_bytes, &profile.occupancy);
    profile.workload = (Workload){.blocks = fmax((double)grid[0] * grid[1] * grid[2], 1),
                                  .resident_blocks = MAX(profile.occupancy.blocks, 1),
                                  .block_warps = ceil((double)profile.block_threads / LANES),
                                  .overlap = 1,
                                  .block_growth = 1};

    if (subject->counts)
        add_counts(arena, &profile);
    else
        assume_work(&profile);

    bool is_cached = profile.needed_bytes && !profile.workload.demand.of[RESOURCE_MEMORY];
    profile.peaks.bytes_per_second = resource_rate(subject->gpu, is_cached ? RESOURCE_L2 : RESOURCE_MEMORY);
    profile.least_seconds = fmax(roofline_seconds(profile.peaks, profile.needed_bytes, profile.flops), LAUNCH_SECONDS);
    return profile;
}
