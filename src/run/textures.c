/* Holds a texture against the way that the kernels read textures, which their PTX shows. A GPU does not: a read of the
 * wrong kind just gives zeros. */
#include "ptx/ptx.h"
#include "run/job.h"

enum { FETCHES = 1, SAMPLES_1D = 2, READS_2D = 4, READS_3D = 8, READS_LAYERS = 16, IS_UNKNOWN = 32 };

static unsigned read_of(const PtxInstruction *instruction) {
    if (!ptx_is(instruction, "tex") && !ptx_is(instruction, "tld4"))
        return 0;
    if (ptx_has(instruction, "1d"))
        return instruction->opcode->types[1] == PTX_F32 ? SAMPLES_1D : FETCHES;
    return ptx_has(instruction, "2d") ? READS_2D : ptx_has(instruction, "3d") ? READS_3D : READS_LAYERS;
}

/* Any function that is no kernel may be called. */
static unsigned reads_of(const Launch *launch) {
    Arena arena = {0};
    Error ignored;
    Bytes ptx = launch->host ? (Bytes){0} : launch->unit->program.intermediate;
    const PtxModule *module = ptx.size_bytes ? ptx_parse(&arena, ptx.data, "the PTX", &ignored) : NULL;
    unsigned reads = module ? 0 : IS_UNKNOWN;
    for (size_t i = 0; module && i < module->functions.count; i++) {
        const PtxFunction *function = module->functions.items[i];
        if (function->is_kernel && !equal(function->name, launch->info->symbol))
            continue;
        reads |= function->problem ? IS_UNKNOWN : 0;
        LIST_EACH (instruction, function->instructions)
            reads |= read_of(instruction);
    }
    arena_free(&arena);
    return reads;
}

bool job_fit_texture(Job *job, const Link *link, Error *err) {
    static const unsigned suited[] = {[1] = FETCHES | SAMPLES_1D, [2] = READS_2D, [3] = READS_3D};
    ViewShape *view = link->view_shape;
    if (job->device.route != ROUTE_CUDA || view->kind != VIEW_TEXTURE || view->rank >= COUNT(suited))
        return true;
    unsigned reads = 0;
    LIST_EACH (launch, job->code.launches)
        reads |= reads_of(launch);
    view->is_sampled |= (reads & SAMPLES_1D) != 0;
    if (!reads || reads & (suited[view->rank] | IS_UNKNOWN))
        return true;
    if (reads == READS_LAYERS)
        return fail(err, STATUS_BAD_INPUT, "the kernel reads layered or cubemap textures, which a case cannot make");
    return fail(err, STATUS_BAD_INPUT, "the texture of '%s' has %u dimension(s), but the kernel reads %s",
                link->buffer->name, view->rank,
                reads & READS_2D   ? "tex2D; give it a shape such as [H,W]"
                : reads & READS_3D ? "tex3D; give it a shape such as [D,H,W]"
                                   : "only 1-D ones");
}
