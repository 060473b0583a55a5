/* One function table over the three routes to a device: the CUDA driver, OpenCL, and CUDA translated to OpenCL.
 * A device has one in-order queue. Calls may return before the device has done the work, except where they say. */
#ifndef LATHE_DEVICE_DEVICE_H
#define LATHE_DEVICE_DEVICE_H

#include "base/file.h"
#include "base/scalar.h"

typedef enum { ROUTE_CUDA, ROUTE_OPENCL, ROUTE_TRANSLATED } Route;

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
    bool has_double;
} DeviceInfo;

typedef struct {
    void *handle;     /* the back end's own */
    uint64_t address; /* what a kernel sees, 256-aligned; 0 on ROUTE_OPENCL, whose buffers have no address */
    size_t size_bytes;
} Memory;

typedef struct Module Module;
typedef struct Kernel Kernel;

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
    int resident_blocks; /* on one multiprocessor, at the launch shape asked about */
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
} Interval;

typedef struct {
    const char *method; /* "cupti", "gated-events" or "opencl-events" */
    /* In queue order. "gated-events" cannot see work that others queue, such as a library's kernels: with no launch of
     * its own to show, it gives one interval for the whole span. */
    LIST(Interval) intervals;
} Timeline;

/* In the error of `allocate_at` where another process would probably succeed. */
#define ADDRESS_IS_TAKEN "this process uses that address"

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
    /* Optional: memory at exactly this address, for replaying captured pointers. */
    bool (*allocate_at)(Device *device, uint64_t address, size_t size_bytes, Memory *memory, Error *err);
    void (*release)(Device *device, Memory *memory);
    /* Optional: host memory that copies at full speed. */
    void *(*allocate_pinned)(Device *device, size_t size_bytes, Error *err);
    void (*release_pinned)(Device *device, void *bytes);
    /* These two wait, for earlier work and for their own. */
    bool (*write)(Device *device, const Memory *to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                  Error *err);
    bool (*read)(Device *device, const Memory *from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
    bool (*copy)(Device *device, const Memory *to, size_t to_offset, const Memory *from, size_t from_offset,
                 size_t size_bytes, Error *err);
    /* The pattern has 1, 2, 4 or 8 bytes, and the offset and size are multiples of that. */
    bool (*fill)(Device *device, const Memory *to, size_t offset_bytes, size_t size_bytes, const void *pattern,
                 size_t pattern_bytes, Error *err);

    /* Optional. A kind that the route lacks is refused by name. */
    View *(*create_view)(Device *device, const ViewShape *shape, Error *err);
    /* A view may hold a copy of its buffer. This brings the view up to date, or with `to_buffer` the buffer. */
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
    bool (*launch)(Device *device, Kernel *kernel, const LaunchShape *shape, const KernelArg *args, size_t count,
                   Error *err);
    /* Waits for all work. What kernels printed is on standard output by then. */
    bool (*finish)(Device *device, Error *err);

    /* Times all the work that is queued between the two calls. `timer_stop` waits for it. With `gate`, the device
     * holds that work back until it is all queued, where it can, so that the host's delays stay out of the span;
     * never gate a kernel's first launch. */
    bool (*timer_start)(Device *device, bool gate, Error *err);
    bool (*timer_stop)(Device *device, Arena *arena, Timeline *timeline, Error *err);
    /* Optional: the multiprocessor clock now, or 0. */
    unsigned (*current_clock_mhz)(Device *device);
};

extern const Backend cuda_backend, opencl_backend, translated_backend;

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

/* CUDA code gets the CUDA driver where there is one and it is allowed, and ROUTE_TRANSLATED otherwise. */
bool device_choose(DeviceChoice choice, bool for_cuda_code, DeviceInfo *info, Error *err);
Device *device_open(const DeviceInfo *info, Error *err);
const char *route_name(Route route); /* "cuda", "opencl" or "translated" */

#endif
