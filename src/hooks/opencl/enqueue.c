/* The calls that enqueue work. They stand in front of the OpenCL loader, through LD_PRELOAD, and behind it, as a layer,
 * for applications that open the loader by themselves. */
#include <string.h>

#include "apply/intercept.h"
#include "capture/watch.h"
#include "hooks/opencl/arguments.h"
#include "hooks/opencl/backend.h"

enum { USUAL_BLOCK_THREADS = 256, MOST_BLOCK_DEPTH = 64 };

#define WAITS cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event
#define PASSED_WAITS num_events_in_wait_list, event_wait_list, event

/* Any queued work may lie behind an event that the application has yet to set, and waiting for it would never end. */
static atomic_int unset_event_count;

static cl_command_queue_properties added_properties(void) {
    return is_watching(WATCH_TIMES) ? CL_QUEUE_PROFILING_ENABLE : 0;
}

EXPORT cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties properties, cl_int *errcode_ret) {
    NEXT(clCreateCommandQueue);
    return original(context, device, properties | added_properties(), errcode_ret);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device, const cl_ulong *properties,
                                                    cl_int *code) {
    NEXT(clCreateCommandQueueWithProperties);
    if (!added_properties())
        return original(context, device, properties, code);

    enum { MOST_WORDS = 64 };
    cl_ulong timed[MOST_WORDS + 1] = {CL_QUEUE_PROPERTIES, added_properties()};
    size_t count = 2;
    for (const cl_ulong *pair = properties; pair && *pair && count < MOST_WORDS; pair += 2) {
        if (pair[0] == CL_QUEUE_PROPERTIES) {
            timed[1] |= pair[1];
        } else {
            timed[count++] = pair[0];
            timed[count++] = pair[1];
        }
    }
    return original(context, device, timed, code);
}

EXPORT cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret) {
    NEXT(clCreateUserEvent);
    cl_event event = original(context, errcode_ret);
    unset_event_count += event != NULL;
    watch_unsupported("a user event");
    return event;
}

EXPORT cl_int clSetUserEventStatus(cl_event event, cl_int execution_status) {
    NEXT(clSetUserEventStatus);
    cl_int code = original(event, execution_status);
    unset_event_count -= code == CL_SUCCESS;
    return code;
}

EXPORT cl_int clFinish(cl_command_queue command_queue) {
    NEXT(clFinish);
    cl_int code = original(command_queue);
    if (is_watching(WATCH_APPLY) && opencl_is_watched())
        apply_note_wait(code != CL_SUCCESS);
    return code;
}

/* Where the application leaves the work-group size open, one that divides the global size. */
static void guess_local_size(const AppQueue *queue, const EnqueueCall *call, size_t local[3]) {
    cl_device_id device = opencl_queue_device(queue);
    opencl.GetKernelWorkGroupInfo(call->kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 3 * sizeof *local, local,
                                  NULL);
    if (local[0])
        return;

    size_t room = USUAL_BLOCK_THREADS;
    opencl.GetKernelWorkGroupInfo(call->kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof room, &room, NULL);
    room = MIN(room, USUAL_BLOCK_THREADS);
    for (cl_uint axis = 0; axis < call->dimensions; axis++) {
        local[axis] = axis == 2 ? MIN(room, MOST_BLOCK_DEPTH) : room;
        while (call->global[axis] % local[axis])
            local[axis]--;
        room = MAX(room / local[axis], 1);
    }
}

static bool describe_shape(const AppQueue *queue, const EnqueueCall *call, LaunchShape *shape) {
    size_t guessed[3] = {0};
    if (!call->local)
        guess_local_size(queue, call, guessed);

    *shape = (LaunchShape){{1, 1, 1}, {1, 1, 1}};
    for (cl_uint axis = 0; axis < call->dimensions; axis++) {
        size_t global = call->global[axis], block = call->local ? call->local[axis] : guessed[axis];
        if (!global || !block || global % block || global / block > UINT32_MAX)
            return false;

        shape->offset[axis] = call->offset ? call->offset[axis] : 0;
        shape->block[axis] = (uint32_t)block;
        shape->grid[axis] = (uint32_t)(global / block);
    }
    return true;
}

/* Returns whether the description is whole. */
static bool describe_launch(cl_command_queue queue, EnqueueCall *call, AppArgument *arguments, AppLaunch *launch) {
    launch->queue = opencl_app_queue(queue, call);
    launch->arguments = arguments;
    launch->obstacle = opencl_describe_arguments(call->kernel, arguments);
    if (!describe_shape(&launch->queue, call, &launch->shape))
        launch->obstacle = "a case cannot hold a global size that is not whole work-groups";
    if (launch->obstacle)
        return false;

    if (unset_event_count)
        launch->obstacle = "it may wait for a user event that the application has not yet set";
    return true;
}

