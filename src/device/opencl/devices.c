/* The devices that the OpenCL loader finds, and what their drivers say of them. */
#include <stdio.h>
#include <string.h>

#include "device/opencl/opencl.h"

#include <CL/cl_ext.h>

const char *opencl_device_text(Arena *arena, cl_device_id id, cl_device_info query) {
    size_t size_bytes = 0;
    opencl.GetDeviceInfo(id, query, 0, NULL, &size_bytes);

    char *text = arena_alloc(arena, size_bytes + 1);
    opencl.GetDeviceInfo(id, query, size_bytes, text, NULL);
    return trimmed(arena, text, strlen(text));
}

uint64_t opencl_device_number(cl_device_id id, cl_device_info query) {
    uint64_t value = 0;
    if (opencl.GetDeviceInfo(id, query, sizeof value, &value, NULL) != CL_SUCCESS)
        return 0;
    return value;
}

static bool is_gpu(cl_device_id id) {
    return (opencl_device_number(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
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

static void set_identity(cl_device_id id, DeviceInfo *info) {
    cl_device_pci_bus_info_khr pci;
    if (opencl.GetDeviceInfo(id, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, NULL) == CL_SUCCESS)
        snprintf(info->identity, sizeof info->identity, "pci-%04x:%02x:%02x", pci.pci_domain, pci.pci_bus,
                 pci.pci_device);
    else if (info->is_gpu)
        snprintf(info->identity, sizeof info->identity, "opencl-%d-%d", info->platform, info->index);
    else
        snprintf(info->identity, sizeof info->identity, "cpu");
}

static DeviceInfo describe(Arena *arena, cl_platform_id platform, int platform_index, cl_device_id id, int index) {
    DeviceInfo info = {
        .route = ROUTE_OPENCL,
        .platform = platform_index,
        .index = index,
        .is_gpu = is_gpu(id),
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

    size_t item_sizes[16] = {0};
    opencl.GetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_sizes, item_sizes, NULL);
    for (int axis = 0; axis < 3; axis++)
        info.max_block[axis] = (unsigned)item_sizes[axis];

    opencl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info.platform_name - 1, info.platform_name, NULL);
    opencl.GetPlatformInfo(platform, CL_PLATFORM_VENDOR, sizeof info.vendor - 1, info.vendor, NULL);
    snprintf(info.name, sizeof info.name, "%s", opencl_device_text(arena, id, CL_DEVICE_NAME));
    snprintf(info.driver_version, sizeof info.driver_version, "%s", opencl_device_text(arena, id, CL_DRIVER_VERSION));
    set_identity(id, &info);

    raise_block_limit_on_amd(id, &info);
    if (strstr(opencl_device_text(arena, id, CL_DEVICE_EXTENSIONS), "cl_nv_device_attribute_query"))
        describe_nvidia(id, &info);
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
    if (opencl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_LISTED, all, &total) != CL_SUCCESS)
        return 0;
    total = MIN(total, MOST_LISTED);

    int count = 0;
    for (cl_uint i = 0; i < total; i++)
        if (is_gpu(all[i]))
            ids[count++] = all[i];
    for (cl_uint i = 0; i < total; i++)
        if (!is_gpu(all[i]))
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
    cl_uint platform_count = 0;
    if (!list_platforms(platforms, &platform_count, err))
        return false;

    cl_device_id ids[MOST_LISTED];
    int device_count = 0;
    if ((cl_uint)info->platform < platform_count)
        device_count = platform_devices(platforms[info->platform], ids);
    if (info->index < 0 || info->index >= device_count)
        return fail(err, STATUS_BAD_INPUT, "OpenCL platform %d has no device %d", info->platform, info->index);

    *id = ids[info->index];
    return true;
}
