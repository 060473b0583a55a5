#include "hooks/cuda/callbacks.h"

#include "hooks/cuda/calls.h"
#include "hooks/cuda/cupti.h"
#include "hooks/cuda/launch.h"
#include "hooks/cuda/modules.h"
#include "hooks/cuda/timing.h"
#include "hooks/hooks.h"

/* The driver calls this, having loaded the library through CUDA_INJECTION64_PATH. */
EXPORT int InitializeInjection(void);

enum { MOST_CALL_IDS = 2048 };

static CallWatch watched[MOST_CALL_IDS];

static void on_resource(uint32_t id, const ResourceEvent *event) {
    if (id == MODULE_UNLOADING) {
        cuda_forget_kernels();
        cubin_unloaded(event->module->id);
    } else if (!is_watching(WATCH_TIMES)) {
        cubin_loaded(event->module->id, (Bytes){event->module->cubin, event->module->size_bytes});
    }
}

static void on_callback(void *unused, int domain, uint32_t id, const void *data) {
    (void)unused;
    if (domain == DOMAIN_RESOURCE) {
        on_resource(id, data);
        return;
    }
    if (own_call_depth)
        return;

    Call call = *(const Call *)data;
    CallHandler handler = watched[id].handler;
    call.name = watched[id].name;
    own_call_depth++;
    if (handler && cuda_has_driver())
        handler(&call);
    own_call_depth--;
}

bool cuda_watch_calls(Error *err) {
    if (!cupti_subscribe(on_callback, err))
        return false;

    for (uint32_t id = 1; id < MOST_CALL_IDS; id++) {
        const char *name = cupti_call_name(id);
        if (!name)
            continue;

        bool was_enabled = call_is_watched(&watched[id]);
        watched[id] = call_watch_for(name);
        if (call_is_watched(&watched[id]) != was_enabled)
            cupti_enable_call(id, !was_enabled);
    }
    return !is_watching(WATCH_TIMES) || cuda_start_timing(err);
}

int InitializeInjection(void) {
    static atomic_bool is_started;
    if (!ledger_shared() || is_watching(WATCH_APPLY) || atomic_exchange(&is_started, true))
        return 1;

    Error err;
    if (!cuda_watch_calls(&err))
        ledger_note(NOTE_FAILED, "CUDA launches cannot be watched: %s", err.message);
    return 1;
}
