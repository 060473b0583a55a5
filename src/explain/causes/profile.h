/* A launch's counts, turned into demands on the GPU. */
#ifndef LATHE_EXPLAIN_CAUSES_PROFILE_H
#define LATHE_EXPLAIN_CAUSES_PROFILE_H

#include "explain/causes/projection.h"
#include "explain/count/count.h"

/* A launch, with all that is known of it. */
typedef struct {
    const Gpu *gpu;
    const Counts *counts; /* NULL where there is no PTX */
    const char *path;     /* of its source */
    LaunchShape shape;
    KernelUsage usage;
    int spill_bytes;         /* loaded and stored, by the assembler's report; negative if there is none */
    double measured_seconds; /* or 0 */
    double buffer_bytes;     /* of the buffers that its arguments point at */
} Subject;

/* The instructions of one source line that have run. */
typedef struct {
    SourceLoc loc;
    LIST(const Site *) sites;
} Line;

typedef struct {
    Subject subject;
    LIST(Line) lines;
    SourceLoc kernel_loc;

    Workload workload;
    Occupancy occupancy;
    unsigned block_threads;
    Demand spills; /* the part of the workload that is the assembler's spills */
    unsigned spill_bytes;

    double needed_bytes; /* each that the kernel uses, once */
    double flops;
    Resource arithmetic; /* the unit that those keep busy longest */
    Roofline peaks;
    double least_seconds;      /* for those bytes and operations */
    const char *hidden_access; /* the name of an instruction whose addresses are not known, or NULL */
} Profile;

/* How much longer the L2 cache takes over a stored byte than over a loaded one. */
#define STORE_SLOWDOWN 1.8

Profile make_profile(Arena *arena, const Subject *subject);

Demand traffic_demand(const Site *site, PtxSpace space);
/* The bytes of a region that cross to or from memory: in whole sectors, or only those that are used. */
double region_traffic(const Profile *profile, const Region *region, bool is_store, bool in_sectors);

#endif