static void add_time(KernelTally *tally, uint64_t number, cl_event event) {
    cl_ulong start_ns, end_ns;
    if (opencl.WaitForEvents(1, &event))
        return;

    if (!opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start_ns, &start_ns, NULL) &&
        !opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end_ns, &end_ns, NULL))
        ledger_add_time(tally, number, end_ns - start_ns);
}

/* Returns whether the launch, or its replacement, has been enqueued. `call->event` is then its event. */
static bool take_launch(cl_command_queue queue, EnqueueCall *call, AppKernel *kernel) {
    AppLaunch launch = {.kernel = kernel, .count = opencl_argument_count(call->kernel)};
    AppArgument arguments[launch.count + 1];
    bool is_whole = describe_launch(queue, call, arguments, &launch);
    if (is_watching(WATCH_APPLY))
        return is_whole && apply_launch(&launch);

    Error err;
    uint64_t number = watch_before_launch(&launch);
    bool ok = opencl_app_backend.launch(&launch, &err);
    if (ok && number && is_watching(WATCH_TIMES) && !unset_event_count)
        add_time(kernel->tally, number, call->event);
    watch_after_launch(ok ? NULL : &err);
    return ok;
}

EXPORT cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                                     const size_t *global_work_offset, const size_t *global_work_size,
                                     const size_t *local_work_size, WAITS) {
    NEXT(clEnqueueNDRangeKernel);
    bool is_watched = command_queue && kernel && global_work_size && work_dim - 1 < 3 && opencl_is_watched();
    EnqueueCall call = {num_events_in_wait_list, event_wait_list,  .kernel = kernel, work_dim,
                        global_work_offset,      global_work_size, local_work_size};

    own_opencl_depth++;
    AppKernel *known = is_watched ? opencl_kernel(kernel) : NULL;
    bool is_wanted = known && (!is_watching(WATCH_APPLY) || apply_wants(known));
    bool is_taken = is_wanted && take_launch(command_queue, &call, known);
    own_opencl_depth--;

    if (is_taken && event)
        *event = call.event;
    else if (call.has_enqueued)
        opencl.ReleaseEvent(call.event);
    if (is_taken)
        return CL_SUCCESS;

    /* A launch that failed above fails here again, with the driver's own code. */
    return original(command_queue, kernel, work_dim, global_work_offset, global_work_size, local_work_size,
                    PASSED_WAITS);
}

EXPORT cl_int clEnqueueTask(cl_command_queue command_queue, cl_kernel kernel, WAITS) {
    return clEnqueueNDRangeKernel(command_queue, kernel, 1, NULL, (size_t[]){1}, (size_t[]){1}, PASSED_WAITS);
}

static bool is_recording_steps(void) {
    return watch_is_recording_steps() && opencl_is_watched();
}

static Place place_in(cl_mem memory, size_t offset_bytes) {
    return place_plus(opencl_place(memory), offset_bytes);
}

static void note_transfer(AppTransfer transfer, cl_command_queue queue, cl_uint wait_count, const cl_event *waits) {
    own_opencl_depth++;
    EnqueueCall call = {wait_count, waits};
    transfer.queue = opencl_app_queue(queue, &call);
    watch_transfer(transfer, 1, 0, 0);
    own_opencl_depth--;
}

EXPORT cl_int clEnqueueWriteBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_write, size_t offset,
                                   size_t size, const void *ptr, WAITS) {
    NEXT(clEnqueueWriteBuffer);
    if (is_recording_steps() && ptr)
        note_transfer((AppTransfer){TRANSFER_UPLOAD, .to = place_in(buffer, offset), {NULL, (uintptr_t)ptr}, size},
                      command_queue, num_events_in_wait_list, event_wait_list);
    return original(command_queue, buffer, blocking_write, offset, size, ptr, PASSED_WAITS);
}

EXPORT cl_int clEnqueueReadBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_read, size_t offset,
                                  size_t size, void *ptr, WAITS) {
    NEXT(clEnqueueReadBuffer);
    if (is_recording_steps())
        note_transfer((AppTransfer){TRANSFER_DOWNLOAD, .to = {NULL, (uintptr_t)ptr}, place_in(buffer, offset), size},
                      command_queue, num_events_in_wait_list, event_wait_list);

    cl_int code = original(command_queue, buffer, blocking_read, offset, size, ptr, PASSED_WAITS);
    if (!code && blocking_read && is_watching(WATCH_APPLY) && opencl_is_watched())
        apply_note_wait(false);
    return code;
}

