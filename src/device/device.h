/* One function table over the three routes to a device: the CUDA driver, OpenCL, and CUDA translated to OpenCL.
 * Calls may return before the device has done the work, except where they say. */
#ifndef LATHE_DEVICE_DEVICE_H
#define LATHE_DEVICE_DEVICE_H

#include "base/file.h"
#include "base/scalar.h"

typedef enum { LANGUAGE_CUDA, LANGUAGE_OPENCL, LANGUAGE_PTX, LANGUAGE_CUBIN, LANGUAGE_C, LANGUAGE_CXX } Language;

/* To run a kernel, code outside device/ asks for Capabilities. Compilers and the hooks in applications go by route. */
typedef enum { ROUTE_CUDA, ROUTE_OPENCL, ROUTE_TRANSLATED } Route;

typedef struct {
    Language language;           /* of kernel sources: LANGUAGE_CUDA or LANGUAGE_OPENCL */
    bool has_addresses;          /* a buffer has an address, which can be stored in structs and in other buffers */
    bool has_dynamic_shared;     /* a launch has a size of shared memory; OpenCL C has __local parameters instead */
    bool has_nvidia_stack;       /* cubins, NVIDIA's runtime and libraries, its texture units and its tools */
    bool builds_at_first_launch; /* so a kernel's first launch may take seconds longer than the next */
} Capabilities;

/* A figure that the driver does not give is 0. */
typedef struct {
    Route route;
    int platform; /* OpenCL's platform index; -1 on the CUDA driver */
    int index;    /* within the platform, GPUs first */
    char name[256], platform_name[128], vendor[128], driver_version[128];
    char identity[64]; /* the same for one physical device on every route, such as its PCI address */
    bool is_gpu;
    int compute_major, compute_minor;
    unsigned multiprocessors, clock_mhz, warp_size;
    unsigned max_block_threads, max_block[3], max_grid[3];
    unsigned multiprocessor_threads, multiprocessor_blocks, multiprocessor_registers;
    uint64_t memory_bytes, max_allocation_bytes, l2_bytes, max_shared_bytes, multiprocessor_shared_bytes;
    double memory_bytes_per_second; /* nominal */
    bool has_double;
    bool is_too_old; /* its driver is for OpenCL 1.0 or 1.1, so it cannot be opened */
} DeviceInfo;

/* These follow from the route alone, so `info` need not describe a real device. */
const Capabilities *device_capabilities(const DeviceInfo *info);

typedef struct {
    void *handle;     /* the back end's own */
    uint64_t address; /* what a kernel sees, 256-aligned; 0 on ROUTE_OPENCL, whose buffers have no address */
    size_t size_bytes;
} Memory;

typedef struct Module Module;
typedef struct Kernel Kernel;

/* Work on one queue runs in order, and only events order the work of different queues. NULL is the main queue, which
 * every device has. On the CUDA driver that is the legacy default stream. */
typedef struct DeviceQueue DeviceQueue;
/* A point in a queue. Recording an event again moves it, without affecting the waits that are already queued. */
typedef struct DeviceEvent DeviceEvent;

typedef struct {
    Bytes code;       /* a cubin or PTX; on ROUTE_OPENCL, source text or PTX; on ROUTE_TRANSLATED, Lathe's PTX */
    const char *path; /* for messages */
    Strings options;  /* ROUTE_OPENCL: the build options, one a string */
    bool is_binary;   /* ROUTE_OPENCL: the code is PTX, or another program binary */
    /* ROUTE_TRANSLATED: one work-item a thread, every access bounds-checked, and source lines kept, for Oclgrind. */
    bool checked;
} ModuleSource;

/* -1 where it is unknown. */
typedef struct {
    int registers, local_bytes, static_shared_bytes, max_block_threads;
    int resident_blocks;   /* on one multiprocessor, at the launch shape asked about */
    bool waits_for_blocks; /* known only of translated kernels: a block may wait in a loop for another */
} KernelUsage;

typedef enum { ARG_BYTES, ARG_MEMORY, ARG_LOCAL, ARG_OBJECT } ArgKind;

typedef struct {
    ArgKind kind;
    const void *bytes;    /* ARG_BYTES */
    size_t size_bytes;    /* ARG_BYTES, where 0 means the parameter's own size; ARG_LOCAL */
    const Memory *memory; /* ARG_MEMORY; NULL for a null pointer */
    size_t offset_bytes;  /* ARG_MEMORY */
    void *object;         /* ARG_OBJECT: an OpenCL image or sampler */
} KernelArg;

