/* The whole of `lathe fuse`, as stages that each leave a file for the user to edit:
 *
 *     source -> metadata.yaml -> ddg.dot, oeg.dot -> plan.yaml -> NAME.new.cu -> verification
 *
 * Every stage parses the source again, and checks what it reads against it. An edit can therefore forbid a fusion or
 * force a legal one, and can never permit an illegal one. */
#ifndef LATHE_FUSE_FUSION_H
#define LATHE_FUSE_FUSION_H

#include "fuse/emit/emit.h"

/* How to build and run the program. */
typedef struct {
    Strings paths;
    Strings flags;       /* -I, -D and the like: for the parser and the compiler */
    Strings build_flags; /* for the compiler alone */
    Strings arguments;
    double timeout_seconds;
} ProgramSpec;

typedef struct {
    Arena *arena;
    ProgramSpec program;
    const char *directory; /* of the stage files */
    GeneticSettings genetic;
    CostModel *model;
    size_t steps; /* of a time loop in one kernel; 0 leaves that to the projection */
    Gpu gpu;
    bool is_measured;
    Application application;
    LIST(FusionRegion *) alternatives; /* each region with the other number of steps, where there is a choice */
    Application *steady;               /* analysed again with steady integers, once a time loop needs that */
    FusionPlan plan;
    Strings warnings;
} Fusion;

/* Parses and analyses. */
bool fusion_open(Fusion *fusion, Error *err);
/* Makes the search problems, after the metadata and the graphs have been read. */
void fusion_pose_problems(Fusion *fusion);
void fusion_search(Fusion *fusion);
/* Adds passes of many steps to the plans of the loops that can have them, once the groups are chosen. */
void fusion_plan_time_loops(Fusion *fusion);
/* The new sources, once they have been seen to parse. */
bool fusion_generate(Fusion *fusion, FusedSources *outputs, Error *err);
#endif
