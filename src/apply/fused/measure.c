/* Each stretch becomes a live case, whose lists of steps are ways to run it. */
#include "apply/fused/measure.h"

#include <math.h>

#include "apply/app_device.h"
#include "fuse/set.h"

enum { LEAST_GRAPH_SAMPLES = 4, MOST_FORMS = 8 };

static const double least_gain = 0.02;
static const double holding_seconds = 0.6e-6; /* what holding one launch back costs */

typedef struct {
    Arena arena;
    PatternRun *run;
    const Stretch *stretch;
    LiveCase *live;
    bool forces;
    Error *err;
    bool has_failed; /* after which nothing more is run */
} StretchTrial;

typedef struct {
    bool differs[MOST_FORMS];
    double seconds[MOST_FORMS], original_seconds;
} StepTrial;

/* Ways to run a stretch */

typedef struct {
    PatternRun *run;
    const Stretch *stretch;
    StretchSelection selection;
} StretchWay;

/* With no choice, as the application runs it, which is with its waits. */
static bool enqueue_whole(void *context, size_t step, Error *err) {
    const StretchWay *way = context;
    PatternRun *run = way->run;
    const AppQueue *queue = &run->launches->queue;
    (void)step;
    if (!way->selection.choice)
        return run_originals(run, queue, way->stretch->first, way->stretch->count, true, err);

    /* Reading the tables is a part of the plan's cost. */
    if (run->has_read_tables) {
        run->context->memory_epoch++;
        if (!pattern_bind(run, run->launches, run->pattern->launches.count))
            return fail(err, STATUS_BAD_INPUT, "the values that they depend on changed while they were measured");
    }
    return run_stretch(run, queue, way->stretch, way->selection, err);
}

/* After the choice's own steps comes one that brings the arrays home. */
static bool enqueue_step(void *context, size_t step, Error *err) {
    const StretchWay *way = context;
    const StretchChoice *choice = way->selection.choice;
    const AppQueue *queue = &way->run->launches->queue;
    if (step == choice->steps.count)
        return bring_arrays_home(way->run, queue, err);
    return run_step(way->run, queue, &choice->steps.items[step], way->selection.forms[step], true, err);
}

static StretchWay *new_way(StretchTrial *trial, StretchSelection selection) {
    StretchWay *way = NEW(&trial->arena, StretchWay);
    *way = (StretchWay){trial->run, trial->stretch, selection};
    return way;
}

static LiveSteps as_whole(StretchTrial *trial, StretchSelection selection) {
    return (LiveSteps){1, enqueue_whole, new_way(trial, selection)};
}

static LiveSteps step_by_step(StretchTrial *trial, StretchSelection selection) {
    return (LiveSteps){selection.choice->steps.count + 1, enqueue_step, new_way(trial, selection)};
}

static bool agrees(StretchTrial *trial, StretchSelection selection) {
    LiveVerdict verdict = LIVE_DIFFERS;
    LiveSteps steps = selection.choice ? step_by_step(trial, selection) : as_whole(trial, selection);
    trial->has_failed = trial->has_failed || !live_case_check(trial->live, steps, &verdict, trial->err);
    return verdict <= LIVE_CLOSE && !trial->has_failed;
}

/* NULL if nothing is timed. */
static const LiveTime *race(StretchTrial *trial, const LiveSteps *lists, size_t count, bool times_each_step) {
    LiveTime *times = NEW_ARRAY(&trial->arena, LiveTime, count);
    if (trial->forces || trial->has_failed)
        return NULL;

    trial->has_failed = !live_case_time(trial->live, lists, count, times_each_step, times, trial->err);
    return trial->has_failed ? NULL : times;
}

/* Forms */

/* Every step that has this form in it, or with `only` just that step. */
static StretchSelection with_form(StretchTrial *trial, const StretchChoice *choice, int form, const FusedStep *only) {
    StretchSelection selection = {choice, NEW_ARRAY(&trial->arena, int, choice->steps.count)};
    for (size_t i = 0; i < choice->steps.count; i++) {
        const FusedStep *step = &choice->steps.items[i];
        selection.forms[i] = form < (int)step->forms.count && (!only || step == only) ? form : AS_ORIGINAL;
    }
    return selection;
}

static int count_forms(const StretchChoice *choice) {
    size_t count = 0;
    LIST_EACH (step, choice->steps)
        count = MAX(count, step->forms.count);
    return (int)MIN(count, MOST_FORMS);
}

