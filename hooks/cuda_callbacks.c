/* The CUDA driver loads this library through CUDA_INJECTION64_PATH, and CUPTI then calls back around every launch,
 * whether it comes from a static runtime, a framework or a vendor's library. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "cuda.h"
#include "device/toolkit.h"

EXPORT int InitializeInjection(void);

enum { DOMAIN_DRIVER = 1, DOMAIN_RESOURCE = 3, MODULE_LOADED = 6, MODULE_UNLOADING = 7, KIND_KERNEL = 10 };
enum {
    ATTRIBUTE_COOPERATIVE = 2,
    ATTRIBUTE_CLUSTER = 4,
    MOST_CALL_IDS = 2048,
    KNOWN_KERNELS = 1021,
    TIMED_LAUNCHES = 1 << 20
};

/* CUPTI's structs, as far as they are read. */
typedef struct {
    int is_exit;
    const char *name;
    const void *parameters;
    const CuResult *result;
    const char *symbol;
    CuContext context;
    uint32_t context_id;
    uint64_t *unused;
    uint32_t correlation;
} Call;

typedef struct {
    void *context, *stream;
    const struct {
        uint32_t id;
        size_t size_bytes;
        const char *cubin;
    } * module;
} ResourceEvent;

typedef struct {
    uint32_t kind;
    char before_times[12];
    uint64_t start_ns, end_ns;
    char before_correlation[60];
    uint32_t correlation;
    uint64_t grid_id;
    const char *symbol;
    char before_node[32];
    uint64_t graph_node;
} KernelRecord;

typedef struct {
    CuFunction function;
    unsigned grid[3], block[3], shared_bytes;
    CuStream stream;
    void **arguments, **extra; /* a cooperative launch has no `extra` */
} PlainParameters;

typedef struct {
    const CuLaunchConfig *config;
    CuFunction function;
    void **arguments, **extra;
} ExtendedParameters;

typedef void Callback(void *unused, int domain, uint32_t id, const void *data);

typedef struct {
    int (*Subscribe)(void **subscriber, Callback *callback, void *unused);
    int (*EnableCallback)(uint32_t enable, void *subscriber, int domain, uint32_t id);
    int (*GetCallbackName)(int domain, uint32_t id, const char **name);
    int (*ActivityRegisterCallbacks)(void (*give)(uint8_t **, size_t *, size_t *),
                                     void (*take)(void *, uint32_t, uint8_t *, size_t, size_t));
    int (*ActivityEnable)(int kind);
    int (*ActivityFlushAll)(uint32_t flags);
    int (*ActivityGetNextRecord)(uint8_t *buffer, size_t valid_bytes, KernelRecord **record);
} Cupti;

typedef enum {
    CALL_OTHER,
    CALL_LAUNCH,
    CALL_COOPERATIVE,
    CALL_EXTENDED,
    CALL_ALLOCATE,
    CALL_LOAD,
    CALL_TEXTURE
} CallKind;

/* The first row that starts a call's name counts. */
static const struct {
    const char *prefix;
    CallKind kind;
} watched_calls[] = {
    {"cuLaunchKernelEx", CALL_EXTENDED},
    {"cuLaunchKernel", CALL_LAUNCH},
    {"cuLaunchCooperativeKernelMultiDevice", CALL_OTHER},
    {"cuLaunchCooperativeKernel", CALL_COOPERATIVE},
    {"cuMemAlloc", CALL_ALLOCATE},
    {"cuMemHostAlloc", CALL_ALLOCATE},
    {"cuMemAddressReserve", CALL_ALLOCATE},
    {"cuMemHostGetDevicePointer", CALL_ALLOCATE},
    {"cuIpcOpenMemHandle", CALL_ALLOCATE},
    {"cuModuleLoad", CALL_LOAD},
    {"cuTexObjectCreate", CALL_TEXTURE},
    {"cuSurfObjectCreate", CALL_TEXTURE},
};

static Cupti cupti;
static CallKind call_kinds[MOST_CALL_IDS];
static bool uses_own_stream[MOST_CALL_IDS];
static atomic_uint unload_count;
static _Atomic uint64_t *launch_numbers; /* by correlation id, while timing */

