/* A stand-in for NVIDIA's driver, CUPTI, NVRTC and NVML, for tests only. One library plays all four.
 *
 * Kernels really run: "NVRTC" is clang, a "cubin" is an ELF file that carries clang's PTX, and the "GPU" is Lathe's
 * translated back end on PoCL. Every call does its work before it returns. Time is simulated: each stream has a clock,
 * which work moves on by a fixed amount, so a test knows what a timer must report.
 *
 * A test steers it through the environment:
 *   FAKE_CUDA_LOG=FILE       appends a line for each call, and for each launch its shape and arguments
 *   FAKE_CUDA_FAIL=NAME=CODE makes that function return the code; NAME@N=CODE from its Nth call on; commas add more
 *   FAKE_CUDA_CLOCKS=MHZ,... the clocks that NVML reports, one a call; the last one stays
 *   FAKE_CUDA_CUPTI=silent   CUPTI agrees to record and delivers nothing, as under a profiler
 *   FAKE_CUDA_CUPTI=lossy    CUPTI delivers kernels without their times
 *   FAKE_CUDA_CHECKED=1      an access out of bounds is CUDA_ERROR_ILLEGAL_ADDRESS; this makes kernels slow */
#ifndef LATHE_TESTS_FAKE_CUDA_FAKE_H
#define LATHE_TESTS_FAKE_CUDA_FAKE_H

#include "device/cuda/constants.h"
#include "device/cuda/driver.h"
#include "ptx/ptx.h"

/* The codes that only the stand-in needs. */
enum {
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_INVALID_PTX = 218,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_NOT_SUPPORTED = 801,
};

enum { KERNEL_NS = 10000, COPY_NS = 3000, FILL_NS = 2000, KERNEL_REGISTERS = 32 };

/* calls.c: what happens around every call */

typedef struct {
    uint32_t id, correlation;
    const void *parameters;
    const char *symbol; /* of the kernel, for a launch */
    CuResult result;    /* not 0 after call_begin: the call must fail so */
    bool is_nested;     /* made by the stand-in or by a CUPTI callback, and so not shown to CUPTI */
} FakeCall;

uint32_t call_register(const char *name, void (*function)(void));
const char *call_name(uint32_t id); /* NULL past the last */
/* The calling thread holds the stand-in's lock between these two. */
FakeCall call_begin(uint32_t id, const void *parameters);
CuResult call_end(FakeCall *call);
/* Logs a call, and returns what FAKE_CUDA_FAIL makes of it. */
int call_scripted(const char *name);
void call_log(const char *format, ...) PRINTF_LIKE(1, 2);
/* Of the calling thread's current call. */
uint32_t call_correlation(void);

/* EACH(f, s, (a), (b)) is f(a) s() f(b). */
#define EACH_1(f, s, pair) f pair
#define EACH_2(f, s, pair, ...) f pair s() EACH_1(f, s, __VA_ARGS__)
#define EACH_3(f, s, pair, ...) f pair s() EACH_2(f, s, __VA_ARGS__)
#define EACH_4(f, s, pair, ...) f pair s() EACH_3(f, s, __VA_ARGS__)
#define EACH_5(f, s, pair, ...) f pair s() EACH_4(f, s, __VA_ARGS__)
#define EACH_6(f, s, pair, ...) f pair s() EACH_5(f, s, __VA_ARGS__)
#define EACH_7(f, s, pair, ...) f pair s() EACH_6(f, s, __VA_ARGS__)
#define EACH_8(f, s, pair, ...) f pair s() EACH_7(f, s, __VA_ARGS__)
#define EACH_9(f, s, pair, ...) f pair s() EACH_8(f, s, __VA_ARGS__)
#define EACH_10(f, s, pair, ...) f pair s() EACH_9(f, s, __VA_ARGS__)
#define EACH_11(f, s, pair, ...) f pair s() EACH_10(f, s, __VA_ARGS__)
#define TWELFTH(a, b, c, d, e, f, g, h, i, j, k, chosen, ...) chosen
#define EACH(f, s, ...)                                                                                                \
    TWELFTH(__VA_ARGS__, EACH_11, EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, )   \
    (f, s, __VA_ARGS__)
