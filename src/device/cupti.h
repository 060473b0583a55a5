/* CUPTI's activity records, which give the GPU's own start and end of every kernel, copy and fill in the process. */
#ifndef LATHE_DEVICE_CUPTI_H
#define LATHE_DEVICE_CUPTI_H

#include "device/device.h"

bool cupti_load(Error *err);
/* Records the work that is queued from now on. Fails if a profiler holds CUPTI. */
bool cupti_begin(Error *err);
/* Once that work has finished: adds its intervals, by their start, and stops recording. `timeline` may be NULL. */
bool cupti_end(Arena *arena, Timeline *timeline, Error *err);

#endif
