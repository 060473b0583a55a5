/* Counts what a launch does, by running a sample of its blocks on the host, a warp at a time. */
#ifndef LATHE_EXPLAIN_COUNT_COUNT_H
#define LATHE_EXPLAIN_COUNT_COUNT_H

#include "device/device.h"
#include "explain/code/kernel.h"
#include "explain/count/region.h"
#include "translate/trace/trace.h"

typedef struct {
    const char *ptx;
    const PtxModule *module;
    const PtxFunction *kernel;
    LaunchShape shape;
    Bytes *arguments;    /* for each of the kernel's parameters */
    size_t *local_bytes; /* for each: the size of a __local parameter, or 0 */
    Regions regions;     /* the variables that it lacks are as the PTX has them */
    double effort;       /* 1 is a fifth of a second or so; one block is always counted */
} CountRequest;

/* The counts stand in the code's sites and basic blocks, and in the regions. They are scaled to the whole launch. */
typedef struct {
    KernelCode *code;
    Regions regions;
    uint64_t blocks, sampled_blocks;
    uint64_t evenly_sampled_blocks;  /* all but the first and the last of the grid */
    double path_cycles, path_misses; /* of each block's slowest warps, from barrier to barrier */
    struct {
        double cycles, misses;
        uint32_t block[3];
        const Site *site; /* in the basic block that it spends most time in, or NULL */
    } longest;            /* of those blocks */

    bool is_cut_short;                    /* a block was too long to be followed to its end */
    bool left_a_wait;                     /* a loop that waits for a block outside the sample was ended */
    const Site *stray_store, *stray_load; /* the first outside all regions, or NULL */
    const Site *stray_shared_store;
} Counts;

bool count_launch(Arena *arena, const CountRequest *request, Counts *counts, Error *err);

typedef struct {
    bool keeps_values;   /* all that is stored is worked out. Otherwise no two stores seem to write the same */
    uint8_t shared_fill; /* each byte of shared memory starts as this */
} TraceOptions;

typedef struct {
    LaunchTrace trace;
    Counts counts; /* only the code, the blocks, how the run ended, and what the regions' pages hold */

    const Site *partial_barrier; /* the first that some threads of a block ended without reaching, or NULL */
    unsigned waiting_threads;    /* at that barrier */

    const char *obstacle;     /* why the trace may lack something that orders accesses, or NULL */
    bool has_guesses;         /* a value that was needed could not be worked out */
    bool follows_lost_stores; /* an address or a branch may depend on values that were not kept */
} Recording;

/* Runs a few blocks, and records their accesses and barriers in place of counting them. */
bool trace_launch(Arena *arena, const CountRequest *request, const TraceOptions *options, Recording *recording,
                  Error *err);

#endif
