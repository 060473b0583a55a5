#include "hooks/cuda/calls.h"

#include <string.h>

#include "apply/fused/fusion.h"
#include "apply/intercept.h"
#include "capture/record/recording.h"
#include "capture/watch.h"
#include "hooks/cuda/fusion.h"
#include "hooks/cuda/graph_launch.h"
#include "hooks/cuda/images.h"
#include "hooks/cuda/memory.h"
#include "hooks/cuda/modules.h"
#include "hooks/cuda/sole_stream.h"
#include "hooks/cuda/textures.h"
#include "hooks/cuda/timing.h"
#include "hooks/cuda/transfers.h"
#include "hooks/hooks.h"

typedef struct {
    CuFunction function;
    unsigned grid[3], block[3], shared_bytes;
    CuStream stream;
    void **arguments, **extra; /* a cooperative launch has no `extra` */
} PlainParameters;

typedef struct {
    const CuLaunchConfig *config;
    CuFunction function;
    void **arguments, **extra;
} ExtendedParameters;

/* For calls whose parameters up to this one each take eight bytes. */
static void *pointer_parameter(const Call *call, size_t index) {
    return ((void *const *)call->parameters)[index];
}

static uint64_t number_parameter(const Call *call, size_t index) {
    return ((const uint64_t *)call->parameters)[index];
}

static bool has_succeeded(const Call *call) {
    return call->is_exit && *call->result == 0;
}

/* The driver returns what it makes through the first parameter. */
static uint64_t made_by(const Call *call) {
    return *(const uint64_t *)pointer_parameter(call, 0);
}

static AppQueue queue_of(const Call *call, CuStream stream) {
    return cuda_queue(call->context, stream, strstr(call->name, "_pt"));
}

static uint64_t before_launch(const Call *call, const LaunchCall *launch_call) {
    CudaKernel *kernel = cuda_kernel(launch_call->function);
    if (!kernel)
        return 0;

    AppQueue queue = queue_of(call, launch_call->config.stream);
    AppArgument arguments[kernel->count + 1];
    AppLaunch launch;
    if (cuda_is_building_graph(&queue) || !cuda_describe_launch(launch_call, kernel, queue, arguments, &launch))
        return 0;
    return watch_before_launch(&launch);
}

static void on_launch(const Call *call) {
    if (call->is_exit) {
        Error failure;
        watch_after_launch(cuda_check(*call->result, "launch it", &failure) ? NULL : &failure);
        return;
    }

    LaunchCall launch = {.is_cooperative = starts_with(call->name, "cuLaunchCoop")};
    if (starts_with(call->name, "cuLaunchKernelEx")) {
        const ExtendedParameters *extended = call->parameters;
        if (extended->config)
            launch = (LaunchCall){*extended->config, extended->function, extended->arguments, extended->extra};
    } else {
        const PlainParameters *plain = call->parameters;
        launch.config = (CuLaunchConfig){.shared_bytes = plain->shared_bytes, .stream = plain->stream};
        memcpy(launch.config.grid, plain->grid, sizeof plain->grid);
        memcpy(launch.config.block, plain->block, sizeof plain->block);
        launch.function = plain->function;
        launch.arguments = plain->arguments;
        launch.extra = launch.is_cooperative ? NULL : plain->extra;
    }
    cuda_note_timed_call(call->correlation, before_launch(call, &launch));
}

/* A callback cannot leave a call out, but the driver reads the parameters only after it. */
static void on_graph_launch(const Call *call) {
    if (call->is_exit)
        return;

    CuGraphExec *exec = call->parameters;
    AppQueue queue = queue_of(call, pointer_parameter(call, 1));
    if (cuda_is_building_graph(&queue))
        return;

    cuda_note_timed_call(call->correlation, watch_is_counting());
    *exec = graphs_watch_launch(*exec, queue);
}

static void on_instantiate(const Call *call) {
    if (has_succeeded(call) && ledger_shared())
        graphs_note_new(*(CuGraphExec *)pointer_parameter(call, 0), pointer_parameter(call, 1), call->context);
}

static void on_graph_update(const Call *call) {
    if (has_succeeded(call) && ledger_shared())
        graphs_note_contents(pointer_parameter(call, 0), pointer_parameter(call, 1), call->context);
}