static void check_forms(StretchTrial *trial, const StretchChoice *choice, StepTrial *steps) {
    for (int form = 0; form < count_forms(choice); form++) {
        if (agrees(trial, with_form(trial, choice, form, NULL)))
            continue;

        for (size_t i = 0; i < choice->steps.count; i++)
            if (form < (int)choice->steps.items[i].forms.count)
                steps[i].differs[form] = !agrees(trial, with_form(trial, choice, form, &choice->steps.items[i]));
    }
}

/* Each step by itself, but in its place, so that it finds its own data and caches. */
static void time_forms(StretchTrial *trial, const StretchChoice *choice, StepTrial *steps) {
    LiveSteps lists[MOST_FORMS + 1];
    int form_count = count_forms(choice);
    for (int form = 0; form < form_count; form++) {
        StretchSelection selection = with_form(trial, choice, form, NULL);
        for (size_t i = 0; i < choice->steps.count; i++)
            if (steps[i].differs[form])
                selection.forms[i] = AS_ORIGINAL;
        lists[form] = step_by_step(trial, selection);
    }
    lists[form_count] = step_by_step(trial, with_form(trial, choice, AS_ORIGINAL, NULL));

    const LiveTime *times = race(trial, lists, (size_t)form_count + 1, true);
    for (size_t i = 0; times && i < choice->steps.count; i++) {
        steps[i].original_seconds = times[form_count].step_seconds[i];
        for (int form = 0; form < form_count; form++)
            steps[i].seconds[form] = steps[i].differs[form] ? 0 : times[form].step_seconds[i];
    }
}

static int best_form(const StretchTrial *trial, const FusedStep *step, const StepTrial *found) {
    int best = AS_ORIGINAL;
    double least = (1 - least_gain) * found->original_seconds;
    for (int form = 0; form < (int)MIN(step->forms.count, MOST_FORMS); form++) {
        if (found->differs[form])
            continue;
        if (trial->forces)
            return form;

        if (found->seconds[form] < least) {
            best = form;
            least = found->seconds[form];
        }
    }
    return best;
}

static json_t *step_findings(const FusedStep *step, const StepTrial *found, int form) {
    json_t *times = json_array();
    bool differs = false;
    for (size_t i = 0; i < MIN(step->forms.count, MOST_FORMS); i++) {
        differs |= found->differs[i];
        json_array_append_new(times, json_real(found->seconds[i]));
    }
    return json_pack("{si sb sf so}", "form", form, "differs", differs, "original_seconds", found->original_seconds,
                     "form_seconds", times);
}

/* A step with the best of its forms. */
typedef struct {
    const FusedStep *step;
    int form;
    double seconds;
    Set before, after; /* the launches that have run, in its choice */
    json_t *findings;
} TimedStep;

typedef LIST(TimedStep) TimedSteps;

static TimedSteps select_forms(StretchTrial *trial, const StretchChoice *choice) {
    StepTrial *steps = NEW_ARRAY(&trial->arena, StepTrial, choice->steps.count);
    check_forms(trial, choice, steps);
    time_forms(trial, choice, steps);

    TimedSteps timed = {0};
    Set done = {{0}};
    for (size_t i = 0; i < choice->steps.count; i++) {
        const FusedStep *step = &choice->steps.items[i];
        int form = best_form(trial, step, &steps[i]);
        TimedStep own = {step, form, form == AS_ORIGINAL ? steps[i].original_seconds : steps[i].seconds[form], done};
        LIST_EACH (launch, step->launches)
            set_add(&done, *launch);

        own.after = done;
        own.findings = json_keep(&trial->arena, step_findings(step, &steps[i], form));
        json_object_set_new(own.findings, "from",
                            json_pack("[ii]", (int)(choice - trial->stretch->choices.items), (int)i));
        LIST_PUSH(&trial->arena, timed, own);
    }
    return timed;
}

/* Choices */

