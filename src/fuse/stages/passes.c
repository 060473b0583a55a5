/* The forms of a time loop's passes: their list in plan.yaml, and how --measure tunes them. */
#include <math.h>
#include <stdio.h>

#include "fuse/deep/tuning.h"
#include "fuse/stages/trials.h"

enum { TUNING_ROUNDS = 2, ROUND_FORMS = 6, MOST_PLANNED_FORMS = 16 };

/* The plan's file */

json_t *passes_json(const TimeLoop *loop) {
    json_t *list = json_array();
    LIST_EACH (form, loop->forms) {
        json_t *item = json_object();
        for (size_t setting = 0; setting < DEEP_SETTINGS; setting++)
            json_object_set_new(item, deep_settings[setting].name, json_integer(*deep_setting(form, setting)));
        if (form->is_tuned)
            json_object_set_new(item, "tuned", json_true());
        json_array_append_new(list, item);
    }
    return list;
}

static bool read_settings(const Document *document, const char *place, const json_t *item, DeepForm *form, Error *err) {
    for (size_t setting = 0; setting < DEEP_SETTINGS; setting++) {
        const char *name = deep_settings[setting].name;
        double value = 0;
        if (!stage_number(document, place, item, name, 1, deep_settings[setting].most, &value, err))
            return false;
        if (!value || value != floor(value))
            return fail_at(err, STATUS_BAD_INPUT, document_locate(document, place),
                           "a pass needs a whole number for '%s'", name);
        *deep_setting(form, setting) = (int)value;
    }
    return stage_switch(document, place, item, "tuned", &form->is_tuned, err);
}

static bool read_form(const Fusion *fusion, const Document *document, const char *place, const json_t *item,
                      const TimeLoop *loop, DeepForm *form, Error *err) {
    if (!read_settings(document, place, item, form, err))
        return false;

    const char *obstacle = deep_complete_form(&loop->step, &fusion->gpu, form);
    if (form->depth > loop->most_depth)
        obstacle = "the arguments of so many steps do not fit a kernel's parameters";
    if (obstacle)
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, place), "this pass cannot be built: %s",
                       obstacle);
    return true;
}

bool passes_read(const Fusion *fusion, const Document *document, RegionPlan *plan, Error *err) {
    Arena *arena = fusion->arena;
    const char *place = "";
    json_t *list = json_object_get(stage_region(arena, document, plan->region->number, &place), "passes");
    if (!list || !plan->time_loop)
        return true;

    place = arena_format(arena, "%s/passes", place);
    if (!json_is_array(list) || json_array_size(list) > MOST_PLANNED_FORMS)
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, place),
                       "'passes' must be a list of at most %d, or [] for none", MOST_PLANNED_FORMS);

    DeepForms forms = {0};
    size_t index;
    json_t *item;
    json_array_foreach (list, index, item) {
        DeepForm form = {0};
        if (!read_form(fusion, document, arena_format(arena, "%s/%zu", place, index), item, plan->time_loop, &form,
                       err))
            return false;
        deep_forms_add(arena, &forms, form);
    }

    /* A lower --steps has chosen other forms already. */
    bool is_overruled = forms.count && fusion->steps && (size_t)forms.items[0].depth > fusion->steps;
    if (!forms.count)
        plan->time_loop = NULL;
    else if (!is_overruled)
        time_loop_set_forms(plan->time_loop, &fusion->gpu, forms);
    return true;
}

/* Tuning */

typedef struct {
    TimeLoop *loop;
    DeepForms usual_forms;
    DeepResidentForms resident_forms;
    DeepTuner *tuner; /* once the grid is known */
    DeepForm best;
    PassTuning result;
} LoopTuning;

typedef LIST(LoopTuning) LoopTunings;

static const ProgramRun *run_with_forms(Fusion *fusion, TrialSetup *setup, Error *err) {
    Arena *arena = fusion->arena;
    FusedSources outputs = {0};
    if (!fusion_generate(fusion, &outputs, err))
        return NULL;

    ProgramBuild build = {.contracts = true, .is_plain = true};
    LIST_EACH (output, outputs) {
        const char *path = trials_new_path(setup, output->source->is_c ? ".c" : ".cu");
        if (!file_write_text(path, arena_format(arena, "#define LATHE_TIMES_FORMS\n%s", output->text.data), err))
            return NULL;
        STRINGS_ADD(arena, &build.paths, path);
    }
    if (!trials_build(setup, &build, 1, err))
        return NULL;

    const ProgramRun *run = trials_run(setup, build.executable, "the fused program", RUN_CHECKED, err);
    if (run && run->outcome.exit_code) {
        fail(err, STATUS_LAUNCH_FAILED, "the fused program ended with status %d while its passes were timed\n%s",
             run->outcome.exit_code, end_of_output(run->outcome.errors));
        return NULL;
    }
    return run;
}

/* Reads what runner.cuh printed for the loop's largest grid, in its longest batch. Returns false if the run had none.
 */
