/* CUPTI: callbacks around driver calls and for modules, and activity records. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/cupti.h"
#include "fake.h"

enum {
    CUPTI_ERROR_INVALID_PARAMETER = 1,
    CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
    CUPTI_ERROR_QUEUE_EMPTY = 18,
    CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,

    CUPTI_CB_DOMAIN_DRIVER_API = 1,
    CUPTI_CB_DOMAIN_RESOURCE = 3,
    CUPTI_CBID_RESOURCE_MODULE_LOADED = 6,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING = 7,
};

EXPORTED(int, cuptiGetResultString, (int code, const char **text)) {
    *text = code ? "an error of the stand-in CUPTI" : "no error";
    return 0;
}

/* Callbacks */

typedef void Callback(void *user_data, int domain, uint32_t id, const void *data);

static struct {
    Callback *callback;
    void *user_data;
    bool is_enabled[CUPTI_CB_DOMAIN_RESOURCE + 1][256];
} subscriber;

EXPORTED(int, cuptiSubscribe, (void **handle, Callback *callback, void *user_data)) {
    int code = subscriber.callback ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : call_scripted(__func__);
    if (code)
        return code;

    subscriber.callback = callback;
    subscriber.user_data = user_data;
    *handle = &subscriber;
    return 0;
}

EXPORTED(int, cuptiUnsubscribe, (void *handle)) {
    memset(handle, 0, sizeof subscriber);
    return 0;
}

EXPORTED(int, cuptiEnableCallback, (uint32_t enable, void *handle, int domain, uint32_t id)) {
    if (handle != &subscriber || (size_t)domain >= COUNT(subscriber.is_enabled) || id >= COUNT(*subscriber.is_enabled))
        return CUPTI_ERROR_INVALID_PARAMETER;

    subscriber.is_enabled[domain][id] = enable;
    return 0;
}

EXPORTED(int, cuptiGetCallbackName, (int domain, uint32_t id, const char **name)) {
    *name = domain == CUPTI_CB_DOMAIN_DRIVER_API ? call_name(id) : NULL;
    return *name ? 0 : CUPTI_ERROR_INVALID_PARAMETER;
}

void cupti_show_call(const FakeCall *call, bool is_exit) {
    static _Thread_local uint64_t correlation_data;
    if (!subscriber.is_enabled[CUPTI_CB_DOMAIN_DRIVER_API][call->id])
        return;

    /* CUpti_CallbackData */
    struct {
        int site;
        const char *name;
        const void *parameters;
        const CuResult *result;
        const char *symbol;
        CuContext context;
        uint32_t context_id;
        uint64_t *correlation_data;
        uint32_t correlation;
    } data = {is_exit, call_name(call->id), call->parameters, &call->result, call->symbol, current_context(),
              1,       &correlation_data,   call->correlation};
    subscriber.callback(subscriber.user_data, CUPTI_CB_DOMAIN_DRIVER_API, call->id, &data);
}

void cupti_show_module(uint32_t id, Bytes cubin, bool is_loaded) {
    uint32_t event = is_loaded ? CUPTI_CBID_RESOURCE_MODULE_LOADED : CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING;
    if (!subscriber.is_enabled[CUPTI_CB_DOMAIN_RESOURCE][event])
        return;

    /* CUpti_ModuleResourceData and CUpti_ResourceData */
    struct {
        uint32_t id;
        size_t size_bytes;
        const char *cubin;
    } module = {id, cubin.size_bytes, cubin.data};
    struct {
        void *context, *stream, *descriptor;
    } data = {current_context(), NULL, &module};
    subscriber.callback(subscriber.user_data, CUPTI_CB_DOMAIN_RESOURCE, event, &data);
}

/* Activity records */

typedef union {
    CuptiRecord work;
    CuptiExternalRecord external;
} AnyRecord;

static struct {
    pthread_mutex_t lock;
    CuptiBufferWanted *wanted;
    CuptiBufferFilled *filled;
    bool is_enabled[64];
    Arena arena;
    LIST(AnyRecord) pending;
} activity = {PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
    CuptiExternalRecord items[8];
    size_t count;
} external_ids;

