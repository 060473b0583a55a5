/* --measure: the times of the original kernels, and the figures of the GPU. */
#include "fuse/analysis/analysis.h"
#include "fuse/stages/trials.h"

static void note_times(FusionRegion *region, Events sites, const ProgramRun *trial) {
    LIST_EACH (launch, region->launches)
        for (size_t id = 0; id < MIN(sites.count, MOST_SCOPES); id++)
            if (is_same_site(sites.items[id], (*launch)->event)) {
                (*launch)->measured_us = trial->times_us[id];
                (*launch)->registers = trial->registers[id];
                (*launch)->scale = 1; /* the time is for the size that ran */
            }
}

bool fusion_measure(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    TrialSetup setup;
    if (!trials_open(arena, &fusion->program, &setup, err))
        return false;

    if (!setup.nvcc)
        return fail(err, STATUS_BAD_INPUT,
                    "--measure needs an NVIDIA GPU and nvcc; without it, times are projected for %s",
                    reference_gpu.name);

    Events sites = {0};
    Strings paths = {0};
    FusedSources outputs = emit_timed_program(&fusion->application, &sites);
    LIST_EACH (output, outputs) {
        STRINGS_ADD(arena, &paths, trials_new_path(&setup, output->source->is_c ? ".c" : ".cu"));
        if (!file_write(paths.items[paths.count - 1], output->text.data, output->text.size_bytes, err))
            return false;
    }

    ProgramBuild timed = {paths, .contracts = true};
    if (!trials_build(&setup, &timed, 1, err))
        return false;
    const ProgramRun *trial = trials_run(&setup, timed.executable, "the program", TIME_AS_WRITTEN, err);
    if (!trials_check_original(trial, err))
        return false;

    fusion->is_measured = trial->device.is_gpu;
    if (fusion->is_measured)
        fusion->gpu = gpu_of(&trial->device);

    for (size_t i = 0; i < fusion->application.regions.count; i++) {
        note_times(fusion->application.regions.items[i], sites, trial);
        note_times(fusion->alternatives.items[i], sites, trial);
    }
    return true;
}
