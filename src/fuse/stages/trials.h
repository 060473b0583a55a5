/* Builds the user's program and runs it under Lathe's hooks, for measure.c and verify.c. */
#ifndef LATHE_FUSE_STAGES_TRIALS_H
#define LATHE_FUSE_STAGES_TRIALS_H

#include "base/process.h"
#include "capture/ledger.h"
#include "fuse/stages/stages.h"

typedef enum {
    RUN_CHECKED,       /* probe.cuh has each region checked, and logs what reaches the host */
    RUN_RACED,         /* it has each new kernel timed against the launches that it replaces */
    RUN_TIMING_KERNELS /* the ledger gets the time of each kernel, as for `lathe capture --list` */
} RunKind;

typedef struct {
    Arena *arena;
    const ProgramSpec *program;
    DeviceInfo device;
    const char *directory;
    Strings environment; /* for every run */
    int files;
} TrialSetup;

typedef struct {
    Strings paths;
    bool contracts; /* multiplies and adds */
    bool is_plain;  /* without probe.cuh */
    const char *executable;
} ProgramBuild;

/* What the runner found in one array, after one run of a region. */
typedef struct {
    const char *verdict; /* as in probe_calls.h */
    const char *array;
    Strings kernels; /* the numbers of the region's new kernels */
} ArrayCheck;

/* Sums over the runs of its region that were timed. */
typedef struct {
    int kernel, count;
    double original_seconds, fused_seconds;
} KernelRace;

typedef struct {
    Outcome outcome;
    const Ledger *ledger;
    Strings copies; /* each: bytes, hash, magnitude as floats, magnitude as doubles */
    LIST(ArrayCheck) checks;
    LIST(KernelRace) races;
} ProgramRun;

bool trials_open(Arena *arena, const ProgramSpec *program, TrialSetup *setup, Error *err);
/* Whether nvcc builds the programs, and not `lathe cc`. */
bool trials_use_nvcc(const TrialSetup *setup);
/* A new name in the temporary folder. */
const char *trials_new_path(TrialSetup *setup, const char *extension);
bool trials_build(TrialSetup *setup, ProgramBuild *builds, size_t count, Error *err);
/* `what` names the program in messages. */
ProgramRun *trials_run(TrialSetup *setup, const char *executable, const char *what, RunKind kind, Error *err);
/* Fails if `trial` is NULL, or if the original program did. */
bool trials_check_original(const ProgramRun *trial, Error *err);
const char *end_of_output(Bytes text);

#endif
