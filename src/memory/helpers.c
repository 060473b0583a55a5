#include "memory/helpers.h"

#include "compile/compile.h"
#include "memory/kernels/scan_work.h"

/* Below this size the host is done before the kernels are loaded. */
enum { LEAST_DEVICE_BYTES = 1 << 20, BLOCK_THREADS = 128 };

static const char *const kernel_names[HELPER_COUNT] = {"lathe_make", "lathe_sum", "lathe_scan", "lathe_fold",
                                                       "lathe_fill_shared"};

bool helpers_suit(MemorySpan span) {
    bool is_aligned = span.offset_bytes % 4096 == 0 && span.memory.address % sizeof(Word) == 0;
    return span.device_state->use_helpers && span.device_state->device->info.has_double &&
           span.size_bytes >= LEAST_DEVICE_BYTES && is_aligned;
}

static Program *compile_kernels(Arena *arena, const DeviceInfo *info, CompileRequest *request, Error *err) {
    *request = (CompileRequest){.path = install_path(arena, "share/lathe/kernels/elements.cu"),
                                .language = device_capabilities(info)->language,
                                .skip_signatures = true};
    strings_add_array(arena, &request->kernels, kernel_names, HELPER_COUNT);

    Program *program = NEW(arena, Program);
    return compile_program(arena, request, info, program, err) ? program : NULL;
}

bool helpers_precompile(Arena *arena, const DeviceInfo *info, Error *err) {
    return compile_kernels(arena, info, &(CompileRequest){0}, err) != NULL;
}

static bool load_kernels(DeviceState *device_state, Helpers *helpers, Error *err) {
    Arena *arena = &device_state->arena;
    CompileRequest request;
    Program *program = compile_kernels(arena, &device_state->device->info, &request, err);
    if (!program)
        return false;

    Module *module = program_load(arena, device_state->device, &request, program, err);
    if (!module)
        return false;

    for (size_t i = 0; i < HELPER_COUNT; i++) {
        helpers->kernels[i] = ON_DEVICE(device_state, find_kernel, module, kernel_names[i], err);
        if (!helpers->kernels[i])
            return false;
    }
    return true;
}

const Helpers *helpers_load(DeviceState *device_state, Error *err) {
    if (device_state->helpers)
        return device_state->helpers;

    Helpers *helpers = NEW(&device_state->arena, Helpers);
    if (!load_kernels(device_state, helpers, err)) {
        error_context(err, "Lathe's own checking kernels");
        return NULL;
    }

    size_t partial_bytes = sizeof(Tally) * HELPER_THREADS, folded_bytes = partial_bytes / HELPER_FOLD_GROUP;
    if (!span_allocate(device_state, partial_bytes + folded_bytes, &helpers->partials, err))
        return NULL;
    helpers->folded = span_part(helpers->partials, partial_bytes, folded_bytes);

    device_state->helpers = helpers;
    return helpers;
}

bool helpers_launch(DeviceState *device_state, Helper helper, const KernelArg *args, size_t count, Error *err) {
    const Helpers *helpers = helpers_load(device_state, err);
    if (!helpers)
        return false;

    uint32_t thread_count = helper == HELPER_FOLD ? HELPER_THREADS / HELPER_FOLD_GROUP : HELPER_THREADS;
    LaunchShape shape = {.grid = {thread_count / BLOCK_THREADS, 1, 1}, .block = {BLOCK_THREADS, 1, 1}};
    return ON_DEVICE(device_state, launch, NULL, helpers->kernels[helper], &shape, args, count, err);
}

bool helpers_fill_shared(DeviceState *device_state, uint16_t pattern, Error *err) {
    uint32_t twice = pattern * 0x10001U;
    return helpers_launch(device_state, HELPER_FILL_SHARED, &VALUE_ARG(twice), 1, err);
}
