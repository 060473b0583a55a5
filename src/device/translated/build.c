/* What the translator may count on in a device, and the building of a kernel for it, with Coriander's switches. */
#include "device/translated/state.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Frames here are several times the size of nvcc's. */
enum { STACK_FACTOR = 8 };

static bool is_switched_on(const char *name) {
    const char *value = getenv(name);
    return value && *value && !equal(value, "0");
}

static size_t thread_stack_bytes(void) {
    pthread_attr_t attributes;
    size_t size_bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &size_bytes);
    pthread_attr_destroy(&attributes);
    return size_bytes;
}

static KernelForm chosen_form(void) {
    static const char *const names[] = {[FORM_DIRECT] = "direct", [FORM_LOOPS] = "loops", [FORM_STEPS] = "steps"};
    for (KernelForm form = FORM_DIRECT; form < COUNT(names); form++)
        if (equal(getenv("LATHE_KERNEL_FORM"), names[form]))
            return form;
    return FORM_AUTOMATIC;
}

void translated_describe_target(TranslatedDevice *device) {
    const DeviceInfo *info = &device->opencl.device.info;
    cl_device_id id = device->opencl.id;
    Strings extensions = split(&device->arena, opencl_device_text(&device->arena, id, CL_DEVICE_EXTENSIONS), ' ');
    bool is_plain = is_switched_on("LATHE_PLAIN_OPENCL");
    bool is_cpu = (opencl_device_number(id, CL_DEVICE_TYPE) & ~CL_DEVICE_TYPE_DEFAULT) == CL_DEVICE_TYPE_CPU;
    KernelForm form = chosen_form();
    device->target = (TranslateTarget){
        .is_cpu = is_cpu && !is_plain,
        .has_double = info->has_double,
        .has_atomics_64 = strings_contain(extensions, "cl_khr_int64_base_atomics"),
        .has_exact_divide = opencl_device_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .has_inline_ptx = !is_plain && form <= FORM_DIRECT && equal(info->platform_name, "NVIDIA CUDA"),
        .has_sub_groups = !is_plain && strings_contain(extensions, "cl_intel_subgroups") &&
                          strings_contain(extensions, "cl_intel_required_subgroup_size"),
        .offsets_32bit = is_switched_on("COCL_OFFSETS_32BIT") || is_switched_on("OFFSETS_32BIT") ||
                         opencl_device_number(id, CL_DEVICE_ADDRESS_BITS) == 32,
        .quotes_source = is_switched_on("COCL_DUMP_CL"),
        .windows = 1,
        .max_parameter_bytes = opencl_device_number(id, CL_DEVICE_MAX_PARAMETER_SIZE),
        .max_private_bytes = is_cpu ? thread_stack_bytes() / 8 * 7 : 0,
        .block = {32, 1, 1},
        .form = form,
    };
    device->local_memory_bytes = opencl_device_number(id, CL_DEVICE_LOCAL_MEM_SIZE);
    device->memory.shares_host_memory =
        device->target.is_cpu && opencl_device_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY);
    uint64_t limit = device->target.offsets_32bit ? 1ULL << 32 : 1ULL << 35;
    device->memory.max_window_bytes = MIN(info->max_allocation_bytes, limit) >> 20 << 20;
}

/* Anyone can write to /tmp, so these follow no link and load only the user's own file. */

