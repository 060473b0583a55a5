/* Translates and builds a kernel's variants, each when a launch first needs it. */
#include <string.h>

#include "device/translated/state.h"
#include "device/translated/switches.h"

/* Frames here are several times the size of nvcc's. */
enum { STACK_FACTOR = 8 };

static bool fits_work_group(const DeviceInfo *info, const uint32_t block[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (block[axis] > info->max_block[axis])
            return false;
    return block[0] * block[1] * block[2] <= info->max_block_threads;
}

static TranslateTarget target_for(const TranslatedDevice *device, const Kernel *kernel, const VariantKey *key) {
    TranslateTarget target = device->target;
    target.checked = kernel->module->checked;
    target.is_traced = key->is_traced;
    target.fills_shared_memory = key->fills_shared_memory;
    target.windows = key->windows;
    target.stack_bytes = STACK_FACTOR * key->stack_bytes;
    target.lockstep_points = key->lockstep_points;
    memcpy(target.block, key->block, sizeof target.block);

    if (key->is_traced || !fits_work_group(&device->opencl.device.info, key->block)) {
        target.form = FORM_LOOPS;
        target.has_inline_ptx = target.flushes_on_request = false;
    }

    /* Told the block's size, NVIDIA's compiler takes all the registers that one block may have, and so halves
     * occupancy. Left alone it may take more than that, which is likely for the largest blocks and is otherwise found
     * at the launch. */
    uint32_t threads = key->block[0] * key->block[1] * key->block[2];
    target.hides_block_shape = target.has_inline_ptx && !kernel->is_register_bound && threads <= 512;
    return target;
}

/* A multiprocessor's 64 Ki registers must hold a block, or as many as __launch_bounds__ asks for. 0: no limit. */
static int register_limit(const TranslateTarget *target, const PtxFunction *kernel) {
    const uint32_t *bound = kernel->max_block;
    double threads = (double)bound[0] * bound[1] * bound[2] * kernel->min_resident_blocks;
    uint32_t block_threads = ROUND_UP(target->block[0] * target->block[1] * target->block[2], 128);
    if (!target->hides_block_shape)
        threads = MAX(threads, block_threads);
    return threads <= 256 ? 0 : MAX((int)(65536 / threads) / 8 * 8, 32);
}

static const char *build_options(Arena *arena, const TranslatedDevice *device, const TranslateTarget *target,
                                 const Variant *variant) {
    Text options = {.arena = arena};
    text_format(&options, "-cl-std=%s -w", variant->translation.has_fences ? device->language_with_fences : "CL1.2");
    if (variant->translation.asks_for_flushing)
        text_add(&options, " -cl-denorms-are-zero");
    if (target->has_exact_divide)
        text_add(&options, " -cl-fp32-correctly-rounded-divide-sqrt");

    if (target->has_inline_ptx && translated_switch_is_on("LATHE_DUMP_BUILD_LOGS"))
        text_add(&options, " -cl-nv-verbose");
    if (target->has_inline_ptx && register_limit(target, variant->kernel->ptx))
        text_format(&options, " -cl-nv-maxrregcount=%d", register_limit(target, variant->kernel->ptx));
    return text_string(&options);
}

static bool build_program(Arena *arena, TranslatedDevice *device, const TranslateTarget *target, Variant *variant,
                          Error *err) {
    const char *name = variant->kernel->ptx->name;
    const TranslatedKernel *translation = &variant->translation;
    if (translation->static_shared_bytes > target->max_shared_bytes)
        return fail(err, STATUS_LAUNCH_FAILED,
                    "too much shared memory: '%s' has %zu static bytes, where %s allows %zu a block", name,
                    translation->static_shared_bytes, device->opencl.device.info.name, target->max_shared_bytes);

    BuildTexts texts = {.ptx = variant->kernel->module->text, .opencl = translation->source};
    if (target->pass_dump)
        texts.passes = text_string(target->pass_dump);
    const char *source = translated_dump_texts(arena, texts, err);
    if (!source)
        return false;

    Text log = {.arena = arena};
    const char *options = build_options(arena, device, target, variant);
    variant->program = opencl_build(&device->opencl, (Bytes){source, strlen(source)}, options, &log, err);
    translated_dump_build_log(name, text_string(&log));
    if (!variant->program)
        return error_context(err, "the driver refused the translation of '%s' (LATHE_DUMP_OPENCL=1 writes it out)",
                             name);

    cl_int code;
    variant->entry = opencl.CreateKernel(variant->program, translation->name, &code);
    if (!opencl_check(code, "find the translated kernel", err))
        return false;

    if (translation->parameters_in_buffer)
        variant->parameter_buffer = opencl_create_buffer(&device->opencl, translation->parameter_bytes, err);
    return !translation->parameters_in_buffer || variant->parameter_buffer;
}

/* Moves what launches need out of the translation's arena. */
static Variant *keep_variant(Arena *arena, const Variant *draft) {
    Variant *variant = arena_copy(arena, draft, sizeof *draft);
    TranslatedKernel *kept = &variant->translation;
    kept->source = kept->name = NULL;
    kept->fault_sites.items = arena_copy(arena, kept->fault_sites.items, kept->fault_sites.count * sizeof(SourceLoc));
    kept->trace_sites.items = arena_copy(arena, kept->trace_sites.items, kept->trace_sites.count * sizeof(TraceSite));
    variant->parameters = arena_alloc(arena, kept->parameter_bytes);
    return variant;
}

static void release_objects(const Variant *variant) {
    if (variant->parameter_buffer)
        opencl.ReleaseMemObject(variant->parameter_buffer);
    if (variant->entry)
        opencl.ReleaseKernel(variant->entry);
    if (variant->program)
        opencl.ReleaseProgram(variant->program);
}

static Variant *build_variant(TranslatedDevice *device, Kernel *kernel, const VariantKey *key, Error *err) {
    Module *module = kernel->module;
    Arena scratch = {0};
    Text pass_dump = {.arena = &scratch};
    TranslateTarget target = target_for(device, kernel, key);
    if (translated_switch_is_on("LATHE_DUMP_PASSES"))
        target.pass_dump = &pass_dump;

    Variant draft = {kernel, device->variants.count, *key};
    Variant *variant = NULL;
    if (translate_kernel(&scratch, module->ptx, kernel->ptx, &target, &draft.translation, err) &&
        build_program(&scratch, device, &target, &draft, err)) {
        variant = keep_variant(&module->arena, &draft);
        kernel->signalling = draft.translation.signalling;
        LIST_PUSH(&module->arena, kernel->variants, variant);
        LIST_PUSH(&device->arena, device->variants, variant);
    } else {
        release_objects(&draft);
    }

    arena_free(&scratch);
    return variant;
}

static bool is_same_key(const VariantKey *a, const VariantKey *b) {
    bool has_same_memory = a->windows == b->windows && a->stack_bytes == b->stack_bytes &&
                           a->fills_shared_memory == b->fills_shared_memory;
    bool has_same_code = a->is_traced == b->is_traced && a->lockstep_points == b->lockstep_points;
    return has_same_memory && has_same_code && !memcmp(a->block, b->block, sizeof a->block);
}

static Variant *find_variant(const Kernel *kernel, const VariantKey *key) {
    LIST_EACH (variant, kernel->variants)
        if (is_same_key(&(*variant)->key, key))
            return *variant;
    return NULL;
}

static LockstepStudy *study_for(const TranslatedDevice *device, Kernel *kernel, VariantKey key) {
    key.lockstep_points = NULL;
    LIST_EACH (known, kernel->studies)
        if (is_same_key(&known->key, &key))
            return known->study;

    Module *module = kernel->module;
    TranslateTarget target = target_for(device, kernel, &key);
    LockstepStudy *study = study_lockstep(&module->arena, module->ptx, kernel->ptx, &target);
    LIST_PUSH(&module->arena, kernel->studies, (KernelStudy){key, study});
    return study;
}

Variant *translated_variant(TranslatedDevice *device, Kernel *kernel, VariantKey key, const LockstepLaunch *launch,
                            Error *err) {
    if (!translated_prepare_control(device, NULL, err))
        return NULL;

    /* The memory that a kernel needs may open a window, which calls for another variant. */
    Variant *variant;
    do {
        key.windows = device->memory.window_count;
        key.stack_bytes = device->limits[LIMIT_STACK];
        LockstepStudy *study = study_for(device, kernel, key);
        key.lockstep_points = study ? place_lockstep_points(study, launch) : NULL;

        variant = find_variant(kernel, &key);
        if (!variant)
            variant = build_variant(device, kernel, &key, err);

        /* Until a kernel is launched, a program may still set the sizes of the log and the heap. */
        if (!variant || (launch && !translated_prepare_control(device, variant, err)))
            return NULL;
    } while (key.windows != device->memory.window_count);
    return variant;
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
