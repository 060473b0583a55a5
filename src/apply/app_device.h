/* An application's queue as a device of the runner's, so that live cases run in its own context and on its own memory.
 */
#ifndef LATHE_APPLY_APP_DEVICE_H
#define LATHE_APPLY_APP_DEVICE_H

#include "capture/app.h"
#include "runner/live.h"

/* It stays open, and serves this queue until the next call. The caller holds the lock of the interception. */
LiveDevice app_device(const AppQueue *queue);
/* What the runner kept on the device has gone with its context. */
void app_device_forget(void);

static inline Memory app_memory(Allocation allocation) {
    return (Memory){.address = allocation.start.address, .size_bytes = allocation.size_bytes};
}

#endif
