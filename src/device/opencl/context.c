/* An OpenCL context with its buffers, and the commands that go on its queues. */
#include <stdlib.h>
#include <string.h>

#include "device/limits.h"
#include "device/opencl/opencl.h"

static cl_int create_context_and_queue(OpenClDevice *device) {
    cl_context_properties platform = (cl_context_properties)opencl_device_number(device->id, CL_DEVICE_PLATFORM);
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, platform, 0};
    cl_int code;
    device->context = opencl.CreateContext(properties, 1, &device->id, NULL, NULL, &code);
    if (code != CL_SUCCESS)
        return code;

    device->queue = opencl.CreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &code);
    if (code != CL_SUCCESS)
        opencl.ReleaseContext(device->context);
    return code;
}

bool opencl_open(OpenClDevice *device, const Backend *backend, const DeviceInfo *info, Error *err) {
    device->device = (Device){backend, *info};
    if (info->is_too_old)
        return fail(err, STATUS_BAD_INPUT, "the driver of %s is older than OpenCL 1.2, which Lathe needs", info->name);
    if (!opencl_find_device(info, &device->id, err))
        return false;

    if (!opencl_check(create_context_and_queue(device), "open the device", err)) {
        err->status = STATUS_BAD_INPUT;
        return error_context(err, "%s", info->name);
    }

    pthread_mutex_init(&device->lock, NULL);
    return true;
}

struct PinnedBlock {
    struct PinnedBlock *next;
    cl_mem buffer;
    void *bytes;
};

void opencl_close(OpenClDevice *device) {
    while (device->pinned)
        opencl_release_pinned(&device->device, device->pinned->bytes);
    while (device->other_queues)
        opencl_release_queue(&device->device, device->other_queues);

    opencl.Finish(device->queue);
    opencl_timer_reset(device);
    opencl.ReleaseCommandQueue(device->queue);
    opencl.ReleaseContext(device->context);
    pthread_mutex_destroy(&device->lock);
}

cl_mem opencl_create_buffer(OpenClDevice *device, size_t size_bytes, Error *err) {
    const DeviceInfo *info = &device->device.info;
    cl_int code = CL_INVALID_BUFFER_SIZE;
    cl_mem buffer = NULL;
    if (size_bytes <= info->max_allocation_bytes)
        buffer = opencl.CreateBuffer(device->context, CL_MEM_READ_WRITE, MAX(size_bytes, 1), NULL, &code);

    /* A GPU's driver allocates at the first use, and would blame a lack of memory on whatever that is. */
    if (buffer && info->is_gpu)
        code = opencl.EnqueueMigrateMemObjects(device->queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                               NULL, NULL);
    if (code == CL_SUCCESS)
        return buffer;

    if (buffer)
        opencl.ReleaseMemObject(buffer);
    Arena arena = {0};
    fail(err, STATUS_LAUNCH_FAILED,
         "too little device memory for %s: %s has %s, and allows %s in one buffer through OpenCL (%s)",
         format_bytes(&arena, size_bytes), info->name, format_bytes(&arena, info->memory_bytes),
         format_bytes(&arena, info->max_allocation_bytes), opencl_error_name(code));
    arena_free(&arena);
    return NULL;
}

static cl_int map_pinned_block(const OpenClDevice *device, size_t size_bytes, struct PinnedBlock *block) {
    cl_int code;
    block->buffer = opencl.CreateBuffer(device->context, CL_MEM_ALLOC_HOST_PTR, size_bytes, NULL, &code);
    if (code != CL_SUCCESS)
        return code;

    block->bytes = opencl.EnqueueMapBuffer(device->queue, block->buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                           size_bytes, 0, NULL, NULL, &code);
    if (code != CL_SUCCESS)
        opencl.ReleaseMemObject(block->buffer);
    return code;
}

void *opencl_allocate_pinned(Device *device, size_t size_bytes, Error *err) {
    OpenClDevice *own = opencl_device(device);
    struct PinnedBlock *block = malloc(sizeof *block);
    if (!block) {
        fail_host_memory(err);
        return NULL;
    }

    cl_int code = map_pinned_block(own, MAX(size_bytes, 1), block);
    if (code != CL_SUCCESS) {
        opencl_check(code, "allocate pinned memory", err);
        free(block);
        return NULL;
    }

    block->next = own->pinned;
    own->pinned = block;
    return block->bytes;
}

