/* Chooses the blocks to run. An even sample stands for all but the first and the last, which are often unlike the rest:
 * they have the edges, and the work under `if (i == 0)`. Those two stand only for themselves. */
#include "base/divisor.h"
#include "explain/count/machine.h"

enum { USUAL_WORK = 2500000, MOST_SAMPLED_BLOCKS = 2048, END_BLOCKS = 2 };
enum { MOST_BLOCK_WORK = 60000000 }; /* a few seconds */

/* Where the even sample has already cost this many times its share, the ends are left out. */
enum { MOST_OVERRUN = 4 };

bool reads_lost_stores(const Counts *counts) {
    LIST_EACH (region, counts->regions)
        if (region->is_followed && region->lost_stores)
            return true;
    return false;
}

/* One block */

/* The basic block that the last block spent most time in, by its branch if it has one. */
static const Site *hottest_site(const KernelCode *code) {
    const Site *hottest = NULL;
    double most_cycles = 0;
    EACH_SITE (site, code) {
        const Stretch *stretch = site->stretch;
        double cycles = (stretch->runs - stretch->earlier_runs) * stretch->cycles;
        if (cycles > most_cycles || (cycles && cycles == most_cycles && site == stretch->branch)) {
            hottest = site;
            most_cycles = cycles;
        }
    }
    return hottest;
}

static void count_block(Machine *machine, uint64_t index) {
    Counts *counts = machine->counts;
    move_to_block(machine, index);

    LIST_EACH (routine, counts->code->routines)
        for (size_t i = 0; i < (*routine)->flow.blocks.count; i++)
            (*routine)->stretches[i].earlier_runs = (*routine)->stretches[i].runs;
    double earlier_cycles = counts->path_cycles, earlier_misses = counts->path_misses;

    counts->sampled_blocks++;
    run_block(machine, MOST_BLOCK_WORK);

    double cycles = counts->path_cycles - earlier_cycles, misses = counts->path_misses - earlier_misses;
    if (cycles + misses * MISS_CYCLES <= counts->longest.cycles + counts->longest.misses * MISS_CYCLES)
        return;

    counts->longest.cycles = cycles;
    counts->longest.misses = misses;
    counts->longest.site = hottest_site(counts->code);
    for (size_t axis = 0; axis < 3; axis++)
        counts->longest.block[axis] = machine->block[axis];
}

/* From the sample to the launch */

static void scale_site(Site *site, double factor) {
    site->waits *= factor;
    site->wait_cycles *= factor;

    for (PtxSpace space = 0; space < PTX_SPACE_COUNT; space++) {
        Traffic *traffic = site->traffic[space];
        if (!traffic)
            continue;

        double *sums[] = {&traffic->requests, &traffic->lanes,       &traffic->units,   &traffic->least_units,
                          &traffic->lines,    &traffic->new_sectors, &traffic->repeats, &traffic->busiest};
        for (size_t i = 0; i < COUNT(sums); i++)
            *sums[i] *= factor;
    }
}

static void scale_stretch(Stretch *stretch, double factor) {
    stretch->runs *= factor;
    stretch->lanes *= factor;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        stretch->divergence.wasted.of[resource] *= factor;
}

static void scale_use(RegionUse *use, double factor) {
    use->lane_bytes *= factor;
    use->block_sectors *= factor;
    use->block_bytes *= factor;
    use->sample_sectors *= factor;
}

static void scale_counts(Counts *counts, double factor) {
    counts->path_cycles *= factor;
    counts->path_misses *= factor;
    EACH_SITE (site, counts->code)
        scale_site(site, factor);

    LIST_EACH (routine, counts->code->routines)
        for (size_t i = 0; i < (*routine)->flow.blocks.count; i++)
            scale_stretch(&(*routine)->stretches[i], factor);

    LIST_EACH (region, counts->regions)
        for (size_t i = 0; i < COUNT(region->uses); i++)
            scale_use(&region->uses[i], factor);
}

/* The sample */

/* Steps of the golden ratio spread any number of samples evenly, and come to each block once. They must also come to
 * each column of the grid. */
static uint64_t sampling_stride(uint64_t blocks, uint64_t columns) {
    uint64_t stride = (uint64_t)((double)blocks * 0.6180339887);
    while (greatest_common_divisor(blocks, stride) != 1 || greatest_common_divisor(columns, stride) != 1)
        stride++;
    return stride;
}

static bool must_stop(const Machine *machine, bool stops_at_lost_stores) {
    const Counts *counts = machine->counts;
    return machine->has_failed || counts->is_cut_short || (stops_at_lost_stores && reads_lost_stores(counts));
}

void run_sample(Machine *machine, double effort, bool stops_at_lost_stores) {
    Counts *counts = machine->counts;
    const uint32_t *grid = machine->shape->grid;
    uint64_t blocks = counts->blocks = (uint64_t)grid[0] * grid[1] * grid[2];
    if (!blocks)
        return;

    /* The first block of the sample lies inside the grid on each axis, since it may be the only one. */
    uint64_t index = ((uint64_t)(grid[2] / 2) * grid[1] + grid[1] / 2) * grid[0] + grid[0] / 2;
    uint64_t stride = sampling_stride(blocks, grid[0]), ends = blocks > END_BLOCKS ? END_BLOCKS : 0;
    double share = effort * USUAL_WORK;

    for (; counts->sampled_blocks < MIN(blocks - ends, MOST_SAMPLED_BLOCKS); index = (index + stride) % blocks) {
        if (ends && (index == 0 || index == blocks - 1))
            continue;

        count_block(machine, index);
        double next_work = (double)machine->work * (1 + 1.0 / (double)counts->sampled_blocks);
        if (must_stop(machine, stops_at_lost_stores) || (ends && next_work > share))
            break;
    }

    if (must_stop(machine, stops_at_lost_stores) || (double)machine->work > MOST_OVERRUN * share)
        ends = 0;
    counts->evenly_sampled_blocks = counts->sampled_blocks;
    scale_counts(counts, (double)(blocks - ends) / (double)counts->sampled_blocks);

    for (uint64_t end = 0; end < ends; end++)
        count_block(machine, end * (blocks - 1));
}