/* Held from before a captured launch until after it, so that other threads' launches stay out of its memory. */
static pthread_mutex_t capture_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_capturing;
static _Thread_local Recording *recording;

static CudaLaunch read_launch(uint32_t id, const void *parameters) {
    const PlainParameters *plain = parameters;
    const ExtendedParameters *extended = parameters;
    CudaLaunch launch;
    if (call_kinds[id] == CALL_EXTENDED) {
        const CuLaunchConfig *config = extended->config;
        launch = (CudaLaunch){extended->function,
                              {.shared_bytes = config->shared_bytes},
                              config->stream,
                              extended->arguments,
                              extended->extra};
        memcpy(launch.shape.grid, config->grid, sizeof config->grid);
        memcpy(launch.shape.block, config->block, sizeof config->block);
        for (const CuLaunchAttribute *attribute = config->attributes;
             attribute && attribute < config->attributes + config->attribute_count; attribute++) {
            launch.shape.cooperative |= attribute->id == ATTRIBUTE_COOPERATIVE && attribute->value[0];
            if (attribute->id == ATTRIBUTE_CLUSTER)
                memcpy(launch.shape.cluster, attribute->value, sizeof launch.shape.cluster);
        }
    } else {
        bool is_cooperative = call_kinds[id] == CALL_COOPERATIVE;
        launch = (CudaLaunch){plain->function,
                              {.shared_bytes = plain->shared_bytes, .cooperative = is_cooperative},
                              plain->stream,
                              plain->arguments,
                              is_cooperative ? NULL : plain->extra};
        memcpy(launch.shape.grid, plain->grid, sizeof plain->grid);
        memcpy(launch.shape.block, plain->block, sizeof plain->block);
    }
    launch.stream = launch.stream || !uses_own_stream[id] ? launch.stream : (CuStream)2;
    return launch;
}

/* A kernel's name can be thousands of letters long, so its handle is looked up first. */
static KernelTally *find_kernel(CuFunction function, const char *symbol) {
    static _Thread_local struct {
        CuFunction function;
        unsigned unload_count;
        KernelTally *kernel;
    } known[KNOWN_KERNELS];
    __typeof__(*known) *slot = &known[(uintptr_t)function % KNOWN_KERNELS];
    if (slot->function != function || slot->unload_count != unload_count)
        *slot = (__typeof__(*known)){function, unload_count, symbol ? ledger_kernel(symbol) : NULL};
    return slot->kernel;
}

static void end_capture(bool ok) {
    recording_end(recording, ok);
    recording = NULL;
    is_capturing = false;
    pthread_mutex_unlock(&capture_lock);
}

static void before_launch(uint32_t id, const Call *call) {
    CudaLaunch launch = read_launch(id, call->parameters);
    KernelTally *kernel = find_kernel(launch.function, call->symbol);
    if (is_capturing) {
        pthread_mutex_lock(&capture_lock);
        pthread_mutex_unlock(&capture_lock);
    }
    if (!kernel)
        return;
    uint64_t number = ledger_count(kernel);
    if (launch_numbers) {
        launch_numbers[call->correlation % TIMED_LAUNCHES] = number;
        kernel->graph_node_count += cuda_is_building_graph(launch.stream);
    }
    if (!ledger_wants(kernel, number))
        return;
    pthread_mutex_lock(&capture_lock);
    is_capturing = true;
    recording = recording_begin(kernel, number, (MemoryAccess){0});
    if (cuda_is_building_graph(launch.stream))
        end_capture(fail(&recording->err, STATUS_BAD_INPUT,
                         "it is skipped, since it goes into a CUDA graph; run the application without graphs, or "
                         "choose an earlier launch"));
    else if (!cuda_record_before(recording, call->context, call->symbol, &launch))
        end_capture(false);
}

