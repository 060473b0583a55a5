#include "hooks/cuda/cupti.h"

#include <stdatomic.h>

#include "base/library.h"
#include "device/toolkit.h"

typedef struct {
    int (*Subscribe)(void **subscriber, CuptiCallback *callback, void *unused);
    int (*Unsubscribe)(void *subscriber);
    int (*EnableCallback)(uint32_t enable, void *subscriber, int domain, uint32_t id);
    int (*GetCallbackName)(int domain, uint32_t id, const char **name);
    int (*Finalize)(void);
} CuptiCallbacks;

enum { CUPTI_HAS_SUBSCRIBER = 39 };

static CuptiCallbacks cupti;
static void *subscriber;
static atomic_bool is_left_attached;

static _Thread_local struct {
    void (*show)(void *context, Bytes cubin);
    void *context;
} viewer;

bool cupti_subscribe(CuptiCallback *callback, Error *err) {
    static const LibrarySymbol symbols[] = {{"cuptiSubscribe", offsetof(CuptiCallbacks, Subscribe)},
                                            {"cuptiUnsubscribe", offsetof(CuptiCallbacks, Unsubscribe)},
                                            {"cuptiEnableCallback", offsetof(CuptiCallbacks, EnableCallback)},
                                            {"cuptiGetCallbackName", offsetof(CuptiCallbacks, GetCallbackName)},
                                            {"cuptiFinalize", offsetof(CuptiCallbacks, Finalize), true}};
    if (subscriber)
        return true;

    Arena arena = {0};
    bool is_loaded = library_load("CUPTI", toolkit_library(&arena, "cupti"), symbols, COUNT(symbols), &cupti, err);
    arena_free(&arena);
    if (!is_loaded)
        return false;

    void *made;
    int status = cupti.Subscribe(&made, callback, NULL);
    if (status == CUPTI_HAS_SUBSCRIBER)
        return fail(err, STATUS_BAD_INPUT, "a profiler holds CUPTI");
    if (status)
        return fail(err, STATUS_BAD_INPUT, "CUPTI does not start (error %d); it needs an NVIDIA GPU", status);

    subscriber = made;
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_UNLOADING);
    return true;
}

void cupti_enable_call(uint32_t id, bool is_enabled) {
    cupti.EnableCallback(is_enabled, subscriber, DOMAIN_DRIVER, id);
}

const char *cupti_call_name(uint32_t id) {
    const char *name;
    return cupti.GetCallbackName(DOMAIN_DRIVER, id, &name) ? NULL : name;
}

static void show_cubin(void *unused, int domain, uint32_t id, const void *data) {
    const ResourceEvent *event = data;
    (void)unused;
    if (viewer.show && domain == DOMAIN_RESOURCE && id == MODULE_LOADED)
        viewer.show(viewer.context, (Bytes){event->module->cubin, event->module->size_bytes});
}

bool cupti_begin_showing_cubins(void (*show)(void *context, Bytes cubin), void *context, Error *err) {
    if (!cupti_subscribe(show_cubin, err))
        return false;

    is_left_attached = false;
    viewer.show = show;
    viewer.context = context;
    return true;
}

void cupti_end_showing_cubins(void) {
    viewer.show = NULL;
    cupti.Unsubscribe(subscriber);
    subscriber = NULL;
    is_left_attached = true;
}

void cupti_detach(void) {
    if (is_left_attached && atomic_exchange(&is_left_attached, false) && cupti.Finalize)
        cupti.Finalize();
}
