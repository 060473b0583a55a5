/* The OpenCL loader's functions and its error codes. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/library.h"
#include "base/scratch.h"
#include "device/opencl/opencl.h"

#include <CL/cl_ext.h>

OpenClApi opencl;

static Error load_error;
static bool is_loaded;

/* PoCL offers no device if it cannot write its cache, which lies beside Lathe's. The stand-in is removed by a later
 * process, as an abandoned folder. */
static void give_pocl_a_cache(void) {
    static Arena arena;
    Error ignored;
    if (getenv("POCL_CACHE_DIR") || cache_is_writable())
        return;

    const char *folder = temporary_directory(&arena, &ignored);
    if (folder)
        setenv("POCL_CACHE_DIR", folder, 0);
}

static void load_once(void) {
#define SYMBOL(name) {"cl" #name, offsetof(OpenClApi, name)},
    static const LibrarySymbol symbols[] = {EACH_OPENCL_FUNCTION(SYMBOL)};

    /* The `oclgrind` command preloads its own implementation, which dlopen of the loader would pass by. */
    Dl_info preloaded = {0};
    dladdr(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"), &preloaded);
    bool is_oclgrind = preloaded.dli_fname && strstr(preloaded.dli_fname, "oclgrind");
    if (is_oclgrind) /* its copy of LLVM would crash the clang that this process starts */
        unsetenv("LD_PRELOAD");
    give_pocl_a_cache();

    const char *names[] = {is_oclgrind ? preloaded.dli_fname : "libOpenCL.so.1", "libOpenCL.so"};
    is_loaded = library_load("the OpenCL loader", (Strings){names, COUNT(names)}, symbols, COUNT(symbols), &opencl,
                             &load_error);
}

bool opencl_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);

    if (!is_loaded)
        *err = load_error;
    return is_loaded;
}

typedef struct {
    cl_int code;
    const char *name, *meaning;
} OpenClError;

#define CODE(name, meaning)                                                                                            \
    { name, #name, meaning }

static const OpenClError error_codes[] = {
    CODE(CL_SUCCESS, NULL),
    CODE(CL_DEVICE_NOT_FOUND, NULL),
    CODE(CL_DEVICE_NOT_AVAILABLE, "another process may hold the device"),
    CODE(CL_COMPILER_NOT_AVAILABLE, NULL),
    CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE, "too little device memory"),
    CODE(CL_OUT_OF_RESOURCES, "a kernel faulted, or needs more registers or local memory than the device has"),
    CODE(CL_OUT_OF_HOST_MEMORY, "too little host memory"),
    CODE(CL_PROFILING_INFO_NOT_AVAILABLE, NULL),
    CODE(CL_MEM_COPY_OVERLAP, NULL),
    CODE(CL_IMAGE_FORMAT_MISMATCH, NULL),
    CODE(CL_IMAGE_FORMAT_NOT_SUPPORTED, "the device has no image of this element type and channel count"),
    CODE(CL_BUILD_PROGRAM_FAILURE, NULL),
    CODE(CL_MAP_FAILURE, NULL),
    CODE(CL_MISALIGNED_SUB_BUFFER_OFFSET, NULL),
    CODE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "earlier work failed"),
    CODE(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, NULL),
    CODE(CL_INVALID_VALUE, NULL),
    CODE(CL_INVALID_PLATFORM, NULL),
    CODE(CL_INVALID_DEVICE, NULL),
    CODE(CL_INVALID_CONTEXT, NULL),
    CODE(CL_INVALID_QUEUE_PROPERTIES, NULL),
    CODE(CL_INVALID_COMMAND_QUEUE, "a kernel faulted, most likely by an access out of bounds"),
    CODE(CL_INVALID_MEM_OBJECT, NULL),
    CODE(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, NULL),
    CODE(CL_INVALID_IMAGE_SIZE, "the image is larger than the device allows"),
    CODE(CL_INVALID_SAMPLER, NULL),
    CODE(CL_INVALID_BINARY, "the code is not for this device"),
    CODE(CL_INVALID_BUILD_OPTIONS, "the compiler does not know one of the options"),
    CODE(CL_INVALID_PROGRAM, NULL),
    CODE(CL_INVALID_PROGRAM_EXECUTABLE, NULL),
    CODE(CL_INVALID_KERNEL_NAME, NULL),
    CODE(CL_INVALID_KERNEL_DEFINITION, NULL),
    CODE(CL_INVALID_KERNEL, NULL),
    CODE(CL_INVALID_ARG_INDEX, NULL),
    CODE(CL_INVALID_ARG_VALUE, NULL),
    CODE(CL_INVALID_ARG_SIZE, "the value's size is not the parameter's"),
    CODE(CL_INVALID_KERNEL_ARGS, "an argument is missing"),
    CODE(CL_INVALID_WORK_DIMENSION, NULL),
    CODE(CL_INVALID_WORK_GROUP_SIZE, "the block is too large for this kernel, or not the size that it requires"),
    CODE(CL_INVALID_WORK_ITEM_SIZE, "the block is too large along one axis"),
    CODE(CL_INVALID_EVENT_WAIT_LIST, NULL),
    CODE(CL_INVALID_EVENT, NULL),
    CODE(CL_INVALID_OPERATION, NULL),
    CODE(CL_INVALID_BUFFER_SIZE, "the buffer is larger than the device allows"),
    CODE(CL_INVALID_GLOBAL_WORK_SIZE, "the grid is too large"),
    CODE(CL_INVALID_IMAGE_DESCRIPTOR, NULL),
    CODE(CL_PLATFORM_NOT_FOUND_KHR, "no OpenCL driver is installed"),
    {-9999, "NVIDIA's error -9999", "a kernel read or wrote an illegal address"},
};

static const OpenClError *find_code(cl_int code) {
    for (size_t i = 0; i < COUNT(error_codes); i++)
        if (error_codes[i].code == code)
            return &error_codes[i];
    return NULL;
}

const char *opencl_error_name(cl_int code) {
    const OpenClError *known = find_code(code);
    return known ? known->name : "an unknown OpenCL error";
}

bool opencl_check(cl_int code, const char *doing, Error *err) {
    if (code == CL_SUCCESS)
        return true;

    const OpenClError *known = find_code(code);
    if (!known)
        return fail(err, STATUS_LAUNCH_FAILED, "cannot %s: OpenCL error %d", doing, code);

    fail(err, STATUS_LAUNCH_FAILED, "cannot %s: %s", doing, known->name);
    if (known->meaning)
        error_append(err, " (%s)", known->meaning);
    return false;
}
