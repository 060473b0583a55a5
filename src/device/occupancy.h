/* How many blocks fit on a multiprocessor, worked out with no GPU at hand. */
#ifndef LATHE_DEVICE_OCCUPANCY_H
#define LATHE_DEVICE_OCCUPANCY_H

#include "device/device.h"

typedef struct {
    unsigned blocks, warps, most_warps;
    const char *limited_by; /* "threads", "blocks", "registers" or "shared memory" */
} Occupancy;

/* A stand-in for a GPU of an architecture such as "sm_90a". Its limits stay 0 if the architecture is not known here. */
bool device_of_arch(const char *arch, DeviceInfo *info, Error *err);
/* False if the device's limits or the kernel's registers are unknown. */
bool occupancy_of(const DeviceInfo *device, const KernelUsage *usage, unsigned block_threads, size_t dynamic_bytes,
                  Occupancy *occupancy);

#endif
