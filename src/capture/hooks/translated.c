/* Programs built by `lathe cc`. Their runtime finds this hook by name, and holds its own lock around the call. */
#include <string.h>

#include "capture/hooks/hooks.h"
#include "compile/signature/signature.h"
#include "device/translated/capture_hook.h"

EXPORT TranslatedHook TRANSLATED_HOOK;

static bool read_memory(void *context, const Region *region, size_t offset_bytes, void *bytes, size_t size_bytes,
                        Error *err) {
    Device *device = context;
    return device->backend->read(device, &(Memory){.address = region->address, .size_bytes = region->size_bytes},
                                 offset_bytes, bytes, size_bytes, err);
}

static bool record_before(Recording *recording, const TranslatedLaunch *launch) {
    Program program = {0};
    Device *device = launch->device;
    if (!signature_read_ptx(&recording->arena, launch->ptx, &program, &recording->err))
        return false;
    LIST_EACH (variable, program.variables) {
        Memory memory;
        if (!device->backend->find_variable(device, launch->module, variable->symbol, &memory, &recording->err))
            return false;
        LIST_PUSH(&recording->arena, recording->regions,
                  (Region){REGION_VARIABLE, variable->name, memory.address, memory.size_bytes});
    }
    recording_set_shape(recording, launch->shape);
    case_set(&recording->subject, "capture/device", device->info.name);
    return recording_follow_arguments(recording, launch->args, launch->count) && recording_save_before(recording) &&
           recording_add_code(recording, "kernel.ptx", (Bytes){launch->ptx, strlen(launch->ptx)},
                              kernel_selector(&program, launch->symbol));
}

static bool launch_plainly(const TranslatedLaunch *launch, Error *err) {
    return launch->device->backend->launch(launch->device, NULL, launch->kernel, launch->shape, launch->args,
                                           launch->count, err);
}

static bool launch_timed(const TranslatedLaunch *launch, KernelTally *kernel, uint64_t number, Error *err) {
    Device *device = launch->device;
    Arena arena = {0};
    Timeline timeline = {0};
    Error later;
    if (!device->backend->timer_start(device, false, err))
        return false;
    bool ok = launch_plainly(launch, err);
    ok &= device->backend->timer_stop(device, &arena, &timeline, ok ? err : &later);
    if (timeline.intervals.count)
        ledger_add_time(kernel, number,
                        timeline.intervals.items[timeline.intervals.count - 1].end_ns -
                            timeline.intervals.items[0].start_ns);
    arena_free(&arena);
    return ok;
}

bool TRANSLATED_HOOK(const TranslatedLaunch *launch, Error *err) {
    Device *device = launch->device;
    KernelTally *kernel = ledger_shared() ? ledger_kernel(launch->symbol) : NULL;
    uint64_t number = kernel ? ledger_count(kernel) : 0;
    if (kernel && ledger_shared()->settings.only_times)
        return launch_timed(launch, kernel, number, err);
    if (!kernel || !ledger_wants(kernel, number))
        return launch_plainly(launch, err);
    if (!device->backend->finish(device, err))
        return false;
    Recording *recording =
        recording_begin(kernel, number, (MemoryAccess){device, read_memory, launch->find_allocation});
    bool is_saved = record_before(recording, launch);
    bool ok = launch_plainly(launch, err) && device->backend->finish(device, err);
    if (!ok)
        recording->err = *err;
    recording_end(recording, is_saved && ok);
    return ok;
}