static bool read_times(Arena *arena, const ProgramRun *run, const TimeLoop *loop, int *size, double *step_us) {
    double most_points = 0;
    Strings lines = split(arena, run->outcome.errors.data, '\n');
    LIST_EACH (line, lines) {
        Strings words = split(arena, *line, ' ');
        bool is_of_loop = words.count == 2 + DEEP_AXES + loop->forms.count && equal(words.items[0], "[FORMS]") &&
                          strtoul(words.items[1], NULL, 10) == loop->region->number;
        if (!is_of_loop)
            continue;

        double points = 1;
        for (int axis = 0; axis < DEEP_AXES; axis++)
            points *= strtod(words.items[2 + axis], NULL);
        if (points < most_points)
            continue;

        most_points = points;
        for (int axis = 0; axis < DEEP_AXES; axis++)
            size[axis] = (int)strtol(words.items[2 + axis], NULL, 10);
        for (size_t form = 0; form < loop->forms.count; form++)
            step_us[form] = strtod(words.items[2 + DEEP_AXES + form], NULL);
    }
    return most_points > 0;
}

static void learn_times(const Fusion *fusion, const ProgramRun *run, LoopTuning *tuning) {
    Arena *arena = fusion->arena;
    const TimeLoop *loop = tuning->loop;
    PassTuning *result = &tuning->result;
    double *step_us = NEW_ARRAY(arena, double, loop->forms.count);
    if (!read_times(arena, run, loop, result->size, step_us))
        return;

    bool is_first_round = !tuning->tuner;
    if (is_first_round) {
        LatheTiling grid = deep_plain_grid(&loop->step, result->size);
        int most_depth = fusion->steps ? MIN((int)fusion->steps, loop->most_depth) : loop->most_depth;
        DeepForms ranked = deep_ranked_forms(arena, &loop->step, &fusion->gpu, &grid, most_depth);
        tuning->tuner = deep_tuner_new(arena, deep_promising_forms(ranked));
        result->best_us = INFINITY;
    }

    for (size_t i = 0; i < loop->forms.count; i++) {
        deep_tuner_observe(tuning->tuner, &loop->forms.items[i], step_us[i]);
        result->form_count += isfinite(step_us[i]) != 0;
        if (step_us[i] < result->best_us) {
            result->best_us = step_us[i];
            tuning->best = loop->forms.items[i];
        }
    }
    if (is_first_round)
        result->untuned_us = result->best_us;
}

/* Returns whether there are any. A loop that has none keeps its last, so that its code stays valid. */
static bool propose_forms(Arena *arena, LoopTuning *tuning) {
    DeepForms proposed = tuning->tuner ? deep_tuner_propose(tuning->tuner, ROUND_FORMS) : (DeepForms){0};
    if (!proposed.count)
        return false;

    tuning->loop->forms = (DeepForms){0};
    LIST_EACH (form, proposed)
        deep_forms_add(arena, &tuning->loop->forms, *form);
    return true;
}

/* The usual forms stay, for other sizes and for the steps that are left over. */
static void adopt_best(Arena *arena, LoopTuning *tuning) {
    TimeLoop *loop = tuning->loop;
    loop->forms = tuning->usual_forms;
    loop->resident_forms = tuning->resident_forms;
    if (!tuning->best.depth)
        return;

    tuning->best.is_tuned = true;
    deep_forms_add(arena, &loop->forms, tuning->best);
    loop->tuning = tuning->result;
}

bool fusion_tune_passes(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    LoopTunings tunings = {0};
    LIST_EACH (plan, fusion->plan) {
        TimeLoop *loop = (*plan)->time_loop;
        if (!loop)
            continue;
        LIST_PUSH(arena, tunings, (LoopTuning){loop, loop->forms, loop->resident_forms});
        loop->resident_forms.count = 0; /* they would only make the builds longer */
    }
    if (!tunings.count)
        return true;

    TrialSetup setup;
    if (!trials_open(arena, &fusion->program, &setup, err))
        return false;
    STRINGS_ADD(arena, &setup.environment, "LATHE_FUSE_PLAN=passes");

    bool has_new_forms = true;
    for (int round = 0; has_new_forms; round++) {
        const ProgramRun *run = run_with_forms(fusion, &setup, err);
        if (!run)
            return false;

        has_new_forms = false;
        LIST_EACH (tuning, tunings) {
            learn_times(fusion, run, tuning);
            has_new_forms |= round < TUNING_ROUNDS && propose_forms(arena, tuning);
        }
    }

    LIST_EACH (tuning, tunings) {
        adopt_best(arena, tuning);
        if (!tuning->best.depth)
            STRINGS_ADD(arena, &fusion->warnings,
                        arena_format(arena,
                                     "%s: no pass of this loop ran, so none was tuned; choose --args that reach it",
                                     span_place(arena, tuning->loop->region->launches.items[0]->event->node->span)));
    }
    return true;
}
