/* A live case is one whose buffers and steps are those of a running program, so it needs no files and is run inside
 * that program. The program's own steps are its reference. Others that should do the same are checked against them for
 * the same bits, and timed beside them. Each list of steps is a job of the worker's, which restores the buffers, varies
 * their values, sums them and takes the samples as it does for any case. */
#ifndef LATHE_RUNNER_LIVE_H
#define LATHE_RUNNER_LIVE_H

#include "device/device.h"
#include "worker/live_steps.h"

typedef struct {
    const char *name;
    Memory memory;
    size_t float_bytes; /* the size of its elements if they are floats; else 0 */
    /* Atomics write it, so the program's own results may vary. Others' floats may then be as far from those as they are
     * from each other, or off by this share. */
    bool is_unordered;
    double unordered_share;
} LiveArray;

typedef struct {
    LIST(LiveArray) arrays; /* at least all that any steps write */
    LiveSteps original;
    bool may_be_stirred;   /* no address depends on a float, so a check may change the floats */
    bool may_save_on_host; /* if the device has no room for a copy of the arrays. Every run is then slow */
} LiveSubject;

/* From the best to the worst. */
typedef enum {
    LIVE_SAME,
    LIVE_CLOSE,  /* an unordered array, within what LiveArray allows */
    LIVE_VARIES, /* the original itself gives other bits each time, so nothing can be said */
    LIVE_DIFFERS,
} LiveVerdict;

typedef struct {
    double seconds;       /* on the host's clock, from before the first step is queued until the last has ended */
    double *step_seconds; /* if asked for, instead: of each step by itself, after those before it */
} LiveTime;

typedef struct {
    struct Engine *engine;
    struct DeviceState *state;
} LiveDevice;

typedef struct LiveCase LiveCase;

/* For a device that the program has opened. It is never closed. */
LiveDevice live_device_open(Device *device);

/* Saves the arrays. The case lives in the arena. Every call below may leave other data in the arrays. */
LiveCase *live_case_open(Arena *arena, LiveDevice device, const LiveSubject *subject, Error *err);
/* Gives the arrays back the data that they had when the case was opened. */
bool live_case_restore(LiveCase *live, Error *err);
/* The lists take turns. A time is the least of its samples, since other work on the machine only ever adds to one. */
bool live_case_time(LiveCase *live, const LiveSteps *lists, size_t count, bool times_each_step, LiveTime *times,
                    Error *err);
/* One sample of steps that do the program's real work, and so can run only once. */
bool live_time_once(LiveDevice device, LiveSteps steps, double *seconds, Error *err);

/* live_check.c */

/* Runs the original, and keeps what the two functions below compare with. */
bool live_case_expect(LiveCase *live, Error *err);
/* Runs the steps on the program's data, and on stirred data if the subject allows. The verdict is the worst array's. */
bool live_case_check(LiveCase *live, LiveSteps steps, LiveVerdict *verdict, Error *err);
/* For steps that the caller has run on the restored arrays, and that have left array `index` in `memory`. */
bool live_case_judge(LiveCase *live, size_t index, Memory memory, LiveVerdict *verdict, Error *err);

#endif
