/* Builds a case into the caches on a spare core, so that the runner which measures it finds the work done. */
#ifndef LATHE_TUNE_BUILD_AHEAD_H
#define LATHE_TUNE_BUILD_AHEAD_H

#include "runner/runner.h"

typedef enum {
    AHEAD_COMPILE, /* what Lathe's own compilers do; this needs no device */
    AHEAD_BUILD,   /* also what an OpenCL driver does for the case's launch shapes */
    AHEAD_LAUNCH,  /* also one launch, since only that shows which kernels a host function needs */
    AHEAD_CHECK,   /* the checks in place of that launch, since they build a traced kernel too */
} AheadDepth;

/* One thread's means of building. Start with `runner` NULL. */
typedef struct {
    const DeviceInfo *device;
    RunnerSettings settings;
    Runner *runner; /* opened once a driver is needed */
} AheadBuilder;

/* `dependencies` gets the files that were read, in the arena, also after a failure. */
bool build_ahead(Arena *arena, AheadBuilder *builder, const Case *subject, AheadDepth depth, Strings *dependencies,
                 Error *err);
void ahead_builder_close(AheadBuilder *builder);

#endif
