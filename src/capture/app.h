/* A running application's kernels, queues and memory, whichever interface it uses: the CUDA driver, OpenCL, or the
 * runtime of `lathe cc`. The hooks describe each call in these terms, so that recording and replacing are written once.
 * Everything here belongs to the application. */
#ifndef LATHE_CAPTURE_APP_H
#define LATHE_CAPTURE_APP_H

#include "capture/app_kind.h"
#include "capture/ledger.h"
#include "compile/compile.h"

typedef struct AppBackend AppBackend;
typedef struct Recording Recording;

/* A place in device memory: an address, or on OpenCL a buffer and an offset in it. */
typedef struct {
    void *object;
    uint64_t address;
} Place;

typedef struct {
    Place start;
    size_t size_bytes;
} Allocation;

typedef struct {
    const AppBackend *backend;
    void *context;
    void *handle;        /* NULL is CUDA's legacy default stream */
    uintptr_t thread;    /* the owner of a per-thread default stream, or 0 */
    bool is_independent; /* a stream that is not ordered against the legacy one; known while a step is recorded */
    void *call;          /* the back end's own state of the call that is being intercepted, or NULL */
} AppQueue;

typedef struct {
    ArgKind kind;
    const void *bytes; /* as the application gave them; may be NULL for ARG_MEMORY and ARG_LOCAL */
    size_t size_bytes;
    Place place; /* ARG_MEMORY, which only OpenCL has */
} AppArgument;

typedef struct {
    void *handle;
    KernelTally *tally;     /* NULL for a replacement's kernel */
    uint64_t family;        /* equal for handles of one function in one module or program */
    uint64_t module_serial; /* equal for the kernels of one module; 0 where that is not known */
    /* What apply/ has found out about it. */
    atomic_bool is_classified;
    bool is_in_pattern;
    const char *code_hash;
} AppKernel;

typedef struct {
    AppQueue queue;
    AppKernel *kernel;
    LaunchShape shape;
    const AppArgument *arguments;
    size_t count;
    bool is_in_graph;
    const char *obstacle; /* why the device cannot be stopped at this launch, or NULL */
    bool has_passed_wait; /* it was still held back when the application waited for it */
} AppLaunch;

typedef enum { TRANSFER_COPY, TRANSFER_UPLOAD, TRANSFER_DOWNLOAD, TRANSFER_FILL } TransferKind;

/* The host's side of an upload or a download has the host's address. */
typedef struct {
    TransferKind kind;
    AppQueue queue;
    Place to, from;
    size_t size_bytes;
    uint64_t value; /* of a fill, in `width` bytes */
    unsigned width;
} AppTransfer;

typedef struct {
    const char *name, *symbol;
    Allocation memory;
    bool has_initial;    /* what loading the module gives it is known */
    const char *initial; /* those bytes; NULL for zeros */
} AppVariable;

/* The module or program that a kernel is in. */
typedef struct {
    const char *extension; /* of its file in a case */
    Bytes bytes;
    Strings options; /* OpenCL's build options */
    Hash hash;
    Program outline; /* empty on OpenCL */
    LIST(AppVariable) variables;
    const char *warning; /* about something that a replay may not reproduce, or NULL */
} AppCode;

typedef bool QueuedWork(void *context, const AppQueue *queue, Error *err);

/* `read`, `write` and `find_allocation` may be called from several threads. */
struct AppBackend {
    Route route;
    double most_held_seconds; /* how long a launch may be held back; 0 where none can be */

    /* These bracket calls that are made outside the application's own call, as from another thread. */
    void (*enter)(const AppQueue *queue);
    void (*leave)(const AppQueue *queue);
    const char *(*device_name)(Arena *arena, const AppQueue *queue);
    bool (*describe_code)(Arena *arena, const AppLaunch *launch, AppCode *code, Error *err);
    /* Optional: records what only this interface has, such as textures and NVRTC's sources. `values` has an entry for
     * each argument, in which to put one that is not plain bytes or a buffer. */
    bool (*record_extras)(Recording *recording, const AppLaunch *launch, const char **values);

