#include "core/context.h"

#include <stdlib.h>

#include "core/watcher.h"

static Context contexts[MAX_DEVICES];
static int listed_count = -1;
static _Thread_local int current_ordinal;

/* The usual choice, the later devices of its platform, and then those of the other platforms. */
static bool order_devices(Arena *arena, DeviceList *ordered, Error *err) {
    DeviceInfo chosen;
    DeviceList all = {0};
    if (!device_select((DeviceChoice){ECOSYSTEM_OPENCL, -1, -1}, LANGUAGE_CUDA, &chosen, err) ||
        !opencl_list_devices(arena, &all, err))
        return false;

    LIST_EACH (info, all)
        if (info->platform == chosen.platform && info->index >= chosen.index)
            LIST_PUSH(arena, *ordered, *info);
    LIST_EACH (info, all)
        if (info->platform != chosen.platform)
            LIST_PUSH(arena, *ordered, *info);
    return true;
}

static void print_notice(const char *message) {
    report(cudaSuccess, "%s", message);
}

/* Device 0 is the first in that order, or the one that CL_GPUOFFSET gives. The rest of its platform follow it. */
static bool list_devices(Arena *arena, Error *err) {
    DeviceList ordered = {0};
    if (!order_devices(arena, &ordered, err))
        return false;

    const char *setting = getenv("CL_GPUOFFSET");
    char *end = NULL;
    size_t first = setting ? strtoul(setting, &end, 10) : 0;
    if ((end && *end) || first >= ordered.count)
        return fail(err, STATUS_BAD_INPUT, "CL_GPUOFFSET is '%s', but must be from 0 to %zu; see `lathe devices`",
                    setting, ordered.count - 1);

    for (size_t i = first; i < ordered.count && listed_count < MAX_DEVICES; i++) {
        if (ordered.items[i].platform != ordered.items[first].platform)
            break;
        Context *context = &contexts[listed_count];
        *context = (Context){.info = ordered.items[i], .ordinal = listed_count++};
        context->info.route = ROUTE_TRANSLATED;
    }
    return true;
}

int context_count(void) {
    if (listed_count >= 0)
        return listed_count;

    Arena arena = {0};
    Error err;
    listed_count = 0;
    if (!MAY_COMPILE(list_devices(&arena, &err)))
        report_error(cudaErrorNoDevice, &err);
    arena_free(&arena);
    return listed_count;
}

cudaError_t context_find(int ordinal, Context **context) {
    if (!context_count())
        return cudaErrorNoDevice;
    if (ordinal < 0 || ordinal >= listed_count)
        return cudaErrorInvalidDevice;

    *context = &contexts[ordinal];
    return cudaSuccess;
}

Context *context_current(void) {
    return &contexts[current_ordinal];
}

cudaError_t context_make_current(int ordinal) {
    Context *context;
    TRY(context_find(ordinal, &context));
    current_ordinal = ordinal;
    return cudaSuccess;
}

cudaError_t context_open(Context *context) {
    if (!context_count())
        return cudaErrorNoDevice;

    Error err;
    if (!MAY_COMPILE(context->device = translated_backend.open(&context->info, &err)))
        return report_error(cudaErrorDevicesUnavailable, &err);
    translated_serve_application(context->device);
    translated_on_notice(context->device, print_notice);

    /* `lathe capture` and `lathe apply` see launches in the order of one queue. */
    context->queue_count = 1;
    context->has_one_queue = watcher != NULL;
    return cudaSuccess;
}

void context_clear(Context *context) {
    *context = (Context){.info = context->info, .ordinal = context->ordinal, .resets = context->resets + 1};
}

void context_adopt(Device *device) {
    Context *context = &contexts[0];
    context->device = device;
    context->info = device->info;
    context->is_adopted = context->has_one_queue = true;
    context->queue_count = 1;
    listed_count = 1;
}

cudaError_t context_failure(Context *context, const Error *err) {
    static const cudaError_t codes[] = {
        [FAULT_NONE] = cudaErrorLaunchFailure,   [FAULT_ASSERT] = cudaErrorAssert,
        [FAULT_TRAP] = cudaErrorLaunchFailure,   [FAULT_ADDRESS] = cudaErrorIllegalAddress,
        [FAULT_STACK] = cudaErrorIllegalAddress, [FAULT_CALL] = cudaErrorInvalidPc};
    if (watcher)
        watcher->after_wait(true);

    context->fault = codes[translated_last_fault(context->device)];
    return report_error(context->fault, err);
}

cudaError_t context_allocate(Context *context, size_t size_bytes, Memory *memory) {
    if (size_bytes > context->info.memory_bytes)
        return cudaErrorMemoryAllocation;

    Error err;
    if (!context->device->backend->allocate(context->device, size_bytes, memory, &err))
        return report_error(cudaErrorMemoryAllocation, &err);
    context->allocated_bytes += memory->size_bytes;
    return cudaSuccess;
}

void context_release(Context *context, Memory *memory) {
    context->allocated_bytes -= memory->size_bytes;
    context->device->backend->release(context->device, memory);
}
