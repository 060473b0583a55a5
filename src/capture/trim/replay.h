/* Replays a captured launch, or the steps of a sequence in their order, with some pages of its memory overwritten, and
 * says whether the result is still the captured one. Memory is compared by a checksum of each page, which the device
 * computes. */
#ifndef LATHE_CAPTURE_TRIM_REPLAY_H
#define LATHE_CAPTURE_TRIM_REPLAY_H

#include "capture/captured_case.h"
#include "compile/compile.h"

enum { TRIM_PAGE_BYTES = 4096 };

/* One buffer. Its pages count from its start. */
typedef struct {
    const CapturedBuffer *buffer;
    Memory memory;
    char *before;
    size_t first_page, page_count; /* in the replay's arrays */
} ReplayPiece;

typedef struct {
    const char *source;
    Program program;
    Module *module;
} ReplayModule;

typedef struct {
    Arena *arena;
    Device *device;
    Kernel *sums_kernel;
    const CapturedCase *captured;
    LIST(ReplayModule) modules;
    Kernel **kernels; /* for each step */
    LIST(ReplayPiece) pieces;
    Memory device_sums;

    size_t page_count;
    bool *is_dropped;                   /* the caller's: these pages get the fill pattern */
    bool *was_changed;                  /* by the captured launch; a search adds those that it writes to no effect */
    short *held;                        /* what each page holds now: a fill pattern, or one of the values in replay.c */
    uint32_t *before_sums, *after_sums; /* as captured */
    uint32_t *start_sums, *end_sums;    /* of the latest trial */
} Replay;

/* `replay` has its first four fields set. All that it holds is released with the arena. */
bool replay_open(Replay *replay, Error *err);
/* Gives dropped pages the pattern, and all others their captured bytes. */
bool replay_reset(Replay *replay, uint8_t pattern, Error *err);
/* Resets and launches. `agrees` says whether the dropped pages were left alone and all others came out as captured. */
bool replay_try(Replay *replay, uint8_t pattern, bool *agrees, Error *err);
/* The same, but it looks only at the pages that the launch is known to write. */
bool replay_try_quickly(Replay *replay, uint8_t pattern, bool *agrees, Error *err);

#endif
