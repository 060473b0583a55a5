/* The order of the passes, and the choice of a kernel's form. */
#include "translate/translation.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_PARAMETER_BYTES = 32764, MAX_FRAME_BYTES = 512 << 10, MAX_THREADS = 4096 };

void reject(Translation *t, const char *pattern, ...) {
    if (t->failed)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(message, sizeof message, pattern, arguments);
    va_end(arguments);
    t->failed = true;
    t->obstacle = (Untranslatable){t->kernel->name, arena_strdup(t->arena, message),
                                   t->current ? ptx_locate(t->module, t->current) : (SourceLoc){t->module->path}};
}

void reject_instruction(Translation *t) {
    reject(t, "the instruction '%s' has no translation to OpenCL", t->current->opcode->text);
}

static void lay_out_parameters(Translation *t) {
    TranslatedKernel *result = t->result;
    result->parameter_offsets = NEW_ARRAY(t->arena, size_t, t->kernel->parameters.count);
    size_t end = 0;
    for (size_t i = 0; i < t->kernel->parameters.count; i++) {
        const PtxVariable *parameter = t->kernel->parameters.items[i];
        result->parameter_offsets[i] = ROUND_UP(end, MIN(parameter->alignment, 16));
        end = result->parameter_offsets[i] + parameter->size_bytes;
    }
    if (end > MAX_PARAMETER_BYTES)
        reject(t, "its parameters take %zu bytes, and CUDA allows %d", end, MAX_PARAMETER_BYTES);
    result->environment_offset = ROUND_UP(end, 8);
    result->parameter_bytes =
        result->environment_offset + offsetof(KernelEnvironment, windows) + 16 * t->target->windows;
    result->parameters_in_buffer =
        result->parameter_bytes + 8 * (t->target->windows + 1) > t->target->max_parameter_bytes;
}

static void check_kernel(Translation *t) {
    if (t->module->from_nvidia)
        reject(t,
               "its PTX is from NVIDIA's compiler, whose licence forbids translating it; give Lathe the CUDA source");
    if (t->kernel->required_cluster[0])
        reject(t, "clusters of blocks have no translation to OpenCL");
    if (!t->threads || t->threads > MAX_THREADS)
        reject(t, "a block must have 1 to %d threads", MAX_THREADS);
    /* Drivers put the name in paths, and it must not be one of OpenCL's own. */
    char *name = arena_format(t->arena, "cuda_%.80s", t->kernel->name);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    t->result->name = name;
}

static void check_frame(Translation *t) {
    t->current = NULL;
    if (t->result->frame_bytes > MAX_FRAME_BYTES)
        reject(t, "a thread needs %zu bytes of local memory, and CUDA allows %d", t->result->frame_bytes,
               MAX_FRAME_BYTES);
}

/* Subroutines make loops with several ways in, on which drivers that rewrite code around barriers crash. */
static bool can_be_direct(const Translation *t) {
    LIST_EACH (block, t->blocks)
        if (block->sync && (block->diverges || t->has_subroutines))
            return false;
    return true;
}

static void choose_form(Translation *t) {
    const TranslateTarget *target = t->target;
    KernelForm *form = &t->result->form;
    *form = target->form ? target->form : target->is_cpu ? FORM_LOOPS : FORM_DIRECT;
    if (target->has_inline_ptx)
        *form = FORM_DIRECT;
    else if (!target->checked || *form == FORM_LOOPS) /* Oclgrind is to see such an update as the race that it is */
        find_common_updates(t);
    /* The barriers of the CUDA source trust loads too. The pass for uniform values would repeat them, so it cannot. */
    find_divergence(t, *form == FORM_DIRECT);
    if (*form == FORM_DIRECT && !target->has_inline_ptx && !can_be_direct(t)) {
        *form = FORM_STEPS;
        find_divergence(t, false);
    }
    if (*form != FORM_DIRECT)
        cut_regions(t);
    if (*form == FORM_LOOPS)
        find_idle_threads(t);
}

/* A CPU keeps what all threads of a block hold on the stack of one of its own. */
static void check_private_memory(Translation *t) {
    bool has_one_frame = t->result->form == FORM_LOOPS && t->regions.count == 1;
    size_t bytes = (8 * t->slot_types.count + t->result->frame_bytes) * (has_one_frame ? 1 : t->threads);
    if (t->target->max_private_bytes && bytes > t->target->max_private_bytes)
        reject(
            t,
            "a block of %u threads keeps %s, and this device has room for %s; use smaller blocks, or raise `ulimit -s`",
            t->threads, format_bytes(t->arena, bytes), format_bytes(t->arena, t->target->max_private_bytes));
}

static void emit_kernel(Translation *t) {
    static void (*const emitters[])(Translation *) = {
        [FORM_DIRECT] = emit_direct, [FORM_LOOPS] = emit_loops, [FORM_STEPS] = emit_steps};
    emitters[t->result->form](t);
}

static void (*const passes[])(Translation *) = {
    check_kernel,   lay_out_parameters,    flatten,          check_frame,     build_blocks,
    infer_spaces,   choose_pointers,       find_sync_points, choose_form,     check_private_memory,
    name_registers, find_parameter_widths, emit_kernel,      assemble_source,
};

static bool run_passes(Arena *arena, const PtxModule *module, const PtxFunction *kernel, const TranslateTarget *target,
                       TranslatedKernel *result, Untranslatable *obstacle) {
    static const PtxInstruction nowhere;
    *result = (TranslatedKernel){0};
    Translation t = {arena,
                     .module = module,
                     .kernel = kernel,
                     .target = target,
                     .result = result,
                     .variables = lay_out_variables(arena, module),
                     .out = {.arena = arena},
                     .current = &nowhere,
                     .threads = MIN((uint64_t)target->block[0] * target->block[1] * target->block[2], MAX_THREADS + 1)};
    for (size_t i = 0; i < COUNT(passes) && !t.failed; i++)
        passes[i](&t);
    *obstacle = t.obstacle;
    return !t.failed;
}

bool translate_kernel(Arena *arena, const PtxModule *module, const PtxFunction *kernel, const TranslateTarget *target,
                      TranslatedKernel *result, Error *err) {
    Untranslatable obstacle;
    return run_passes(arena, module, kernel, target, result, &obstacle) ||
           fail_at(err, STATUS_COMPILE_FAILED, obstacle.loc, "the kernel '%s' cannot be translated: %s", kernel->name,
                   obstacle.message);
}

Untranslatables find_untranslatable(Arena *arena, const PtxModule *module) {
    static const TranslateTarget plain = {
        .has_double = true, .has_atomics_64 = true, .windows = 1, .block = {32, 1, 1}};
    Untranslatables found = {0};
    LIST_EACH (kernel, module->kernels) {
        Arena scratch = {0};
        TranslatedKernel ignored;
        Untranslatable obstacle;
        if (!run_passes(&scratch, module, *kernel, &plain, &ignored, &obstacle)) {
            obstacle.message = arena_strdup(arena, obstacle.message);
            LIST_PUSH(arena, found, obstacle);
        }
        arena_free(&scratch);
    }
    return found;
}
