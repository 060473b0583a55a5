/* Checks that every back end makes before it asks its driver, whose refusals do not say what was wrong. */
#ifndef LATHE_DEVICE_LIMITS_H
#define LATHE_DEVICE_LIMITS_H

#include "device/device.h"

/* The block, the grid and shared memory, against the limits of the device and of the kernel. */
bool check_launch_limits(const DeviceInfo *device, const KernelUsage *usage, const LaunchShape *shape, Error *err);

/* That a view lies within its buffer. */
bool check_view_fits(const ViewShape *shape, Error *err);
const char *view_kind_name(ViewKind kind);
/* Without padding. */
size_t view_row_bytes(const ViewShape *shape);
/* 1 along an axis that the view does not have. */
size_t view_extent(const ViewShape *shape, unsigned axis);

/* For a back end whose own state cannot be allocated. Returns false. */
bool fail_host_memory(Error *err);

#endif
