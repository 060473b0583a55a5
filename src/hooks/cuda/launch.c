#include "hooks/cuda/launch.h"

#include <pthread.h>
#include <string.h>

#include "capture/watch.h"
#include "hooks/cuda/images.h"
#include "hooks/cuda/modules.h"
#include "hooks/handle_table.h"
#include "hooks/hooks.h"

enum { MOST_PARAMETERS = 1 << 13 };

static HandleTable kernels;
static atomic_uint generation;

void cuda_forget_kernels(void) {
    generation++;
}

/* A CUkernel's module is loaded by the first call that needs it, which is thereby tied to its cubin. */
bool cuda_find_function(CuFunction handle, CuFunction *function, CuModule *module, Error *err) {
    cubin_bind(NULL);
    if (driver.KernelGetFunction(function, handle))
        *function = handle;
    if (!cuda_check(driver.FuncGetModule(module, *function), "find the kernel's module", err))
        return false;

    cubin_bind(*module);
    return true;
}

static CudaKernel *describe_kernel(CuFunction handle) {
    const char *symbol;
    CuFunction function;
    CuModule module;
    Error ignored; /* the launch itself fails */
    if (driver.KernelGetName(&symbol, handle) && driver.FuncGetName(&symbol, handle))
        return NULL;

    KernelTally *tally = ledger_kernel(symbol);
    if (!tally || !cuda_find_function(handle, &function, &module, &ignored))
        return NULL;

    cuda.FuncGetAttribute(&tally->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);

    size_t count = 0;
    for (ParameterSlot slot; count < MOST_PARAMETERS; count++)
        if (cuda.FuncGetParamInfo(function, count, &slot.offset_bytes, &slot.size_bytes))
            break;

    CudaKernel *kernel = must_allocate(sizeof *kernel + count * sizeof *kernel->parameters);
    kernel->kernel.handle = handle;
    kernel->kernel.tally = tally;
    kernel->kernel.module_serial = is_watching(WATCH_APPLY) ? images_module_serial(module) : cubin_serial(module);
    kernel->kernel.family = (uintptr_t)function ^ kernel->kernel.module_serial << 48;
    kernel->generation = generation;
    kernel->count = count;
    for (size_t i = 0; i < count; i++)
        cuda.FuncGetParamInfo(function, i, &kernel->parameters[i].offset_bytes, &kernel->parameters[i].size_bytes);
    return kernel;
}

/* An entry is never freed, as a held launch or a graph may still point at it. */
CudaKernel *cuda_kernel(CuFunction function) {
    CudaKernel *kernel = handle_get(&kernels, function);
    if (kernel && kernel->generation == generation)
        return kernel;
    if (!function || !cuda_has_driver())
        return NULL;

    own_call_depth++;
    kernel = describe_kernel(function);
    own_call_depth--;
    handle_put(&kernels, function, kernel);
    return kernel;
}

AppQueue cuda_queue(CuContext context, CuStream stream, bool is_per_thread) {
    if (!stream && is_per_thread)
        stream = CU_PER_THREAD_STREAM;

    AppQueue queue = {&cuda_app_backend, context, stream == CU_LEGACY_STREAM ? NULL : stream};
    if (stream == CU_PER_THREAD_STREAM)
        queue.thread = (uintptr_t)pthread_self();

    unsigned flags;
    if (queue.handle && watch_is_recording_steps() && !driver.StreamGetFlags(stream, &flags))
        queue.is_independent = flags & CU_STREAM_NON_BLOCKING;
    return queue;
}

AppQueue cuda_current_queue(CuStream stream, bool is_per_thread) {
    CuContext context = NULL;
    driver.CtxGetCurrent(&context);
    return cuda_queue(context, stream, is_per_thread);
}

/* Another thread's own stream is out of reach, but the legacy stream is ordered against it. */
CuStream cuda_stream_of(const AppQueue *queue) {
    bool is_foreign = queue->thread && queue->thread != (uintptr_t)pthread_self();
    return is_foreign ? NULL : queue->handle;
}

bool cuda_is_building_graph(const AppQueue *queue) {
    int status = 0;
    return stream_capture_count > 0 && queue->handle && !driver.StreamIsCapturing(queue->handle, &status) && status;
}

const char *cuda_obstacle(void) {
    return stream_capture_count > 0 ? "another stream was being captured into a graph" : NULL;
}

/* `extra` is a list of keys and values, in which key 1 has all of the arguments in one buffer. */
static const char *packed_arguments(void **extra) {
    for (; extra && *extra; extra += 2)
        if (*extra == (void *)1)
            return extra[1];
    return NULL;
}

static LaunchShape shape_of(const LaunchCall *call) {
    const CuLaunchConfig *config = &call->config;
    LaunchShape shape = {.shared_bytes = config->shared_bytes, .cooperative = call->is_cooperative};
    memcpy(shape.grid, config->grid, sizeof shape.grid);
    memcpy(shape.block, config->block, sizeof shape.block);

    for (size_t i = 0; config->attributes && i < config->attribute_count; i++) {
        const CuLaunchAttribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute->value[0])
            shape.cooperative = true;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(shape.cluster, attribute->value, sizeof shape.cluster);
    }
    return shape;
}

bool cuda_describe_launch(const LaunchCall *call, CudaKernel *kernel, AppQueue queue, AppArgument *arguments,
                          AppLaunch *launch) {
    const char *packed = packed_arguments(call->extra);
    if (kernel->count && !call->arguments && !packed)
        return false;

    for (size_t i = 0; i < kernel->count; i++) {
        const ParameterSlot *slot = &kernel->parameters[i];
        const void *bytes = call->arguments ? call->arguments[i] : packed + slot->offset_bytes;
        arguments[i] = (AppArgument){ARG_BYTES, bytes, slot->size_bytes};
    }

    *launch =
        (AppLaunch){queue, &kernel->kernel, shape_of(call), arguments, kernel->count, .obstacle = cuda_obstacle()};
    return true;
}