void opencl_release_pinned(Device *device, void *bytes) {
    OpenClDevice *own = opencl_device(device);
    for (struct PinnedBlock **link = &own->pinned; *link; link = &(*link)->next) {
        struct PinnedBlock *block = *link;
        if (block->bytes != bytes)
            continue;

        opencl.EnqueueUnmapMemObject(own->queue, block->buffer, bytes, 0, NULL, NULL);
        opencl.ReleaseMemObject(block->buffer);
        *link = block->next;
        free(block);
        return;
    }
}

/* Events cost time, so ask for one only while the timer runs. */
static cl_event *event_if_timing(const OpenClDevice *device, cl_event *event) {
    return device->is_timing ? event : NULL;
}

/* Hands a command's event to the timer, and checks that the command was accepted. */
static bool check_queued(OpenClDevice *device, cl_int code, cl_event event, const char *doing, Error *err) {
    opencl_time_event(device, event);
    return opencl_check(code, doing, err);
}

bool opencl_write(OpenClDevice *device, cl_mem to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                  Error *err) {
    if (size_bytes == 0)
        return opencl_finish(&device->device, err);
    if (!opencl_isolate(device, err))
        return false;

    cl_event event = NULL;
    cl_int code = opencl.EnqueueWriteBuffer(device->queue, to, CL_TRUE, offset_bytes, size_bytes, bytes, 0, NULL,
                                            event_if_timing(device, &event));
    return check_queued(device, code, event, "copy to the device", err);
}

bool opencl_read(OpenClDevice *device, cl_mem from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err) {
    if (size_bytes == 0)
        return opencl_finish(&device->device, err);
    if (!opencl_isolate(device, err))
        return false;

    cl_event event = NULL;
    cl_int code = opencl.EnqueueReadBuffer(device->queue, from, CL_TRUE, offset_bytes, size_bytes, bytes, 0, NULL,
                                           event_if_timing(device, &event));
    return check_queued(device, code, event, "copy from the device", err);
}

bool opencl_copy(OpenClDevice *device, DeviceQueue *queue, cl_mem to, size_t to_offset, cl_mem from, size_t from_offset,
                 size_t size_bytes, Error *err) {
    if (size_bytes == 0)
        return true;

    cl_event event = NULL;
    cl_int code = opencl.EnqueueCopyBuffer(opencl_queue(device, queue), from, to, from_offset, to_offset, size_bytes, 0,
                                           NULL, event_if_timing(device, &event));
    return check_queued(device, code, event, "copy on the device", err);
}

bool opencl_fill(OpenClDevice *device, DeviceQueue *queue, cl_mem to, size_t offset_bytes, size_t size_bytes,
                 const void *pattern, size_t pattern_bytes, Error *err) {
    if (size_bytes == 0)
        return true;

    /* Drivers store one pattern at a time, so a wider one is faster. */
    char wide[128];
    size_t wide_bytes = device->device.info.is_gpu ? 8 : sizeof wide;
    while (wide_bytes > pattern_bytes && (offset_bytes | size_bytes) % wide_bytes)
        wide_bytes /= 2;
    for (size_t at = 0; at < wide_bytes; at += pattern_bytes)
        memcpy(wide + at, pattern, pattern_bytes);

    cl_event event = NULL;
    cl_int code = opencl.EnqueueFillBuffer(opencl_queue(device, queue), to, wide, wide_bytes, offset_bytes, size_bytes,
                                           0, NULL, event_if_timing(device, &event));
    return check_queued(device, code, event, "fill a buffer", err);
}

bool opencl_enqueue(OpenClDevice *device, DeviceQueue *queue, cl_kernel kernel, unsigned dimensions,
                    const size_t *offset, const size_t *global, const size_t *local, Error *err) {
    cl_event event = NULL;
    cl_int code = opencl.EnqueueNDRangeKernel(opencl_queue(device, queue), kernel, dimensions, offset, global, local, 0,
                                              NULL, event_if_timing(device, &event));

    /* A driver need not start work before a flush. NVIDIA's does. */
    if (code == CL_SUCCESS && !device->device.info.compute_major)
        code = opencl.Flush(opencl_queue(device, queue));
    return check_queued(device, code, event, "launch the kernel", err);
}
