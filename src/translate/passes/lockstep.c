/* Adds the sync points of code that may rely on a warp's lockstep without saying so; lockstep/ finds them. */
#include "translate/lockstep/study.h"
#include "translate/passes/passes.h"

static bool keeps_lockstep(const Translation *t) {
    /* Oclgrind is to see such code as the race that it is. */
    bool shows_races = t->target->checked && t->result->form != FORM_LOOPS;
    return !shows_races && !t->runs_once && t->threads > 1;
}

LockstepStudy *study_kernel(Arena *arena, Translation *t) {
    if (!keeps_lockstep(t))
        return NULL;

    find_divergence(t, true);
    return study_accesses(arena, t);
}

static bool touches_common_memory(const Translation *t, const PtxInstruction *instruction) {
    if (ptx_address(instruction))
        return accessed_spaces(t, instruction) & (IN_GLOBAL | IN_SHARED);
    return ptx_is(instruction, "builtin");
}

/* A sync point in a divergent branch needs the scheduler. If it is the branch's first access, as in
 * `if (i < n) out[index] = x`, the lanes may as well wait for each other before they branch. */
static unsigned hoist_out_of_branches(const Translation *t, unsigned point) {
    const BasicBlock *block = &t->blocks.items[t->effects[point].block];
    if (!block->diverges)
        return point;

    unsigned end = point;
    while (block->diverges) {
        if (block->sync || block->predecessors.count != 1)
            return point;
        for (unsigned i = block->first; i < end; i++)
            if (touches_common_memory(t, &t->code.items[i]))
                return point;

        block = &t->blocks.items[block->predecessors.items[0]];
        end = block->end;
    }
    return branch_varies(t, block) ? end - 1 : point;
}

void find_lockstep(Translation *t) {
    if (!keeps_lockstep(t))
        return;

    const LockstepPoints *points = t->target->lockstep_points;
    LockstepStudy *study = points ? NULL : study_kernel(t->arena, t);
    if (study)
        points = place_points_for_any_launch(study);
    if (!points || !points->count)
        return;

    find_divergence(t, t->result->form == FORM_DIRECT);
    LIST_EACH (point, *points)
        t->needs_lockstep[t->target->has_inline_ptx ? *point : hoist_out_of_branches(t, *point)] = true;
    build_blocks(t);
    find_sync_points(t);
}