EXPORTED(int, cuptiActivityRegisterCallbacks, (CuptiBufferWanted * wanted, CuptiBufferFilled *filled)) {
    activity.wanted = wanted;
    activity.filled = filled;
    return call_scripted(__func__);
}

static int set_enabled(const char *name, int kind, bool is_enabled) {
    int code = (size_t)kind < COUNT(activity.is_enabled) ? call_scripted(name) : CUPTI_ERROR_INVALID_PARAMETER;
    if (!code)
        activity.is_enabled[kind] = is_enabled;
    return code;
}

EXPORTED(int, cuptiActivityEnable, (int kind)) {
    return set_enabled(__func__, kind, true);
}

EXPORTED(int, cuptiActivityDisable, (int kind)) {
    return set_enabled(__func__, kind, false);
}

EXPORTED(int, cuptiActivityPushExternalCorrelationId, (int kind, uint64_t id)) {
    if (external_ids.count == COUNT(external_ids.items))
        return CUPTI_ERROR_MAX_LIMIT_REACHED;

    external_ids.items[external_ids.count++] =
        (CuptiExternalRecord){CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, (uint32_t)kind, id};
    return call_scripted(__func__);
}

EXPORTED(int, cuptiActivityPopExternalCorrelationId, (int kind, uint64_t *id)) {
    (void)kind;
    if (!external_ids.count)
        return CUPTI_ERROR_QUEUE_EMPTY;

    *id = external_ids.items[--external_ids.count].external_id;
    return 0;
}

void cupti_show_work(int activity_kind, const char *symbol, uint64_t start_ns, uint64_t end_ns) {
    const char *behaviour = getenv("FAKE_CUDA_CUPTI");
    if (!activity.is_enabled[activity_kind] || equal(behaviour, "silent"))
        return;

    AnyRecord record = {
        .work = {.kind = (uint32_t)activity_kind, .start_ns = start_ns, .end_ns = end_ns, .symbol = symbol}};
    if (symbol)
        record.work.correlation = call_correlation();
    else
        record.work.transfer_correlation = call_correlation();
    if (symbol && equal(behaviour, "lossy"))
        record.work.start_ns = record.work.end_ns = 0;

    pthread_mutex_lock(&activity.lock);
    LIST_PUSH(&activity.arena, activity.pending, record);

    /* The real CUPTI writes an external id only beside its record of a call. */
    if (external_ids.count && activity.is_enabled[CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION] &&
        activity.is_enabled[CUPTI_ACTIVITY_KIND_DRIVER]) {
        record.external = external_ids.items[external_ids.count - 1];
        record.external.correlation = call_correlation();
        LIST_PUSH(&activity.arena, activity.pending, record);
    }
    pthread_mutex_unlock(&activity.lock);
}

/* The newest come first, since CUPTI promises no order. */
EXPORTED(int, cuptiActivityFlushAll, (uint32_t flags)) {
    (void)flags;
    pthread_mutex_lock(&activity.lock);
    while (activity.pending.count) {
        uint8_t *buffer;
        size_t size_bytes, most_records, valid_bytes = 0;
        activity.wanted(&buffer, &size_bytes, &most_records);

        for (; activity.pending.count && valid_bytes + sizeof(AnyRecord) <= size_bytes;
             valid_bytes += sizeof(AnyRecord))
            memcpy(buffer + valid_bytes, &activity.pending.items[--activity.pending.count], sizeof(AnyRecord));
        activity.filled(NULL, 0, buffer, size_bytes, valid_bytes);
    }
    pthread_mutex_unlock(&activity.lock);
    return call_scripted(__func__);
}

EXPORTED(int, cuptiActivityGetNextRecord, (uint8_t * buffer, size_t valid_bytes, CuptiRecord **record)) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(AnyRecord) : buffer;
    if (next >= buffer + valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;

    *record = (CuptiRecord *)next;
    return 0;
}

EXPORTED(int, cuptiActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *count)) {
    (void)context, (void)stream;
    *count = 0;
    return 0;
}
