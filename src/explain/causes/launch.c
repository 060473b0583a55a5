/* Causes in the launch's shape and the kernel's resources. Most are blamed on the kernel's own line. */
#include <math.h>

#include "explain/causes/cause.h"

enum { USUAL_BLOCK_THREADS = 256, SMALL_BLOCK_THREADS = 128, REGISTER_UNIT = 8 };

static void find_spills(Search *search) {
    const Profile *profile = search->profile;
    const KernelUsage *usage = &profile->subject.usage;
    if (!profile->spill_bytes)
        return;

    Cause cause = {"spill", profile->kernel_loc, .remedy.saved = profile->spills};
    if (profile->subject.counts)
        cause.evidence =
            arena_format(search->arena, "%d registers are too few: the code has %u bytes of spill loads and stores",
                         usage->registers, profile->spill_bytes);
    else
        cause.evidence = arena_format(search->arena, "each thread has %u bytes of spills or arrays in local memory",
                                      profile->spill_bytes);

    cause.advice = usage->registers < MOST_THREAD_REGISTERS
                       ? "allow more registers, by fewer blocks in __launch_bounds__ or a higher -maxrregcount"
                       : "keep fewer values at once, as with a smaller tile for each thread";
    LIST_PUSH(search->arena, search->causes, cause);
}

static void find_small_blocks(Search *search) {
    const Profile *profile = search->profile;
    const Occupancy *occupancy = &profile->occupancy;
    double threads = profile->block_threads, resident_threads = threads * profile->workload.resident_blocks;
    bool is_held_by_count = equal(occupancy->limited_by, "blocks") || equal(occupancy->limited_by, "threads");

    Cause cause = {"occupancy", profile->kernel_loc, .remedy.block_growth = USUAL_BLOCK_THREADS / threads};
    if (is_held_by_count)
        cause.remedy.overlap = (double)occupancy->most_warps * LANES / resident_threads;

    double idle_share = 1 - threads / (ceil(threads / LANES) * LANES);
    for (Resource resource = 0; resource <= RESOURCE_L1; resource++)
        cause.remedy.saved.of[resource] = idle_share * profile->workload.demand.of[resource];

    const char *effect = "starting each takes a time of its own";
    if (resident_threads < occupancy->most_warps * LANES)
        effect = arena_format(search->arena, "a multiprocessor runs %.0f threads of %u", resident_threads,
                              occupancy->most_warps * LANES);
    cause.evidence = arena_format(search->arena, "there are %.0f blocks of only %u threads, and %s",
                                  profile->workload.blocks, profile->block_threads, effect);
    cause.advice = "launch blocks of 128 or 256 threads";
    LIST_PUSH(search->arena, search->causes, cause);
}

static void find_low_occupancy(Search *search) {
    const Profile *profile = search->profile;
    const Subject *subject = &profile->subject;
    const Occupancy *occupancy = &profile->occupancy;
    const DeviceInfo *device = &subject->gpu->device;
    Arena *arena = search->arena;

    unsigned block_warps = CEIL_DIV(profile->block_threads, LANES);
    double wanted = fmin(floor((double)occupancy->most_warps / block_warps),
                         ceil(profile->workload.blocks / device->multiprocessors));
    const char *reason;
    Cause cause = {"occupancy", profile->kernel_loc};

    if (equal(occupancy->limited_by, "registers")) {
        wanted = fmin(wanted, 2 * occupancy->blocks);
        unsigned registers = (unsigned)(device->multiprocessor_registers / (wanted * block_warps * LANES));
        reason = arena_format(arena, "%d registers for each thread", subject->usage.registers);
        cause.advice =
            arena_format(arena, "get by with %u registers, as __launch_bounds__(%u, %.0f) demands, if that spills none",
                         registers / REGISTER_UNIT * REGISTER_UNIT, profile->block_threads, wanted);
    } else if (equal(occupancy->limited_by, "shared memory")) {
        uint64_t used_bytes = (uint64_t)MAX(subject->usage.static_shared_bytes, 0) + subject->shape.shared_bytes;
        uint64_t allowed_kib = (uint64_t)((double)device->multiprocessor_shared_bytes / wanted / 1024) - 1;
        reason = arena_format(arena, "%s of shared memory for each block", format_bytes(arena, used_bytes));
        cause.advice =
            arena_format(arena, "use less shared memory, or share it among more threads; %s would let %.0f blocks fit",
                         format_bytes(arena, allowed_kib << 10), wanted);
    } else {
        return;
    }

    cause.remedy.overlap = wanted / occupancy->blocks;
    cause.evidence = arena_format(arena, "with %s, a multiprocessor holds %u warps of %u, too few to hide latency",
                                  reason, occupancy->warps, occupancy->most_warps);
    LIST_PUSH(arena, search->causes, cause);
}

static void find_uneven_grid(Search *search) {
    const Profile *profile = search->profile;
    double multiprocessors = profile->subject.gpu->device.multiprocessors, blocks = profile->workload.blocks;
    double wave = multiprocessors * profile->workload.resident_blocks;
    bool is_small = blocks < multiprocessors || (blocks <= wave / 2 && 2 * profile->block_threads <= LANES * LANES);
    Arena *arena = search->arena;

    Cause cause = {is_small ? "small-grid" : "tail", profile->kernel_loc, .remedy.balances = true};
    if (is_small) {
        cause.evidence =
            arena_format(arena, "the grid has %.0f block%s, and the %.0f multiprocessors have room for %.0f", blocks,
                         blocks == 1 ? "" : "s", multiprocessors, wave);
        cause.advice = arena_format(arena, "split the work among more blocks, about %.0f", wave);
    } else {
        double round = blocks > wave ? wave : multiprocessors, last = fmod(blocks, round);
        if (!last)
            return;
        cause.evidence = arena_format(arena, "%.0f blocks run in waves of %.0f, and the last wave has only %.0f",
                                      blocks, round, last);
        cause.advice =
            arena_format(arena, "deal the work out to %.0f blocks, or to many more and smaller ones", blocks - last);
    }
    LIST_PUSH(arena, search->causes, cause);
}

static void find_slow_block(Search *search) {
    const Profile *profile = search->profile;
    const Counts *counts = profile->subject.counts;
    if (!profile->workload.longest_cycles || !counts->longest.site)
        return;

    const uint32_t *block = counts->longest.block;
    Cause cause = {"imbalance", counts->longest.site->loc, .remedy.evens_blocks = true};
    cause.evidence =
        arena_format(search->arena, "block (%u, %u, %u) runs %.0f times as long as the average, mostly here", block[0],
                     block[1], block[2], counts->longest.cycles / profile->workload.path_cycles);
    cause.advice = "share that work out among many threads and blocks";
    LIST_PUSH(search->arena, search->causes, cause);
}

void find_launch_causes(Search *search) {
    const Profile *profile = search->profile;
    find_spills(search);
    find_uneven_grid(search);
    find_slow_block(search);

    if (!profile->occupancy.blocks)
        return;
    if (profile->block_threads < SMALL_BLOCK_THREADS && profile->workload.blocks > 1)
        find_small_blocks(search);
    if (2 * profile->occupancy.warps <= profile->occupancy.most_warps)
        find_low_occupancy(search);
}
