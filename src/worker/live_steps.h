/* Steps that the program around the engine queues itself: see runner/live.h. */
#ifndef LATHE_WORKER_LIVE_STEPS_H
#define LATHE_WORKER_LIVE_STEPS_H

#include "base/error.h"

typedef struct {
    size_t count;
    bool (*enqueue)(void *context, size_t step, Error *err);
    void *context;
} LiveSteps;

#endif
