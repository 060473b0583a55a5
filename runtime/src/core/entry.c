#include "core/entry.h"

#include "core/allocation.h"
#include "core/build_ahead.h"
#include "core/module.h"
#include "core/stream.h"
#include "core/wait.h"
#include "core/watcher.h"
#include "lathe_runtime.h"

static _Thread_local cudaError_t refusal;

bool enter_device(void) {
    Context *context = context_current();
    if (context->device) {
        refusal = context->fault;
        return !refusal;
    }

    refusal = context_open(context);
    if (refusal)
        return false;

    images_load_managed(context);
    if (!watcher) /* which may launch other kernels in place of the program's */
        build_ahead(context);
    return true;
}

cudaError_t entry_refusal(void) {
    return refusal;
}

static void forget_device(Context *context) {
    blocks_forget(context);
    streams_forget(context);
    queues_close(context);
    context_clear(context);
}

cudaError_t reset_device(Context *context) {
    Device *device = context->device;
    if (context->is_adopted)
        return report(cudaErrorNotPermitted, "a host function cannot reset the device that Lathe runs it on");

    wait_for_device(context);
    forget_device(context);
    if (device)
        device->backend->close(device);
    if (watcher)
        watcher->module_unloaded();
    last_error_clear();
    return cudaSuccess;
}

void lathe_runtime_adopt(void *device) {
    Error err;
    runtime_lock();
    Context *context = context_current();
    if (context->device != device && opencl_load(&err)) {
        /* An earlier owner may have closed its device, so its events are released through the new one. */
        context->device = device;
        forget_device(context);
        context_adopt(device);
    }
    runtime_unlock(cudaSuccess);
}
