/* The CUDA driver as an AppBackend: what the hooks do in the application's own context and streams. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/record/recording.h"
#include "hooks/cuda/fusion.h"
#include "hooks/cuda/images.h"
#include "hooks/cuda/launch.h"
#include "hooks/cuda/memory.h"
#include "hooks/cuda/modules.h"
#include "hooks/cuda/sole_stream.h"
#include "hooks/cuda/textures.h"
#include "hooks/hooks.h"

static _Thread_local CuContext context_before;
static _Thread_local unsigned entered_depth;

static void enter(const AppQueue *queue) {
    own_call_depth++;
    if (!entered_depth++)
        driver.CtxGetCurrent(&context_before);
    cuda.CtxSetCurrent(queue->context);
}

static void leave(const AppQueue *queue) {
    (void)queue;
    if (!--entered_depth)
        cuda.CtxSetCurrent(context_before);
    own_call_depth--;
}

static const char *device_name(Arena *arena, const AppQueue *queue) {
    char name[256] = "";
    int device;
    (void)queue;

    if (!driver.CtxGetDevice(&device))
        cuda.DeviceGetName(name, sizeof name, device);
    return arena_strdup(arena, name);
}

static bool find_variable(const AppQueue *queue, void *module, const char *symbol, Allocation *memory, Error *err) {
    (void)queue;
    *memory = (Allocation){0};
    if (!cuda_check(cuda.ModuleGetGlobal(&memory->start.address, &memory->size_bytes, module, symbol),
                    "find a variable", err))
        return false;

    cuda_note_allocation(memory->start.address, memory->size_bytes);
    return true;
}

static bool describe_code(Arena *arena, const AppLaunch *launch, AppCode *code, Error *err) {
    CuFunction function;
    CuModule module;
    if (!cuda_find_function(launch->kernel->handle, &function, &module, err))
        return false;

    KernelSought sought = {module, tally_symbol(ledger_shared(), launch->kernel->tally)};
    cuda.FuncGetAttribute(&sought.registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    if (is_watching(WATCH_APPLY) && !images_find_cubin(module, sought.symbol, &sought.cubin, err))
        return false;
    if (!cubin_describe(arena, &sought, code, err))
        return false;

    LIST_EACH (variable, code->variables)
        if (!find_variable(&launch->queue, module, variable->symbol, &variable->memory, err))
            return false;
    return true;
}

static bool record_extras(Recording *recording, const AppLaunch *launch, const char **values) {
    const char *symbol = tally_symbol(ledger_shared(), launch->kernel->tally);
    for (size_t i = 0; i < launch->count; i++)
        cuda_note_pointers(launch->arguments[i].bytes, launch->arguments[i].size_bytes);

    if (!cuda_record_textures(recording, symbol, launch, values))
        return false;
    return recording->is_sequence || add_nvrtc_source(recording, symbol);
}

static bool read_memory(const AppQueue *queue, Place from, void *bytes, size_t size_bytes, Error *err) {
    own_call_depth++;
    cuda.CtxSetCurrent(queue->context);
    CuResult result = driver.MemcpyDtoH(bytes, from.address, size_bytes);
    own_call_depth--;
    return cuda_check(result, "read the application's memory", err);
}

static bool write_memory(const AppQueue *queue, Place to, const void *bytes, size_t size_bytes, Error *err) {
    own_call_depth++;
    cuda.CtxSetCurrent(queue->context);
    CuResult result = cuda.MemcpyHtoDAsync(to.address, bytes, size_bytes, NULL);
    if (!result)
        result = cuda.StreamSynchronize(NULL);
    own_call_depth--;
    return cuda_check(result, "write to the application's memory", err);
}

static bool pin(const AppQueue *queue, void *bytes, size_t size_bytes) {
    (void)queue;
    return !driver.MemHostRegister(bytes, size_bytes, 0);
}

static void unpin(const AppQueue *queue, void *bytes) {
    (void)queue;
    own_call_depth++;
    driver.MemHostUnregister(bytes);
    own_call_depth--;
}

static bool wait_for_device(const AppQueue *queue, Error *err) {
    const char *obstacle = cuda_obstacle();
    (void)queue;
    if (obstacle)
        return fail(err, STATUS_BAD_INPUT, "%s", obstacle);
    return cuda_check(cuda.CtxSynchronize(), "wait for the device", err);
}

/* The driver has no wait with a time limit. Before CUDA 12.5 it cannot be asked about a whole context either. */
static bool ends_within(const AppQueue *queue, double seconds) {
    enum { NOT_READY = 600, PAUSE_MICROSECONDS = 50 };
    CuEvent event;
    if (!driver.CtxRecordEvent || cuda_obstacle() || cuda.EventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return true;

    double deadline_seconds = clock_seconds() + seconds;
    bool is_busy = !driver.CtxRecordEvent(queue->context, event) && driver.EventQuery(event) == NOT_READY;
    while (is_busy && clock_seconds() < deadline_seconds) {
        usleep(PAUSE_MICROSECONDS);
        is_busy = driver.EventQuery(event) == NOT_READY;
    }

    cuda.EventDestroy(event);
    return !is_busy;
}

static bool allocate(const AppQueue *queue, size_t size_bytes, Place *place, Error *err) {
    (void)queue;
    *place = (Place){0};

    int mode = cuda_relax_capture(CU_STREAM_CAPTURE_MODE_RELAXED);
    CuResult result = cuda.MemAlloc(&place->address, MAX(size_bytes, 1));
    cuda_relax_capture(mode);
    return cuda_check(result, "allocate memory", err);
}

static void release(const AppQueue *queue, Allocation allocation) {
    (void)queue;
    cuda.MemFree(allocation.start.address);
}

static void *load(const AppQueue *queue, const ModuleSource *source, Error *err) {
    CuModule module = NULL;
    (void)queue;

    int mode = cuda_relax_capture(CU_STREAM_CAPTURE_MODE_RELAXED);
    CuResult result = cuda.ModuleLoadDataEx(&module, source->code.data, 0, NULL, NULL);
    cuda_relax_capture(mode);
    return cuda_check(result, "load the replacement", err) ? module : NULL;
}

/* The limits are raised once, so that a launch needs no other call. */
static void *find_kernel(const AppQueue *queue, void *module, const char *symbol, Error *err) {
    CuFunction function;
    (void)queue;
    if (!cuda_check(cuda.ModuleGetFunction(&function, module, symbol), "find the replacement's kernel", err))
        return NULL;

    int device = 0, most_bytes = 0, static_bytes = 0;
    driver.CtxGetDevice(&device);
    cuda.DeviceGetAttribute(&most_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device);
    cuda.FuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    cuda.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_bytes - static_bytes);
    cuda.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    return function;
}

