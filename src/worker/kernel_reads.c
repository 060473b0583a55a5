#include "worker/kernel_reads.h"

#include "plan/pack.h"
#include "ptx/ptx.h"

enum { FETCHES = 1, SAMPLES_1D = 2, READS_2D = 4, READS_3D = 8, READS_LAYERS = 16, IS_UNKNOWN = 32 };

typedef struct {
    unsigned textures;
    Strings blank_constants; /* the symbols of those without an initial value */
} Reads;

static unsigned texture_read(const PtxInstruction *instruction) {
    if (!ptx_is(instruction, "tex") && !ptx_is(instruction, "tld4"))
        return 0;

    if (ptx_has(instruction, "1d"))
        return instruction->opcode->types[1] == PTX_F32 ? SAMPLES_1D : FETCHES;
    if (ptx_has(instruction, "2d"))
        return READS_2D;
    return ptx_has(instruction, "3d") ? READS_3D : READS_LAYERS;
}

static bool is_blank_constant(const PtxOperand *operand) {
    return operand->kind == PTX_VARIABLE && operand->variable->space == PTX_CONST &&
           !operand->variable->initial.size_bytes;
}

static void note_constants(Arena *arena, const PtxOperand *operands, unsigned count, Strings *symbols) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (ptx_is_compound(operand))
            note_constants(arena, operand->items, operand->count, symbols);
        else if (is_blank_constant(operand) && !strings_contain(*symbols, operand->variable->name))
            LIST_PUSH(arena, *symbols, arena_strdup(arena, operand->variable->name));
    }
}

/* Any function that is not a kernel may be called. */
static Reads reads_of(Job *job, const Launch *launch) {
    Arena scratch = {0};
    Error ignored;
    Bytes ptx = launch->host ? (Bytes){0} : launch->unit->program.intermediate;
    const PtxModule *module = ptx.size_bytes ? ptx_parse(&scratch, ptx.data, "the PTX", &ignored) : NULL;

    Reads reads = {.textures = module ? 0 : IS_UNKNOWN};
    for (size_t i = 0; module && i < module->functions.count; i++) {
        const PtxFunction *function = module->functions.items[i];
        if (function->is_kernel && !equal(function->name, launch->info->symbol))
            continue;

        reads.textures |= function->problem ? IS_UNKNOWN : 0;
        LIST_EACH (instruction, function->instructions) {
            reads.textures |= texture_read(instruction);
            note_constants(&job->arena, instruction->operands, instruction->count, &reads.blank_constants);
        }
    }

    arena_free(&scratch);
    return reads;
}

static bool is_unset_constant(const Job *job, const VariableInfo *variable) {
    return variable->is_constant && !name_is_given(&job->plan.names, variable->name);
}

void job_warn_of_unset_constants(Job *job) {
    Strings unset = {0}, seen_kernels = {0};
    LIST_EACH (launch, job->plan.launches) {
        bool has_any = false;
        LIST_EACH (variable, launch->unit->program.variables)
            has_any |= is_unset_constant(job, variable);
        if (!has_any || strings_contain(seen_kernels, launch->name))
            continue;
        LIST_PUSH(&job->arena, seen_kernels, launch->name);

        Strings blank = reads_of(job, launch).blank_constants;
        LIST_EACH (variable, launch->unit->program.variables)
            if (is_unset_constant(job, variable) && strings_contain(blank, variable->symbol) &&
                !strings_contain(unset, variable->name))
                LIST_PUSH(&job->arena, unset, variable->name);
    }

    if (unset.count)
        job_finding(job, SEVERITY_WARNING, FINDING_UNSET_CONSTANT, unset.items[0],
                    "the kernel reads __constant__ %s, which was never set and is zero; set it with -a %s=VALUE",
                    strings_join(&job->arena, unset, ", "), unset.items[0]);
}

/* tex1Dfetch reads only linear memory, and tex1D only an array. Where both may happen, the options decide. */
static bool fit_line(const Link *link, unsigned reads, Error *err) {
    ViewShape *view = link->view_shape;
    const char *name = link->buffer->name;
    if (reads & IS_UNKNOWN || (reads & FETCHES && reads & SAMPLES_1D)) {
        if (view->is_sampled || view->is_fetched)
            return true;
        return fail(err, STATUS_BAD_INPUT,
                    "cannot tell how the kernel reads the texture of '%s', and a wrong guess would read zeros; write "
                    "texture:@NAME:fetch for tex1Dfetch, or texture:@NAME:nearest for tex1D",
                    name);
    }

    view->is_sampled = reads & SAMPLES_1D;
    if (!view->is_sampled && (view->linear_filter || view->normalized_coordinates))
        return fail(err, STATUS_BAD_INPUT,
                    "the kernel reads '%s' with tex1Dfetch, which takes neither `linear` nor `unit-coordinates`", name);
    return true;
}

bool job_fit_texture(Job *job, const Launch *reader, const Link *link, Error *err) {
    static const unsigned suited[] = {[1] = FETCHES | SAMPLES_1D, [2] = READS_2D, [3] = READS_3D};
    const ViewShape *view = link->view_shape;
    bool has_texture_units = device_capabilities(&job->device)->has_nvidia_stack;
    if (!has_texture_units || view->kind != VIEW_TEXTURE || view->rank >= COUNT(suited))
        return true;

    unsigned reads = 0;
    LIST_EACH (launch, job->plan.launches)
        if (!reader || launch == reader)
            reads |= reads_of(job, launch).textures;
    if (!reads)
        return true;
    if (reads & (suited[view->rank] | IS_UNKNOWN))
        return view->rank > 1 || fit_line(link, reads, err);

    if (reads == READS_LAYERS)
        return fail(err, STATUS_BAD_INPUT, "the kernel reads layered or cubemap textures, which a case cannot make");
    const char *wanted = "only 1-D ones";
    if (reads & READS_2D)
        wanted = "tex2D; give it a shape such as [H,W]";
    else if (reads & READS_3D)
        wanted = "tex3D; give it a shape such as [D,H,W]";
    return fail(err, STATUS_BAD_INPUT, "the texture of '%s' has %u dimension(s), but the kernel reads %s",
                link->buffer->name, view->rank, wanted);
}