static void on_kernel_node_update(const Call *call) {
    if (!has_succeeded(call))
        return;

    /* The first version of the struct ends before `kernel`. */
    CuKernelNode parameters = {0};
    memcpy(&parameters, pointer_parameter(call, 2),
           ends_with(call->name, "_v2") ? sizeof parameters : offsetof(CuKernelNode, kernel));
    graphs_note_kernel_update(pointer_parameter(call, 0), pointer_parameter(call, 1), &parameters);
}

static void on_other_node_update(const Call *call) {
    if (has_succeeded(call))
        graphs_note_other_update(pointer_parameter(call, 0));
}

static void on_node_switch(const Call *call) {
    if (has_succeeded(call))
        graphs_note_switched_node(pointer_parameter(call, 0));
}

static void on_graph_destroy(const Call *call) {
    if (!call->is_exit)
        graphs_forget(pointer_parameter(call, 0));
}

static void on_begin_capture(const Call *call) {
    /* Counted from the entry, so that no other thread waits for the device once the capture has begun. */
    if (!call->is_exit) {
        cuda_note_work(NULL);
        stream_capture_count++;
    } else if (*call->result) {
        stream_capture_count--;
    }
}

static void on_end_capture(const Call *call) {
    bool has_ended = call->is_exit && (!*call->result || *call->result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                                       *call->result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    if (has_ended && stream_capture_count > 0)
        stream_capture_count--;
}

static void on_profiler(const Call *call) {
    if (!call->is_exit)
        watch_profiler(starts_with(call->name, "cuProfilerStart"));
}

static bool is_being_recorded(const Call *call, CuStream stream) {
    AppQueue queue = queue_of(call, stream);
    return watch_is_recording_steps() && !cuda_is_building_graph(&queue);
}

static void on_transfer(const Call *call) {
    AppQueue queue;
    if (!call->is_exit && cuda_is_claimed())
        cuda_note_work(cuda_find_transfer_queue(call->name, call->parameters, call->context, &queue) ? &queue : NULL);
    if (call->is_exit || !watch_is_recording_steps())
        return;

    if (stream_capture_count > 0)
        watch_unsupported("the capture of a graph");
    else
        cuda_watch_transfer_call(call->name, call->parameters, call->context);
}

static void on_unsupported(const Call *call) {
    if (!call->is_exit)
        watch_unsupported(call->name);
}

static void on_host_function(const Call *call) {
    (void)call;
    recording_note_wait_for_host();
}

static void on_wait_for_value(const Call *call) {
    recording_note_wait_for_host();
    on_unsupported(call);
}

static void on_event_record(const Call *call) {
    if (!has_succeeded(call) || !is_being_recorded(call, pointer_parameter(call, 1)))
        return;

    AppQueue queue = queue_of(call, pointer_parameter(call, 1));
    watch_sync(SYNC_RECORD_EVENT, &queue, pointer_parameter(call, 0));
}

static void on_stream_wait(const Call *call) {
    if (!has_succeeded(call) || !is_being_recorded(call, pointer_parameter(call, 0)))
        return;

    AppQueue queue = queue_of(call, pointer_parameter(call, 0));
    watch_sync(SYNC_QUEUE_WAITS, &queue, pointer_parameter(call, 1));
}

/* The codes from 700 to 799 are a kernel's faults, but for a launch that is too large. */
static void note_wait_for_apply(const Call *call) {
    CuResult result = *call->result;
    bool is_fault = result >= 700 && result < 800 && result != 701 && result != 720;
    if (is_fault || (!result && starts_with(call->name, "cuCtxSync")))
        apply_note_wait(is_fault);
}

static void on_host_wait(const Call *call) {
    if (call->is_exit && is_watching(WATCH_APPLY))
        note_wait_for_apply(call);
    if (!has_succeeded(call) || !watch_is_recording_steps())
        return;

    if (starts_with(call->name, "cuEvent")) {
        watch_sync(SYNC_HOST_WAITS_EVENT, NULL, pointer_parameter(call, 0));
    } else if (starts_with(call->name, "cuStream")) {
        AppQueue queue = queue_of(call, pointer_parameter(call, 0));
        watch_sync(SYNC_HOST_WAITS_QUEUE, &queue, NULL);
    } else {
        watch_sync(SYNC_HOST_WAITS, NULL, NULL);
    }
}

static void on_download(const Call *call) {
    if (!is_watching(WATCH_APPLY))
        on_transfer(call);
    else if (call->is_exit)
        note_wait_for_apply(call);
}

static void on_sized_allocation(const Call *call) {
    if (has_succeeded(call))
        cuda_note_allocation(made_by(call), number_parameter(call, 1));

    if (has_succeeded(call) && call->context && fusion_task() == FUSION_APPLY) {
        AppQueue queue = queue_of(call, NULL);
        apply_note_allocation(&queue);
    }
}

static void on_other_allocation(const Call *call) {
    if (has_succeeded(call))
        cuda_note_pointers(pointer_parameter(call, 0), sizeof(CuAddress));
}

static void on_imported_allocation(const Call *call) {
    on_other_allocation(call);
    cuda_note_shared_memory();
}

static void on_host_register(const Call *call) {
    if (has_succeeded(call))
        cuda_note_allocation(number_parameter(call, 0), number_parameter(call, 1));
}

static void on_reserve(const Call *call) {
    if (has_succeeded(call))
        cuda_note_reservation(made_by(call), number_parameter(call, 1));
}

static void on_unreserve(const Call *call) {
    if (has_succeeded(call))
        cuda_note_reservation(number_parameter(call, 0), 0);
}

/* cuModuleLoadDataEx has its count of options first, and cuLibraryLoadData has it last. */
static JitOptions jit_options_of(const Call *call) {
    if (starts_with(call->name, "cuModuleLoadDataEx"))
        return (JitOptions){(unsigned)number_parameter(call, 2), pointer_parameter(call, 3),
                            pointer_parameter(call, 4)};
    if (starts_with(call->name, "cuLibrary"))
        return (JitOptions){(unsigned)number_parameter(call, 4), pointer_parameter(call, 2),
                            pointer_parameter(call, 3)};
    return (JitOptions){0};
}

static void note_image(const Call *call) {
    LoadedImage image = {*(const void *const *)pointer_parameter(call, 0), starts_with(call->name, "cuLibrary"),
                         .options = jit_options_of(call)};
    if (strstr(call->name, "Data") || strstr(call->name, "FatBinary"))
        image.code = pointer_parameter(call, 1);
    else
        image.path = pointer_parameter(call, 1);
    images_note_load(&image);

    /* Neither a cubin nor a fat binary starts with a letter of PTX. */
    if (image.code && *image.code && strchr("/. \t\r\n", *image.code))
        apply_note_ptx(image.code);
}

static void on_library_load(const Call *call) {
    if (has_succeeded(call))
        note_image(call);
}

static void on_library_use(const Call *call) {
    if (has_succeeded(call))
        images_note_use(pointer_parameter(call, starts_with(call->name, "cuLibraryEnumerate") ? 2 : 1));
}

static void on_stream_made(const Call *call) {
    if (has_succeeded(call))
        cuda_note_new_stream();
}

static void on_free(const Call *call) {
    if (call->is_exit)
        cuda_note_freed_memory();
}

/* A primary context lives on until its last user has released it. */
static bool has_ended_context(const Call *call) {
    if (!starts_with(call->name, "cuDevicePrimaryCtxRelease") || !driver.DevicePrimaryCtxGetState)
        return true;

    unsigned flags;
    int is_active = 0;
    driver.DevicePrimaryCtxGetState((int)number_parameter(call, 0), &flags, &is_active);
    return !is_active;
}

static void on_context_end(const Call *call) {
    on_free(call);
    if (!call->is_exit)
        return;

    if (has_ended_context(call))
        apply_note_lost_context();
    fusion_note_lost_context();
    images_forget_modules();
    cuda_forget_kernels();
}

static void on_unload(const Call *call) {
    on_free(call);
    if (call->is_exit)
        return;

    images_note_unload(pointer_parameter(call, 0));
    cuda_forget_kernels();
}

static void on_memory_shared(const Call *call) {
    (void)call;
    cuda_note_shared_memory();
}

static void on_module_load(const Call *call) {
    if (is_watching(WATCH_APPLY))
        on_library_load(call);
    else
        cubin_bind(has_succeeded(call) ? *(const void *const *)pointer_parameter(call, 0) : NULL);
}

static void on_texture_made(const Call *call) {
    bool is_surface = starts_with(call->name, "cuSurf");
    if (has_succeeded(call))
        cuda_note_texture(made_by(call), is_surface, !is_surface && pointer_parameter(call, 3));
}

static void on_texture_destroyed(const Call *call) {
    if (has_succeeded(call))
        cuda_forget_texture(number_parameter(call, 0), starts_with(call->name, "cuSurf"));
}

enum {
    FOR_STEP = 1 << WATCH_STEP,
    FOR_APPLY = 1 << WATCH_APPLY,
    FOR_RECORDING = 1 << WATCH_LAUNCHES | FOR_STEP,
    FOR_CAPTURE = FOR_RECORDING | 1 << WATCH_TIMES,
    FOR_LATER = 1 << 8, /* with no ledger yet */
    ALWAYS = FOR_CAPTURE | FOR_APPLY | FOR_LATER,
};

/* The first row that starts a call's name counts. */
static const struct {
    const char *prefix;
    CallHandler handler;
    unsigned modes;
} watched_calls[] = {
    {"cuLaunchKernel", on_launch, FOR_CAPTURE},
    {"cuLaunchCooperativeKernelMultiDevice", on_unsupported, FOR_STEP},
    {"cuLaunchCooperativeKernel", on_launch, FOR_CAPTURE},
    {"cuProfilerSt", on_profiler, FOR_CAPTURE},

    {"cuGraphLaunch", on_graph_launch, FOR_CAPTURE},
    {"cuGraphInstantiate", on_instantiate, ALWAYS},
    {"cuGraphExecUpdate", on_graph_update, ALWAYS},
    {"cuGraphExecKernelNodeSetParams", on_kernel_node_update, ALWAYS},
    {"cuGraphExecDestroy", on_graph_destroy, ALWAYS},
    {"cuGraphExecGet", NULL, 0},
    {"cuGraphExec", on_other_node_update, ALWAYS},
    {"cuGraphNodeSetEnabled", on_node_switch, ALWAYS},
    {"cuStreamBeginCapture", on_begin_capture, ALWAYS},
    {"cuStreamEndCapture", on_end_capture, ALWAYS},

    {"cuMemcpyDtoH", on_download, FOR_STEP | FOR_APPLY},
    {"cuMemcpy", on_transfer, FOR_STEP | FOR_APPLY},
    {"cuMemset", on_transfer, FOR_STEP | FOR_APPLY},
    {"cuStreamWriteValue", on_unsupported, FOR_STEP},
    {"cuStreamWaitValue", on_wait_for_value, FOR_RECORDING},
    {"cuStreamBatchMemOp", on_wait_for_value, FOR_RECORDING},
    {"cuLaunchHostFunc", on_host_function, FOR_RECORDING},
    {"cuStreamAddCallback", on_host_function, FOR_RECORDING},
    {"cuEventRecord", on_event_record, FOR_STEP},
    {"cuStreamWaitEvent", on_stream_wait, FOR_STEP},
    {"cuEventQuery", on_host_wait, FOR_STEP},
    {"cuStreamQuery", on_host_wait, FOR_STEP},
    {"cuEventSynchronize", on_host_wait, FOR_STEP | FOR_APPLY},
    {"cuStreamSynchronize", on_host_wait, FOR_STEP | FOR_APPLY},
    {"cuCtxSynchronize", on_host_wait, FOR_STEP | FOR_APPLY},

    {"cuMemAllocPitch", on_other_allocation, ALWAYS},
    {"cuMemAlloc", on_sized_allocation, ALWAYS},
    {"cuMemHostAlloc", on_sized_allocation, ALWAYS},
    {"cuMemHostRegister", on_host_register, ALWAYS},
    {"cuMemHostGetDevicePointer", on_other_allocation, ALWAYS},
    {"cuMemPoolImportPointer", on_imported_allocation, ALWAYS},
    {"cuIpcOpenMemHandle", on_imported_allocation, ALWAYS},
    {"cuExternalMemoryGetMappedBuffer", on_imported_allocation, ALWAYS},
    {"cuGraphicsResourceGetMappedPointer", on_other_allocation, ALWAYS},
    {"cuMemAddressReserve", on_reserve, ALWAYS},
    {"cuMemAddressFree", on_unreserve, ALWAYS},
    {"cuModuleLoad", on_module_load, ALWAYS},
    {"cuLibraryLoad", on_library_load, FOR_APPLY},
    {"cuLibraryGetKernelCount", NULL, 0},
    {"cuLibraryGetKernel", on_library_use, FOR_APPLY},
    {"cuLibraryGetModule", on_library_use, FOR_APPLY},
    {"cuLibraryEnumerateKernels", on_library_use, FOR_APPLY},
    {"cuLibraryUnload", on_unload, FOR_APPLY},
    {"cuMemFree", on_free, FOR_APPLY},
    {"cuMemUnmap", on_free, FOR_APPLY},
    {"cuMemMap", on_free, FOR_APPLY}, /* an array may grow by it */
    {"cuMemHostUnregister", on_free, FOR_APPLY},
    {"cuModuleUnload", on_unload, FOR_APPLY},
    {"cuCtxDestroy", on_context_end, FOR_APPLY},
    {"cuDevicePrimaryCtxReset", on_context_end, FOR_APPLY},
    {"cuDevicePrimaryCtxRelease", on_context_end, FOR_APPLY},
    {"cuStreamCreate", on_stream_made, FOR_APPLY},
    {"cuIpcGetMemHandle", on_memory_shared, FOR_APPLY},
    {"cuMemExportToShareableHandle", on_memory_shared, FOR_APPLY},
    {"cuMemPoolExport", on_memory_shared, FOR_APPLY},
    {"cuMemGetHandleForAddressRange", on_memory_shared, FOR_APPLY},
    {"cuPointerSetAttribute", on_memory_shared, FOR_APPLY}, /* as network libraries do before direct access */
    {"cuCtxSetFlags", on_memory_shared, FOR_APPLY},
    {"cuTexObjectCreate", on_texture_made, ALWAYS},
    {"cuSurfObjectCreate", on_texture_made, ALWAYS},
    {"cuTexObjectDestroy", on_texture_destroyed, ALWAYS},
    {"cuSurfObjectDestroy", on_texture_destroyed, ALWAYS},
};

/* Held launches run before every call but these, which can neither see their effects nor change what they do. */
static const char *const harmless_calls[] = {
    "cuCtxGet",     "cuDeviceGet", "cuDevicePrimaryCtxGetState", "cuDriverGet", "cuFuncGet",   "cuKernelGet",
    "cuLibraryGet", "cuGetError",  "cuGetProcAddress",           "cuOccupancy", "cuStreamGet", "cuStreamIsCapturing",
    "cuPointerGet", "cuInit",      "cuGetExportTable",
};

static void flush_all(const Call *call) {
    (void)call;
    apply_flush();
}

static void flush_for_wait(const Call *call) {
    (void)call;
    apply_before_wait((Allocation){0});
}

/* These copies wait for the device, and use one range of its memory. */
static void flush_for_copy(const Call *call) {
    uint64_t address = number_parameter(call, starts_with(call->name, "cuMemcpyHtoD") ? 0 : 1);
    apply_before_wait((Allocation){{NULL, address}, number_parameter(call, 2)});
}

static CallHandler handler_for(const char *name, unsigned mode) {
    for (size_t i = 0; i < COUNT(watched_calls); i++)
        if (starts_with(name, watched_calls[i].prefix))
            return watched_calls[i].modes & mode ? watched_calls[i].handler : NULL;
    return NULL;
}

static bool is_harmless(const char *name) {
    for (size_t i = 0; i < COUNT(harmless_calls); i++)
        if (starts_with(name, harmless_calls[i]))
            return true;
    return false;
}

static CallHandler flush_before(const char *name) {
    if (starts_with(name, "cuCtxSynchronize") || starts_with(name, "cuStreamSynchronize"))
        return flush_for_wait;
    if (starts_with(name, "cuMemcpyHtoD_v2") || starts_with(name, "cuMemcpyDtoH_v2"))
        return flush_for_copy;
    return is_harmless(name) ? NULL : flush_all;
}

CallWatch call_watch_for(const char *name) {
    const Ledger *ledger = ledger_shared();
    unsigned mode = ledger ? 1U << ledger->settings.mode : FOR_LATER;
    bool may_hold = mode == FOR_APPLY && apply_has_sequences();
    return (CallWatch){name, handler_for(name, mode), may_hold ? flush_before(name) : NULL};
}
