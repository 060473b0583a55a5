/* What live.c and live_check.c share. */
#ifndef LATHE_RUNNER_LIVE_STATE_H
#define LATHE_RUNNER_LIVE_STATE_H

#include "memory/buffer.h"
#include "runner/live.h"

typedef enum { LIVE_OWN_DATA, LIVE_STIRRED_DATA, LIVE_DATA_KINDS } LiveData;

/* What the original leaves in one array. */
typedef struct {
    uint64_t checksum;
    bool varies;
    MemorySpan values; /* of unordered floats */
    double spread;     /* how far its other runs were from those */
} LiveAnswer;

struct LiveCase {
    Arena *arena;
    LiveDevice device;
    LiveSubject subject;
    Buffers buffers;                      /* by array */
    LiveAnswer *answers[LIVE_DATA_KINDS]; /* by array */
};

/* Restores the arrays with this kind of data, runs the steps and waits for them. */
bool live_case_run(LiveCase *live, LiveSteps steps, LiveData data, Error *err);

#endif