static bool dump_text(const char *path, const char *text, Error *err) {
    unlink(path);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool written = descriptor >= 0 && write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    if (!written)
        fail_errno(err, "cannot write %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

static const char *load_text(Arena *arena, const char *path, Error *err) {
    struct stat status;
    if (lstat(path, &status) != 0)
        fail_errno(err, "COCL_LOAD_CL is set, but %s cannot be read", path);
    else if (!S_ISREG(status.st_mode) || status.st_uid != geteuid())
        fail(err, STATUS_BAD_INPUT, "COCL_LOAD_CL is set, but %s is not a plain file of yours", path);
    else
        return file_read_text(arena, path, 256 << 20, err);
    return NULL;
}

static const char *exchange_files(Arena *arena, const Module *module, const char *source, Error *err) {
    static atomic_uint build_count;
    const char *folder = getenv("TMPDIR") && *getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    const char *stem = arena_format(arena, "%s/%u", folder, build_count++);
    if (is_switched_on("COCL_DUMP_BYTECODE") &&
        !dump_text(arena_format(arena, "%s-device.ptx", stem), module->text, err))
        return NULL;
    if (is_switched_on("COCL_LOAD_CL"))
        return load_text(arena, arena_format(arena, "%s.cl", stem), err);
    return !is_switched_on("COCL_DUMP_CL") || dump_text(arena_format(arena, "%s.cl", stem), source, err) ? source
                                                                                                         : NULL;
}

static const char *build_options(Arena *arena, const TranslateTarget *target, const PtxFunction *kernel) {
    const char *options =
        target->has_exact_divide ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt" : "-cl-std=CL1.2 -w";
    if (target->has_inline_ptx && is_switched_on("COCL_DUMP_BUILD_LOGS"))
        options = arena_format(arena, "%s -cl-nv-verbose", options);
    /* A multiprocessor's 64 Ki registers must hold a block, or as many as __launch_bounds__ asks for. */
    double threads =
        target->hides_block_shape ? 0 : ROUND_UP(target->block[0] * target->block[1] * target->block[2], 128);
    threads = MAX(threads, (double)kernel->max_block[0] * kernel->max_block[1] * kernel->max_block[2] *
                               kernel->min_resident_blocks);
    if (!target->has_inline_ptx || threads <= 256)
        return options;
    return arena_format(arena, "%s -cl-nv-maxrregcount=%d", options, MAX((int)(65536 / threads) / 8 * 8, 32));
}

static bool build_program(Arena *arena, TranslatedDevice *device, const TranslateTarget *target, Variant *variant,
                          Error *err) {
    const Kernel *kernel = variant->kernel;
    const TranslatedKernel *translation = &variant->translation;
    if (translation->static_shared_bytes > device->local_memory_bytes)
        return fail(err, STATUS_LAUNCH_FAILED,
                    "too much shared memory: '%s' has %zu static bytes, where %s allows %zu a block", kernel->ptx->name,
                    translation->static_shared_bytes, device->opencl.device.info.name, device->local_memory_bytes);
    const char *source = exchange_files(arena, kernel->module, translation->source, err);
    if (!source)
        return false;
    Text log = {.arena = arena};
    variant->program = opencl_build(&device->opencl, (Bytes){source, strlen(source)},
                                    build_options(arena, target, kernel->ptx), &log, err);
    if (is_switched_on("COCL_DUMP_BUILD_LOGS"))
        fprintf(stderr, "build log of %s:\n%s\n", kernel->ptx->name, text_string(&log));
    if (!variant->program)
        return error_context(err, "the driver refused the translation of '%s' (COCL_DUMP_CL=1 writes it out)",
                             kernel->ptx->name);
    cl_int code;
    variant->entry = opencl.CreateKernel(variant->program, translation->name, &code);
    return opencl_check(code, "find the translated kernel", err) &&
           (!translation->parameters_in_buffer ||
            (variant->parameter_buffer = opencl_create_buffer(&device->opencl, translation->parameter_bytes, err)));
}

/* Moves what launches need out of the translation's arena. */
static void keep_translation(Arena *arena, Variant *variant) {
    TranslatedKernel *kept = &variant->translation;
    kept->source = kept->name = NULL;
    kept->parameter_offsets =
        arena_copy(arena, kept->parameter_offsets, variant->kernel->ptx->parameters.count * sizeof(size_t));
    if (kept->fault_sites.count)
        kept->fault_sites.items =
            arena_copy(arena, kept->fault_sites.items, kept->fault_sites.count * sizeof(SourceLoc));
    variant->parameters = arena_alloc(arena, kept->parameter_bytes);
}

static void release_objects(const Variant *variant) {
    if (variant->parameter_buffer)
        opencl.ReleaseMemObject(variant->parameter_buffer);
    if (variant->entry)
        opencl.ReleaseKernel(variant->entry);
    if (variant->program)
        opencl.ReleaseProgram(variant->program);
}

static bool fits_work_group(const DeviceInfo *info, const uint32_t block[3]) {
    return block[0] <= info->max_block[0] && block[1] <= info->max_block[1] && block[2] <= info->max_block[2] &&
           block[0] * block[1] * block[2] <= info->max_block_threads;
}

static Variant *build_variant(TranslatedDevice *device, Kernel *kernel, const uint32_t block[3], Error *err) {
    Module *module = kernel->module;
    TranslateTarget target = device->target;
    target.checked = module->checked;
    if (!fits_work_group(&device->opencl.device.info, block)) {
        target.form = FORM_LOOPS;
        target.has_inline_ptx = target.has_sub_groups = false;
    }
    target.fixed_shared_bytes = kernel->fills_shared_memory ? device->local_memory_bytes : 0;
    /* Told the block's size, NVIDIA's compiler takes all the registers that one block may have, and so halves
     * occupancy. Left alone it may take more than that, which is likely for the largest blocks and is otherwise found
     * at the launch. */
    target.hides_block_shape =
        target.has_inline_ptx && !kernel->is_register_bound && block[0] * block[1] * block[2] <= 512;
    target.windows = device->memory.window_count;
    target.stack_bytes = STACK_FACTOR * device->limits[LIMIT_STACK];
    memcpy(target.block, block, sizeof target.block);

    Arena arena = {0};
    Variant draft = {
        kernel, device->variants.count, {block[0], block[1], block[2]}, target.windows, device->limits[LIMIT_STACK]};
    Variant *variant = NULL;
    if (translate_kernel(&arena, module->ptx, kernel->ptx, &target, &draft.translation, err) &&
        build_program(&arena, device, &target, &draft, err)) {
        keep_translation(&module->arena, &draft);
        kernel->signalling = draft.translation.signalling;
        variant = arena_copy(&module->arena, &draft, sizeof draft);
        LIST_PUSH(&module->arena, kernel->variants, variant);
        LIST_PUSH(&device->arena, device->variants, variant);
    } else {
        release_objects(&draft);
    }
    arena_free(&arena);
    return variant;
}

Variant *translated_variant(TranslatedDevice *device, Kernel *kernel, const uint32_t block[3], Error *err) {
    if (!translated_prepare_control(device, NULL, err))
        return NULL;
    for (;;) { /* the memory that a kernel needs may open a window, which calls for another variant */
        Variant *variant = NULL;
        LIST_EACH (each, kernel->variants)
            if ((*each)->windows == device->memory.window_count &&
                (*each)->stack_bytes == device->limits[LIMIT_STACK] &&
                !memcmp((*each)->block, block, sizeof variant->block))
                variant = *each;
        if ((!variant && !(variant = build_variant(device, kernel, block, err))) ||
            !translated_prepare_control(device, variant, err))
            return NULL;
        if (variant->windows == device->memory.window_count)
            return variant;
    }
}

bool translated_bind_registers(const TranslatedDevice *device, Kernel *kernel) {
    if (!device->target.has_inline_ptx || kernel->is_register_bound)
        return false;
    kernel->is_register_bound = true;
    kernel->variants.count = 0;
    return true;
}

void translated_release_variant(TranslatedDevice *device, Variant *variant) {
    release_objects(variant);
    device->variants.items[variant->id] = NULL;
}
