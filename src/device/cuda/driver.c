/* The CUDA driver's functions, its errors, and the devices that it finds. */
#include "device/cuda/driver.h"

#include <pthread.h>
#include <stdio.h>

#include "base/library.h"
#include "device/cuda/constants.h"

CudaApi cuda;

static Error load_error;
static bool is_loaded;

static void load_once(void) {
#define REQUIRED(name, suffix, parameters) {"cu" #name suffix, offsetof(CudaApi, name), false},
#define OPTIONAL(name, suffix, parameters) {"cu" #name suffix, offsetof(CudaApi, name), true},
    static const LibrarySymbol symbols[] = {EACH_CUDA_FUNCTION(REQUIRED) EACH_OPTIONAL_CUDA_FUNCTION(OPTIONAL)};

    const char *name = "libcuda.so.1";
    if (library_load("the CUDA driver", (Strings){&name, 1}, symbols, COUNT(symbols), &cuda, &load_error))
        is_loaded = cuda_check(cuda.Init(0), "start the CUDA driver", &load_error);
    load_error.status = STATUS_BAD_INPUT;
}

bool cuda_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);

    if (!is_loaded)
        *err = load_error;
    return is_loaded;
}

/* A kernel's fault is returned by whichever call comes next, so the message must not blame that call. */
static const struct {
    CuResult code;
    const char *what;
} faults[] = {
    {CUDA_ERROR_ILLEGAL_ADDRESS, "it read or wrote an illegal address"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, "it ran longer than the display's watchdog allows"},
    {CUDA_ERROR_ASSERT, "a device-side assert failed"},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, "its call stack overflowed"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, "it ran an illegal instruction"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, "it used a misaligned address"},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, "it used an address of the wrong memory space"},
    {CUDA_ERROR_INVALID_PC, "it jumped to an invalid address"},
    {CUDA_ERROR_LAUNCH_FAILED, "it trapped, or used shared or local memory out of bounds"},
    {CUDA_ERROR_TENSOR_MEMORY_LEAK, "it left tensor memory allocated"},
};

bool cuda_check(CuResult code, const char *doing, Error *err) {
    if (!code)
        return true;

    const char *name = NULL, *text = NULL;
    cuda.GetErrorName(code, &name);
    cuda.GetErrorString(code, &text);
    if (!name || !text)
        return fail(err, STATUS_LAUNCH_FAILED, "cannot %s: CUDA error %d", doing, code);

    for (size_t i = 0; i < COUNT(faults); i++)
        if (faults[i].code == code)
            return fail(err, STATUS_LAUNCH_FAILED, "a kernel faulted: %s (%s)", faults[i].what, name);
    return fail(err, STATUS_LAUNCH_FAILED, "cannot %s: %s (%s)", doing, text, name);
}

static unsigned attribute(int device, int which) {
    int value = 0;
    cuda.DeviceGetAttribute(&value, which, device);
    return (unsigned)value;
}

static DeviceInfo describe(int index) {
    DeviceInfo info = {
        .route = ROUTE_CUDA,
        .platform = -1,
        .index = index,
        .platform_name = "CUDA",
        .vendor = "NVIDIA Corporation",
        .is_gpu = true,
        .compute_major = (int)attribute(index, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .compute_minor = (int)attribute(index, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .multiprocessors = attribute(index, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .clock_mhz = attribute(index, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000,
        .warp_size = attribute(index, CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .max_block_threads = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .multiprocessor_threads = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .multiprocessor_blocks = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .multiprocessor_registers = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .l2_bytes = attribute(index, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
        .max_shared_bytes = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .multiprocessor_shared_bytes = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        /* The bus carries data on both edges of its clock. */
        .memory_bytes_per_second = 2e3 * attribute(index, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                   attribute(index, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
        .has_double = true,
    };
    for (int axis = 0; axis < 3; axis++) {
        info.max_block[axis] = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        info.max_grid[axis] = attribute(index, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }

    size_t memory_bytes = 0;
    cuda.DeviceTotalMem(&memory_bytes, index);
    info.memory_bytes = info.max_allocation_bytes = memory_bytes;

    int version = 0;
    cuda.DriverGetVersion(&version);
    snprintf(info.driver_version, sizeof info.driver_version, "%d.%d", version / 1000, version % 1000 / 10);

    cuda.DeviceGetName(info.name, sizeof info.name - 1, index);
    snprintf(info.identity, sizeof info.identity, "pci-%04x:%02x:%02x",
             attribute(index, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID), attribute(index, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
             attribute(index, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID));
    return info;
}

bool cuda_list_devices(Arena *arena, DeviceList *devices, Error *err) {
    if (!cuda_load(err))
        return false;

    int count = 0;
    if (cuda.DeviceGetCount(&count) || count == 0)
        return fail(err, STATUS_BAD_INPUT, "the CUDA driver finds no GPU");

    for (int index = 0; index < count; index++)
        LIST_PUSH(arena, *devices, describe(index));
    return true;
}
