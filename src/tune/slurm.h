/* A search as Slurm jobs, for a machine that needs no device itself: an array of shards, and then one job that merges
 * their logs, races the finalists and writes the outputs. All must see the same folders. */
#ifndef LATHE_TUNE_SLURM_H
#define LATHE_TUNE_SLURM_H

#include "base/file.h"

typedef struct {
    Strings argv;           /* `lathe tune ...`, as the merging job runs it */
    Strings sbatch_options; /* the user's, such as --gpus=1 */
    const char *folder;     /* of the jobs' logs */
    unsigned job_count;
    void (*report)(const char *message);
} SlurmPlan;

/* How the merging job ended. */
typedef struct {
    int exit_code;
    Bytes output, errors;
} SlurmOutcome;

/* Waits for the jobs, and submits again those that were lost. Jobs outlive this process: the same plan, run again,
 * waits for those that are still queued. */
bool slurm_run(Arena *arena, const SlurmPlan *plan, SlurmOutcome *outcome, Error *err);

#endif
