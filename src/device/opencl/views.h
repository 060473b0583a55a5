/* The views of opencl_backend. These are as in Backend. */
#ifndef LATHE_DEVICE_OPENCL_VIEWS_H
#define LATHE_DEVICE_OPENCL_VIEWS_H

#include "device/opencl/opencl.h"

/* `buffer` is the one behind the shape's memory; NULL for a sampler. */
View *opencl_create_view(Device *device, const ViewShape *shape, cl_mem buffer, Error *err);
bool opencl_sync_view(Device *device, View *view, bool to_buffer, Error *err);
void opencl_release_view(Device *device, View *view);

#endif
