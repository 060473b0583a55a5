/* When each stage of a pass runs, and what stays in registers.
 *
 * A tile streams along z, and in each iteration every stage of every step computes one plane, `lag` planes behind the
 * iteration's own. A value is a field as it is loaded, or as one stage leaves it. Its planes pass through a window of
 * registers, in which a plane's age is the number of iterations since it was made. */
#ifndef LATHE_FUSE_DEEP_SCHEDULE_H
#define LATHE_FUSE_DEEP_SCHEDULE_H

#include "fuse/deep/step.h"

enum { WARP_LANES = 32, MOST_SHARED_BYTES = 48 << 10 };

/* A resident tile does not stream. It has no lags, and a single plane whose rows are those of z. In a volume each warp
 * has one y, so that the next y is as many rows away as a thread holds. */
typedef enum { TILE_INTERIOR, TILE_EDGE, TILE_RESIDENT } TileKind;

typedef struct {
    size_t field, number;
    bool is_loaded, is_needed;
    int lag, oldest_age;
    int below[DEEP_AXES], above[DEEP_AXES]; /* how far beyond the tile's results it must be right */
} DeepValue;

typedef struct {
    DeepValue *value;
    size_t field;                   /* its role for the stage */
    DeepOffset read_offset, offset; /* as the stage has it, and within the tile */
    int age;
} DeepUse;

typedef struct {
    const DeepStage *stage;
    int step, lag;
    bool is_needed;
    LIST(DeepUse) uses;
    LIST(DeepValue *) results;
} DeepCall;

/* A plane whose rows the warps pass to each other through shared memory. */
typedef struct {
    const DeepValue *value;
    int age;
    int below, above; /* rows */
} DeepExchange;

typedef struct {
    const DeepStep *step;
    TileKind kind;
    bool is_interior;
    int resident_rows;
    LIST(DeepValue *) values;
    LIST(DeepCall) calls;
    LIST(DeepExchange) exchanges;
    DeepValue **outputs;                    /* by role after the pass; NULL for a field that never changes */
    int below[DEEP_AXES], above[DEEP_AXES]; /* the halo */
    int lead, trail;                        /* iterations before the first plane of results, and after the last */
} DeepSchedule;

DeepSchedule deep_schedule(Arena *arena, const DeepStep *step, int depth, TileKind kind);
DeepSchedule deep_resident_schedule(Arena *arena, const DeepStep *step, DeepShare share);

/* The tile's useful size is not positive if the halo fills it. */
LatheTileShape deep_tile_shape(const DeepSchedule *schedule, DeepShare share, int warps);
/* How many of a thread's rows other warps read. */
int deep_exchanged_rows(const DeepExchange *exchange, DeepShare share);
/* For one buffer of each exchange. */
int deep_exchange_bytes(const DeepSchedule *schedule, DeepShare share, int warps);
/* The number of iterations that the loop is unrolled by, and that loads run ahead by. */
int deep_unrolling(const DeepStep *step);
int deep_prefetch(const DeepStep *step);

#endif