/* Wherever two choices have run the same launches, one can go on with the other's steps. */
static TimedSteps fastest_path(StretchTrial *trial, TimedSteps all) {
    TimedSteps *paths = NEW_ARRAY(&trial->arena, TimedSteps, all.count), best = {0};
    double *totals = NEW_ARRAY(&trial->arena, double, all.count), best_total = INFINITY;
    for (size_t done_count = 0; done_count < trial->stretch->count; done_count++)
        for (size_t i = 0; i < all.count; i++) {
            if (set_count(all.items[i].before) != done_count)
                continue;

            size_t before = SIZE_MAX;
            for (size_t j = 0; j < all.count; j++)
                if (set_equal(all.items[j].after, all.items[i].before) &&
                    (before == SIZE_MAX || totals[j] < totals[before]))
                    before = j;

            for (size_t j = 0; before != SIZE_MAX && j < paths[before].count; j++)
                LIST_PUSH(&trial->arena, paths[i], paths[before].items[j]);
            LIST_PUSH(&trial->arena, paths[i], all.items[i]);
            totals[i] = all.items[i].seconds + (before == SIZE_MAX ? 0 : totals[before]);

            if (set_count(all.items[i].after) == trial->stretch->count && totals[i] < best_total) {
                best = paths[i];
                best_total = totals[i];
            }
        }
    return best;
}

/* A choice that changes something. */
typedef struct {
    StretchSelection selection;
    size_t number; /* in the findings */
    double seconds;
} Contender;

typedef LIST(Contender) Contenders;

static void enter_choice(StretchTrial *trial, TimedSteps steps, json_t *findings, Contenders *contenders) {
    Arena *lasting = &trial->run->context->arena;
    StretchChoice *choice = NEW(lasting, StretchChoice);
    StretchSelection selection = {choice, NEW_ARRAY(lasting, int, steps.count)};
    json_t *own = json_object(), *choices = json_ensure_array(findings, "choices");
    json_array_append_new(choices, own);

    bool changes = false;
    LIST_EACH (step, steps) {
        selection.forms[choice->steps.count] = step->form;
        changes |= step->form != AS_ORIGINAL;
        LIST_PUSH(lasting, choice->steps, *step->step);
        json_array_append(json_ensure_array(own, "steps"), step->findings);
    }
    if (changes)
        LIST_PUSH(&trial->arena, *contenders, (Contender){selection, json_array_size(choices) - 1});
}

/* Returns the time of the original launches. */
static double time_contenders(StretchTrial *trial, Contenders contenders, json_t *findings) {
    LiveSteps *lists = NEW_ARRAY(&trial->arena, LiveSteps, contenders.count + 1);
    for (size_t i = 0; i < contenders.count; i++)
        lists[i] = as_whole(trial, contenders.items[i].selection);
    lists[contenders.count] = as_whole(trial, (StretchSelection){0});

    const LiveTime *times = race(trial, lists, contenders.count + 1, false);
    if (!times)
        return 0;

    for (size_t i = 0; i < contenders.count; i++) {
        Contender *contender = &contenders.items[i];
        contender->seconds = times[i].seconds + holding_seconds * (double)trial->stretch->count;
        json_object_set_new(json_array_get(json_object_get(findings, "choices"), contender->number), "seconds",
                            json_real(contender->seconds));
    }
    return times[contenders.count].seconds;
}

static StretchSelection select_choice(StretchTrial *trial, json_t *findings) {
    StretchSelection best = {0};
    if (!agrees(trial, best)) {
        json_object_set_new(findings, "problem", json_text("the launches themselves give other bits each time"));
        return best;
    }

    TimedSteps all = {0};
    Contenders contenders = {0};
    LIST_EACH (choice, trial->stretch->choices) {
        TimedSteps steps = select_forms(trial, choice);
        enter_choice(trial, steps, findings, &contenders);
        LIST_EACH (step, steps)
            LIST_PUSH(&trial->arena, all, *step);
    }
    if (trial->stretch->choices.count > 1)
        enter_choice(trial, fastest_path(trial, all), findings, &contenders);

    double original_seconds = time_contenders(trial, contenders, findings);
    json_object_set_new(findings, "original_seconds", json_real(original_seconds));

    double least = (1 - least_gain) * original_seconds;
    LIST_EACH (contender, contenders)
        if ((trial->forces || contender->seconds < least) && agrees(trial, contender->selection)) {
            best = contender->selection;
            least = contender->seconds;
            json_object_set_new(findings, "chosen", json_integer((json_int_t)contender->number));
        }
    return best;
}

/* Stretches */

