/* What the files of cuda_backend share. It uses the primary context and the legacy default stream, as the CUDA runtime
 * does, so that a host function's kernels and library calls share its memory and fall in its order. */
#ifndef LATHE_DEVICE_CUDA_STATE_H
#define LATHE_DEVICE_CUDA_STATE_H

#include "device/cuda/driver.h"

typedef struct {
    Device device;
    CuContext context;
    struct AddressRange *ranges; /* of allocate_at */
    struct CudaTimer *timer;     /* NULL until it is first used */
} CudaDevice;

/* Every entry of the back end starts with this, since any thread may call it. */
static inline CudaDevice *cuda_enter(Device *device) {
    CudaDevice *own = (CudaDevice *)device;
    cuda.CtxSetCurrent(own->context);
    return own;
}

/* cuda_memory.c */
bool cuda_allocate(Device *device, size_t size_bytes, Memory *memory, Error *err);
bool cuda_allocate_at(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
void cuda_release(Device *device, Memory *memory);
void *cuda_allocate_pinned(Device *device, size_t size_bytes, Error *err);
void cuda_release_pinned(Device *device, void *bytes);
bool cuda_write(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                Error *err);
bool cuda_read(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
bool cuda_copy(Device *device, const Memory *to, size_t to_offset, const Memory *from, size_t from_offset,
               size_t size_bytes, Error *err);
bool cuda_fill(Device *device, const Memory *to, size_t offset_bytes, size_t size_bytes, const void *pattern,
               size_t pattern_bytes, Error *err);

/* cuda_views.c */
View *cuda_create_view(Device *device, const ViewShape *shape, Error *err);
bool cuda_sync_view(Device *device, View *view, bool to_buffer, Error *err);
void cuda_release_view(Device *device, View *view);

/* cuda_timer.c */
bool cuda_timer_start(Device *device, bool gate, Error *err);
bool cuda_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err);
unsigned cuda_current_clock_mhz(Device *device);
/* Follows each launch, copy or fill. */
void cuda_timer_mark(CudaDevice *device);
/* Comes before anything that waits for the device. */
void cuda_timer_open_gate(CudaDevice *device);
void cuda_timer_close(CudaDevice *device);

#endif
