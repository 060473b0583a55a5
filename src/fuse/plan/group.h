/* How a set of units becomes one kernel, or why it cannot.
 *
 * A thread runs every member at its point. An array that members write only at the point's own element lives in a
 * cell, a register that is stored at the end, if at all. Reading such an array at another point calls a version of
 * it: a function that runs the producers again at that point, or looks in a tile that the block has filled so. Since
 * blocks cannot wait for each other, no thread may read from memory what another stores: where one would, the group
 * stores into a second buffer instead. */
#ifndef LATHE_FUSE_PLAN_GROUP_H
#define LATHE_FUSE_PLAN_GROUP_H

#include "fuse/region/region.h"
#include "fuse/search/projection.h"

enum { BLOCK_THREADS = 256, MOST_OFFSETS = 250, OFFSET_ZERO = 0x808080 };

typedef struct {
    int low[AXES], high[AXES];
} OffsetBox;

typedef struct {
    uint32_t items[MOST_OFFSETS]; /* a byte for each axis */
    size_t count;
} Offsets;

/* Where, relative to a thread's own point, something is computed. */
typedef struct {
    OffsetBox anywhere, inside;
    bool is_moved;  /* to some other point */
    bool is_far;    /* which no constant offset gives */
    Offsets needed; /* inside: each is computed once, as the compiler merges equal work */
    double extra;   /* more evaluations for each point: in tiles, and far away */
    double copies;  /* of its code */
} Reach;

/* An array as it is after one of its writers. */
typedef struct {
    const Array *array;
    size_t writer;
    Reach reach;
    bool is_tiled, is_read_by_index, has_neighbour_reads;
} Version;

typedef enum { KEPT_IN_MEMORY, KEPT_IN_CELLS } Keeping;
typedef enum { STORED_NEVER, STORED_IN_LAST_STEP, STORED_ALWAYS } Storing;

typedef struct {
    Set writers;
    Keeping keeping;
    Storing storing;
    bool has_spare;
} Treatment;

/* The choices that leave the result the same. */
typedef struct {
    bool uses_tiles;
    int rows; /* points for each thread */
} Style;

typedef struct {
    const FusionRegion *region;
    Set units;
    Style style;
    const RegionLaunch *original; /* set if the group is just that launch, which then stays as it is */
    const FusionUnit *anchor;     /* a member that relies on its blocks, whose launch shape the kernel takes */
    Refusal refusal;
    Treatment *treatments; /* by array */
    Reach **reaches;       /* by unit */
    LIST(Version *) versions;
    int axes[AXES]; /* the point's axis for threadIdx.x, threadIdx.y and blockIdx.z */
    int free_axes;
    int block[2];
    int64_t shared_bytes;
    Workload workload;
    double time_us;
    size_t number; /* among the program's new kernels */
} FusedGroup;

typedef enum { READ_MEMORY, READ_CELL, READ_VERSION } ReadKind;

/* Returns false, with the reason in the group, if fusing is not proved safe. */
bool group_build(Arena *arena, const FusionRegion *region, Set units, Style style, FusedGroup *group);
/* `*version` is set for READ_VERSION. */
ReadKind read_kind(const FusedGroup *group, const FusionUnit *unit, const ArrayAccess *load, Version **version);

int tile_extent(const FusedGroup *group, const Version *version, int axis);
bool is_written_inside(const FusedGroup *group, const Array *array, size_t end);
/* Facts under which the unit does nothing outside the anchor's launch; false if it does. */
bool lies_within_anchor(const FusedGroup *group, const FusionUnit *unit, Polys *facts);
void offsets_add(Offsets *into, const Offsets *from, const int *shift);

/* features.c: what the group does beyond running its members, in a few words each. */
Strings group_features(Arena *arena, const FusedGroup *group);
bool has_whole_launches(const FusedGroup *group);
/* Of the unit's device function. */
const char *member_name(Arena *arena, const FusionUnit *unit);

/* cost.c */
typedef struct {
    const FusionRegion *region;
    const Gpu *gpu;
    CostModel *model;
    struct Traffic *traffic; /* [unit * arrays.count + array] */
    Workload *launch_workloads;
    double *launch_us; /* projected, whether or not there is a measured time */
} Pricer;

Pricer pricer_new(Arena *arena, const FusionRegion *region, const Gpu *gpu, CostModel *model);
/* Builds the group in the given style, or with NULL in the one that is projected fastest, and sets its time. */
bool group_price(Arena *arena, const Pricer *pricer, Set units, const Style *style, FusedGroup *group);
/* The region's search problem. The pricer must outlive it. */
Problem region_problem(Arena *arena, Pricer *pricer);

#endif
