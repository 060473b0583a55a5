/* An OpenCL layer that gives PoCL the quirk of another driver, which $QUIRK names:
 *   constant-timestamps  every command starts at 2 ns and ends at 3 ns, as on Rusticl 22.3
 *   amd-block-limit      the largest work-group is said to be 256, and AMD's own query says 1024
 *   old-first-gpu        the first device is a GPU with OpenCL 1.1, as under Clover */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const struct _cl_icd_dispatch *driver;

static bool has_quirk(const char *name) {
    return strcmp(getenv("QUIRK"), name) == 0;
}

static cl_int answer(const void *value, size_t size_bytes, void *to, size_t *given_bytes) {
    if (to)
        memcpy(to, value, size_bytes);
    if (given_bytes)
        *given_bytes = size_bytes;
    return CL_SUCCESS;
}

static cl_int profiling_info(cl_event event, cl_profiling_info query, size_t room, void *to, size_t *given_bytes) {
    if (has_quirk("constant-timestamps"))
        return answer(&(cl_ulong){query - CL_PROFILING_COMMAND_QUEUED}, sizeof(cl_ulong), to, given_bytes);
    return driver->clGetEventProfilingInfo(event, query, room, to, given_bytes);
}

static cl_int device_info(cl_device_id device, cl_device_info query, size_t room, void *to, size_t *given_bytes) {
    static cl_device_id first_device;
    if (!first_device)
        first_device = device;

    bool is_amd = has_quirk("amd-block-limit");
    if (is_amd && query == CL_DEVICE_MAX_WORK_GROUP_SIZE)
        return answer(&(size_t){256}, sizeof(size_t), to, given_bytes);
    if (is_amd && query == CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD)
        return answer(&(size_t){1024}, sizeof(size_t), to, given_bytes);

    bool is_old = has_quirk("old-first-gpu") && device == first_device;
    if (is_old && query == CL_DEVICE_TYPE)
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), to, given_bytes);
    if (is_old && query == CL_DEVICE_VERSION)
        return answer("OpenCL 1.1 Mesa", sizeof "OpenCL 1.1 Mesa", to, given_bytes);

    return driver->clGetDeviceInfo(device, query, room, to, given_bytes);
}

cl_int clGetLayerInfo(cl_layer_info query, size_t room, void *to, size_t *given_bytes) {
    (void)room;
    if (query != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    return answer(&(cl_layer_api_version){CL_LAYER_API_VERSION_100}, sizeof(cl_layer_api_version), to, given_bytes);
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *below, cl_uint *own_count,
                   const struct _cl_icd_dispatch **own) {
    static const struct _cl_icd_dispatch table = {.clGetDeviceInfo = device_info,
                                                  .clGetEventProfilingInfo = profiling_info};
    (void)count;

    driver = below;
    *own = &table;
    *own_count = sizeof table / sizeof(void *);
    return CL_SUCCESS;
}
