/* The best parameters that have been found for a suite's kernels, by device and size. */
#ifndef LATHE_BENCH_TUNED_H
#define LATHE_BENCH_TUNED_H

#include "bench/suite.h"
#include "device/device.h"

enum { TUNED_FORMAT = 1 };

typedef struct {
    const SuiteKernel *kernel;
    const DeviceInfo *device;
    const Size *size;
} TunedKey;

/* The file's entries: none if it does not exist, and NULL after an error. */
json_t *tuned_read(Arena *arena, const char *path, Error *err);
/* A mapping from each parameter to its value as text, or NULL. `entries` may be NULL. */
json_t *tuned_find(const json_t *entries, TunedKey key);
/* Adds an entry to the file, or replaces the one with this key. */
bool tuned_record(Arena *arena, const char *path, TunedKey key, json_t *parameters, Error *err);

#endif
