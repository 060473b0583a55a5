/* Queues and events on the CUDA driver: a queue is a stream, and a DeviceEvent is the driver's own event. */
#include <stdio.h>
#include <stdlib.h>

#include "device/cuda/state.h"
#include "device/limits.h"

static DeviceQueue *add_queue(CudaDevice *device, CuStream stream, bool is_imported, Error *err) {
    DeviceQueue *queue = malloc(sizeof *queue);
    if (!queue) {
        fail_host_memory(err);
        return NULL;
    }

    *queue = (DeviceQueue){.next = device->main_queue.next, .stream = stream, .is_imported = is_imported};
    device->main_queue.next = queue;
    return queue;
}

DeviceQueue *cuda_create_queue(Device *device, Error *err) {
    CudaDevice *own = cuda_enter(device);

    /* A blocking stream would take turns with the main queue. */
    CuStream stream;
    if (!cuda_check(cuda.StreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a stream", err))
        return NULL;

    DeviceQueue *queue = add_queue(own, stream, false, err);
    if (!queue)
        cuda.StreamDestroy(stream);
    return queue;
}

DeviceQueue *cuda_import_queue(Device *device, void *stream, Error *err) {
    return add_queue((CudaDevice *)device, stream, true, err);
}

void cuda_release_queue(Device *device, DeviceQueue *queue) {
    DeviceQueue *before = &((CudaDevice *)device)->main_queue;
    while (before->next != queue)
        before = before->next;
    before->next = queue->next;

    if (!queue->is_imported) {
        cuda_enter(device);
        cuda.StreamSynchronize(queue->stream);
        cuda.StreamDestroy(queue->stream);
    }
    free(queue);
}

/* The driver writes what kernels printed to stdout while the host waits. */
static bool check_wait(CuResult code, Error *err) {
    fflush(stdout);
    return cuda_check(code, "finish the device's work", err);
}

bool cuda_finish_queue(Device *device, DeviceQueue *queue, Error *err) {
    CudaDevice *own = cuda_enter(device);
    cuda_timer_open_gate(own);
    return check_wait(cuda.StreamSynchronize(cuda_queue(own, queue)->stream), err);
}

bool cuda_finish(Device *device, Error *err) {
    cuda_timer_open_gate(cuda_enter(device));
    return check_wait(cuda.CtxSynchronize(), err);
}

DeviceEvent *cuda_create_event(Device *device, Error *err) {
    cuda_enter(device);
    CuEvent event;
    if (!cuda_check(cuda.EventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event", err))
        return NULL;
    return (DeviceEvent *)event;
}

void cuda_release_event(Device *device, DeviceEvent *event) {
    cuda_enter(device);
    cuda.EventDestroy((CuEvent)event);
}

bool cuda_record_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err) {
    CuStream stream = cuda_queue(cuda_enter(device), queue)->stream;
    return cuda_check(cuda.EventRecord((CuEvent)event, stream), "record an event", err);
}

bool cuda_wait_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err) {
    CudaDevice *own = cuda_enter(device);
    queue = cuda_queue(own, queue);
    if (!cuda_check(cuda.StreamWaitEvent(queue->stream, (CuEvent)event, 0), "wait for an event", err))
        return false;

    /* The time spent waiting is no part of the next piece of work. */
    queue->latest_mark = NULL;
    cuda_begin_work(own, queue);
    return true;
}
