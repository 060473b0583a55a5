/* The OpenCL loader's functions, its error codes, and the devices that it finds. */
#include <dlfcn.h>
#include <stdio.h>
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
} OpenclError;

#define CODE(name, meaning)                                                                                            \
    { name, #name, meaning }

static const OpenclError error_codes[] = {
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

static const OpenclError *find_code(cl_int code) {
    for (size_t i = 0; i < COUNT(error_codes); i++)
        if (error_codes[i].code == code)
            return &error_codes[i];
    return NULL;
}

const char *opencl_error_name(cl_int code) {
    return find_code(code) ? find_code(code)->name : "an unknown OpenCL error";
}

bool opencl_check(cl_int code, const char *doing, Error *err) {
    if (code == CL_SUCCESS)
        return true;
    const OpenclError *known = find_code(code);
    if (!known)
        return fail(err, STATUS_LAUNCH_FAILED, "cannot %s: OpenCL error %d", doing, code);
    fail(err, STATUS_LAUNCH_FAILED, "cannot %s: %s", doing, known->name);
    return known->meaning ? error_append(err, " (%s)", known->meaning) : false;
}

const char *opencl_device_text(Arena *arena, cl_device_id id, cl_device_info query) {
    size_t size_bytes = 0;
    opencl.GetDeviceInfo(id, query, 0, NULL, &size_bytes);
    char *text = arena_alloc(arena, size_bytes + 1);
    opencl.GetDeviceInfo(id, query, size_bytes, text, NULL);
    return trimmed(arena, text, strlen(text));
}

uint64_t opencl_device_number(cl_device_id id, cl_device_info query) {
    uint64_t value = 0;
    return opencl.GetDeviceInfo(id, query, sizeof value, &value, NULL) == CL_SUCCESS ? value : 0;
}

static void describe_nvidia(cl_device_id id, DeviceInfo *info) {
    info->compute_major = (int)opencl_device_number(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
    info->compute_minor = (int)opencl_device_number(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
    info->warp_size = (unsigned)opencl_device_number(id, CL_DEVICE_WARP_SIZE_NV);
    info->l2_bytes = 0; /* the cache size that this driver reports is the sum of the L1 caches */
}

/* AMD's drivers answer the standard query with the size that they prefer, which is 256. A kernel may have a larger
 * block if it asks for one with reqd_work_group_size, and its own limit then says so. Other drivers refuse this query.
 */
static void raise_block_limit_on_amd(cl_device_id id, DeviceInfo *info) {
    unsigned real_limit = (unsigned)opencl_device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD);
    info->max_block_threads = MAX(info->max_block_threads, real_limit);
}

/* The loader has every function of OpenCL 1.2, but an older driver has nothing behind some of them. */
static bool is_too_old(Arena *arena, cl_device_id id) {
    const char *version = opencl_device_text(arena, id, CL_DEVICE_VERSION);
    return starts_with(version, "OpenCL 1.0") || starts_with(version, "OpenCL 1.1");
}

static DeviceInfo describe(Arena *arena, cl_platform_id platform, int platform_index, cl_device_id id, int index) {
    DeviceInfo info = {
        .route = ROUTE_OPENCL,
        .platform = platform_index,
        .index = index,
        .is_gpu = (opencl_device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
        .multiprocessors = (unsigned)opencl_device_number(id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .clock_mhz = (unsigned)opencl_device_number(id, CL_DEVICE_MAX_CLOCK_FREQUENCY),
        .max_block_threads = (unsigned)opencl_device_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
        .memory_bytes = opencl_device_number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .max_allocation_bytes = opencl_device_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        .l2_bytes = opencl_device_number(id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
        .max_shared_bytes = opencl_device_number(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .has_double = opencl_device_number(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .is_too_old = is_too_old(arena, id),
    };
    raise_block_limit_on_amd(id, &info);
    size_t item_sizes[16] = {0};
    opencl.GetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_sizes, item_sizes, NULL);
    for (int axis = 0; axis < 3; axis++)
        info.max_block[axis] = (unsigned)item_sizes[axis];
    opencl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info.platform_name - 1, info.platform_name, NULL);
    opencl.GetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof info.vendor - 1, info.vendor, NULL);
    snprintf(info.name, sizeof info.name, "%s", opencl_device_text(arena, id, CL_DEVICE_NAME));
    snprintf(info.driver_version, sizeof info.driver_version, "%s", opencl_device_text(arena, id, CL_DRIVER_VERSION));
    if (strstr(opencl_device_text(arena, id, CL_DEVICE_EXTENSIONS), "cl_nv_device_attribute_query"))
        describe_nvidia(id, &info);
    cl_device_pci_bus_info_khr pci;
    if (opencl.GetDeviceInfo(id, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, NULL) == CL_SUCCESS)
        snprintf(info.identity, sizeof info.identity, "pci-%04x:%02x:%02x", pci.pci_domain, pci.pci_bus,
                 pci.pci_device);
    else if (info.is_gpu)
        snprintf(info.identity, sizeof info.identity, "opencl-%d-%d", platform_index, index);
    else
        snprintf(info.identity, sizeof info.identity, "cpu");
    return info;
}

enum { MOST_LISTED = 64 };

static bool list_platforms(cl_platform_id platforms[MOST_LISTED], cl_uint *count, Error *err) {
    if (!opencl_load(err))
        return false;
    if (opencl.GetPlatformIDs(MOST_LISTED, platforms, count) != CL_SUCCESS || *count == 0)
        return fail(err, STATUS_BAD_INPUT,
                    "no OpenCL driver is installed, or none loads (pocl-opencl-icd is one for the CPU)");
    *count = MIN(*count, MOST_LISTED);
    return true;
}

/* GPUs come first. */
static int platform_devices(cl_platform_id platform, cl_device_id ids[MOST_LISTED]) {
    cl_device_id all[MOST_LISTED];
    cl_uint total = 0;
    int count = 0;
    if (opencl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_LISTED, all, &total) != CL_SUCCESS)
        return 0;
    for (int gpus = 1; gpus >= 0; gpus--)
        for (cl_uint i = 0; i < MIN(total, MOST_LISTED); i++)
            if (((opencl_device_number(all[i], CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0) == gpus)
                ids[count++] = all[i];
    return count;
}

bool opencl_list_devices(Arena *arena, DeviceList *devices, Error *err) {
    cl_platform_id platforms[MOST_LISTED];
    cl_uint platform_count = 0;
    if (!list_platforms(platforms, &platform_count, err))
        return false;
    size_t count_before = devices->count;
    for (cl_uint platform = 0; platform < platform_count; platform++) {
        cl_device_id ids[MOST_LISTED];
        int count = platform_devices(platforms[platform], ids);
        for (int i = 0; i < count; i++)
            LIST_PUSH(arena, *devices, describe(arena, platforms[platform], (int)platform, ids[i], i));
    }
    return devices->count > count_before || fail(err, STATUS_BAD_INPUT, "no OpenCL driver has a device");
}

bool opencl_find_device(const DeviceInfo *info, cl_device_id *id, Error *err) {
    cl_platform_id platforms[MOST_LISTED];
    cl_device_id ids[MOST_LISTED];
    cl_uint platform_count = 0;
    if (!list_platforms(platforms, &platform_count, err))
        return false;
    if ((cl_uint)info->platform >= platform_count || info->index < 0 ||
        info->index >= platform_devices(platforms[info->platform], ids))
        return fail(err, STATUS_BAD_INPUT, "OpenCL platform %d has no device %d", info->platform, info->index);
    *id = ids[info->index];
    return true;
}