#define COMMA() ,
#define SEMICOLON() ;
#define DECLARED(type, name) type name __attribute__((unused))
#define NAMED(type, name) name
#define PACKED(type, name) packed.name

/* Opens the definition of an exported function. */
#define EXPORTED(result, name, parameters)                                                                             \
    __attribute__((visibility("default"))) result name parameters;                                                     \
    result name parameters

#define ENTRY_WITH(name, parameters, members, arguments, unpacked)                                                     \
    static CuResult name##_body parameters;                                                                            \
    static uint32_t name##_id;                                                                                         \
    EXPORTED(CuResult, name, parameters) {                                                                             \
        struct members packed = {UNWRAP arguments};                                                                    \
        FakeCall call = call_begin(name##_id, &packed);                                                                \
        if (!call.result)                                                                                              \
            call.result = name##_body unpacked;                                                                        \
        return call_end(&call);                                                                                        \
    }                                                                                                                  \
    __attribute__((constructor)) static void name##_register(void) {                                                   \
        name##_id = call_register(#name, (void (*)(void))name);                                                        \
    }                                                                                                                  \
    static CuResult name##_body parameters
#define UNWRAP(...) __VA_ARGS__

/* Opens the definition of a driver function, as in ENTRY(cuMemFree_v2, (CuAddress, address)) {...}. CUPTI's callbacks
 * get the parameters as a struct, in the same order, and may change them. */
#define ENTRY(name, ...)                                                                                               \
    ENTRY_WITH(                                                                                                        \
        name, (EACH(DECLARED, COMMA, __VA_ARGS__)), { EACH(DECLARED, SEMICOLON, __VA_ARGS__); },                       \
        (EACH(NAMED, COMMA, __VA_ARGS__)), (EACH(PACKED, COMMA, __VA_ARGS__)))
#define ENTRY_WITHOUT_PARAMETERS(name) ENTRY_WITH(name, (void), {}, (), ())

/* context.c */

extern const DeviceInfo fake_gpu;
extern Device *fake_device; /* NULL until a context is made */
/* For the stand-in's small objects, which are never freed. */
extern Arena fake_arena;
/* A kernel's fault, which every later call that waits returns. */
extern CuResult fake_fault;

CuContext current_context(void);
/* The code, after printing why the stand-in could not do what a real driver might have done. */
CuResult give_up(CuResult code, const Error *err);

/* streams.c */

/* Moves the stream's clock past a piece of work, and shows that to CUPTI. `symbol` is a kernel's, or NULL. */
void stream_add_work(CuStream stream, int activity_kind, const char *symbol, uint64_t duration_ns);
CuResult stream_wait(CuStream stream);

/* graphs.c */

bool stream_is_captured(CuStream stream);
/* These add a node to the graph that is being captured. */
CuResult capture_launch(CuFunction function, const LaunchShape *shape, void **arguments);
CuResult capture_copy(CuAddress to, CuAddress from, size_t size_bytes);

/* memory.c */

/* Makes memory that the stand-in did not allocate itself known as device memory. */
void memory_add(CuAddress address, size_t size_bytes);
CuResult memory_forget(CuAddress address);
CuResult memory_allocate(CuAddress *address, size_t size_bytes);
CuResult memory_free(CuAddress address);
/* Either side may be host or device memory. */
CuResult memory_move(CuAddress to, CuAddress from, size_t size_bytes);

/* modules.c */

const char *function_symbol(CuFunction function);

/* cubin.c */

Bytes cubin_of_ptx(Arena *arena, const char *text, const PtxModule *ptx);
/* NULL for a cubin that the stand-in did not make. */
const char *cubin_ptx(const void *cubin);

/* cupti.c */

void cupti_show_call(const FakeCall *call, bool is_exit);
void cupti_show_module(uint32_t id, Bytes cubin, bool is_loaded);
void cupti_show_work(int activity_kind, const char *symbol, uint64_t start_ns, uint64_t end_ns);

#endif
