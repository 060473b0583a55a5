/* An open device, with all that stays on it from one case to the next. The host is a device too, so that references
 * and copies that do not fit on a device need no code of their own. */
#ifndef LATHE_MEMORY_DEVICE_STATE_H
#define LATHE_MEMORY_DEVICE_STATE_H

#include "device/device.h"

enum { MOST_STREAMS = 8, CHUNK_BYTES = 4 << 20 };

typedef struct DeviceState {
    Arena arena;
    Device *device;
    struct DeviceState *host;     /* the host's own is itself */
    struct DeviceState *pins_for; /* of the host: while this is set, large allocations are pinned for that GPU */
    struct Allocation *pool;      /* buffers in use, and idle ones that a later case may want */
    char *chunks;                 /* MOST_STREAMS chunks of host memory for transfers, made when first needed */
    Memory flush;                 /* as large as the cache, made when first needed */
    bool use_helpers;             /* whether large buffers are made and checked by kernels */
    struct Helpers *helpers;      /* those kernels, loaded when first needed */
} DeviceState;

/* Calls an entry of the device's back end. */
#define ON_DEVICE(device_state, entry, ...) (device_state)->device->backend->entry((device_state)->device, __VA_ARGS__)

static inline bool is_host_memory(const DeviceState *device_state) {
    return device_state->host == device_state;
}

#endif
