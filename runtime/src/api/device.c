/* Choosing a device, asking about it, its settings, and waiting for it. */
#include <stdio.h>

#include "core/entry.h"
#include "core/properties.h"
#include "core/stream.h"
#include "core/wait.h"
#include "core/watcher.h"

cudaError_t cudaGetDeviceCount(int *count) {
    REQUIRE(count);
    runtime_lock();
    *count = context_count();
    return runtime_unlock(*count ? cudaSuccess : cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
    return LOCKED(context_make_current(device));
}

cudaError_t cudaGetDevice(int *device) {
    REQUIRE(device);
    *device = context_current()->ordinal;
    return cudaSetDevice(*device);
}

static cudaError_t synchronize(Context *context) {
    if (streams_interrupt_capture(context, true))
        return cudaErrorStreamCaptureUnsupported;

    for (unsigned i = 0; i < context->queue_count; i++)
        wait_unlocked(context, &context->queues[i]);
    return wait_for_device(context);
}

cudaError_t cudaDeviceSynchronize(void) {
    return WAITING(synchronize(context_current()));
}

cudaError_t cudaDeviceReset(void) {
    return LOCKED(reset_device(context_current()));
}

cudaError_t cudaThreadSynchronize(void) {
    return cudaDeviceSynchronize();
}

cudaError_t cudaThreadExit(void) {
    return cudaDeviceReset();
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    Context *context;
    REQUIRE(properties);
    TRY(LOCKED(context_find(device, &context)));

    fill_properties(context, properties);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    struct cudaDeviceProp properties;
    REQUIRE(value);
    TRY(cudaGetDeviceProperties(&properties, device));
#define READ_MEMBER(name, NAME, number, member)                                                                        \
    case number:                                                                                                       \
        *value = (int)properties.member;                                                                               \
        return cudaSuccess;

    switch (attribute) { __LATHE_DEVICE_ATTRIBUTES(READ_MEMBER) }
    return note_error(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device) {
    struct cudaDeviceProp properties;
    REQUIRE(text && length > 0);
    TRY(cudaGetDeviceProperties(&properties, device));

    snprintf(text, length, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
    return cudaSuccess;
}

/* All devices have one compute capability, so they differ in memory alone. */
cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted) {
    int count;
    REQUIRE(device && wanted);
    TRY(cudaGetDeviceCount(&count));

    *device = 0;
    for (int i = count - 1; i >= 0; i--) {
        struct cudaDeviceProp properties;
        TRY(cudaGetDeviceProperties(&properties, i));
        if (properties.totalGlobalMem >= wanted->totalGlobalMem)
            *device = i;
    }
    return cudaSuccess;
}

_Static_assert((int)cudaLimitStackSize == LIMIT_STACK && (int)cudaLimitPrintfFifoSize == LIMIT_PRINTF &&
                   (int)cudaLimitMallocHeapSize == LIMIT_HEAP,
               "the back end numbers its limits as CUDA does");

static cudaError_t set_limit(Device *device, TranslatedLimit limit, size_t size_bytes) {
    enum { MOST_STACK_BYTES = 512 << 10 };
    if (limit >= LIMIT_COUNT)
        return cudaErrorUnsupportedLimit;
    REQUIRE((limit != LIMIT_STACK || size_bytes <= MOST_STACK_BYTES) &&
            translated_set_limit(device, limit, size_bytes));
    return cudaSuccess;
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    return WITH_DEVICE(set_limit(context_current()->device, (TranslatedLimit)limit, value));
}

/* Opens the calling thread's device. Only that thread would reset it, so its settings need no lock. */
static cudaError_t open_current(void) {
    return WITH_DEVICE(cudaSuccess);
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    REQUIRE(value);
    if ((TranslatedLimit)limit >= LIMIT_COUNT)
        return note_error(cudaErrorUnsupportedLimit);

    TRY(open_current());
    *value = translated_limit(context_current()->device, (TranslatedLimit)limit);
    return cudaSuccess;
}

/* The next six are preferences, which CUDA too is free to ignore. */

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    REQUIRE(flags < 2 * cudaDeviceLmemResizeToMax);
    TRY(open_current());
    context_current()->flags = flags;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceFlags(unsigned *flags) {
    REQUIRE(flags);
    TRY(open_current());
    *flags = context_current()->flags | cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache preference) {
    REQUIRE(preference <= cudaFuncCachePreferEqual);
    TRY(open_current());
    context_current()->cache_preference = preference;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *preference) {
    REQUIRE(preference);
    TRY(open_current());
    *preference = context_current()->cache_preference;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig banks) {
    REQUIRE(banks <= cudaSharedMemBankSizeEightByte);
    TRY(open_current());
    context_current()->bank_preference = banks;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetSharedMemConfig(enum cudaSharedMemConfig *banks) {
    REQUIRE(banks);
    TRY(open_current());
    *banks = MAX(context_current()->bank_preference, cudaSharedMemBankSizeFourByte);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least)
        *least = 0;
    if (greatest)
        *greatest = 0;
    return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int *can_access, int device, int peer) {
    Context *context;
    REQUIRE(can_access);
    *can_access = 0;
    TRY(LOCKED(context_find(device, &context)));
    return LOCKED(context_find(peer, &context));
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    Context *context;
    REQUIRE(!flags);
    TRY(LOCKED(context_find(peer, &context)));
    return note_error(context == context_current() ? cudaErrorInvalidDevice : cudaErrorPeerAccessUnsupported);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
    Context *context;
    TRY(LOCKED(context_find(peer, &context)));
    return note_error(cudaErrorPeerAccessNotEnabled);
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    REQUIRE(version);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    return cudaRuntimeGetVersion(version);
}

/* Only `lathe capture` heeds the profiler's start and stop. */
static cudaError_t profile(bool starts) {
    if (watcher)
        watcher->profile(starts);
    return cudaSuccess;
}

cudaError_t cudaProfilerStart(void) {
    return WITH_DEVICE(profile(true));
}

cudaError_t cudaProfilerStop(void) {
    return WITH_DEVICE(profile(false));
}
