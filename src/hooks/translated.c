/* Programs built by `lathe cc`, whose runtime finds this library by the name of one function. */
#include <string.h>

#include "apply/fused/fusion.h"
#include "apply/intercept.h"
#include "capture/watch.h"
#include "compile/signature/signature.h"
#include "device/translated/capture_hook.h"
#include "hooks/handle_table.h"
#include "hooks/hooks.h"

EXPORT TranslatedHookEntry TRANSLATED_HOOK_ENTRY;

typedef struct {
    AppKernel kernel;
    Module *module;
    const char *ptx;
    unsigned generation;
} TranslatedKernel;

static const TranslatedRuntime *runtime;
static HandleTable kernels;
static unsigned generation;
static Device *_Atomic latest_device;
/* The device's side of the copy that is being described. A variable is in no allocation that the runtime knows. */
static Allocation transfer_span;

static Device *device_of(const AppQueue *queue) {
    return queue->context;
}

static Memory memory_of(Place place, size_t size_bytes) {
    return (Memory){.address = place.address, .size_bytes = size_bytes};
}

static void enter(const AppQueue *queue) {
    (void)queue;
    runtime->lock();
}

static void leave(const AppQueue *queue) {
    (void)queue;
    runtime->unlock();
}

static const char *device_name(Arena *arena, const AppQueue *queue) {
    return arena_strdup(arena, device_of(queue)->info.name);
}

static bool find_variable(const AppQueue *queue, void *module, const char *symbol, Allocation *found, Error *err) {
    Memory memory;
    if (!device_of(queue)->backend->find_variable(device_of(queue), module, symbol, &memory, err))
        return false;

    *found = (Allocation){{NULL, memory.address}, memory.size_bytes};
    return true;
}

static bool describe_code(Arena *arena, const AppLaunch *launch, AppCode *code, Error *err) {
    const TranslatedKernel *kernel = (const TranslatedKernel *)launch->kernel;
    *code = (AppCode){".ptx", {arena_strdup(arena, kernel->ptx), strlen(kernel->ptx)}};
    if (!signature_read_ptx(arena, code->bytes.data, &code->outline, err))
        return false;

    signature_add_types(arena, &code->outline, NULL);
    code->hash = code->outline.code_hash;
    LIST_EACH (each, code->outline.variables) {
        AppVariable variable = {each->name, each->symbol};
        if (!find_variable(&launch->queue, kernel->module, each->symbol, &variable.memory, err))
            return false;
        LIST_PUSH(arena, code->variables, variable);
    }
    return true;
}

static bool find_allocation(const AppQueue *queue, Place place, Allocation *allocation) {
    (void)queue;
    *allocation = (Allocation){0};
    if (runtime->find_allocation(place.address, &allocation->start.address, &allocation->size_bytes))
        return true;

    *allocation = transfer_span;
    return allocation_holds(transfer_span, place);
}

static bool read_memory(const AppQueue *queue, Place from, void *bytes, size_t size_bytes, Error *err) {
    Memory memory = memory_of(from, size_bytes);
    return device_of(queue)->backend->read(device_of(queue), &memory, 0, bytes, size_bytes, err);
}

static bool write_memory(const AppQueue *queue, Place to, const void *bytes, size_t size_bytes, Error *err) {
    Memory memory = memory_of(to, size_bytes);
    return device_of(queue)->backend->write(device_of(queue), &memory, 0, bytes, size_bytes, err);
}

static bool wait_for_device(const AppQueue *queue, Error *err) {
    return runtime->finish(device_of(queue), err);
}

static HandleTable own_memory;

static bool allocate(const AppQueue *queue, size_t size_bytes, Place *place, Error *err) {
    Memory memory;
    if (!device_of(queue)->backend->allocate(device_of(queue), MAX(size_bytes, 1), &memory, err))
        return false;

    *place = (Place){NULL, memory.address};
    handle_put(&own_memory, (void *)(uintptr_t)memory.address, memory.handle);
    return true;
}

static void release(const AppQueue *queue, Allocation allocation) {
    Memory memory = memory_of(allocation.start, allocation.size_bytes);
    memory.handle = handle_get(&own_memory, (void *)(uintptr_t)memory.address);
    device_of(queue)->backend->release(device_of(queue), &memory);
}

static void *load(const AppQueue *queue, const ModuleSource *source, Error *err) {
    return device_of(queue)->backend->load(device_of(queue), source, NULL, err);
}

static void *find_kernel(const AppQueue *queue, void *module, const char *symbol, Error *err) {
    return device_of(queue)->backend->find_kernel(device_of(queue), module, symbol, err);
}

static bool launch_kernel(const AppLaunch *launch, Error *err) {
    KernelArg args[launch->count + 1];
    for (size_t i = 0; i < launch->count; i++)
        args[i] = (KernelArg){ARG_BYTES, launch->arguments[i].bytes, launch->arguments[i].size_bytes};
    return runtime->launch(device_of(&launch->queue), NULL, launch->kernel->handle, &launch->shape, args, launch->count,
                           err);
}

static bool queue_transfer(const AppTransfer *transfer, Error *err) {
    Device *device = device_of(&transfer->queue);
    size_t size_bytes = transfer->size_bytes;
    Memory to = memory_of(transfer->to, size_bytes), from = memory_of(transfer->from, size_bytes);

    if (transfer->kind == TRANSFER_FILL)
        return device->backend->fill(device, NULL, &to, 0, size_bytes, &transfer->value, transfer->width, err);
    return device->backend->copy(device, NULL, &to, 0, &from, 0, size_bytes, err);
}

static bool is_private(const AppQueue *queue, Place place) {
    (void)queue;
    return !runtime->is_seen_by_host(place.address);
}

