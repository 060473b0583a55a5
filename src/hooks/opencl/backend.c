#include "hooks/opencl/backend.h"

#include <string.h>

#include "compile/request.h"
#include "compile/scan.h"
#include "hooks/opencl/images.h"

AppQueue opencl_app_queue(cl_command_queue queue, EnqueueCall *call) {
    cl_context context = NULL;
    more_opencl.GetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    return (AppQueue){&opencl_app_backend, context, queue, .call = call};
}

static void enter(const AppQueue *queue) {
    (void)queue;
    own_opencl_depth++;
}

static void leave(const AppQueue *queue) {
    (void)queue;
    own_opencl_depth--;
}

static const char *device_name(Arena *arena, const AppQueue *queue) {
    return opencl_device_text(arena, opencl_queue_device(queue), CL_DEVICE_NAME);
}

static Strings split_options(Arena *arena, const char *options) {
    Strings words = {0}, pieces = split_outside_brackets(arena, options, ' ');
    LIST_EACH (piece, pieces)
        if (**piece)
            LIST_PUSH(arena, words, starts_with(*piece, "-D") ? *piece : replace_all(arena, *piece, "\"", ""));
    return words;
}

/* The same source with other headers is another build. */
static bool hash_headers(Arena *arena, AppCode *code, Error *err) {
    CompileRequest given = {"application.cl", LANGUAGE_OPENCL, .options = code->options, .text = code->bytes.data};
    CompileRequest request;
    SourceScan scan;
    if (!request_normalize(arena, &given, &request, err))
        return false;

    LIST_PUSH(arena, request.include_dirs, ".");
    if (!request_scan(arena, &request, &scan, err))
        return false;
    for (size_t i = 1; i < scan.files.count; i++)
        if (!hash_add_file(&code->hash, scan.files.items[i], err))
            return false;
    return true;
}

/* From OpenCL 2.0 on a program may have variables, which no call reaches. */
static bool has_variables(cl_program program, cl_device_id device, const char *options) {
    enum { PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE = 0x1185 };
    size_t size_bytes = 0;
    if (strstr(options, "-cl-std=CL2") || strstr(options, "-cl-std=CL3") || strstr(options, "-cl-std=CLC++"))
        opencl.GetProgramBuildInfo(program, device, PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof size_bytes,
                                   &size_bytes, NULL);
    return size_bytes > 0;
}

static bool describe_code(Arena *arena, const AppLaunch *launch, AppCode *code, Error *err) {
    cl_device_id device = opencl_queue_device(&launch->queue);
    cl_program program;
    if (!opencl_check(opencl.GetKernelInfo(launch->kernel->handle, CL_KERNEL_PROGRAM, sizeof program, &program, NULL),
                      "find its program", err))
        return false;

    size_t source_bytes = 0, option_bytes = 0;
    opencl.GetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &source_bytes);
    opencl.GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &option_bytes);
    char *source = arena_alloc(arena, source_bytes + 1), *options = arena_alloc(arena, option_bytes + 1);
    opencl.GetProgramInfo(program, CL_PROGRAM_SOURCE, source_bytes, source, NULL);
    opencl.GetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, option_bytes, options, NULL);
    if (!*source)
        return fail(err, STATUS_BAD_INPUT,
                    "its program was made from a binary, or linked, and so has no source; clear the application's "
                    "cache of binaries");
    if (has_variables(program, device, options))
        return fail(err, STATUS_BAD_INPUT, "its program has global variables, which cannot be saved or shared");

    *code = (AppCode){".cl", {source, strlen(source)}, split_options(arena, options)};
    hash_add_string(&code->hash, source);
    hash_add_strings(&code->hash, code->options);
    return hash_headers(arena, code, err);
}

static bool find_allocation(const AppQueue *queue, Place place, Allocation *allocation) {
    (void)queue;
    *allocation = (Allocation){{place.object}};
    return place.object &&
           !opencl.GetMemObjectInfo(place.object, CL_MEM_SIZE, sizeof(size_t), &allocation->size_bytes, NULL);
}

/* Going through a buffer of our own also reaches memory that the host may not read. */
static bool read_memory(const AppQueue *queue, Place from, void *bytes, size_t size_bytes, Error *err) {
    cl_int code;
    cl_event copied = NULL;
    own_opencl_depth++;
    cl_mem between = opencl.CreateBuffer(queue->context, CL_MEM_READ_WRITE, size_bytes, NULL, &code);
    if (!code)
        code = opencl.EnqueueCopyBuffer(queue->handle, from.object, between, from.address, 0, size_bytes, 0, NULL,
                                        &copied);
    if (!code)
        code = opencl.EnqueueReadBuffer(queue->handle, between, CL_TRUE, 0, size_bytes, bytes, 1, &copied, NULL);

    if (copied)
        opencl.ReleaseEvent(copied);
    if (between)
        opencl.ReleaseMemObject(between);
    own_opencl_depth--;
    return opencl_check(code, "read the application's memory", err);
}

static void release_memory(void *memory) {
    opencl.ReleaseMemObject(memory);
}

static void release_queue(void *queue) {
    opencl.ReleaseCommandQueue(queue);
}

static void retain(Arena *arena, const AppQueue *queue, Place place) {
    if (place.object && !opencl.RetainMemObject(place.object))
        arena_defer(arena, release_memory, place.object);
    if (!place.object && !more_opencl.RetainCommandQueue(queue->handle))
        arena_defer(arena, release_queue, queue->handle);
}

static bool wait_for_queue(const AppQueue *queue, Error *err) {
    const EnqueueCall *call = queue->call;
    cl_int code = call && call->wait_count ? opencl.WaitForEvents(call->wait_count, call->waits) : CL_SUCCESS;
    if (!code)
        code = opencl.Finish(queue->handle);
    return opencl_check(code, "wait for the device", err);
}

