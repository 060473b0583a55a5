/* Stands in front of the OpenCL loader, through LD_PRELOAD, and behind it, as a layer, for applications that open the
 * loader by themselves. It notes what the API cannot be asked afterwards: what each argument was set to, and which
 * handles are memory or samplers. */
#include <CL/cl_layer.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "capture/hooks/opencl.h"

/* What lies below this layer, once a loader has installed it. Going there at once keeps a call that came in front of
 * the loader from being seen again behind it. */
static const cl_icd_dispatch *below;

#define NEXT(name)                                                                                                     \
    static _Atomic(void *) cached_original;                                                                            \
    if (!below && !cached_original)                                                                                    \
        cached_original = original_function("libOpenCL", #name);                                                       \
    __typeof__(name) *original = below ? (void *)below->name : cached_original

typedef struct {
    SetKind kind; /* SET_MEMORY or SET_SAMPLER; SET_NOTHING for a kernel */
    KernelTally *tally;
    LIST(SetArgument) arguments;
} Handle;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    Map by_address;
} known = {PTHREAD_MUTEX_INITIALIZER};

/* With the lock held. */
static Handle *find_handle(const void *address, bool adds) {
    char key[sizeof address * 2 + 1] = "";
    for (size_t i = 0; i < sizeof address * 2; i++)
        key[i] = (char)('a' + ((uintptr_t)address >> 4 * i & 15));
    Handle *handle = map_get(&known.by_address, key);
    if (!handle && adds)
        map_put(&known.arena, &known.by_address, arena_strdup(&known.arena, key), handle = NEW(&known.arena, Handle));
    return handle;
}

/* A driver hands out the address of a released object again. */
static void *note_created(void *address, SetKind kind) {
    if (!address || !ledger_shared())
        return address;
    pthread_mutex_lock(&known.lock);
    Handle *handle = find_handle(address, true);
    handle->kind = kind;
    handle->tally = NULL;
    LIST_EACH (argument, handle->arguments)
        argument->kind = SET_NOTHING;
    pthread_mutex_unlock(&known.lock);
    return address;
}

/* Each of these only notes what it made. */
#define CREATOR(Result, name, kind, parameters, arguments)                                                             \
    EXPORT Result name parameters;                                                                                     \
    Result name parameters {                                                                                           \
        NEXT(name);                                                                                                    \
        return note_created(original arguments, kind);                                                                 \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-redundant-declaration) */
CREATOR(cl_mem, clCreateBuffer, SET_MEMORY, (cl_context a, cl_mem_flags b, size_t c, void *d, cl_int *e),
        (a, b, c, d, e))
CREATOR(cl_mem, clCreateBufferWithProperties, SET_MEMORY,
        (cl_context a, const void *b, cl_mem_flags c, size_t d, void *e, cl_int *f), (a, b, c, d, e, f))
CREATOR(cl_mem, clCreateSubBuffer, SET_MEMORY,
        (cl_mem a, cl_mem_flags b, cl_buffer_create_type c, const void *d, cl_int *e), (a, b, c, d, e))
CREATOR(cl_mem, clCreateImage, SET_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, const cl_image_desc *d, void *e, cl_int *f),
        (a, b, c, d, e, f))
CREATOR(cl_mem, clCreateImage2D, SET_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, size_t d, size_t e, size_t f, void *g, cl_int *h),
        (a, b, c, d, e, f, g, h))
CREATOR(cl_mem, clCreateImage3D, SET_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, size_t d, size_t e, size_t f, size_t g, size_t h,
         void *i, cl_int *j),
        (a, b, c, d, e, f, g, h, i, j))
CREATOR(cl_sampler, clCreateSampler, SET_SAMPLER,
        (cl_context a, cl_bool b, cl_addressing_mode c, cl_filter_mode d, cl_int *e), (a, b, c, d, e))
