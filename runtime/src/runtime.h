/* The CUDA runtime library's parts, as they see each other.
 *
 * Each device has one in-order queue, which serves all streams: doing work in the order that it was issued is one of
 * the schedules that CUDA allows. One lock covers all state. Every API function takes it through WITH_DEVICE or LOCKED,
 * and the functions here expect to hold it. Error codes cannot say what OpenCL refused or what could not be translated,
 * and few programs check them, so such causes are also printed on standard error. */
#ifndef LATHE_RUNTIME_H
#define LATHE_RUNTIME_H

#include "base/map.h"
#include "cuda_runtime_api.h"
#include "device/translated/translated.h"

#define EXPORT __attribute__((visibility("default")))

enum { MAX_DEVICES = 16, CUDA_BLOCK_THREADS = 1024, CUDA_STATIC_SHARED_BYTES = 48 << 10, PITCH_ALIGNMENT = 512 };

typedef struct CUmod_st Image;
typedef struct CUfunc_st Symbol;

/* One device, as the program numbers them. */
typedef struct {
    DeviceInfo info;
    int ordinal;
    Device *device;     /* NULL until it is needed */
    unsigned resets;    /* what was loaded before a cudaDeviceReset is gone after it */
    cudaError_t fault;  /* a kernel's, which every later call returns */
    uint64_t issued;    /* counts the work that was queued */
    uint64_t completed; /* that count at the last wait */
    cl_event probe;     /* the marker that cudaStreamQuery watches */
    uint64_t probe_issued;
    size_t allocated_bytes;
    unsigned flags;
    enum cudaFuncCache cache_preference;
    enum cudaSharedMemConfig bank_preference;
} Context;

/* context.c */

void runtime_lock(void);
/* Unlocks, notes an error for cudaGetLastError, and returns it. */
cudaError_t runtime_unlock(cudaError_t error);
cudaError_t note_error(cudaError_t error);
/* Between these two, errors are not noted for cudaGetLastError. They nest. The second returns its argument. */
void last_error_set_aside(void);
cudaError_t last_error_restore(cudaError_t result);
/* Prints the cause and returns the code. */
cudaError_t report_error(cudaError_t code, const Error *err);
cudaError_t report(cudaError_t code, const char *format, ...) PRINTF_LIKE(2, 3);

cudaError_t context_find(int ordinal, Context **context);
int context_count(void);
/* Whether the calling thread's device is open and sound; if not, context_refusal says why. */
bool context_enter(void);
cudaError_t context_refusal(void);
Context *context_current(void);
/* Waits for all work, and brings mirrored memory back. */
cudaError_t context_wait(Context *context);
/* The same, for work that the owner of an adopted device has queued too. */
cudaError_t context_synchronize(Context *context);
/* The code for a failed call to the back end, which may have met a kernel's fault. */
cudaError_t context_failure(Context *context, const Error *err);
void context_note_work(Context *context);

/* Drivers call rand and srand as they start and compile, which must not disturb the program's sequence. */
void rand_set_aside(void);
bool rand_restore(bool result);

#define MAY_COMPILE(call) (rand_set_aside(), rand_restore((call) != 0))
#define LOCKED(call) (runtime_lock(), runtime_unlock(call))
#define WITH_DEVICE(call) LOCKED(context_enter() ? (call) : context_refusal())
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            return note_error(cudaErrorInvalidValue);                                                                  \
    } while (0)
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        cudaError_t failure_ = (call);                                                                                 \
        if (failure_)                                                                                                  \
            return failure_;                                                                                           \
    } while (0)

/* properties.c */

void fill_properties(const Context *context, struct cudaDeviceProp *properties);

/* allocation.c */

typedef enum { BLOCK_DEVICE, BLOCK_MANAGED, BLOCK_PINNED, BLOCK_REGISTERED, BLOCK_MANAGED_VARIABLE } BlockKind;

/* A range of addresses that the program knows. For all kinds but the first, the host may touch them. */
typedef struct Block {
    char *start;
    size_t size_bytes;
    BlockKind kind;
    unsigned flags;
    Context *context;
    Memory memory; /* where kernels find it; empty for registered memory until one needs to */
    struct Block *next, **link;

    /* mirror.c's */
    struct Block *next_mirror;
    bool is_mirrored, was_named, is_pointed_to, may_be_stale;
    char *snapshot; /* the bytes that the device was given; NULL while only the host's are current */
} Block;

Block *block_find(const void *address);
Block *block_add(Context *context, BlockKind kind, void *start, size_t size_bytes, Memory memory);
void block_remove(Block *block);
void blocks_forget(const Context *context);
cudaError_t block_allocate(Context *context, BlockKind kind, size_t size_bytes, unsigned flags, void **pointer);
cudaError_t block_free(void *pointer, bool is_pinned);
/* The address at which kernels reach a pointer's memory, which from now on is kept up to date for them. */
cudaError_t block_expose(Block *block, const void *pointer, void **device_pointer);

static inline Memory memory_at(const void *address, size_t size_bytes) {
    return (Memory){.address = (uintptr_t)address, .size_bytes = size_bytes};
}

/* mirror.c */

void mirror_start(Block *block);
void mirror_stop(Block *block);
/* Whether there has been a block that the host may touch. */
bool mirrors_wanted(void);
void mirrors_want(const Block *block);
/* Notes a pointer that the next kernel gets, and rewrites it if kernels know that memory by another address. */
cudaError_t mirror_argument(void **pointer);
/* Notes the pointers to pinned and managed memory among bytes that go to a device, since kernels may follow them. */
void mirror_pointers_in(const void *bytes, size_t size_bytes);
cudaError_t mirrors_send(Context *context);
cudaError_t mirrors_fetch(Context *context);
/* After a launch: waits for a kernel that may signal the host through a mirrored block. */
cudaError_t mirrors_follow(Context *context, Symbol *symbol, const Kernel *kernel);
bool mirrors_are_away(const Context *context);

