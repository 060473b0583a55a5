/* A case's `tune` key, read and checked: the space, the goal, the strategy and the budget. */
#ifndef LATHE_TUNE_TUNING_H
#define LATHE_TUNE_TUNING_H

#include "case/case.h"
#include "device/device.h"
#include "tune/goal.h"
#include "tune/strategy/strategy.h"

typedef struct {
    Case subject; /* without the `tune` key */
    Space space;
    Case searched; /* the same, as the search runs it */
    Goal goal;
    const StrategyKind *strategy;
    uint64_t seed;
    /* The search ends at the first of these that it reaches. Infinity, and for the cost minus that, is never. */
    double most_evaluations, most_seconds, target_cost;
} Tuning;

/* Needs no device: checks the keys and reads the parameters. */
Tuning *tuning_read(Arena *arena, const Case *subject, Error *err);
/* Reads the rest, which may depend on the device. */
bool tuning_complete(Tuning *tuning, const Case *subject, const DeviceInfo *device, Error *err);
/* The same for a recording, whose space the caller has filled in and closed. */
bool tuning_read_search(Tuning *tuning, const Case *subject, Error *err);

#endif
