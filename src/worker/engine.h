/* What runs kernels: the open devices, and the jobs on them. */
#ifndef LATHE_WORKER_ENGINE_H
#define LATHE_WORKER_ENGINE_H

#include "base/channel.h"
#include "memory/device_state.h"

typedef struct {
    Language language;
    DeviceInfo info;
} ChosenDevice;

typedef struct Engine {
    Arena arena;
    DeviceChoice choice;
    const Channel *channel; /* to the process that enforces time limits, or NULL */
    bool owns_process;      /* no other code runs in this process, so standard output may be redirected */

    LIST(ChosenDevice) chosen; /* what `choice` has led to so far */
    DeviceState host;
    LIST(DeviceState *) devices;
    LIST(struct Job *) jobs;
    struct KeptAnswers *kept_answers;
    int check_lock; /* the device's lock while a job is checked, else -1 */
    bool is_broken; /* a kernel faulted, and the device may be of no more use to this process */
} Engine;

#endif
