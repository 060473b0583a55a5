/* One pattern of a fusion's plan inside an application: its guards, and the running of its steps. */
#ifndef LATHE_APPLY_FUSED_PATTERN_H
#define LATHE_APPLY_FUSED_PATTERN_H

#include "base/map.h"
#include "capture/app.h"
#include "fuse/built/format/plan.h"

enum { AS_ORIGINAL = -1, MOST_GRAPHS = 8 };

typedef struct {
    Allocation memory;
    bool is_private;
} KnownAllocation;

typedef struct {
    Allocation memory;
    const void *borrower; /* the pattern that has taken it last */
} SpareBuffer;

/* What the patterns share in the one context that they run in. */
typedef struct {
    Arena arena;
    const ProgramPlan *plan;
    const char *folder;
    Map kernels;   /* AppKernel, by name */
    Map variables; /* Allocation, by the family of a kernel and the symbol */
    LIST(SpareBuffer) spares;
    /* Asking the driver about each array would delay every instance by microseconds. */
    LIST(KnownAllocation) allocations;
    uint64_t allocation_serial;
    /* Changes whenever something but the running pattern may have written to memory. */
    _Atomic uint64_t memory_epoch;
} FusionContext;

typedef struct {
    Place home, spare;
    bool is_bound, is_in_spare, is_private;
    /* Of a table, as last read. */
    char *contents;
    Place contents_place;
    uint64_t contents_epoch;
} BoundArray;

/* Which steps stand for a stretch, and in which form each. */
typedef struct {
    const StretchChoice *choice; /* NULL: its launches as they are */
    int *forms;                  /* by step; or AS_ORIGINAL */
} StretchSelection;

typedef struct {
    FusionContext *context;
    const FusedPattern *pattern;
    const KernelTally **kernels; /* by launch */
    ReplacementTally *tally;
    StretchSelection *selections; /* by stretch */
    bool is_ready, is_withdrawn;

    const AppLaunch *launches; /* that it is bound to */
    BoundArray *arrays;
    bool has_read_tables;      /* in binding them */
    char reason[REASON_BYTES]; /* why they do not fit */

    struct {
        Hash key;
        void *handle;
    } graphs[MOST_GRAPHS];
    size_t graph_count;
} PatternRun;

/* binding.c */

/* How many launches, from the first, have the pattern's kernels and shapes. */
size_t pattern_common_count(const PatternRun *run, const AppLaunch *launches, size_t count);
/* Finds the arrays of the pattern's first `count` launches. Returns whether the guards of those hold. */
bool pattern_bind(PatternRun *run, const AppLaunch *launches, size_t count);
/* Whether only calls of the driver can reach the arrays that are bound, and `copied` is in none of them. */
bool pattern_is_hidden(const PatternRun *run, Allocation copied);
bool pattern_decline(PatternRun *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* steps.c. All of these are for a pattern that is bound. */

/* Loads its kernels and finds its spare buffers. Returns false, with the reason, if they cannot be had or used. */
bool pattern_make_ready(PatternRun *run);
AppKernel *fusion_kernel(FusionContext *context, const AppQueue *queue, const char *name, Error *err);
/* With `waits`, the original launches are followed by the waits that the application made. */
bool run_originals(PatternRun *run, const AppQueue *queue, size_t first, size_t count, bool waits, Error *err);
bool run_step(PatternRun *run, const AppQueue *queue, const FusedStep *step, int form, bool waits, Error *err);
/* Copies the arrays that are in their spare buffers back. */
bool bring_arrays_home(PatternRun *run, const AppQueue *queue, Error *err);
bool run_stretch(PatternRun *run, const AppQueue *queue, const Stretch *stretch, StretchSelection selection,
                 Error *err);
bool run_pattern(PatternRun *run, const AppQueue *queue, Error *err);
/* Returns false, having queued nothing, if there is no graph for these arguments and none can be made. */
bool run_pattern_as_graph(PatternRun *run);

#endif
