/* The calls that liblathe_interpose reports. */
#include "apply/fused/fusion.h"
#include "apply/intercept.h"
#include "hooks/cuda/calls.h"
#include "hooks/cuda/cupti.h"
#include "hooks/cuda/graph_launch.h"
#include "hooks/cuda/imports.h"
#include "hooks/cuda/sole_stream.h"
#include "hooks/cuda/transfers.h"
#include "hooks/hooks.h"

/* Set once an application under `lathe apply` is seen to use the driver. */
static atomic_bool may_replace_launches;

static bool is_watched(const char *name) {
    CallWatch watch = call_watch_for(name);
    return call_is_watched(&watch);
}

const CallWatch *lathe_watch_function(const char *name) {
    if (!is_watching(WATCH_APPLY))
        return NULL;

    may_replace_launches = true;
    CallWatch watch = call_watch_for(name);
    if (!call_is_watched(&watch))
        return NULL;

    CallWatch *kept = must_allocate(sizeof *kept);
    *kept = watch;
    return kept;
}

static bool offer_transfer(const Call *call) {
    bool is_fill = starts_with(call->name, "cuMemset");
    if (!is_fill && !starts_with(call->name, "cuMemcpy"))
        return false;
    if (!fusion_wants_transfer(is_fill ? TRANSFER_FILL : TRANSFER_COPY) || !cuda_has_driver() || cuda_is_claimed())
        return false;

    AppTransfer transfer;
    if (cuda_obstacle() || !cuda_describe_device_transfer(call->name, call->parameters, &transfer))
        return false;
    return imports_are_all_wrapped(is_watched) && apply_transfer(&transfer);
}

bool lathe_note_call(const CallWatch *watch, uint64_t *words, const CuResult *result) {
    if (own_call_depth)
        return false;

    Call call = {.is_exit = result != NULL, .name = watch->name, .parameters = words, .result = result};
    own_call_depth++;
    bool is_taken = watch->flush && !call.is_exit && offer_transfer(&call);
    if (watch->flush && !call.is_exit && !is_taken)
        watch->flush(&call);
    if (watch->handler && !is_taken && cuda_has_driver()) {
        driver.CtxGetCurrent(&call.context);
        watch->handler(&call);
    }
    own_call_depth--;
    return is_taken;
}

/* These attributes have the launch record an event, which only the application's own call can do. */
static bool records_events(const CuLaunchConfig *config) {
    for (size_t i = 0; config->attributes && i < config->attribute_count; i++)
        if (config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            config->attributes[i].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            return true;
    return false;
}

/* A launch that only adds a node is left alone. The graph is dealt with as a whole, when it is launched. */
static bool offer_launch(const LaunchCall *call, CudaKernel *kernel) {
    AppQueue queue = cuda_current_queue(call->config.stream, call->is_per_thread);
    if (!queue.context || records_events(&call->config) || cuda_is_building_graph(&queue))
        return false;
    if (apply_has_sequences() && !imports_are_all_wrapped(is_watched))
        return false;

    AppArgument arguments[kernel->count + 1];
    AppLaunch launch;
    return cuda_describe_launch(call, kernel, queue, arguments, &launch) && apply_launch(&launch);
}

bool lathe_take_launch(const LaunchCall *call) {
    if (!may_replace_launches || own_call_depth)
        return false;

    own_call_depth++;
    CudaKernel *kernel = cuda_kernel(call->function);
    bool is_taken = kernel && apply_wants(&kernel->kernel) && offer_launch(call, kernel);
    if (!is_taken)
        apply_flush();
    if (!is_taken && cuda_is_claimed()) {
        AppQueue queue = cuda_current_queue(call->config.stream, call->is_per_thread);
        cuda_note_work(&queue);
    }
    own_call_depth--;
    return is_taken;
}

bool lathe_take_graph_launch(CuGraphExec exec, CuStream stream, bool is_per_thread, CuResult *result) {
    if (!may_replace_launches || own_call_depth || !cuda_has_driver())
        return false;

    own_call_depth++;
    apply_flush();
    AppQueue queue = cuda_current_queue(stream, is_per_thread);
    cuda_note_work(&queue);
    if (!stream_capture_count)
        cupti_detach();
    bool is_taken = imports_are_all_wrapped(is_watched) && graphs_apply_launch(exec, queue, result);
    own_call_depth--;
    return is_taken;
}