CREATOR(cl_sampler, clCreateSamplerWithProperties, SET_SAMPLER, (cl_context a, const void *b, cl_int *c), (a, b, c))
CREATOR(cl_kernel, clCreateKernel, SET_NOTHING, (cl_program a, const char *b, cl_int *c), (a, b, c))
CREATOR(cl_kernel, clCloneKernel, SET_NOTHING, (cl_kernel a, cl_int *b), (a, b))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-redundant-declaration) */

EXPORT cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer);
EXPORT cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_ulong *properties, cl_int *code);

EXPORT cl_int clCreateKernelsInProgram(cl_program program, cl_uint num_kernels, cl_kernel *kernels,
                                       cl_uint *num_kernels_ret) {
    NEXT(clCreateKernelsInProgram);
    cl_uint count = 0;
    cl_int code = original(program, num_kernels, kernels, &count);
    for (cl_uint i = 0; !code && kernels && i < count; i++)
        note_created(kernels[i], SET_NOTHING);
    if (num_kernels_ret)
        *num_kernels_ret = count;
    return code;
}

static bool only_times(void) {
    return ledger_shared() && ledger_shared()->settings.only_times;
}

EXPORT cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                             cl_command_queue_properties properties, cl_int *errcode_ret) {
    NEXT(clCreateCommandQueue);
    return original(context, device, properties | (only_times() ? CL_QUEUE_PROFILING_ENABLE : 0), errcode_ret);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device, const cl_ulong *properties,
                                                    cl_int *code) {
    NEXT(clCreateCommandQueueWithProperties);
    enum { MOST_WORDS = 64 };
    cl_ulong timed[MOST_WORDS + 1] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
    size_t count = 2;
    for (const cl_ulong *pair = properties; pair && *pair && count < MOST_WORDS; pair += 2) {
        if (pair[0] == CL_QUEUE_PROPERTIES) {
            timed[1] |= pair[1];
        } else {
            timed[count++] = pair[0];
            timed[count++] = pair[1];
        }
    }
    return original(context, device, only_times() ? timed : properties, code);
}

static void note_argument(cl_kernel kernel, cl_uint index, SetKind kind, const void *bytes, size_t size_bytes) {
    pthread_mutex_lock(&known.lock);
    Handle *handle = find_handle(kernel, true);
    while (handle->arguments.count <= index)
        LIST_PUSH(&known.arena, handle->arguments, (SetArgument){0});
    SetArgument *argument = &handle->arguments.items[index];
    if (bytes && size_bytes > argument->room_bytes)
        argument->bytes = arena_alloc(&known.arena, argument->room_bytes = size_bytes);
    if (bytes)
        memcpy(argument->bytes, bytes, size_bytes);
    const Handle *object = bytes && size_bytes == sizeof(void *) ? find_handle(*(void **)argument->bytes, false) : NULL;
    argument->kind = object && object->kind != SET_NOTHING ? object->kind : kind;
    argument->size_bytes = size_bytes;
    pthread_mutex_unlock(&known.lock);
}

EXPORT cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    NEXT(clSetKernelArg);
    cl_int code = original(kernel, arg_index, arg_size, arg_value);
    if (!code && ledger_shared())
        note_argument(kernel, arg_index, arg_value ? SET_BYTES : SET_LOCAL, arg_value, arg_size);
    return code;
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    NEXT(clSetKernelArgSVMPointer);
    cl_int code = original(kernel, index, pointer);
    if (!code && ledger_shared())
        note_argument(kernel, index, SET_SHARED_POINTER, NULL, 0);
    return code;
}

