/* How the runtime of `lathe cc` hands its launches to the capture library, where that is loaded. */
#ifndef LATHE_DEVICE_TRANSLATED_CAPTURE_HOOK_H
#define LATHE_DEVICE_TRANSLATED_CAPTURE_HOOK_H

#include "device/device.h"

typedef struct {
    Device *device;
    Module *module;
    Kernel *kernel;
    const char *symbol;
    const char *ptx;
    const LaunchShape *shape;
    const KernelArg *args;
    size_t count;
    bool (*find_allocation)(void *unused, uint64_t address, uint64_t *start, size_t *size_bytes);
} TranslatedLaunch;

/* Makes the launch, as the back end would. Its name changes whenever these structs or the back end's table do. */
typedef bool TranslatedHook(const TranslatedLaunch *launch, Error *err);
#define TRANSLATED_HOOK lathe_capture_translated_2
#define TRANSLATED_HOOK_NAME "lathe_capture_translated_2"

#endif
