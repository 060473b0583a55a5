/* The CUDA driver loads this library through CUDA_INJECTION64_PATH, and CUPTI then calls back around every launch,
 * whether it comes from a static runtime, a framework or a vendor's library. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "capture/hooks/cuda.h"
#include "device/cuda/cupti.h"
#include "device/toolkit.h"

EXPORT int InitializeInjection(void);

enum { DOMAIN_DRIVER = 1, DOMAIN_RESOURCE = 3, MODULE_LOADED = 6, MODULE_UNLOADING = 7 };
enum { MOST_CALL_IDS = 2048, KNOWN_KERNELS = 1021, TIMED_LAUNCHES = 1 << 20 };

/* CUPTI's structs and the driver's, as far as they are read. */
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

typedef struct {
    CuFunction function;
    unsigned shape[7];
    void **arguments, **extra;
    CuFunction kernel; /* there only if `function` is NULL */
} KernelNode;

typedef struct {
    int type; /* 0 for a kernel */
    int reserved[3];
    KernelNode kernel;
} AnyNode;

typedef void (*CallHandler)(const Call *call);

static struct {
    CallHandler handler;
    const char *name; /* with the suffix of its version */
} watched[MOST_CALL_IDS];
static atomic_uint unload_count;
static _Atomic uint64_t *launch_numbers; /* by correlation id, while timing */

/* Held from before a captured launch until after it, so that other threads' launches stay out of its memory. */
static pthread_mutex_t capture_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_capturing;
static _Thread_local Recording *recording;

/* For calls whose parameters up to this one each take eight bytes. */
static const void *pointer_parameter(const Call *call, size_t index) {
    return ((const void *const *)call->parameters)[index];
}

static uint64_t number_parameter(const Call *call, size_t index) {
    return ((const uint64_t *)call->parameters)[index];
}

static bool has_succeeded(const Call *call) {
    return call->is_exit && *call->result == 0;
}

