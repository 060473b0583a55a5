/* The stand-in's one GPU, with its one context, and NVML's view of it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/translated/translated.h"
#include "fake.h"

/* An A100's multiprocessor, with little of everything else so that tests stay quick. */
const DeviceInfo fake_gpu = {
    .name = "Stand-in GPU",
    .compute_major = 8,
    .multiprocessors = 4,
    .clock_mhz = 1400,
    .warp_size = 32,
    .max_block_threads = 1024,
    .max_block = {1024, 1024, 64},
    .max_grid = {INT32_MAX, 65535, 65535},
    .multiprocessor_threads = 2048,
    .multiprocessor_blocks = 32,
    .multiprocessor_registers = 65536,
    .memory_bytes = 1 << 30,
    .l2_bytes = 256 << 10,
    .max_shared_bytes = 163 << 10,
    .multiprocessor_shared_bytes = 164 << 10,
};

Device *fake_device;
Arena fake_arena;
CuResult fake_fault;

static bool is_initialized;
static _Thread_local CuContext thread_context;

CuContext current_context(void) {
    return thread_context;
}

CuResult give_up(CuResult code, const Error *err) {
    fprintf(stderr, "stand-in CUDA driver: %s\n", err->message);
    return code;
}

/* The driver loads the tool that this variable names, as `lathe capture` is loaded. */
static const char injection_variable[] = "CUDA_INJECTION64_PATH";

static void load_injection(void) {
    const char *path = getenv(injection_variable);
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *address = library ? dlsym(library, "InitializeInjection") : NULL;
    if (!address)
        return;

    int (*initialize)(void);
    memcpy((void *)&initialize, (void *)&address, sizeof address);
    initialize();
}

ENTRY(cuInit, (unsigned, flags)) {
    if (equal(getenv("CUDA_VISIBLE_DEVICES"), ""))
        return CUDA_ERROR_NO_DEVICE;

    if (!is_initialized) {
        is_initialized = true;
        unsetenv("OPENCL_LAYERS"); /* the stand-in's own use of OpenCL is none of a capture's business */
        load_injection();
    }
    return CUDA_SUCCESS;
}

ENTRY(cuDriverGetVersion, (int *, version)) {
    *version = 12080;
    return CUDA_SUCCESS;
}

/* As many equal devices as the variable lists. */
static int device_count(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    int count = 1;
    for (; visible && *visible; visible++)
        count += *visible == ',';
    return count;
}

static CuResult check_device(int device) {
    if (!is_initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    return device >= 0 && device < device_count() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

ENTRY(cuDeviceGetCount, (int *, count)) {
    *count = device_count();
    return check_device(0);
}

ENTRY(cuDeviceGet, (int *, device), (int, ordinal)) {
    *device = ordinal;
    return check_device(ordinal);
}

ENTRY(cuDeviceGetName, (char *, name), (int, size), (int, device)) {
    snprintf(name, (size_t)size, "%s", fake_gpu.name);
    return check_device(device);
}

ENTRY(cuDeviceTotalMem_v2, (size_t *, size_bytes), (int, device)) {
    *size_bytes = fake_gpu.memory_bytes;
    return check_device(device);
}

/* Any other attribute is 0. */
ENTRY(cuDeviceGetAttribute, (int *, value), (int, attribute), (int, device)) {
    const uint64_t values[] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = fake_gpu.max_block_threads,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = fake_gpu.max_block[0],
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + 1] = fake_gpu.max_block[1],
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + 2] = fake_gpu.max_block[2],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = fake_gpu.max_grid[0],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + 1] = fake_gpu.max_grid[1],
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + 2] = fake_gpu.max_grid[2],
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = fake_gpu.warp_size,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = (uint64_t)fake_gpu.clock_mhz * 1000,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = fake_gpu.multiprocessors,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = 0xfa,
        [CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] = 0xfafa,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1000000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 1024,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = fake_gpu.l2_bytes,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = fake_gpu.multiprocessor_threads,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = (uint64_t)fake_gpu.compute_major,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = fake_gpu.multiprocessor_shared_bytes,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = fake_gpu.multiprocessor_registers,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = fake_gpu.max_shared_bytes,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = fake_gpu.multiprocessor_blocks,
    };
    *value = (size_t)attribute < COUNT(values) ? (int)values[attribute] : 0;
    return check_device(device);
}

static CuResult open_device(void) {
    DeviceInfo info;
    Error err;
    if (device_select((DeviceChoice){ECOSYSTEM_OPENCL, -1, -1}, LANGUAGE_CUDA, &info, &err))
        fake_device = device_open(&info, &err);
    if (!fake_device)
        return give_up(CUDA_ERROR_NO_DEVICE, &err);

    /* A captured program's addresses are then free in the process that replays it. */
    if (getenv(injection_variable))
        translated_serve_application(fake_device);
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRetain, (CuContext *, context), (int, device)) {
    CuResult code = check_device(device);
    if (!code && !fake_device)
        code = open_device();

    *context = (CuContext)fake_device;
    return code;
}

ENTRY(cuDevicePrimaryCtxRelease_v2, (int, device)) {
    return check_device(device);
}

ENTRY(cuCtxSetCurrent, (CuContext, context)) {
    thread_context = context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetCurrent, (CuContext *, context)) {
    *context = thread_context;
    return CUDA_SUCCESS;
}

ENTRY(cuCtxGetDevice, (int *, device)) {
    *device = 0;
    return thread_context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

/* NVML */

EXPORTED(int, nvmlInit_v2, (void)) {
    return call_scripted(__func__);
}

EXPORTED(int, nvmlDeviceGetHandleByPciBusId_v2, (const char *address, const void **device)) {
    enum { NVML_ERROR_NOT_FOUND = 6 };
    *device = &fake_gpu;
    return equal(address, "fafa:fa:00.0") ? 0 : NVML_ERROR_NOT_FOUND;
}

EXPORTED(int, nvmlDeviceGetClockInfo, (const void *device, int clock, unsigned *mhz)) {
    static char *unread_clocks;
    (void)device, (void)clock;
    if (!unread_clocks)
        unread_clocks = getenv("FAKE_CUDA_CLOCKS");

    *mhz = fake_gpu.clock_mhz;
    if (unread_clocks) {
        char *end;
        *mhz = (unsigned)strtoul(unread_clocks, &end, 10);
        if (*end == ',')
            unread_clocks = end + 1;
    }
    return call_scripted(__func__);
}
