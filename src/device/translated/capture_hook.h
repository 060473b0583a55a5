/* How the runtime of `lathe cc` and the library of `lathe capture` and `lathe apply` call each other, where that
 * library is loaded. The runtime holds its lock around each call of a hook. */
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
} TranslatedLaunch;

/* Rows of a copy, or of a fill where `from` is NULL. */
typedef struct {
    Device *device;
    const void *to, *from;
    bool to_is_host, from_is_host;
    size_t row_bytes, rows, to_pitch, from_pitch;
    uint32_t pattern;
    size_t pattern_bytes;
} TranslatedTransfer;

typedef struct {
    void (*lock)(void);
    void (*unlock)(void);
    bool (*find_allocation)(uint64_t address, uint64_t *start, size_t *size_bytes);
    /* The back end's launch, with LATHE_TRACE's line. */
    bool (*launch)(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err);
    /* Waits for the device. A kernel's fault is also kept for the program's next call. */
    bool (*finish)(Device *device, Error *err);
    /* Whether the address is in managed, pinned or registered memory. */
    bool (*is_seen_by_host)(uint64_t address);
} TranslatedRuntime;

typedef struct {
    /* Makes the launch, or its replacement, now or later. */
    bool (*launch)(const TranslatedLaunch *launch, Error *err);
    /* Makes the launches that were held back. */
    void (*flush)(void);
    void (*before_transfer)(const TranslatedTransfer *transfer);
    /* Before work that no kernel of the program does, such as a call of cuBLAS. */
    void (*before_library_call)(void);
    void (*after_wait)(bool has_faulted);
    void (*profile)(bool starts);
    void (*module_unloaded)(void);
    /* In place of `flush`, for the whole of a call that only waits. */
    void (*before_wait)(void);
    /* In place of `flush`, for one row within the device. Returns whether it makes the transfer, now or later. */
    bool (*take_transfer)(const TranslatedTransfer *transfer);
} TranslatedHooks;

/* Returns NULL if no command is watching. Its name changes whenever these structs or the back end's table do. */
typedef const TranslatedHooks *TranslatedHookEntry(const TranslatedRuntime *runtime);
#define TRANSLATED_HOOK_ENTRY lathe_capture_translated_5
#define TRANSLATED_HOOK_ENTRY_NAME "lathe_capture_translated_5"

#endif
