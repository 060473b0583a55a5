/* The runtime loads OpenCL by itself, so `lathe capture` cannot step in between. It is called from here instead. */
#include "api/capture.h"

#include <dlfcn.h>

#include "core/blocks.h"
#include "device/translated/capture_hook.h"

static bool find_allocation(void *unused, uint64_t address, uint64_t *start, size_t *size_bytes) {
    const MemoryBlock *block = block_find((const void *)address);
    (void)unused;
    *start = block ? block->memory.address : 0;
    *size_bytes = block ? block->size_bytes : 0;
    return *start && address - *start < *size_bytes;
}

bool launch_watched(Context *context, WorkQueue *queue, const KernelLaunch *launch, Kernel *kernel,
                    const KernelArg *args, size_t count, Error *err) {
    static TranslatedHook *hook;
    static bool was_sought;
    if (!was_sought)
        hook = (TranslatedHook *)dlsym(RTLD_DEFAULT, TRANSLATED_HOOK_NAME);
    was_sought = true;
    if (!hook)
        return context->device->backend->launch(context->device, queue->handle, kernel, &launch->shape, args, count,
                                                err);
    const CodeImage *image = launch->symbol->image->leader;
    return hook(&(TranslatedLaunch){context->device, image->loaded[context->ordinal].module, kernel,
                                    translated_kernel_ptx(kernel)->name, image->ptx, &launch->shape, args, count,
                                    find_allocation},
                err);
}
