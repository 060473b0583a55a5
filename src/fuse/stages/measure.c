/* --measure: the times of the original kernels, and the figures of the GPU. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/stages/trials.h"

static const double usable_bandwidth = 0.9; /* of the memory's rated one */

/* The metadata has only these figures, so the rest are the reference GPU's whether or not it is read back. */
static DeviceInfo device_for_metadata(const DeviceInfo *real) {
    DeviceInfo device = reference_gpu;
    memcpy(device.name, real->name, sizeof device.name);
    device.multiprocessors = real->multiprocessors;
    device.clock_mhz = real->clock_mhz;
    device.memory_bytes_per_second = usable_bandwidth * real->memory_bytes_per_second;
    device.l2_bytes = real->l2_bytes;
    device.multiprocessor_registers = real->multiprocessor_registers;
    device.multiprocessor_shared_bytes = real->multiprocessor_shared_bytes;
    return device;
}

static const char *without_blanks(Arena *arena, const char *text) {
    return text ? replace_all(arena, text, " ", "") : NULL;
}

/* NULL for a copy, for a kernel that never ran, and for one that cannot be told from others of its name. */
static const KernelTally *tally_of(Arena *arena, const Ledger *ledger, const Event *launch) {
    if (launch->node->kind != NODE_LAUNCH)
        return NULL;

    const char *spelling = without_blanks(arena, kernel_spelling(arena, launch));
    LIST(const KernelTally *) namesakes = {0}, exact = {0};
    for (const KernelTally *tally = ledger->kernels; tally < ledger->kernels + ledger->kernel_count; tally++) {
        const char *name = without_blanks(arena, tally_name(ledger, tally));
        if (!tally->timed_count || !equal(arena_copy(arena, name, strcspn(name, "<(")), launch->kernel->full_name))
            continue;

        LIST_PUSH(arena, namesakes, tally);
        if (equal(name, spelling))
            LIST_PUSH(arena, exact, tally);
    }

    if (exact.count == 1)
        return exact.items[0];
    return namesakes.count == 1 ? namesakes.items[0] : NULL;
}

static double mean_points(const Fusion *fusion, const Function *kernel) {
    double points = 0, count = 0;
    LIST_EACH (region, fusion->application.regions)
        LIST_EACH (launch, (*region)->launches)
            if ((*launch)->event->kernel == kernel) {
                points += launch_points(*region, *launch);
                count++;
            }
    return count ? points / count : 0;
}

/* A kernel has one mean time, which its launches share by their sizes. */
static void note_times(Fusion *fusion, FusionRegion *region, const Ledger *ledger) {
    LIST_EACH (each, region->launches) {
        RegionLaunch *launch = *each;
        const KernelTally *tally = tally_of(fusion->arena, ledger, launch->event);
        if (!tally)
            continue;

        double mean_us = 1e-3 * (double)tally->total_ns / (double)tally->timed_count;
        double points = mean_points(fusion, launch->event->kernel);
        launch->measured_us = fusion->gpu.launch_us + mean_us * (points ? launch_points(region, launch) / points : 1);
        launch->registers = tally->registers;
        launch->scale = 1; /* the time is for the size that ran */
    }
}

bool fusion_measure(Fusion *fusion, Error *err) {
    TrialSetup setup;
    if (!trials_open(fusion->arena, &fusion->program, &setup, err))
        return false;
    if (!trials_use_nvcc(&setup))
        return fail(err, STATUS_BAD_INPUT,
                    "--measure needs an NVIDIA GPU and nvcc; without it, times are projected for %s",
                    reference_gpu.name);

    ProgramBuild original = {fusion->program.paths, .contracts = true, .is_plain = true};
    if (!trials_build(&setup, &original, 1, err))
        return false;
    const ProgramRun *trial = trials_run(&setup, original.executable, "the program", RUN_TIMING_KERNELS, err);
    if (!trials_check_original(trial, err))
        return false;

    Strings failures = ledger_notes(fusion->arena, trial->ledger, NOTE_FAILED);
    if (failures.count)
        return fail(err, STATUS_BAD_INPUT, "%s", failures.items[0]);

    DeviceInfo device = device_for_metadata(&setup.device);
    fusion->gpu = gpu_of(&device);
    fusion->is_measured = true;
    for (size_t i = 0; i < fusion->application.regions.count; i++) {
        note_times(fusion, fusion->application.regions.items[i], trial->ledger);
        note_times(fusion, fusion->alternatives.items[i], trial->ledger);
    }
    return true;
}
