/* What the translator may count on in a device. */
#include "device/translated/state.h"
#include "device/translated/switches.h"

#include <CL/cl_ext.h>

static size_t thread_stack_bytes(void) {
    pthread_attr_t attributes;
    size_t size_bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size_bytes);
    pthread_attr_destroy(&attributes);
    return size_bytes;
}

/* OpenCL C 1.2 has no fence that reaches beyond a work-group. Version 2.0 has one, and 3.0 may. NULL if none has. */
static const char *language_with_fences(Arena *arena, cl_device_id id) {
    /* OpenCL 3.0's CL_DEVICE_ATOMIC_FENCE_CAPABILITIES, and two of its bits. */
    enum { FENCE_CAPABILITIES = 0x1064, ORDER_SEQ_CST = 1 << 2, SCOPE_DEVICE = 1 << 5 };
    if (starts_with(opencl_device_text(arena, id, CL_DEVICE_OPENCL_C_VERSION), "OpenCL C 2."))
        return "CL2.0";

    uint64_t capabilities = opencl_device_number(id, FENCE_CAPABILITIES);
    return capabilities & ORDER_SEQ_CST && capabilities & SCOPE_DEVICE ? "CL3.0" : NULL;
}

static FenceKind kind_of_fences(const TranslatedDevice *device, bool is_cpu) {
    const char *platform = device->opencl.device.info.platform_name;
    if (equal(platform, "NVIDIA CUDA"))
        return FENCE_PTX;
    if (equal(platform, "Oclgrind"))
        return FENCE_NEEDLESS;
    if (is_cpu && equal(platform, "Portable Computing Language"))
        return FENCE_NATIVE;
    return device->language_with_fences ? FENCE_OPENCL : FENCE_MISSING;
}

static bool offers_sub_group_size(cl_device_id id, size_t wanted) {
    size_t sizes[16] = {0};
    opencl.GetDeviceInfo(id, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizeof sizes, sizes, NULL);
    for (size_t i = 0; i < COUNT(sizes); i++)
        if (sizes[i] == wanted)
            return true;
    return false;
}

static void add_sub_groups(TranslatedDevice *device, Strings extensions) {
    TranslateTarget *target = &device->target;
    const DeviceInfo *info = &device->opencl.device.info;
    cl_device_id id = device->opencl.id;

    /* ROCm's compiler is clang. It names its devices as clang does, and AMD's older compiler does not. */
    if (starts_with(info->platform_name, "AMD Accelerated") && starts_with(info->name, "gfx")) {
        target->sub_group_size = opencl_device_number(id, CL_DEVICE_WAVEFRONT_WIDTH_AMD);
        target->has_amd_builtins = true;
        return;
    }

    /* PoCL makes its sub-groups out of barriers, which every work-item of the group must reach. */
    if (!strings_contain(extensions, "cl_intel_subgroups") || equal(info->platform_name, "Portable Computing Language"))
        return;

    unsigned size = translated_switch_is_on("LATHE_WIDE_SUB_GROUPS") ? 64 : 32;
    if (offers_sub_group_size(id, size))
        target->sub_group_size = size;
}

/* What goes beyond a GPU with plain OpenCL 1.2. */
static void add_extras(TranslatedDevice *device, Strings extensions, bool is_cpu) {
    TranslateTarget *target = &device->target;
    cl_device_id id = device->opencl.id;

    /* Rusticl runs work-items side by side on a CPU too, and takes minutes to build a loop over a block's threads. */
    target->is_cpu = is_cpu && !equal(device->opencl.device.info.platform_name, "rusticl");
    target->has_inline_ptx =
        target->form <= FORM_DIRECT && equal(device->opencl.device.info.platform_name, "NVIDIA CUDA");
    add_sub_groups(device, extensions);

#ifdef __x86_64__
    /* PoCL sets the processor's mode. NVIDIA's driver ignores the request. */
    target->flushes_on_request = target->fences == FENCE_NATIVE;
#endif

    device->memory.shares_host_memory = is_cpu && opencl_device_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
}

void translated_describe_target(TranslatedDevice *device) {
    const DeviceInfo *info = &device->opencl.device.info;
    cl_device_id id = device->opencl.id;
    Strings extensions = split(&device->arena, opencl_device_text(&device->arena, id, CL_DEVICE_EXTENSIONS), ' ');
    bool is_cpu = (opencl_device_number(id, CL_DEVICE_TYPE) & ~CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;

    device->language_with_fences = language_with_fences(&device->arena, id);
    device->target = (TranslateTarget){
        .fences = kind_of_fences(device, is_cpu),
        .lacks_subnormals = !(opencl_device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM),
        .rewrites_barriers = is_cpu,
        .has_double = info->has_double,
        .has_atomics_64 = strings_contain(extensions, "cl_khr_int64_base_atomics"),
        .has_exact_divide = opencl_device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .offsets_32bit =
            translated_switch_is_on("LATHE_OFFSETS_32BIT") || opencl_device_number(id, CL_DEVICE_ADDRESS_BITS) == 32,
        .quotes_source = translated_switch_is_on("LATHE_DUMP_OPENCL"),
        .windows = 1,
        .max_parameter_bytes = opencl_device_number(id, CL_DEVICE_MAX_PARAMETER_SIZE),
        .max_shared_bytes = opencl_device_number(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .max_private_bytes = is_cpu ? thread_stack_bytes() / 8 * 7 : 0,
        .block = {32, 1, 1},
        .form = translated_forced_form(),
    };
    if (!translated_switch_is_on("LATHE_PLAIN_OPENCL"))
        add_extras(device, extensions, is_cpu);

    uint64_t limit = device->target.offsets_32bit ? 1ULL << 32 : 1ULL << 35;
    device->memory.max_window_bytes = MIN(info->max_allocation_bytes, limit) >> 20 << 20;
}
