/* The one model of a GPU: how many blocks fit on a multiprocessor, and how fast memory and arithmetic can go. It works
 * from a DeviceInfo alone, so it needs no GPU at hand. */
#ifndef LATHE_DEVICE_MODEL_H
#define LATHE_DEVICE_MODEL_H

#include "device/device.h"

enum { MOST_THREAD_REGISTERS = 255 };

/* The GPU that times are projected for where none can be measured. */
extern const DeviceInfo reference_gpu;

/* A stand-in for a GPU of an architecture such as "sm_90a". Its limits stay 0 if the architecture is not known here. */
bool device_of_arch(const char *arch, DeviceInfo *info, Error *err);

typedef struct {
    unsigned blocks, warps, most_warps;
    const char *limited_by; /* "threads", "blocks", "registers" or "shared memory" */
} Occupancy;

/* False if the device's limits or the kernel's registers are unknown. */
bool occupancy_of(const DeviceInfo *device, const KernelUsage *usage, unsigned block_threads, size_t dynamic_bytes,
                  Occupancy *occupancy);

/* A device's peak rates, nominal or measured. A rate that is unknown is 0. */
typedef struct {
    double bytes_per_second; /* of device memory */
    double flops_per_second; /* in single precision without tensor cores; a fused multiply-add counts as two */
} Roofline;

/* From the device's clocks and widths, which only NVIDIA's drivers give. */
Roofline roofline_nominal(const DeviceInfo *device);
/* The least time that this work can take. A rate that is unknown sets no bound. */
double roofline_seconds(Roofline peaks, double bytes, double flops);

/* What one multiprocessor starts in a cycle. */
typedef struct {
    unsigned single_lanes, double_lanes;
    unsigned tensor_flops; /* of dense products in FP16 */
} Throughputs;

/* Those of the reference GPU, for an architecture that is not known here. */
Throughputs throughputs_of(const DeviceInfo *device);

/* How much memory must be written to push everything else out of the device's last level of cache. */
size_t device_flush_bytes(const DeviceInfo *device);

#endif