static LiveCase *open_case(StretchTrial *trial) {
    const Stretch *stretch = trial->stretch;
    LiveSubject subject = {.original = as_whole(trial, (StretchSelection){0}),
                           .may_be_stirred = stretch->may_be_stirred};
    LIST_EACH (number, stretch->arrays) {
        const PatternArray *planned = &trial->run->pattern->arrays.items[*number];
        LiveArray array = {planned->name,
                           app_memory((Allocation){trial->run->arrays[*number].home, planned->size_bytes}),
                           planned->float_bytes};
        LIST_EACH (sum, stretch->unordered_sums)
            array.is_unordered |= *sum == *number;
        LIST_PUSH(&trial->arena, subject.arrays, array);
    }
    return live_case_open(&trial->arena, app_device(&trial->run->launches->queue), &subject, trial->err);
}

/* Leaves memory as it found it, or fails. */
static bool measure_stretch(PatternRun *run, size_t number, json_t *findings, Error *err) {
    Error problem;
    StretchTrial trial = {.run = run,
                          .stretch = &run->pattern->stretches.items[number],
                          .forces = ledger_shared()->settings.fusion.forces,
                          .err = &problem};
    trial.live = open_case(&trial);
    trial.has_failed = !trial.live || !live_case_expect(trial.live, &problem);
    if (!trial.has_failed)
        run->selections[number] = select_choice(&trial, findings);

    if (trial.has_failed) {
        json_object_set_new(findings, "problem", json_text(problem.message));
        json_object_del(findings, "chosen");
        run->selections[number] = (StretchSelection){0};
    }

    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        run->arrays[i].is_in_spare = false;
    bool ok = !trial.live || live_case_restore(trial.live, err);
    arena_free(&trial.arena);
    return ok;
}

static bool measure_stretches(PatternRun *run, PatternMeasurement *measurement, Error *err) {
    measurement->findings = json_keep(&run->context->arena, json_pack("{s[]}", "stretches"));
    for (size_t i = 0; i < run->pattern->stretches.count; i++) {
        const Stretch *stretch = &run->pattern->stretches.items[i];
        json_t *findings = json_object();
        json_array_append_new(json_object_get(measurement->findings, "stretches"), findings);

        if (stretch->choices.count && !measure_stretch(run, i, findings, err))
            return false;
        if (!run_stretch(run, &run->launches->queue, stretch, run->selections[i], err))
            return false;
    }
    return true;
}

/* Graphs */

typedef struct {
    PatternRun *run;
    bool as_graph;
} GraphSample;

static bool enqueue_instance(void *context, size_t step, Error *err) {
    GraphSample *sample = context;
    (void)step;
    sample->as_graph = sample->as_graph && run_pattern_as_graph(sample->run);
    return sample->as_graph || run_pattern(sample->run, &sample->run->launches->queue, err);
}

/* A kernel that is not understood cannot be run twice, so graphs are timed on instances of their own, taken in turn. */
static bool sample_graph(PatternRun *run, PatternMeasurement *measurement, Error *err) {
    bool is_graphs_turn = measurement->sample_count++ % 2;
    GraphSample sample = {run, is_graphs_turn};
    double seconds;
    if (!live_time_once(app_device(&run->launches->queue), (LiveSteps){1, enqueue_instance, &sample}, &seconds, err))
        return false;

    double *least = sample.as_graph ? &measurement->graph_seconds : &measurement->direct_seconds;
    *least = *least ? fmin(*least, seconds) : seconds;
    if (!is_graphs_turn)
        return true;

    bool forces = ledger_shared()->settings.fusion.forces;
    double holding = holding_seconds * (double)run->pattern->launches.count;
    bool is_faster = measurement->sample_count >= 2 * LEAST_GRAPH_SAMPLES &&
                     measurement->graph_seconds + holding < (1 - least_gain) * measurement->direct_seconds;
    double saved_seconds = forces ? 0 : measurement->direct_seconds - measurement->graph_seconds;
    json_object_del(measurement->findings, "graph");
    if (sample.as_graph && (forces || is_faster))
        json_object_set_new(measurement->findings, "graph", json_pack("{sf}", "saved_seconds", saved_seconds));

    measurement->is_done = !sample.as_graph || measurement->sample_count == 2 * GRAPH_SAMPLES;
    return true;
}

bool measure_instance(PatternRun *run, PatternMeasurement *measurement, const char *path, Error *err) {
    if (measurement->instance_count++ < run->pattern->measured_instance || measurement->is_done)
        return run_pattern(run, &run->launches->queue, err);

    bool ok = measurement->findings ? sample_graph(run, measurement, err) : measure_stretches(run, measurement, err);
    measurement->is_done |= !run->pattern->goes_as_graph;
    return ok && json_write_file(path, measurement->findings, err);
}
