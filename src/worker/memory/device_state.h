/* An open device, with all that stays on it from one case to the next. The host is a station too, so that references
 * and copies that do not fit on a device need no code of their own. */
#ifndef LATHE_WORKER_MEMORY_DEVICE_STATE_H
#define LATHE_WORKER_MEMORY_DEVICE_STATE_H

#include "device/device.h"

enum { MOST_STREAMS = 8, CHUNK_BYTES = 4 << 20 };

typedef struct Station {
    Arena arena;
    Device *device;
    struct Station *host;    /* the host's own is itself */
    struct Allocation *pool; /* buffers in use, and idle ones that a later case may want */
    char *chunks;            /* MOST_STREAMS chunks of host memory for transfers, made when first needed */
    Memory flush;            /* as large as the cache, made when first needed */
    bool use_helpers;        /* whether large buffers are made and checked by kernels */
    struct Helpers *helpers; /* those kernels, loaded when first needed */
} Station;

/* Calls an entry of the station's back end. */
#define ON_DEVICE(station, entry, ...) (station)->device->backend->entry((station)->device, __VA_ARGS__)

/* Memory from malloc, behind the device interface. It launches nothing. */
extern const Backend host_backend;

static inline bool station_is_host(const Station *station) {
    return station->host == station;
}

#endif