typedef struct {
    uint32_t grid[3], block[3]; /* the grid counts blocks */
    uint32_t cluster[3];        /* zeros: none */
    size_t shared_bytes;        /* dynamic; the back end raises the kernel's limit as needed */
    bool cooperative;
    uint64_t offset[3]; /* OpenCL C only: the first global id */
} LaunchShape;

typedef enum { VIEW_IMAGE, VIEW_SAMPLER, VIEW_TEXTURE, VIEW_SURFACE, VIEW_TENSOR_MAP } ViewKind;
typedef enum { EDGE_CLAMP, EDGE_BORDER, EDGE_WRAP, EDGE_MIRROR } EdgeMode;

/* An argument that looks at a buffer in some other way than through a pointer. */
typedef struct {
    ViewKind kind;
    const Memory *memory; /* NULL for a sampler */
    size_t offset_bytes;
    Scalar element;
    unsigned channels, rank;
    uint64_t extent[5];      /* the fastest axis first */
    uint64_t pitch_bytes[4]; /* of every axis but the first; never 0 */
    bool normalized_values;  /* integers read as fractions */
    bool linear_filter, normalized_coordinates;
    bool is_sampled; /* a 1-D CUDA texture is for tex1D, not for tex1Dfetch */
    bool is_fetched; /* the case itself says that it is for tex1Dfetch */
    EdgeMode edge;
    uint32_t box[5], swizzle_bytes; /* tensor maps */
} ViewShape;

/* A back end's own state follows this in memory. */
typedef struct {
    KernelArg arg;
} View;

/* One kernel, copy or fill, on the device's clock. */
typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t step; /* what `timer_step` had last been given when the work was queued */
} Interval;

typedef struct {
    const char *method; /* "cupti", "gated-events", "opencl-events" or "host-clock" */
    /* In order within each queue; those of different queues may overlap. A step may have any number of intervals.
     * "gated-events" cannot see the work that others queue, such as a library's kernels: a step that queued nothing
     * through the back end gets one interval, for all that reached the main queue meanwhile. */
    LIST(Interval) intervals;
} Timeline;

typedef struct Backend Backend;

/* A back end's own state follows this in memory. */
typedef struct {
    const Backend *backend;
    DeviceInfo info;
    bool has_nested_launches; /* code has been loaded whose kernels launch kernels */
} Device;

/* Whether a cubin, PTX or a host object has such kernels. */
bool launches_from_kernels(Bytes code);

/* An entry that a route cannot offer is NULL where it says "optional". `write` and `read` may be called from several
 * threads at once; everything else from one at a time. A kernel's fault is reported by the next call that waits. */
struct Backend {
    /* Fills in a device's context, which can take a tenth of a second. `info` is one of those that its driver lists. */
    Device *(*open)(const DeviceInfo *info, Error *err);
    void (*close)(Device *device);