    bool (*find_allocation)(const AppQueue *queue, Place place, Allocation *allocation);
    bool (*read)(const AppQueue *queue, Place from, void *bytes, size_t size_bytes, Error *err);
    /* Optional: makes host memory faster to read into, and says whether it did. */
    bool (*pin)(const AppQueue *queue, void *bytes, size_t size_bytes);
    void (*unpin)(const AppQueue *queue, void *bytes);
    /* Optional: keeps the queue, and the buffer if there is one, alive until the arena is freed. */
    void (*retain)(Arena *arena, const AppQueue *queue, Place place);
    /* Waits for all work that what is queued next could depend on. A kernel's fault is STATUS_LAUNCH_FAILED. */
    bool (*wait)(const AppQueue *queue, Error *err);
    /* Optional, where that work may in turn wait for the calling thread: false if it has not ended in time. */
    bool (*ends_within)(const AppQueue *queue, double seconds);
    /* Optional: whether two launches on this one queue may run at once. */
    bool (*runs_out_of_order)(const AppQueue *queue);

    bool (*allocate)(const AppQueue *queue, size_t size_bytes, Place *place, Error *err);
    void (*release)(const AppQueue *queue, Allocation allocation);
    void *(*load)(const AppQueue *queue, const ModuleSource *source, Error *err);
    void *(*find_kernel)(const AppQueue *queue, void *module, const char *symbol, Error *err);
    bool (*find_variable)(const AppQueue *queue, void *module, const char *symbol, Allocation *memory, Error *err);
    bool (*launch)(const AppLaunch *launch, Error *err);
    /* A copy or a fill. */
    bool (*transfer)(const AppTransfer *transfer, Error *err);

    /* Optional, where queues run at once: sees to it that no other queue's work overlaps what is queued here next, and
     * says whether it has. */
    bool (*claim_device)(const AppQueue *queue);

    /* Optional, for fusions. The functions below say what holds without them. */
    /* Its bytes are there when it returns. Only measuring needs it. */
    bool (*write)(const AppQueue *queue, Place to, const void *bytes, size_t size_bytes, Error *err);
    void (*describe_device)(const AppQueue *queue, DeviceInfo *device);
    bool host_runs_alongside; /* it may use memory that is not private while kernels run */
    bool (*is_private)(const AppQueue *queue, Place place);
    /* Changes whenever an allocation may have been freed or shared. Without it, allocations are looked up each time. */
    uint64_t (*allocation_serial)(void);
    bool (*is_alone)(const AppQueue *queue);
    bool (*finish_queue)(const AppQueue *queue, Error *err);
    /* Makes a graph of what `work` queues, without running it. */
    void *(*record_graph)(const AppQueue *queue, QueuedWork *work, void *context, Error *err);
    bool (*launch_graph)(const AppQueue *queue, void *graph, Error *err);
};

static inline const AppKind *queue_kind(const AppQueue *queue) {
    return app_kind(queue->backend->route);
}

/* Whether this memory can be reached only by calls that the hooks see. */
static inline bool memory_is_private(const AppQueue *queue, Place place) {
    return !queue->backend->is_private || queue->backend->is_private(queue, place);
}

/* Whether nothing but queued work can write to this memory while a kernel runs. */
static inline bool memory_is_undisturbed(const AppQueue *queue, Place place) {
    return !queue->backend->host_runs_alongside || memory_is_private(queue, place);
}

/* Whether no other queue's work can run at the same time as this one's. */
static inline bool queue_is_alone(const AppQueue *queue) {
    return !queue->backend->is_alone || queue->backend->is_alone(queue);
}

static inline bool queue_finish(const AppQueue *queue, Error *err) {
    return queue->backend->finish_queue ? queue->backend->finish_queue(queue, err) : queue->backend->wait(queue, err);
}

static inline Place place_plus(Place place, uint64_t offset_bytes) {
    return (Place){place.object, place.address + offset_bytes};
}

static inline bool place_equal(Place a, Place b) {
    return a.object == b.object && a.address == b.address;
}

static inline bool allocation_holds(Allocation allocation, Place place) {
    return place.object == allocation.start.object && place.address - allocation.start.address < allocation.size_bytes;
}

static inline bool queue_equal(const AppQueue *a, const AppQueue *b) {
    return a->context == b->context && a->handle == b->handle && a->thread == b->thread;
}

/* Code that counts from 1 passes a pointer that lies before its array, by an element or by some rows. */
enum { MOST_LEAD_BYTES = 64 << 10 };

/* Drivers, heaps and stacks hand out addresses from 4 GiB up to 2^47. */
static inline bool looks_like_address(uint64_t word) {
    return word >> 32 && !(word >> 47);
}

#endif