static void on_driver_call(uint32_t id, const Call *call) {
    const uint64_t *const *returned =
        call->parameters; /* these calls give their result through their first parameter */
    uint64_t second = call_kinds[id] == CALL_ALLOCATE ? ((const uint64_t *)call->parameters)[1] : 0;
    bool has_result = call->is_exit && *call->result == 0;
    switch (call_kinds[id]) {
    case CALL_ALLOCATE:
        if (has_result) /* the size comes second, in those calls that have one */
            cuda_note_allocation(**returned, second >> 40 ? UINT64_C(256) << 30 : second);
        break;
    case CALL_LOAD:
        cubin_bind(has_result ? (const void *)**returned : NULL);
        break;
    case CALL_TEXTURE:
        if (has_result)
            cuda_note_texture(**returned);
        break;
    default:
        if (!call->is_exit)
            before_launch(id, call);
        else if (recording)
            end_capture(cuda_record_after(recording, *call->result));
    }
}

static void on_callback(void *unused, int domain, uint32_t id, const void *data) {
    const ResourceEvent *event = data;
    (void)unused;
    if (domain == DOMAIN_DRIVER) {
        on_driver_call(id, data);
    } else if (id == MODULE_LOADED && !ledger_shared()->settings.only_times) {
        cubin_loaded(event->module->id, (Bytes){event->module->cubin, event->module->size_bytes});
    } else if (id == MODULE_UNLOADING) {
        unload_count++;
        cubin_unloaded(event->module->id);
    }
}

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    enum { BUFFER_BYTES = 1 << 20 };
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t valid_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    for (KernelRecord *record = NULL; valid_bytes && !cupti.ActivityGetNextRecord(buffer, valid_bytes, &record);) {
        KernelTally *kernel = record->kind == KIND_KERNEL && record->symbol ? ledger_kernel(record->symbol) : NULL;
        if (kernel && record->graph_node)
            kernel->graph_launch_count++;
        if (kernel && record->start_ns && record->end_ns >= record->start_ns)
            ledger_add_time(kernel, record->graph_node ? 0 : launch_numbers[record->correlation % TIMED_LAUNCHES],
                            record->end_ns - record->start_ns);
    }
    free(buffer);
}

static void flush_times(void) {
    cupti.ActivityFlushAll(1);
}

static bool subscribe(Error *err) {
#define SYMBOL(name)                                                                                                   \
    { "cupti" #name, offsetof(Cupti, name) }
    static const LibrarySymbol symbols[] = {SYMBOL(Subscribe),
                                            SYMBOL(EnableCallback),
                                            SYMBOL(GetCallbackName),
                                            SYMBOL(ActivityRegisterCallbacks),
                                            SYMBOL(ActivityEnable),
                                            SYMBOL(ActivityFlushAll),
                                            SYMBOL(ActivityGetNextRecord)};
    Arena arena = {0};
    void *subscriber;
    bool is_loaded = library_load("CUPTI", toolkit_library(&arena, "cupti"), symbols, COUNT(symbols), &cupti, err);
    arena_free(&arena);
    if (!is_loaded || cupti.Subscribe(&subscriber, on_callback, NULL))
        return is_loaded && fail(err, STATUS_BAD_INPUT, "a profiler holds CUPTI");
    for (uint32_t id = 1; id < MOST_CALL_IDS; id++) {
        const char *name;
        size_t row = 0;
        if (cupti.GetCallbackName(DOMAIN_DRIVER, id, &name) || !name)
            continue;
        while (row < COUNT(watched_calls) && !starts_with(name, watched_calls[row].prefix))
            row++;
        call_kinds[id] = row < COUNT(watched_calls) ? watched_calls[row].kind : CALL_OTHER;
        uses_own_stream[id] = ends_with(name, "_ptsz");
        if (call_kinds[id] != CALL_OTHER)
            cupti.EnableCallback(1, subscriber, DOMAIN_DRIVER, id);
    }
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_UNLOADING);
    return !ledger_shared()->settings.only_times ||
           ((launch_numbers = calloc(TIMED_LAUNCHES, sizeof *launch_numbers)) &&
            !cupti.ActivityRegisterCallbacks(give_buffer, take_buffer) && !cupti.ActivityEnable(KIND_KERNEL) &&
            !atexit(flush_times)) ||
           fail(err, STATUS_BAD_INPUT, "CUPTI cannot time them");
}

int InitializeInjection(void) {
    static atomic_bool is_started;
    Error err;
    if (ledger_shared() && !atomic_exchange(&is_started, true) && !subscribe(&err))
        ledger_note(NOTE_FAILED, "CUDA launches cannot be watched: %s", err.message);
    return 1;
}