static const AppBackend translated_app_backend = {
    .route = ROUTE_TRANSLATED,
    .most_held_seconds = 0.25, /* the call that builds a kernel can take as long */
    .enter = enter,
    .leave = leave,
    .device_name = device_name,
    .describe_code = describe_code,
    .find_allocation = find_allocation,
    .read = read_memory,
    .wait = wait_for_device,
    .allocate = allocate,
    .release = release,
    .load = load,
    .find_kernel = find_kernel,
    .find_variable = find_variable,
    .launch = launch_kernel,
    .transfer = queue_transfer,
    .write = write_memory,
    .is_private = is_private,
};

AppQueue translated_latest_queue(void) {
    return latest_device ? (AppQueue){&translated_app_backend, latest_device} : (AppQueue){0};
}

static TranslatedKernel *known_kernel(const TranslatedLaunch *launch) {
    TranslatedKernel *kernel = handle_get(&kernels, launch->kernel);
    if (kernel && kernel->generation == generation)
        return kernel;

    kernel = must_allocate(sizeof *kernel);
    kernel->kernel.handle = launch->kernel;
    kernel->kernel.tally = ledger_kernel(launch->symbol);
    kernel->kernel.family = (uintptr_t)launch->kernel ^ (uint64_t)generation << 48;
    kernel->module = launch->module;
    kernel->ptx = launch->ptx;
    kernel->generation = generation;
    handle_put(&kernels, launch->kernel, kernel);
    return kernel;
}

/* A driver may build a kernel for each size of work-group within its first launch, which is no part of its time. */
static void build_beforehand(const AppLaunch *launch) {
    Device *device = device_of(&launch->queue);
    Error ignored; /* the launch reports it */
    device->backend->usage(device, launch->kernel->handle, &launch->shape, &(KernelUsage){0}, &ignored);
}

static bool launch_timed(const AppLaunch *launch, uint64_t number, Error *err) {
    Device *device = device_of(&launch->queue);
    build_beforehand(launch);
    if (!device->backend->timer_start(device, false, err))
        return false;

    Arena arena = {0};
    Timeline timeline = {0};
    Error later;
    bool ok = launch_kernel(launch, err);
    ok &= device->backend->timer_stop(device, &arena, &timeline, ok ? err : &later);
    if (timeline.intervals.count) {
        const Interval *first = timeline.intervals.items, *last = first + timeline.intervals.count - 1;
        ledger_add_time(launch->kernel->tally, number, last->end_ns - first->start_ns);
    }

    arena_free(&arena);
    return ok;
}

static bool on_launch(const TranslatedLaunch *call, Error *err) {
    AppKernel *kernel = &known_kernel(call)->kernel;
    AppArgument arguments[call->count + 1];
    for (size_t i = 0; i < call->count; i++)
        arguments[i] = (AppArgument){ARG_BYTES, call->args[i].bytes, call->args[i].size_bytes};
    AppLaunch launch = {{&translated_app_backend, call->device}, kernel, *call->shape, arguments, call->count};
    latest_device = call->device;

    if (is_watching(WATCH_APPLY) || !kernel->tally) {
        if (kernel->tally && apply_wants(kernel) && apply_launch(&launch))
            return true;
        apply_flush();
        return launch_kernel(&launch, err);
    }

    uint64_t number = watch_before_launch(&launch);
    bool ok = number && is_watching(WATCH_TIMES) ? launch_timed(&launch, number, err) : launch_kernel(&launch, err);
    watch_after_launch(ok ? NULL : err);
    return ok;
}

static AppTransfer describe_transfer(const TranslatedTransfer *call) {
    AppTransfer transfer = {TRANSFER_COPY,
                            {&translated_app_backend, call->device},
                            {NULL, (uintptr_t)call->to},
                            {NULL, (uintptr_t)call->from},
                            call->row_bytes,
                            call->pattern,
                            (unsigned)call->pattern_bytes};
    if (!call->from)
        transfer.kind = TRANSFER_FILL;
    else if (call->to_is_host || call->from_is_host)
        transfer.kind = call->to_is_host ? TRANSFER_DOWNLOAD : TRANSFER_UPLOAD;
    return transfer;
}

static bool take_transfer(const TranslatedTransfer *call) {
    AppTransfer transfer = describe_transfer(call);
    return is_watching(WATCH_APPLY) && apply_transfer(&transfer);
}

static void on_transfer(const TranslatedTransfer *call) {
    if (!watch_is_recording_steps() || (call->to_is_host && (call->from_is_host || !call->from)))
        return;

    AppTransfer transfer = describe_transfer(call);
    transfer_span = (Allocation){call->to_is_host ? transfer.from : transfer.to, call->row_bytes};
    watch_transfer(transfer, call->rows, call->to_pitch, call->from_pitch);
    transfer_span = (Allocation){0};
}

static void on_library_call(void) {
    watch_unsupported("a call of a library that OpenCL kernels stand in for, such as cuBLAS");
}

static void on_wait(bool has_faulted) {
    if (is_watching(WATCH_APPLY))
        apply_note_wait(has_faulted);
}

static void on_before_wait(void) {
    apply_before_wait((Allocation){0});
}

static void on_unload(void) {
    generation++;
    fusion_note_lost_context();
    if (is_watching(WATCH_APPLY))
        apply_note_lost_context();
}

const TranslatedHooks *TRANSLATED_HOOK_ENTRY(const TranslatedRuntime *caller) {
    static const TranslatedHooks hooks = {on_launch,      apply_flush, on_transfer,    on_library_call, on_wait,
                                          watch_profiler, on_unload,   on_before_wait, take_transfer};
    runtime = caller;
    return ledger_shared() ? &hooks : NULL;
}
