#include "libraries/opencl_work.h"

#include "core/mirror.h"
#include "core/wait.h"
#include "core/watcher.h"

enum { SUB_BUFFER_ALIGNMENT = 4096, FAR_OFFSET_BYTES = 1 << 30 };

cudaError_t opencl_work_begin(OpenClWork *work, const void **const *pointers, size_t count) {
    watcher_flush();
    if (watcher)
        watcher->before_library_call();

    for (size_t i = 0; i < count; i++)
        TRY(mirror_argument((void **)pointers[i]));
    TRY(mirrors_send(work->context));

    note_work(work->queue);
    return cudaSuccess;
}

void opencl_work_end(OpenClWork *work) {
    arena_free(&work->arena);
}

cl_command_queue opencl_work_queue(const OpenClWork *work) {
    return opencl_queue(opencl_device(work->context->device), work->queue->handle);
}

static void release_buffer(void *buffer) {
    opencl.ReleaseMemObject(buffer);
}

cudaError_t opencl_work_find(OpenClWork *work, const void *pointer, cl_mem *buffer, size_t *offset_bytes) {
    *buffer = translated_buffer(work->context->device, (uintptr_t)pointer, offset_bytes);
    if (!*buffer)
        return cudaErrorInvalidValue;
    if (*offset_bytes < FAR_OFFSET_BYTES)
        return cudaSuccess;

    size_t whole_bytes = 0;
    cl_int code = opencl.GetMemObjectInfo(*buffer, CL_MEM_SIZE, sizeof whole_bytes, &whole_bytes, NULL);
    cl_buffer_region region = {.origin = *offset_bytes / SUB_BUFFER_ALIGNMENT * SUB_BUFFER_ALIGNMENT};
    region.size = whole_bytes - region.origin;
    if (!code)
        *buffer = opencl.CreateSubBuffer(*buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);

    Error err;
    if (!opencl_check(code, "pass a buffer to a library", &err))
        return report_error(cudaErrorUnknown, &err);
    arena_defer(&work->arena, release_buffer, *buffer);
    *offset_bytes -= region.origin;
    return cudaSuccess;
}

cudaError_t opencl_work_scratch(OpenClWork *work, size_t size_bytes, cl_mem *buffer) {
    Error err;
    *buffer = opencl_create_buffer(opencl_device(work->context->device), MAX(size_bytes, 1), &err);
    if (!*buffer)
        return report_error(cudaErrorMemoryAllocation, &err);

    arena_defer(&work->arena, release_buffer, *buffer);
    return cudaSuccess;
}

/* A marker shows the device's timer where the library's work begins. */
void opencl_work_enter_library(OpenClWork *work) {
    OpenClDevice *device = opencl_device(work->context->device);
    cl_event start;
    if (device->is_timing && !opencl.EnqueueMarkerWithWaitList(opencl_work_queue(work), 0, NULL, &start))
        opencl_time_event(device, start);
    program_state_set_aside();
}

void opencl_work_leave_library(OpenClWork *work, cl_event last_kernel) {
    program_state_restore(true);
    if (last_kernel)
        opencl_time_event(opencl_device(work->context->device), last_kernel);
}
