#include "kernels.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/guest.h"
#include "base/library.h"
#include "compile/host/host_code.h"

enum { ATTRIBUTE_COMPUTE_MAJOR = 75, HOPPER_MAJOR = 9, BUILD_SECONDS = 900 };

static struct Driver {
    int (*get_device)(int *device);
    int (*get_attribute)(int *value, int attribute, int device);
} driver;
static bool has_driver;

static BlasKernels *kernels;
static int64_t workspace_bytes = -1;

static bool load_driver(void *unused, Error *err) {
    (void)unused;
    static const LibrarySymbol symbols[] = {{"cuCtxGetDevice", offsetof(struct Driver, get_device)},
                                            {"cuDeviceGetAttribute", offsetof(struct Driver, get_attribute)}};
    const char *name = "libcuda.so.1";
    return library_load("the CUDA driver", (Strings){&name, 1}, symbols, COUNT(symbols), &driver, err);
}

static void load_driver_once(void) {
    Error ignored;
    has_driver = guest_call(load_driver, NULL, &ignored);
}

static bool is_on_hopper(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver_once);

    int device, major;
    if (!has_driver || driver.get_device(&device) || driver.get_attribute(&major, ATTRIBUTE_COMPUTE_MAJOR, device))
        return false;
    return major == HOPPER_MAJOR;
}

static bool read_workspace_limit(Error *err) {
    const char *text = getenv("LATHE_BLAS_WORKSPACE_MB");
    if (!text || !*text)
        return true;

    char *end;
    long long megabytes = strtoll(text, &end, 10);
    if (*end || megabytes < 0 || megabytes > INT32_MAX)
        return fail(err, STATUS_BAD_INPUT, "LATHE_BLAS_WORKSPACE_MB is '%s'; expected a number of megabytes", text);
    workspace_bytes = megabytes << 20;
    return true;
}

static bool open_kernels(const char *path, Error *err) {
    static const LibrarySymbol symbol = {BLAS_KERNELS_NAME, 0};
    return library_load("the kernels", (Strings){&path, 1}, &symbol, 1, (void *)&kernels, err);
}

/* The result stays in the disk cache, so this takes long only once on a machine. */
static bool build_kernels(Arena *arena, Error *err) {
    const DeviceInfo hopper = {.route = ROUTE_CUDA, .is_gpu = true, .compute_major = HOPPER_MAJOR};
    CompileRequest request = {.path = install_path(arena, "share/lathe/blas/kernels/multiply.cu"),
                              .language = LANGUAGE_CUDA,
                              .standard = "c++17",
                              .timeout_seconds = BUILD_SECONDS};
    LIST_PUSH(arena, request.kernels, BLAS_KERNELS_NAME);
    LIST_PUSH(arena, request.options, "--split-compile=0");

    HostFunction function;
    if (!host_compile(arena, &request, &hopper, &function, err) || !host_load(&function, NULL, err))
        return false;
    kernels = (BlasKernels *)function.code->function;
    return true;
}

static bool load_kernels(void *arena, Error *err) {
    if (!read_workspace_limit(err))
        return false;

    const char *chosen = getenv("LATHE_BLAS_KERNELS");
    if (chosen && *chosen)
        return open_kernels(chosen, err);

    const char *installed = install_path(arena, "lib/liblathe_blas_kernels.so");
    return file_exists(installed) ? open_kernels(installed, err) : build_kernels(arena, err);
}

static void load_kernels_once(void) {
    int callers_errno = errno;
    Arena arena = {0};
    Error err;
    if (!guest_call(load_kernels, &arena, &err))
        fprintf(stderr, "lathe: every matrix product goes to cuBLAS, since Lathe's kernels are not available: %s\n",
                err.message);
    arena_free(&arena);
    errno = callers_errno;
}

Verdict run_on_kernels(const BlasProduct *product, double microseconds) {
    if (!is_on_hopper())
        return PASSED_DEVICE;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_kernels_once);
    if (!kernels)
        return PASSED_NO_KERNELS;
    return kernels(product, &(BlasBudget){microseconds, workspace_bytes});
}
