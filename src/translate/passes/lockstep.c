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

void find_lockstep(Translation *t) {
    if (!keeps_lockstep(t))
        return;

    const LockstepPoints *points = t->target->lockstep_points;
    LockstepStudy *study = points ? NULL : study_kernel(t->arena, t);
    if (study)
        points = place_points_for_any_launch(study);
    if (!points || !points->count)
        return;

    LIST_EACH (instruction, *points)
        t->needs_lockstep[*instruction] = true;
    build_blocks(t);
    find_sync_points(t);
}
