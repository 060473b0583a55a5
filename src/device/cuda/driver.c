/* The CUDA driver's functions, its errors, and the devices that it finds. */
#include "device/cuda/driver.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/library.h"

CudaApi cuda;

static Error load_error;
static bool is_loaded;

static void load_once(void) {
#define REQUIRED(name, suffix, parameters) {"cu" #name suffix, offsetof(CudaApi, name), false},
#define OPTIONAL(name, suffix, parameters) {"cu" #name suffix, offsetof(CudaApi, name), true},
    static const LibrarySymbol symbols[] = {EACH_CUDA_FUNCTION(REQUIRED) EACH_OPTIONAL_CUDA_FUNCTION(OPTIONAL)};
    const char *name = "libcuda.so.1";
    is_loaded = library_load("the CUDA driver", (Strings){&name, 1}, symbols, COUNT(symbols), &cuda, &load_error) &&
                cuda_check(cuda.Init(0), "start the CUDA driver", &load_error);
    load_error.status = STATUS_BAD_INPUT;
}

bool cuda_load(Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (!is_loaded)
        *err = load_error;
    return is_loaded;
}

/* These surface in whichever call comes next, which is not to blame. */
static const struct {
    CuResult code;
    const char *what;
} faults[] = {
    {700, "it read or wrote an illegal address"},
    {702, "it ran longer than the display's watchdog allows"},
    {710, "a device-side assert failed"},
    {714, "its call stack overflowed"},
    {715, "it ran an illegal instruction"},
    {716, "it used a misaligned address"},
    {717, "it used an address of the wrong memory space"},
    {718, "it jumped to an invalid address"},
    {719, "it trapped, or used shared or local memory out of bounds"},
    {721, "it left tensor memory allocated"},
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

enum {
    MAX_BLOCK_THREADS = 1,
    MAX_BLOCK_X = 2,
    MAX_GRID_X = 5,
    WARP_SIZE = 10,
    CLOCK_KHZ = 13,
    MULTIPROCESSORS = 16,
    PCI_BUS = 33,
    PCI_SLOT = 34,
    MEMORY_CLOCK_KHZ = 36,
    MEMORY_BUS_BITS = 37,
    L2_BYTES = 38,
    MULTIPROCESSOR_THREADS = 39,
    PCI_DOMAIN = 50,
    COMPUTE_MAJOR = 75,
    COMPUTE_MINOR = 76,
    MULTIPROCESSOR_SHARED_BYTES = 81,
    MULTIPROCESSOR_REGISTERS = 82,
    MAX_SHARED_BYTES = 97,
    MULTIPROCESSOR_BLOCKS = 106,
};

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
        .compute_major = (int)attribute(index, COMPUTE_MAJOR),
        .compute_minor = (int)attribute(index, COMPUTE_MINOR),
        .multiprocessors = attribute(index, MULTIPROCESSORS),
        .clock_mhz = attribute(index, CLOCK_KHZ) / 1000,
        .warp_size = attribute(index, WARP_SIZE),
        .max_block_threads = attribute(index, MAX_BLOCK_THREADS),
        .multiprocessor_threads = attribute(index, MULTIPROCESSOR_THREADS),
        .multiprocessor_blocks = attribute(index, MULTIPROCESSOR_BLOCKS),
        .multiprocessor_registers = attribute(index, MULTIPROCESSOR_REGISTERS),
        .l2_bytes = attribute(index, L2_BYTES),
        .max_shared_bytes = attribute(index, MAX_SHARED_BYTES),
        .multiprocessor_shared_bytes = attribute(index, MULTIPROCESSOR_SHARED_BYTES),
        /* The bus carries data on both edges of its clock. */
        .memory_bytes_per_second = 2e3 * attribute(index, MEMORY_CLOCK_KHZ) * attribute(index, MEMORY_BUS_BITS) / 8,
        .has_double = true,
    };
    for (int axis = 0; axis < 3; axis++) {
        info.max_block[axis] = attribute(index, MAX_BLOCK_X + axis);
        info.max_grid[axis] = attribute(index, MAX_GRID_X + axis);
    }
    size_t memory_bytes = 0;
    int version = 0;
    cuda.DeviceTotalMem(&memory_bytes, index);
    info.memory_bytes = info.max_allocation_bytes = memory_bytes;
    cuda.DeviceGetName(info.name, sizeof info.name - 1, index);
    cuda.DriverGetVersion(&version);
    snprintf(info.driver_version, sizeof info.driver_version, "%d.%d", version / 1000, version % 1000 / 10);
    snprintf(info.identity, sizeof info.identity, "pci-%04x:%02x:%02x", attribute(index, PCI_DOMAIN),
             attribute(index, PCI_BUS), attribute(index, PCI_SLOT));
    return info;
}

bool cuda_list_devices(Arena *arena, DeviceList *devices, Error *err) {
    int count = 0;
    if (!cuda_load(err))
        return false;
    if (cuda.DeviceGetCount(&count) || count == 0)
        return fail(err, STATUS_BAD_INPUT, "the CUDA driver finds no GPU");
    for (int index = 0; index < count; index++)
        LIST_PUSH(arena, *devices, describe(index));
    return true;
}
