/* liblathe_interpose, which `lathe apply` preloads into a CUDA application. CUPTI's callbacks cannot leave a launch
 * out, and slow each node of a graph. So the driver's functions are wrapped instead, on each of the three ways to them:
 * linking, dlsym, and cuGetProcAddress, which the runtimes get by dlsym and use for all else. */
#include <ctype.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#include "dlsym_hook.h"
#include "hooks/cuda/launch_call.h"
#include "hooks/handle_table.h"
#include "interpose/other_calls.h"

#define EXPORT __attribute__((visibility("default")))

/* clang-format off */
#define EACH_WRAPPED(X) \
    X(cuLaunchKernel) X(cuLaunchKernel_ptsz) X(cuLaunchKernelEx) X(cuLaunchKernelEx_ptsz) \
    X(cuLaunchCooperativeKernel) X(cuLaunchCooperativeKernel_ptsz) X(cuGraphLaunch) X(cuGraphLaunch_ptsz) \
    X(cuGetProcAddress) X(cuGetProcAddress_v2)
/* clang-format on */

#define INDEX(name) INDEX_##name,
enum { EACH_WRAPPED(INDEX) WRAPPED_COUNT };

static void *_Atomic real_functions[WRAPPED_COUNT];

/* A Python module may have loaded the driver for itself alone, where RTLD_NEXT does not see it. */
static void *driver_library(void) {
    static void *_Atomic library;
    if (!library)
        library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return library;
}

void *find_next_function(const char *name) {
    void *function = next_dlsym()(RTLD_NEXT, name);
    return function || !driver_library() ? function : next_dlsym()(driver_library(), name);
}

const char *name_in_driver(void *function) {
    Dl_info own, of_driver;
    if (!driver_library() || !dladdr(next_dlsym()(driver_library(), "cuInit"), &of_driver))
        return NULL;
    if (!dladdr(function, &own) || own.dli_fbase != of_driver.dli_fbase)
        return NULL;
    return own.dli_saddr == function ? own.dli_sname : "";
}

static void *real_function(int index) {
#define NAME(name) #name,
    static const char *const names[] = {EACH_WRAPPED(NAME)};
    if (real_functions[index])
        return real_functions[index];

    real_functions[index] = find_next_function(names[index]);
    return real_functions[index];
}

#define PASS_ON(name, ...)                                                                                             \
    __typeof__(name) *real = real_function(INDEX_##name);                                                              \
    return real ? real(__VA_ARGS__) : DRIVER_IS_MISSING

#define WRAPPER(name, parameters)                                                                                      \
    EXPORT CuResult name parameters;                                                                                   \
    CuResult name parameters

#define SHAPE_PARAMETERS                                                                                               \
    CuFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,        \
        unsigned block_z, unsigned shared_bytes, CuStream stream, void **arguments
#define SHAPE_ARGUMENTS function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, arguments
#define CONFIG                                                                                                         \
    { {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream }

/* Each function has a second form, for programs that are built with a default stream for each thread. */
#define LAUNCH_FUNCTIONS(suffix, is_per_thread)                                                                        \
    WRAPPER(cuLaunchKernel##suffix, (SHAPE_PARAMETERS, void **extra)) {                                                \
        if (lathe_take_launch(&(LaunchCall){CONFIG, function, arguments, extra, false, is_per_thread}))                \
            return 0;                                                                                                  \
        PASS_ON(cuLaunchKernel##suffix, SHAPE_ARGUMENTS, extra);                                                       \
    }                                                                                                                  \
    WRAPPER(cuLaunchCooperativeKernel##suffix, (SHAPE_PARAMETERS)) {                                                   \
        if (lathe_take_launch(&(LaunchCall){CONFIG, function, arguments, NULL, true, is_per_thread}))                  \
            return 0;                                                                                                  \
        PASS_ON(cuLaunchCooperativeKernel##suffix, SHAPE_ARGUMENTS);                                                   \
    }                                                                                                                  \
    WRAPPER(cuLaunchKernelEx##suffix,                                                                                  \
            (const CuLaunchConfig *config, CuFunction function, void **arguments, void **extra)) {                     \
        if (config && lathe_take_launch(&(LaunchCall){*config, function, arguments, extra, false, is_per_thread}))     \
            return 0;                                                                                                  \
        PASS_ON(cuLaunchKernelEx##suffix, config, function, arguments, extra);                                         \
    }                                                                                                                  \
    WRAPPER(cuGraphLaunch##suffix, (CuGraphExec exec, CuStream stream)) {                                              \
        CuResult result;                                                                                               \
        if (lathe_take_graph_launch(exec, stream, is_per_thread, &result))                                             \
            return result;                                                                                             \
        PASS_ON(cuGraphLaunch##suffix, exec, stream);                                                                  \
    }

LAUNCH_FUNCTIONS(, false)
LAUNCH_FUNCTIONS(_ptsz, true)

static void *wrapper_of(const char *name, void *function);

WRAPPER(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags)) {
    __typeof__(cuGetProcAddress) *real = real_function(INDEX_cuGetProcAddress);
    CuResult result = real ? real(name, function, version, flags) : DRIVER_IS_MISSING;
    if (!result)
        *function = wrapper_of(name, *function);
    return result;
}

WRAPPER(cuGetProcAddress_v2, (const char *name, void **function, int version, uint64_t flags, int *status)) {
    __typeof__(cuGetProcAddress_v2) *real = real_function(INDEX_cuGetProcAddress_v2);
    CuResult result = real ? real(name, function, version, flags, status) : DRIVER_IS_MISSING;
    if (!result)
        *function = wrapper_of(name, *function);
    return result;
}

/* A name does not say which version of a function is meant, but its address does. NULL outside the driver. */
static void *choose_wrapper(const char *name, void *function) {
#define ADDRESS(name) (void *)name,
    static void *const wrappers[] = {EACH_WRAPPED(ADDRESS)};
    const char *full_name = name_in_driver(function);
    if (!full_name)
        return NULL;

    for (int i = 0; i < WRAPPED_COUNT; i++)
        if (function == real_function(i))
            return wrappers[i];
    return wrap_other_function(*full_name ? full_name : name, function);
}

/* Libraries look some functions up again for every call, and finding an address's name takes many microseconds. */
static void *wrapper_of(const char *name, void *function) {
    static HandleTable chosen;
    if (!function || !isupper((unsigned char)name[2]))
        return function;

    void *wrapper = handle_get(&chosen, function);
    if (wrapper)
        return wrapper;

    wrapper = choose_wrapper(name, function);
    handle_put(&chosen, function, wrapper);
    return wrapper ? wrapper : function;
}

static void *dlsym_in_cuda_library(void *library, const char *name) {
    void *function = next_dlsym()(library, name);
    void *wrapper = wrapper_of(name, function);

    /* Looking for the other functions may have left an error behind. */
    if (function)
        dlerror();
    return wrapper;
}
