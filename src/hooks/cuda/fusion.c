#include "hooks/cuda/fusion.h"

#include <pthread.h>

#include "hooks/cuda/cupti.h"
#include "hooks/cuda/driver.h"
#include "hooks/cuda/sole_stream.h"

enum { COMPUTE_MAJOR = 75, COMPUTE_MINOR = 76, POINTER_MEMORY_TYPE = 2, POINTER_IS_MANAGED = 8, MEMORY_ON_DEVICE = 2 };
enum { STREAM_NON_BLOCKING = 1, CAPTURE_RELAXED = 2 };

static atomic_uint stream_count;
static atomic_bool has_shared_memory;
static _Atomic uint64_t allocation_serial = 1;

void cuda_note_new_stream(void) {
    stream_count++;
}

void cuda_note_shared_memory(void) {
    has_shared_memory = true;
    allocation_serial++;
}

void cuda_note_freed_memory(void) {
    allocation_serial++;
}

uint64_t cuda_allocation_serial(void) {
    return allocation_serial;
}

void cuda_describe_device(const AppQueue *queue, DeviceInfo *device) {
    (void)queue;
    driver.CtxGetDevice(&device->index);
    cuda.DeviceGetAttribute(&device->compute_major, COMPUTE_MAJOR, device->index);
    cuda.DeviceGetAttribute(&device->compute_minor, COMPUTE_MINOR, device->index);

    int multiprocessors = 0;
    cuda.DeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device->index);
    device->multiprocessors = (unsigned)multiprocessors;
}

bool cuda_is_private(const AppQueue *queue, Place place) {
    unsigned type = 0, is_managed = 0;
    (void)queue;
    if (has_shared_memory || cuda.PointerGetAttribute(&type, POINTER_MEMORY_TYPE, place.address))
        return false;

    cuda.PointerGetAttribute(&is_managed, POINTER_IS_MANAGED, place.address);
    return type == MEMORY_ON_DEVICE && !is_managed;
}

bool cuda_is_alone(const AppQueue *queue) {
    unsigned flags;
    if (!queue->handle)
        return !stream_count;
    return !queue->thread && stream_count == 1 && !driver.StreamGetFlags(queue->handle, &flags) &&
           !(flags & STREAM_NON_BLOCKING);
}

/* Another thread's own stream is out of reach, but the legacy stream is ordered against it. */
static CuStream reachable_stream(const AppQueue *queue) {
    return queue->thread && queue->thread != (uintptr_t)pthread_self() ? NULL : queue->handle;
}

bool cuda_finish_app_queue(const AppQueue *queue, Error *err) {
    return cuda_check(cuda.StreamSynchronize(reachable_stream(queue)), "wait for the stream", err);
}

void *cuda_record_graph(const AppQueue *queue, QueuedWork *work, void *context, Error *err) {
    CuStream stream;
    cuda_note_work(NULL);
    cupti_detach();
    if (!driver.StreamBeginCaptureToGraph ||
        !cuda_check(cuda.StreamCreate(&stream, STREAM_NON_BLOCKING), "make a stream", err))
        return NULL;

    CuGraph graph = NULL;
    CuGraphExec exec = NULL;
    if (cuda_check(driver.GraphCreate(&graph, 0), "make a graph", err) &&
        cuda_check(driver.StreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, CAPTURE_RELAXED), "record a graph",
                   err)) {
        bool is_recorded = work(context, &(AppQueue){queue->backend, queue->context, stream}, err);
        is_recorded &= cuda_check(driver.StreamEndCapture(stream, &graph), "record a graph", err);
        if (is_recorded && !cuda_check(driver.GraphInstantiateWithFlags(&exec, graph, 0), "build a graph", err))
            exec = NULL;
    }

    if (graph)
        driver.GraphDestroy(graph);
    cuda.StreamDestroy(stream);
    return exec;
}

bool cuda_launch_graph(const AppQueue *queue, void *graph, Error *err) {
    cuda_note_work(queue);
    return cuda_check(driver.GraphLaunch(graph, reachable_stream(queue)), "launch a graph", err);
}