/* The driver returns what it makes through the first parameter. */
static uint64_t made_by(const Call *call) {
    return *(const uint64_t *)pointer_parameter(call, 0);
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

static void skip_graph_node(const KernelTally *kernel, uint64_t number) {
    Recording *skipped = recording_begin(kernel, number, (MemoryAccess){0});
    recording_end(skipped, fail(&skipped->err, STATUS_BAD_INPUT,
                                "it is skipped, since it goes into a CUDA graph; run the application without graphs, "
                                "or choose an earlier launch"));
}

static void before_launch(const Call *call, CudaLaunch launch) {
    enum { PER_THREAD_STREAM = 2 };
    KernelTally *kernel = find_kernel(launch.function, call->symbol);
    if (is_capturing) {
        pthread_mutex_lock(&capture_lock);
        pthread_mutex_unlock(&capture_lock);
    }
    uint64_t number = kernel ? ledger_count(kernel) : 0;
    if (!kernel || (!launch_numbers && !ledger_wants(kernel, number)))
        return;
    bool is_node = cuda_is_building_graph(!launch.stream && ends_with(call->name, "_ptsz") ? (CuStream)PER_THREAD_STREAM
                                                                                           : launch.stream);
    if (launch_numbers) {
        launch_numbers[call->correlation % TIMED_LAUNCHES] = number;
        kernel->graph_node_count += is_node;
    } else if (is_node) {
        skip_graph_node(kernel, number);
    } else {
        pthread_mutex_lock(&capture_lock);
        is_capturing = true;
        recording = recording_begin(kernel, number, cuda_memory_access(call->context));
        if (!cuda_record_before(recording, call->symbol, &launch))
            end_capture(false);
    }
}

static void after_launch(const Call *call) {
    if (recording)
        end_capture(cuda_record_after(recording, *call->result));
}

static CudaLaunch read_plain(const PlainParameters *plain, bool is_cooperative) {
    CudaLaunch launch = {plain->function,
                         {.shared_bytes = plain->shared_bytes, .cooperative = is_cooperative},
                         plain->stream,
                         plain->arguments,
                         is_cooperative ? NULL : plain->extra};
    memcpy(launch.shape.grid, plain->grid, sizeof plain->grid);
    memcpy(launch.shape.block, plain->block, sizeof plain->block);
    return launch;
}

static CudaLaunch read_extended(const ExtendedParameters *extended) {
    enum { ATTRIBUTE_COOPERATIVE = 2, ATTRIBUTE_CLUSTER = 4 };
    const CuLaunchConfig *config = extended->config;
    CudaLaunch launch = {extended->function,
                         {.shared_bytes = config->shared_bytes},
                         config->stream,
                         extended->arguments,
                         extended->extra};
    memcpy(launch.shape.grid, config->grid, sizeof config->grid);
    memcpy(launch.shape.block, config->block, sizeof config->block);
    for (size_t i = 0; config->attributes && i < config->attribute_count; i++) {
        const CuLaunchAttribute *attribute = &config->attributes[i];
        launch.shape.cooperative |= attribute->id == ATTRIBUTE_COOPERATIVE && attribute->value[0];
        if (attribute->id == ATTRIBUTE_CLUSTER)
            memcpy(launch.shape.cluster, attribute->value, sizeof launch.shape.cluster);
    }
    return launch;
}

static void on_plain_launch(const Call *call) {
    if (call->is_exit)
        after_launch(call);
    else
        before_launch(call, read_plain(call->parameters, false));
}

static void on_cooperative_launch(const Call *call) {
    if (call->is_exit)
        after_launch(call);
    else
        before_launch(call, read_plain(call->parameters, true));
}

static void on_extended_launch(const Call *call) {
    if (call->is_exit)
        after_launch(call);
    else if (pointer_parameter(call, 0))
        before_launch(call, read_extended(call->parameters));
}

/* A node that is added by hand counts as the launch that would have added it. */
static void count_node(const KernelNode *node) {
    CuFunction function = node->function ? node->function : node->kernel;
    KernelTally *kernel = find_kernel(function, cuda_kernel_symbol(function));
    if (!kernel)
        return;
    uint64_t number = ledger_count(kernel);
    kernel->graph_node_count += launch_numbers != NULL;
    if (ledger_wants(kernel, number))
        skip_graph_node(kernel, number);
}

static void on_kernel_node(const Call *call) {
    if (has_succeeded(call))
        count_node(pointer_parameter(call, 4));
}

static void on_any_node(const Call *call) {
    const AnyNode *node = pointer_parameter(call, ends_with(call->name, "_v2") ? 5 : 4);
    if (has_succeeded(call) && node->type == 0)
        count_node(&node->kernel);
}

static void on_sized_allocation(const Call *call) {
    if (has_succeeded(call))
        cuda_note_allocation(made_by(call), number_parameter(call, 1));
}

static void on_other_allocation(const Call *call) {
    if (has_succeeded(call) && cuda_has_driver())
        cuda_note_pointers(pointer_parameter(call, 0), sizeof(CuAddress));
}

static void on_host_register(const Call *call) {
    if (has_succeeded(call))
        cuda_note_allocation(number_parameter(call, 0), number_parameter(call, 1));
}

static void on_reserve(const Call *call) {
    if (has_succeeded(call))
        cuda_note_reservation(made_by(call), number_parameter(call, 1));
}

static void on_unreserve(const Call *call) {
    if (has_succeeded(call))
        cuda_note_reservation(number_parameter(call, 0), 0);
}

static void on_module_load(const Call *call) {
    cubin_bind(has_succeeded(call) ? *(const void *const *)pointer_parameter(call, 0) : NULL);
}

static void on_texture_made(const Call *call) {
    bool is_surface = starts_with(call->name, "cuSurf");
    if (has_succeeded(call))
        cuda_note_texture(made_by(call), is_surface, !is_surface && pointer_parameter(call, 3));
}

static void on_texture_destroyed(const Call *call) {
    if (has_succeeded(call))
        cuda_forget_texture(number_parameter(call, 0), starts_with(call->name, "cuSurf"));
}

/* The first row that starts a call's name counts. */
static const struct {
    const char *prefix;
    CallHandler handler;
} watched_calls[] = {
    {"cuLaunchKernelEx", on_extended_launch},
    {"cuLaunchKernel", on_plain_launch},
    {"cuLaunchCooperativeKernelMultiDevice", NULL},
    {"cuLaunchCooperativeKernel", on_cooperative_launch},
    {"cuGraphAddKernelNode", on_kernel_node},
    {"cuGraphAddNode", on_any_node},
    {"cuMemAllocPitch", on_other_allocation},
    {"cuMemAlloc", on_sized_allocation},
    {"cuMemHostAlloc", on_sized_allocation},
    {"cuMemHostRegister", on_host_register},
    {"cuMemHostGetDevicePointer", on_other_allocation},
    {"cuMemPoolImportPointer", on_other_allocation},
    {"cuIpcOpenMemHandle", on_other_allocation},
    {"cuExternalMemoryGetMappedBuffer", on_other_allocation},
    {"cuGraphicsResourceGetMappedPointer", on_other_allocation},
    {"cuMemAddressReserve", on_reserve},
    {"cuMemAddressFree", on_unreserve},
    {"cuModuleLoad", on_module_load},
    {"cuTexObjectCreate", on_texture_made},
    {"cuSurfObjectCreate", on_texture_made},
    {"cuTexObjectDestroy", on_texture_destroyed},
    {"cuSurfObjectDestroy", on_texture_destroyed},
};

static void on_callback(void *unused, int domain, uint32_t id, const void *data) {
    const ResourceEvent *event = data;
    (void)unused;
    if (domain == DOMAIN_DRIVER) {
        Call call = *(const Call *)data;
        call.name = watched[id].name;
        watched[id].handler(&call);
    } else if (id == MODULE_LOADED && !ledger_shared()->settings.only_times) {
        cubin_loaded(event->module->id, (Bytes){event->module->cubin, event->module->size_bytes});
    } else if (id == MODULE_UNLOADING) {
        unload_count++;
        cubin_unloaded(event->module->id);
    }
}

static void add_time(const CuptiRecord *record) {
    KernelTally *kernel = record->symbol ? ledger_kernel(record->symbol) : NULL;
    if (kernel && record->graph_node)
        kernel->graph_launch_count++;
    if (kernel && record->start_ns && record->end_ns >= record->start_ns)
        ledger_add_time(kernel, record->graph_node ? 0 : launch_numbers[record->correlation % TIMED_LAUNCHES],
                        record->end_ns - record->start_ns);
}

static bool start_timing(Error *err) {
    if (!(launch_numbers = calloc(TIMED_LAUNCHES, sizeof *launch_numbers)))
        return fail_errno(err, "cannot make room for their times");
    return cupti_load(err) && cupti_watch_kernels(add_time, err);
}

static bool subscribe(Error *err) {
    typedef struct {
        int (*Subscribe)(void **subscriber, __typeof__(on_callback) *callback, void *unused);
        int (*EnableCallback)(uint32_t enable, void *subscriber, int domain, uint32_t id);
        int (*GetCallbackName)(int domain, uint32_t id, const char **name);
    } Callbacks;
    static const LibrarySymbol symbols[] = {{"cuptiSubscribe", offsetof(Callbacks, Subscribe)},
                                            {"cuptiEnableCallback", offsetof(Callbacks, EnableCallback)},
                                            {"cuptiGetCallbackName", offsetof(Callbacks, GetCallbackName)}};
    Arena arena = {0};
    Callbacks cupti;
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
        watched[id].name = name;
        if (row < COUNT(watched_calls) && (watched[id].handler = watched_calls[row].handler))
            cupti.EnableCallback(1, subscriber, DOMAIN_DRIVER, id);
    }
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_LOADED);
    cupti.EnableCallback(1, subscriber, DOMAIN_RESOURCE, MODULE_UNLOADING);
    return !ledger_shared()->settings.only_times || start_timing(err);
}

int InitializeInjection(void) {
    static atomic_bool is_started;
    Error err;
    if (ledger_shared() && !atomic_exchange(&is_started, true) && !subscribe(&err))
        ledger_note(NOTE_FAILED, "CUDA launches cannot be watched: %s", err.message);
    return 1;
}