    bool (*allocate)(Device *device, size_t size_bytes, Memory *memory, Error *err);
    /* Optional: memory at exactly this address, for replaying captured pointers. Fails with ERROR_ADDRESS_TAKEN
     * where another process would probably succeed. */
    bool (*allocate_at)(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
    void (*release)(Device *device, Memory *memory);
    /* Optional: host memory that copies at full speed. */
    void *(*allocate_pinned)(Device *device, size_t size_bytes, Error *err);
    void (*release_pinned)(Device *device, void *bytes);
    /* Optional: memory that other code in this process allocated on this device. It is not to be released. */
    bool (*import_memory)(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
    /* These two wait, for earlier work on every queue and for their own. */
    bool (*write)(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                  Error *err);
    bool (*read)(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
    bool (*copy)(Device *device, DeviceQueue *queue, const Memory *to, size_t to_offset, const Memory *from,
                 size_t from_offset, size_t size_bytes, Error *err);
    /* The pattern has 1, 2, 4 or 8 bytes, and the offset and size are multiples of that. */
    bool (*fill)(Device *device, DeviceQueue *queue, const Memory *to, size_t offset_bytes, size_t size_bytes,
                 const void *pattern, size_t pattern_bytes, Error *err);

    /* Optional. A kind that the route lacks is refused by name. */
    View *(*create_view)(Device *device, const ViewShape *shape, Error *err);
    /* A view may hold a copy of its buffer. This brings the view up to date, or with `to_buffer` the buffer, on the
     * main queue. */
    bool (*sync_view)(Device *device, View *view, bool to_buffer, Error *err);
    void (*release_view)(Device *device, View *view);

    /* Adds the build log to `log`, which may be NULL, whether or not it succeeds. */
    Module *(*load)(Device *device, const ModuleSource *source, Text *log, Error *err);
    void (*unload)(Device *device, Module *module);
    /* By its linker name. Kernels and variables live as long as their module. */
    Kernel *(*find_kernel)(Device *device, Module *module, const char *symbol, Error *err);
    /* Optional: a __device__ or __constant__ variable, which is not to be released. */
    bool (*find_variable)(Device *device, Module *module, const char *symbol, Memory *memory, Error *err);
    /* `shape` may be NULL. A back end that builds lazily builds the kernel for this shape here. */
    bool (*usage)(Device *device, Kernel *kernel, const LaunchShape *shape, KernelUsage *usage, Error *err);
    bool (*launch)(Device *device, DeviceQueue *queue, Kernel *kernel, const LaunchShape *shape, const KernelArg *args,
                   size_t count, Error *err);
    /* Waits for the work of all queues. What kernels printed is on standard output by then. */
    bool (*finish)(Device *device, Error *err);

    /* `close` releases the queues that are left. */
    DeviceQueue *(*create_queue)(Device *device, Error *err);
    /* Optional: a queue for a stream that other code in this process owns, such as a cudaStream_t. It is cheap. */
    DeviceQueue *(*import_queue)(Device *device, void *stream, Error *err);
    /* Waits for a queue that was created, but not for one that was imported. Not while the timer runs. */
    void (*release_queue)(Device *device, DeviceQueue *queue);
    bool (*finish_queue)(Device *device, DeviceQueue *queue, Error *err);

    DeviceEvent *(*create_event)(Device *device, Error *err);
    void (*release_event)(Device *device, DeviceEvent *event);
    bool (*record_event)(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);
    /* Holds back the queue's later work; the host goes on. An event that was never recorded holds nothing back. */
    bool (*wait_event)(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);
    /* Optional, for an event that has been recorded: whether its queue has reached it, and then when. */
    bool (*poll_event)(Device *device, DeviceEvent *event, bool may_block, bool *is_done, Error *err);
    bool (*event_time)(Device *device, DeviceEvent *event, uint64_t *time_ns, Error *err);
    /* Optional: queue a copy of all of a Memory, and do not wait. The host's bytes are in use until it is done. */
    bool (*start_write)(Device *device, DeviceQueue *queue, const Memory *to, const void *bytes, Error *err);
    bool (*start_read)(Device *device, DeviceQueue *queue, const Memory *from, void *bytes, Error *err);

    /* Times the work that is queued between `timer_start` and `timer_stop`, on any queue. That work starts after the
     * main queue's earlier work, and `timer_stop` waits for it. With `gate`, the device holds the work back until it
     * is all queued, where it can, so that the host's delays stay out of the span; never gate a kernel's first
     * launch. */
    bool (*timer_start)(Device *device, bool gate, Error *err);
    /* Says which step the work that is queued from now on belongs to. A span starts with step 0. Outside a span this
     * does nothing. */
    void (*timer_step)(Device *device, uint32_t step);
    bool (*timer_stop)(Device *device, Arena *arena, Timeline *timeline, Error *err);
    /* Optional: the multiprocessor clock now, or 0. */
    unsigned (*current_clock_mhz)(Device *device);
};

extern const Backend cuda_backend, opencl_backend, translated_backend;
/* Host memory behind the same table, for buffers of host functions. It has the entries for memory, and `finish`. */
extern const Backend host_backend;

typedef LIST(DeviceInfo) DeviceList;

/* Each of these loads its driver, and fails with the reason if that is missing or has no device. */
bool cuda_list_devices(Arena *arena, DeviceList *devices, Error *err);
bool opencl_list_devices(Arena *arena, DeviceList *devices, Error *err);

typedef enum { ECOSYSTEM_ANY, ECOSYSTEM_CUDA, ECOSYSTEM_OPENCL } Ecosystem;

/* What the user asked for. What is left open comes from $LATHE_DEVICE ("cuda:INDEX" or "opencl:PLATFORM:INDEX"), and
 * then is the first GPU on any platform, else the CPU. */
typedef struct {
    Ecosystem ecosystem;
    int platform, index; /* -1: any */
} DeviceChoice;

#define ANY_DEVICE ((DeviceChoice){ECOSYSTEM_ANY, -1, -1})

/* Reads "cuda[:INDEX]" or "opencl[:PLATFORM[:INDEX]]", and writes the same. */
bool device_choice_parse(const char *text, DeviceChoice *choice, Error *err);
const char *device_id(Arena *arena, const DeviceInfo *info);

/* LANGUAGE_OPENCL gets ROUTE_OPENCL. Any other gets the CUDA driver where there is one and it is allowed, and
 * ROUTE_TRANSLATED otherwise. */
bool device_select(DeviceChoice choice, Language language, DeviceInfo *info, Error *err);
Device *device_open(const DeviceInfo *info, Error *err);
const char *route_name(Route route); /* "cuda", "opencl" or "translated" */

#endif
