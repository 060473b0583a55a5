/* The order of the passes, and the limits that a kernel is held to between them. */
#include <ctype.h>

#include "translate/emit/emit.h"
#include "translate/passes/passes.h"

enum { MAX_PARAMETER_BYTES = 32764, MAX_FRAME_BYTES = 512 << 10, MAX_THREADS = 4096 };

static void check_kernel(Translation *t) {
    if (t->module->from_nvidia)
        reject_kernel(
            t, "its PTX is from NVIDIA's compiler, whose licence forbids translating it; give Lathe the CUDA source");
    if (t->kernel->required_cluster[0])
        reject_kernel(t, "clusters of blocks have no translation to OpenCL");
    if (t->target->is_traced && t->threads > MAX_TRACED_THREADS)
        reject_kernel(t, "only blocks of up to %d threads can be traced", MAX_TRACED_THREADS);
    if (!t->threads || t->threads > MAX_THREADS)
        reject_kernel(t, "a block must have 1 to %d threads", MAX_THREADS);
    if (t->kernel->parameter_bytes > MAX_PARAMETER_BYTES)
        reject_kernel(t, "its parameters take %zu bytes, and CUDA allows %d", t->kernel->parameter_bytes,
                      MAX_PARAMETER_BYTES);
}

KernelForm preferred_form(const TranslateTarget *target) {
    if (target->has_inline_ptx)
        return FORM_DIRECT;
    if (target->form)
        return target->form;
    return target->is_cpu ? FORM_LOOPS : FORM_DIRECT;
}

/* The kernel's name, its arguments, and the form that it is to have if it can. */
static void plan_interface(Translation *t) {
    const TranslateTarget *target = t->target;
    TranslatedKernel *result = t->result;

    /* Drivers put the name in paths, and it must not be one of OpenCL's own. */
    char *name = arena_format(t->arena, "cuda_%.80s", t->kernel->name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    result->name = name;

    result->environment_offset = ROUND_UP(t->kernel->parameter_bytes, 8);
    result->parameter_bytes = result->environment_offset + offsetof(KernelEnvironment, windows) + 16 * target->windows;
    result->parameters_in_buffer = result->parameter_bytes + 8 * (target->windows + 1) > target->max_parameter_bytes;

    result->form = preferred_form(target);
}

static void check_frame(Translation *t) {
    t->current = NULL;
    if (t->result->frame_bytes > MAX_FRAME_BYTES)
        reject_kernel(t, "a thread needs %zu bytes of local memory, and CUDA allows %d", t->result->frame_bytes,
                      MAX_FRAME_BYTES);
}

/* A CPU keeps what all threads of a block hold on the stack of one of its own. */
static void check_private_memory(Translation *t) {
    bool has_one_frame = t->result->form == FORM_LOOPS && t->regions.count == 1;
    size_t bytes = (8 * t->slots.count + t->result->frame_bytes) * (has_one_frame ? 1 : t->threads);
    size_t limit = t->target->max_private_bytes;
    if (limit && bytes > limit)
        reject_kernel(
            t,
            "a block of %u threads keeps %s, and this device has room for %s; use smaller blocks, or raise `ulimit -s`",
            t->threads, format_bytes(t->arena, bytes), format_bytes(t->arena, limit));
}

static void emit_kernel(Translation *t) {
    static void (*const emitters[])(Translation *) = {
        [FORM_DIRECT] = emit_direct, [FORM_LOOPS] = emit_loops, [FORM_STEPS] = emit_steps};
    emitters[t->result->form](t);
}

typedef struct {
    void (*run)(Translation *t);
    const char *name;                            /* in dumps; a pass without one changes nothing that they show */
    const char *(*verify)(const Translation *t); /* returns the rule that the IR breaks */
} Pass;

static const Pass passes[] = {
    {check_kernel},
    {plan_interface},
    {flatten_calls, "flatten", verify_code},
    {lower_matrices},
    {check_frame},
    {lay_out_shared},
    {choose_flushing},
    {hold_doubles_as_bits},
    {inline_lane_constants},
    {build_blocks, "blocks", verify_blocks},
    {infer_spaces},
    {choose_pointers},
    {find_sync_points, "sync", verify_blocks},
    {find_single_run},
    {find_lockstep, "lockstep", verify_blocks},
    {choose_form, "form", verify_form},
    {find_unset_registers},
    {cut_regions, "regions", verify_regions},
    {find_idle_threads},
    {check_private_memory},
    {name_registers},
    {find_parameter_widths},
    {emit_kernel},
    {assemble_source},
};

static void run_pass(Translation *t, const Pass *pass) {
    pass->run(t);
    if (t->failed || !pass->name)
        return;

    if (t->target->pass_dump)
        dump_translation(t, pass->name, t->target->pass_dump);

    const char *broken_rule = pass->verify(t);
    if (broken_rule)
        reject_kernel(t, "a bug in Lathe: the pass '%s' broke the rule that %s", pass->name, broken_rule);
}

static Translation start_translation(Arena *arena, const PtxModule *module, const PtxFunction *kernel,
                                     const TranslateTarget *target, TranslatedKernel *result) {
    static const PtxInstruction nowhere;
    uint64_t threads = (uint64_t)target->block[0] * target->block[1] * target->block[2];
    *result = (TranslatedKernel){0};
    return (Translation){.arena = arena,
                         .module = module,
                         .kernel = kernel,
                         .target = target,
                         .result = result,
                         .variables = lay_out_variables(arena, module),
                         .threads = MIN(threads, MAX_THREADS + 1),
                         .current = &nowhere,
                         .out = {.arena = arena},
                         .functions = {.arena = arena}};
}

static bool run_passes(Arena *arena, const PtxModule *module, const PtxFunction *kernel, const TranslateTarget *target,
                       TranslatedKernel *result, Untranslatable *obstacle) {
    Translation t = start_translation(arena, module, kernel, target, result);
    for (size_t i = 0; i < COUNT(passes) && !t.failed; i++)
        run_pass(&t, &passes[i]);

    *obstacle = t.obstacle;
    return !t.failed;
}

LockstepStudy *study_lockstep(Arena *arena, const PtxModule *module, const PtxFunction *kernel,
                              const TranslateTarget *target) {
    /* NVIDIA's lanes keep step by themselves, whatever the launch. */
    if (target->has_inline_ptx)
        return NULL;

    Arena scratch = {0};
    TranslatedKernel ignored;
    Translation t = start_translation(&scratch, module, kernel, target, &ignored);
    for (const Pass *pass = passes; pass->run != find_lockstep && !t.failed; pass++)
        pass->run(&t);

    LockstepStudy *study = t.failed ? NULL : study_kernel(arena, &t);
    arena_free(&scratch);
    return study;
}

bool translate_kernel(Arena *arena, const PtxModule *module, const PtxFunction *kernel, const TranslateTarget *target,
                      TranslatedKernel *result, Error *err) {
    Untranslatable obstacle;
    if (run_passes(arena, module, kernel, target, result, &obstacle))
        return true;
    return fail_at(err, STATUS_COMPILE_FAILED, obstacle.loc, "the kernel '%s' cannot be translated: %s", kernel->name,
                   obstacle.message);
}

Untranslatables find_untranslatable(Arena *arena, const PtxModule *module) {
    /* With one thread there is no lockstep to search for. */
    static const TranslateTarget plain = {.has_double = true, .has_atomics_64 = true, .windows = 1, .block = {1, 1, 1}};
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