static bool runs_out_of_order(const AppQueue *queue) {
    cl_command_queue_properties properties = 0;
    more_opencl.GetCommandQueueInfo(queue->handle, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    return properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
}

static bool allocate(const AppQueue *queue, size_t size_bytes, Place *place, Error *err) {
    cl_int code;
    *place = (Place){opencl.CreateBuffer(queue->context, CL_MEM_READ_WRITE, MAX(size_bytes, 1), NULL, &code)};
    return opencl_check(code, "allocate memory", err);
}

static void release(const AppQueue *queue, Allocation allocation) {
    (void)queue;
    opencl.ReleaseMemObject(allocation.start.object);
}

static void *load(const AppQueue *queue, const ModuleSource *source, Error *err) {
    OpenClDevice device = {.id = opencl_queue_device(queue), .context = queue->context};
    return opencl_build_module(&device, source, NULL, err);
}

static void *find_kernel(const AppQueue *queue, void *module, const char *symbol, Error *err) {
    cl_int code;
    (void)queue;
    cl_kernel kernel = opencl.CreateKernel(module, symbol, &code);
    return opencl_check(code, "find the replacement's kernel", err) ? kernel : NULL;
}

/* Each piece of a call's work waits for the piece before, as the queue may run out of order. */
static void waits_of(const EnqueueCall *call, cl_uint *count, const cl_event **waits) {
    *count = call->has_enqueued ? 1 : call->wait_count;
    *waits = call->has_enqueued ? &call->event : call->waits;
}

static bool note_enqueued(EnqueueCall *call, cl_int code, cl_event event, Error *err) {
    if (!code && call->has_enqueued)
        opencl.ReleaseEvent(call->event);
    if (!code) {
        call->event = event;
        call->has_enqueued = true;
    }
    return opencl_check(code, "enqueue the work", err);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, const AppArgument *argument, cl_mem *sub_buffer) {
    if (argument->kind != ARG_MEMORY)
        return opencl.SetKernelArg(kernel, index, argument->size_bytes,
                                   argument->kind == ARG_LOCAL ? NULL : argument->bytes);

    cl_mem memory = argument->place.object;
    Allocation whole;
    if (argument->place.address && find_allocation(NULL, argument->place, &whole)) {
        cl_int code;
        cl_buffer_region region = {argument->place.address, whole.size_bytes - argument->place.address};
        memory = *sub_buffer = opencl.CreateSubBuffer(memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
        if (code)
            return code;
    }
    return opencl.SetKernelArg(kernel, index, sizeof memory, &memory);
}

static cl_int enqueue_replacement(const AppLaunch *launch, cl_uint wait_count, const cl_event *waits, cl_event *event) {
    const EnqueueCall *call = launch->queue.call;
    cl_mem sub_buffers[launch->count + 1];
    cl_int code = CL_SUCCESS;
    memset(sub_buffers, 0, sizeof sub_buffers);
    for (cl_uint i = 0; !code && i < launch->count; i++)
        code = set_argument(launch->kernel->handle, i, &launch->arguments[i], &sub_buffers[i]);

    size_t offset[3], global[3], local[3];
    cl_uint dimensions = call->dimensions;
    for (cl_uint axis = 0; axis < 3; axis++) {
        offset[axis] = launch->shape.offset[axis];
        local[axis] = launch->shape.block[axis];
        global[axis] = local[axis] * launch->shape.grid[axis];
        if (global[axis] > 1)
            dimensions = MAX(dimensions, axis + 1);
    }
    if (!code)
        code = opencl.EnqueueNDRangeKernel(launch->queue.handle, launch->kernel->handle, dimensions, offset, global,
                                           local, wait_count, waits, event);

    for (size_t i = 0; i < launch->count; i++)
        if (sub_buffers[i])
            opencl.ReleaseMemObject(sub_buffers[i]);
    return code;
}

static bool launch_kernel(const AppLaunch *launch, Error *err) {
    EnqueueCall *call = launch->queue.call;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event event = NULL;
    waits_of(call, &wait_count, &waits);

    cl_int code = launch->kernel->handle == call->kernel
                      ? opencl.EnqueueNDRangeKernel(launch->queue.handle, call->kernel, call->dimensions, call->offset,
                                                    call->global, call->local, wait_count, waits, &event)
                      : enqueue_replacement(launch, wait_count, waits, &event);
    return note_enqueued(call, code, event, err);
}

static bool queue_transfer(const AppTransfer *transfer, Error *err) {
    cl_command_queue queue = transfer->queue.handle;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event event = NULL;
    waits_of(transfer->queue.call, &wait_count, &waits);

    cl_int code =
        transfer->kind == TRANSFER_FILL
            ? opencl.EnqueueFillBuffer(queue, transfer->to.object, &transfer->value, transfer->width,
                                       transfer->to.address, transfer->size_bytes, wait_count, waits, &event)
            : opencl.EnqueueCopyBuffer(queue, transfer->from.object, transfer->to.object, transfer->from.address,
                                       transfer->to.address, transfer->size_bytes, wait_count, waits, &event);
    return note_enqueued(transfer->queue.call, code, event, err);
}

const AppBackend opencl_app_backend = {
    .route = ROUTE_OPENCL,
    .enter = enter,
    .leave = leave,
    .device_name = device_name,
    .describe_code = describe_code,
    .record_extras = opencl_record_extras,
    .find_allocation = find_allocation,
    .read = read_memory,
    .retain = retain,
    .wait = wait_for_queue,
    .runs_out_of_order = runs_out_of_order,
    .allocate = allocate,
    .release = release,
    .load = load,
    .find_kernel = find_kernel,
    .launch = launch_kernel,
    .transfer = queue_transfer,
};