static CuResult queue_launch(const AppLaunch *launch) {
    const LaunchShape *shape = &launch->shape;
    CuLaunchAttribute attributes[2];
    CuLaunchConfig config = {{shape->grid[0], shape->grid[1], shape->grid[2]},
                             {shape->block[0], shape->block[1], shape->block[2]},
                             (unsigned)shape->shared_bytes,
                             cuda_stream_of(&launch->queue),
                             attributes};
    if (shape->cooperative)
        attributes[config.attribute_count++] = (CuLaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}};
    if (shape->cluster[0])
        attributes[config.attribute_count++] =
            (CuLaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                {shape->cluster[0], MAX(shape->cluster[1], 1), MAX(shape->cluster[2], 1)}};

    void *values[launch->count + 1];
    for (size_t i = 0; i < launch->count; i++)
        values[i] = (void *)launch->arguments[i].bytes;
    return cuda.LaunchKernelEx(&config, launch->kernel->handle, values, NULL);
}

static bool launch_kernel(const AppLaunch *launch, Error *err) {
    cuda_note_work(&launch->queue);
    return cuda_check(queue_launch(launch), "launch the kernel", err);
}

static CuResult fill(const AppTransfer *transfer, CuStream stream) {
    CuAddress to = transfer->to.address;
    size_t count = transfer->size_bytes / transfer->width;
    if (transfer->width == 1)
        return cuda.MemsetD8Async(to, (unsigned char)transfer->value, count, stream);
    if (transfer->width == 2)
        return cuda.MemsetD16Async(to, (unsigned short)transfer->value, count, stream);
    if (transfer->width == 4)
        return cuda.MemsetD32Async(to, (unsigned)transfer->value, count, stream);

    /* Each half of the pattern is a column of 32-bit words. */
    CuResult result = cuda.MemsetD2D32Async(to, 8, (unsigned)transfer->value, 1, count, stream);
    return result ? result : cuda.MemsetD2D32Async(to + 4, 8, (unsigned)(transfer->value >> 32), 1, count, stream);
}

static bool queue_transfer(const AppTransfer *transfer, Error *err) {
    CuStream stream = cuda_stream_of(&transfer->queue);
    if (transfer->kind == TRANSFER_FILL)
        return cuda_check(fill(transfer, stream), "fill memory", err);

    CuResult result = cuda.MemcpyDtoDAsync(transfer->to.address, transfer->from.address, transfer->size_bytes, stream);
    return cuda_check(result, "copy memory", err);
}

const AppBackend cuda_app_backend = {
    .route = ROUTE_CUDA,
    .most_held_seconds = 0.01,
    .enter = enter,
    .leave = leave,
    .device_name = device_name,
    .describe_code = describe_code,
    .record_extras = record_extras,
    .find_allocation = cuda_find_allocation,
    .read = read_memory,
    .pin = pin,
    .unpin = unpin,
    .wait = wait_for_device,
    .ends_within = ends_within,
    .allocate = allocate,
    .release = release,
    .load = load,
    .find_kernel = find_kernel,
    .find_variable = find_variable,
    .launch = launch_kernel,
    .transfer = queue_transfer,
    .claim_device = cuda_claim_device,
    .write = write_memory,
    .describe_device = cuda_describe_device,
    .host_runs_alongside = true,
    .is_private = cuda_is_private,
    .allocation_serial = cuda_allocation_serial,
    .is_alone = cuda_is_alone,
    .finish_queue = cuda_finish_app_queue,
    .record_graph = cuda_record_graph,
    .launch_graph = cuda_launch_graph,
};
