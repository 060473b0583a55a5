/* The runtime loads OpenCL by itself, so `lathe capture` and `lathe apply` cannot step in between. Their library is
 * called from here instead. */
#include "api/capture.h"

#include <dlfcn.h>

#include "core/blocks.h"
#include "core/trace.h"

static bool find_allocation(uint64_t address, uint64_t *start, size_t *size_bytes) {
    const MemoryBlock *block = block_find((const void *)address);
    if (!block || !block->memory.address)
        return false;

    *start = block->memory.address;
    *size_bytes = block->size_bytes;
    return address - *start < *size_bytes;
}

static bool is_seen_by_host(uint64_t address) {
    const MemoryBlock *block = block_find((const void *)address);
    return block && block->kind != BLOCK_DEVICE;
}

static bool launch_traced(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape,
                          const KernelArg *args, size_t count, Error *err) {
    trace_launch(kernel, shape, args, count);
    return MAY_COMPILE(device->backend->launch(device, queue, kernel, shape, args, count, err));
}

static bool finish(Device *device, Error *err) {
    if (device->backend->finish(device, err))
        return true;

    Context *context;
    for (int ordinal = 0; ordinal < context_count(); ordinal++)
        if (!context_find(ordinal, &context) && context->device == device)
            context_failure(context, err);
    return false;
}

static void unlock(void) {
    runtime_unlock(cudaSuccess);
}

__attribute__((constructor)) static void find_watcher(void) {
    static const TranslatedRuntime runtime = {runtime_lock,  unlock, find_allocation,
                                              launch_traced, finish, is_seen_by_host};
    TranslatedHookEntry *entry = (TranslatedHookEntry *)dlsym(RTLD_DEFAULT, TRANSLATED_HOOK_ENTRY_NAME);
    if (entry)
        watcher = entry(&runtime);
}

bool launch_watched(Context *context, WorkQueue *queue, const KernelLaunch *launch, Kernel *kernel,
                    const KernelArg *args, size_t count, Error *err) {
    if (!watcher)
        return launch_traced(context->device, queue->handle, kernel, &launch->shape, args, count, err);

    const CodeImage *image = launch->symbol->image->leader;
    TranslatedLaunch described = {context->device,
                                  image->loaded[context->ordinal].module,
                                  kernel,
                                  translated_kernel_ptx(kernel)->name,
                                  image->ptx,
                                  &launch->shape,
                                  args,
                                  count};
    return watcher->launch(&described, err);
}
