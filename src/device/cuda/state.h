/* What the files of cuda_backend share. It uses the primary context and the legacy default stream, as the CUDA runtime
 * does, so that a host function's kernels and library calls share its memory and fall in its order. */
#ifndef LATHE_DEVICE_CUDA_STATE_H
#define LATHE_DEVICE_CUDA_STATE_H

#include "device/cuda/constants.h"
#include "device/cuda/driver.h"

struct DeviceQueue {
    DeviceQueue *next;
    CuStream stream;
    bool is_imported;

    /* The timer's. */
    uint64_t joined_span; /* the latest span in which the queue has been made to wait for the span's start */
    CuEvent latest_mark;  /* where the next piece of work starts; NULL if that needs a new event */
};

typedef struct {
    Device device;
    CuContext context;
    DeviceQueue main_queue;     /* and, linked from it, the others */
    struct MappedRange *ranges; /* of allocate_at */
    struct CudaTimer *timer;    /* NULL until it is first used */
} CudaDevice;

/* Every entry of the back end starts with this, since any thread may call it. */
static inline CudaDevice *cuda_enter(Device *device) {
    CudaDevice *own = (CudaDevice *)device;
    cuda.CtxSetCurrent(own->context);
    return own;
}

static inline DeviceQueue *cuda_queue(CudaDevice *device, DeviceQueue *queue) {
    return queue ? queue : &device->main_queue;
}

/* queues.c */
DeviceQueue *cuda_create_queue(Device *device, Error *err);
DeviceQueue *cuda_import_queue(Device *device, void *stream, Error *err);
void cuda_release_queue(Device *device, DeviceQueue *queue);
bool cuda_finish_queue(Device *device, DeviceQueue *queue, Error *err);
bool cuda_finish(Device *device, Error *err);
DeviceEvent *cuda_create_event(Device *device, Error *err);
void cuda_release_event(Device *device, DeviceEvent *event);
bool cuda_record_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);
bool cuda_wait_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);

/* memory.c */
bool cuda_import_memory(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
bool cuda_allocate(Device *device, size_t size_bytes, Memory *memory, Error *err);
bool cuda_allocate_at(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
void cuda_release(Device *device, Memory *memory);
void *cuda_allocate_pinned(Device *device, size_t size_bytes, Error *err);
void cuda_release_pinned(Device *device, void *bytes);
bool cuda_write(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                Error *err);
bool cuda_read(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
bool cuda_copy(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
               size_t from_offset, size_t size_bytes, Error *err);
bool cuda_fill(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
               const void *pattern, size_t pattern_bytes, Error *err);

/* views.c */
View *cuda_create_view(Device *device, const ViewShape *shape, Error *err);
bool cuda_sync_view(Device *device, View *view, bool to_buffer, Error *err);
void cuda_release_view(Device *device, View *view);

/* timer.c */
bool cuda_timer_start(Device *device, bool gate, Error *err);
void cuda_timer_step(Device *device, uint32_t step);
bool cuda_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err);
/* These two enclose each launch, copy or fill. The first returns the stream to put it on. */
CuStream cuda_begin_work(CudaDevice *device, DeviceQueue *queue);
void cuda_end_work(CudaDevice *device, DeviceQueue *queue);
/* Comes before anything that waits for the device. */
void cuda_timer_open_gate(CudaDevice *device);
void cuda_timer_close(CudaDevice *device);

/* clock.c */
unsigned cuda_current_clock_mhz(Device *device);

#endif
