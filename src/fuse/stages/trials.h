/* Building and running the user's program with probe.cuh, for measure.c and verify.c. */
#ifndef LATHE_FUSE_STAGES_TRIALS_H
#define LATHE_FUSE_STAGES_TRIALS_H

#include "base/process.h"
#include "fuse/stages/stages.h"

enum { MOST_SCOPES = 1024 }; /* as in probe.cuh */

typedef enum { LOG_COPIES, TIME_AS_WRITTEN, TIME_UNFUSED } ProbeMode;

typedef struct {
    Arena *arena;
    const ProgramSpec *program;
    const char *directory, *nvcc;
    int files;
} TrialSetup;

typedef struct {
    Strings paths;
    bool contracts; /* multiplies and adds */
    const char *executable, *log;
    pid_t compiler;
} ProgramBuild;

/* What comparison.cuh found in one array, after one run of a region. */
typedef struct {
    const char *verdict; /* same, close, varies, differs or unknown */
    const char *array;
    double size_bytes;
    Strings kernels; /* the numbers of the region's new kernels */
} ArrayCheck;

typedef struct {
    Outcome outcome;
    Strings copies; /* each: bytes, hash, magnitude as floats, magnitude as doubles */
    LIST(ArrayCheck) checks;
    DeviceInfo device;            /* zeroed unless something was timed */
    double times_us[MOST_SCOPES]; /* 0 for a scope that never ran */
    int registers[MOST_SCOPES];
} ProgramRun;

bool trials_open(Arena *arena, const ProgramSpec *program, TrialSetup *setup, Error *err);
/* A new name in the temporary folder. */
const char *trials_new_path(TrialSetup *setup, const char *extension);
bool trials_build(TrialSetup *setup, ProgramBuild *builds, size_t count, Error *err);
/* `what` names the program in messages. */
ProgramRun *trials_run(TrialSetup *setup, const char *executable, const char *what, ProbeMode mode, Error *err);
/* Fails if `trial` is NULL, or if the original program did. */
bool trials_check_original(const ProgramRun *trial, Error *err);
const char *end_of_output(Bytes text);

#endif
