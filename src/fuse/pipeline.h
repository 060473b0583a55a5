/* The order of the stages of `lathe fuse`. */
#ifndef LATHE_FUSE_PIPELINE_H
#define LATHE_FUSE_PIPELINE_H

#include <stdio.h>

#include "fuse/fusion.h"

typedef enum {
    FUSE_STAGE_METADATA,
    FUSE_STAGE_GRAPHS,
    FUSE_STAGE_SEARCH,
    FUSE_STAGE_CODE,
    FUSE_STAGE_VERIFY,
    FUSE_STAGE_COUNT
} FusionStage;

typedef struct {
    FusionStage from, until; /* the stages before `from` are read from their files */
    bool keeps_files;        /* of the stages that run */
    bool measures;           /* the original kernels, before the first stage */
    Strings new_paths;       /* for each source */
    FILE *output;            /* gets the report, piece by piece, since verifying takes long */
} Pipeline;

const char *stage_name(FusionStage stage);
/* Leaves its warnings in `fusion`, whether or not it succeeds. */
bool pipeline_run(Fusion *fusion, const Pipeline *pipeline, Error *err);

#endif
