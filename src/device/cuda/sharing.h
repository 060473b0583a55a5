/* Memory on a CUDA device, as other code and other processes have it: by address, with no Memory of Lathe's. */
#ifndef LATHE_DEVICE_CUDA_SHARING_H
#define LATHE_DEVICE_CUDA_SHARING_H

#include "device/device.h"

/* A handle by which another process can map the allocation, as text; NULL where the driver gives none. */
const char *cuda_export_memory(Arena *arena, Device *device, const Memory *memory);
bool cuda_map_memory(Device *device, const char *handle, uint64_t *address, Error *err);
void cuda_unmap_memory(Device *device, uint64_t address);

/* Queues a copy on the main queue. Either address may be the host's. */
bool cuda_copy_between(Device *device, uint64_t to, uint64_t from, size_t size_bytes, Error *err);

/* The back end makes its context current on the calling thread, which other libraries take for a change of device. A
 * thread that is not Lathe's own saves its context first, and restores it afterwards. */
void *cuda_save_context(void);
void cuda_restore_context(void *context);

#endif