static KernelTally *describe_launch(OpenClLaunch *launch) {
    Error err;
    char name[1024];
    pthread_mutex_lock(&known.lock);
    Handle *handle = find_handle(launch->kernel, true);
    if (!handle->tally && opencl_load(&err) &&
        !opencl.GetKernelInfo(launch->kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        handle->tally = ledger_kernel(name);
    launch->arguments = handle->arguments.items;
    launch->count = handle->arguments.count;
    KernelTally *tally = handle->tally;
    pthread_mutex_unlock(&known.lock);
    return tally;
}

/* Any queued work may lie behind an event that the application has yet to set, and waiting for it would never end. */
static atomic_int unset_event_count;

EXPORT cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret) {
    NEXT(clCreateUserEvent);
    cl_event event = original(context, errcode_ret);
    unset_event_count += event != NULL;
    return event;
}

EXPORT cl_int clSetUserEventStatus(cl_event event, cl_int execution_status) {
    NEXT(clSetUserEventStatus);
    cl_int code = original(event, execution_status);
    unset_event_count -= code == CL_SUCCESS;
    return code;
}

static void add_time(KernelTally *tally, uint64_t number, cl_event event) {
    cl_ulong start_ns, end_ns;
    if (!opencl.WaitForEvents(1, &event) &&
        !opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start_ns, &start_ns, NULL) &&
        !opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end_ns, &end_ns, NULL))
        ledger_add_time(tally, number, end_ns - start_ns);
}

EXPORT cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                                     const size_t *global_work_offset, const size_t *global_work_size,
                                     const size_t *local_work_size, cl_uint num_events_in_wait_list,
                                     const cl_event *event_wait_list, cl_event *event) {
    NEXT(clEnqueueNDRangeKernel);
    OpenClLaunch launch = {command_queue, kernel, work_dim, global_work_offset, global_work_size, local_work_size};
    KernelTally *tally =
        ledger_shared() && kernel && global_work_size && work_dim - 1 < 3 ? describe_launch(&launch) : NULL;
    uint64_t number = tally ? ledger_count(tally) : 0;
    Recording *recording =
        tally && ledger_wants(tally, number) ? recording_begin(tally, number, (MemoryAccess){0}) : NULL;
    bool can_wait = tally && !unset_event_count;
    bool is_saved =
        recording &&
        (can_wait || fail(&recording->err, STATUS_BAD_INPUT,
                          "it may wait for a user event that the application has not yet set")) &&
        opencl_check(num_events_in_wait_list ? opencl.WaitForEvents(num_events_in_wait_list, event_wait_list) : 0,
                     "wait for earlier work", &recording->err) &&
        opencl_check(opencl.Finish(command_queue), "wait for earlier work", &recording->err) &&
        opencl_record_before(recording, &launch);
    bool is_timed = can_wait && only_times();
    cl_event own = NULL;
    cl_int code = original(command_queue, kernel, work_dim, global_work_offset, global_work_size, local_work_size,
                           num_events_in_wait_list, event_wait_list, event || !is_timed ? event : &own);
    if (is_timed && !code)
        add_time(tally, number, event ? *event : own);
    if (own)
        opencl.ReleaseEvent(own);
    if (recording)
        recording_end(recording, is_saved && opencl_check(code, "launch it", &recording->err) &&
                                     opencl_check(opencl.Finish(command_queue), "wait for it", &recording->err));
    return code;
}

EXPORT cl_int clEnqueueTask(cl_command_queue command_queue, cl_kernel kernel, cl_uint num_events_in_wait_list,
                            const cl_event *event_wait_list, cl_event *event) {
    return clEnqueueNDRangeKernel(command_queue, kernel, 1, NULL, (size_t[]){1}, (size_t[]){1}, num_events_in_wait_list,
                                  event_wait_list, event);
}

/* clang-format off */
#define EACH_HOOKED_CALL(X) \
    X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage) X(clCreateImage2D) \
    X(clCreateImage3D) X(clCreateSampler) X(clCreateSamplerWithProperties) X(clCreateKernel) X(clCloneKernel) \
    X(clCreateKernelsInProgram) X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) X(clSetKernelArg) \
    X(clSetKernelArgSVMPointer) X(clEnqueueNDRangeKernel) X(clEnqueueTask) X(clCreateUserEvent) \
    X(clSetUserEventStatus)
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
    below = target_dispatch;
    return CL_SUCCESS;
}