EXPORT cl_int clEnqueueCopyBuffer(cl_command_queue command_queue, cl_mem src_buffer, cl_mem dst_buffer,
                                  size_t src_offset, size_t dst_offset, size_t size, WAITS) {
    NEXT(clEnqueueCopyBuffer);
    if (is_recording_steps())
        note_transfer((AppTransfer){TRANSFER_COPY, .to = place_in(dst_buffer, dst_offset),
                                    place_in(src_buffer, src_offset), size},
                      command_queue, num_events_in_wait_list, event_wait_list);
    return original(command_queue, src_buffer, dst_buffer, src_offset, dst_offset, size, PASSED_WAITS);
}

EXPORT cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern,
                                  size_t pattern_size, size_t offset, size_t size, WAITS) {
    NEXT(clEnqueueFillBuffer);
    if (is_recording_steps() && pattern && pattern_size <= sizeof(uint64_t)) {
        AppTransfer fill = {TRANSFER_FILL, .to = place_in(buffer, offset), .size_bytes = size,
                            .width = (unsigned)pattern_size};
        memcpy(&fill.value, pattern, pattern_size);
        note_transfer(fill, command_queue, num_events_in_wait_list, event_wait_list);
    } else if (is_recording_steps()) {
        watch_unsupported("a fill with a pattern of more than 8 bytes");
    }
    return original(command_queue, buffer, pattern, pattern_size, offset, size, PASSED_WAITS);
}

/* What the host wrote through a mapping arrives when it is unmapped. */
EXPORT void *clEnqueueMapBuffer(cl_command_queue command_queue, cl_mem buffer, cl_bool blocking_map,
                                cl_map_flags map_flags, size_t offset, size_t size, WAITS, cl_int *errcode_ret) {
    NEXT(clEnqueueMapBuffer);
    if (is_recording_steps() && map_flags != CL_MAP_READ)
        watch_unsupported("a buffer that is mapped for writing");
    return original(command_queue, buffer, blocking_map, map_flags, offset, size, PASSED_WAITS, errcode_ret);
}

/* Each of these changes a buffer in a way that a step cannot say. */
#define UNSUPPORTED(name, parameters, arguments)                                                                       \
    EXPORT cl_int name parameters {                                                                                    \
        NEXT(name);                                                                                                    \
        if (is_recording_steps())                                                                                      \
            watch_unsupported(#name);                                                                                  \
        return original arguments;                                                                                     \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
UNSUPPORTED(clEnqueueWriteBufferRect,
            (cl_command_queue a, cl_mem b, cl_bool c, const size_t *d, const size_t *e, const size_t *f, size_t g,
             size_t h, size_t i, size_t j, const void *k, WAITS),
            (a, b, c, d, e, f, g, h, i, j, k, PASSED_WAITS))
UNSUPPORTED(clEnqueueCopyBufferRect,
            (cl_command_queue a, cl_mem b, cl_mem c, const size_t *d, const size_t *e, const size_t *f, size_t g,
             size_t h, size_t i, size_t j, WAITS),
            (a, b, c, d, e, f, g, h, i, j, PASSED_WAITS))
UNSUPPORTED(clEnqueueCopyImageToBuffer,
            (cl_command_queue a, cl_mem b, cl_mem c, const size_t *d, const size_t *e, size_t f, WAITS),
            (a, b, c, d, e, f, PASSED_WAITS))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* clang-format off */
#define EACH_HOOKED_CALL(X) \
    X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage) X(clCreateImage2D) \
    X(clCreateImage3D) X(clCreateSampler) X(clCreateSamplerWithProperties) X(clCreateKernel) X(clCloneKernel) \
    X(clCreateKernelsInProgram) X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) X(clSetKernelArg) \
    X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clCreateUserEvent) \
    X(clSetUserEventStatus) X(clFinish) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueCopyBuffer) \
    X(clEnqueueFillBuffer) X(clEnqueueMapBuffer) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect) \
    X(clEnqueueCopyImageToBuffer)
/* clang-format on */

EXPORT cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                             size_t *param_value_size_ret) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version))
        return CL_INVALID_VALUE;

    if (param_value)
        memcpy(param_value, &version, sizeof version);
    if (param_value_size_ret)
        *param_value_size_ret = sizeof version;
    return CL_SUCCESS;
}

/* The runtime of `lathe cc` hands over its launches as the CUDA kernels that they are, so there the layer stays out. */
EXPORT cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
                          const cl_icd_dispatch **layer_dispatch_ret) {
    static cl_icd_dispatch layer;
    *num_entries_ret = sizeof layer / sizeof(void *);
    *layer_dispatch_ret = &layer;
    if (num_entries < *num_entries_ret || loaded_library("liblathe_runtime"))
        return CL_INVALID_VALUE;

    layer = *target_dispatch;
#define HOOK(name) layer.name = (void *)name;
    EACH_HOOKED_CALL(HOOK)
    layer_below = target_dispatch;
    return CL_SUCCESS;
}