/* stream.c and graph.c */

/* Does one piece of work. `work` is plain bytes, so that a capturing stream can keep a copy and do it later. */
typedef cudaError_t Action(Context *context, void *work);

struct CUstream_st {
    Context *context;
    unsigned flags;
    cudaGraph_t capture;
    bool began_capture;
    struct CUstream_st *next;
};

/* For the runtime's own copies, which take no part in a capture. */
#define INTERNAL_STREAM ((cudaStream_t)3)

cudaError_t stream_submit(cudaStream_t stream, Action *action, void *work, size_t work_bytes);
/* Gives NULL for the default streams. */
cudaError_t stream_find(cudaStream_t handle, cudaStream_t *stream);
/* Refuses a stream of another device than the calling thread's. */
cudaError_t stream_check_own(cudaStream_t stream);
/* Destroys the streams and events of a device. */
void streams_forget(const Context *context);
/* Spoils the captures that work on the default stream would have to wait for, or with `all` every one of the device.
 * Returns whether there were any. */
bool streams_interrupt_capture(const Context *context, bool all);
void streams_leave_capture(cudaGraph_t graph);
void graph_add(cudaGraph_t graph, Action *action, const void *work, size_t work_bytes);
void graph_invalidate(cudaGraph_t graph);

/* copy.c */

typedef struct {
    char *start;
    size_t row_pitch, slice_pitch;
} Pitched;

/* The extent's width counts bytes. */
cudaError_t copy_box(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t fill_box(Pitched to, struct cudaExtent extent, uint32_t pattern, size_t pattern_bytes, cudaStream_t stream);

/* module.c and link.c */

/* One source file's PTX. Files that use each other's device code are loaded as one module, which their `leader` has. */
struct CUmod_st {
    Arena arena;
    const char *ptx;
    const void *owner; /* the program or shared library that holds it */
    const void *wrapper;
    int arch;
    unsigned registrations; /* lathe_cuda.h and clang each make one */
    Image *next, *leader;
    const char *private_suffix; /* what linking added to its private names */
    Symbol *symbols;
    struct {
        Module *module;
        unsigned resets;
    } loaded[MAX_DEVICES];
};

/* A kernel, variable, texture or surface, which the host knows by the address of its stub or shadow. */
struct CUfunc_st {
    const void *host;
    const char *name;
    Image *image;
    Symbol *next;
    bool is_kernel, is_managed, was_reported, was_warned_of;
    size_t size_bytes;           /* a variable's */
    size_t dynamic_shared_limit; /* a kernel's, if the program has set one */
    Kernel *kernels[MAX_DEVICES];
    LIST(unsigned) counted_by; /* for Coriander's counters */
};

Symbol *symbol_find(const void *host);
cudaError_t symbol_kernel(Context *context, Symbol *symbol, Kernel **kernel);
cudaError_t symbol_memory(Context *context, const Symbol *symbol, Memory *memory);
/* `host` may also be the variable's name, as it could until CUDA 5. */
cudaError_t variable_memory(const void *host, Memory *memory);
cudaError_t image_load(const char *ptx, Image **image);
cudaError_t image_symbol(Image *image, const char *name, bool is_kernel, Symbol **symbol);
cudaError_t image_unload(Image *image);
int image_count(void);

/* Adds the functions and variables that the PTX needs another file to define. */
void ptx_find_imports(Arena *arena, const char *ptx, Map *imports);
/* Adds a file to a module's text. Its private names get `suffix`. */
void ptx_append(Text *linked, const char *ptx, const Map *imports, const char *suffix);

/* launch.c, trace.c and driver.c */

/* A launch with its arguments' bytes, each at the offset that CUDA's rules of alignment give. */
typedef struct {
    Symbol *symbol;
    LaunchShape shape;
    _Alignas(16) char parameters[];
} Launch;

/* Takes `arguments`, or else all of them in one `buffer`. */
cudaError_t launch_kernel(Symbol *symbol, LaunchShape shape, void **arguments, Bytes buffer, cudaStream_t stream);
cudaError_t kernel_attributes(Symbol *symbol, struct cudaFuncAttributes *attributes);
cudaError_t kernel_set_attribute(Symbol *symbol, enum cudaFuncAttribute attribute, int value);
cudaError_t kernel_occupancy(Symbol *symbol, int block_threads, size_t shared_bytes, int *blocks);
typedef size_t SharedBytesOfBlock(void *data, int block_threads);
cudaError_t kernel_best_block(Symbol *symbol, int limit, SharedBytesOfBlock *shared_bytes, void *data, int *grid,
                              int *block);

void trace_launch(const Launch *launch, const KernelArg *args, size_t count);
cudaError_t dump_after_launch(Context *context, const Launch *launch, const KernelArg *args, size_t count);
void count_launch(Symbol *symbol);

/* capture.c: the back end's launch, through `lathe capture` where that is watching. */
bool launch_watched(Context *context, const Launch *launch, Kernel *kernel, const KernelArg *args, size_t count,
                    Error *err);

/* texture.c */

struct cudaArray {
    char *data;
    struct cudaChannelFormatDesc format;
    struct cudaExtent extent; /* as it was asked for, with zeros for the axes that it lacks */
    unsigned flags;
    size_t texel_bytes;
};

Pitched array_at(cudaArray_const_t array, size_t x_bytes, size_t y, size_t z);
/* A program may change how a texture reference samples after binding it, which counts from the next launch. */
cudaError_t textures_refresh(Context *context);

#endif
