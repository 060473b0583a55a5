/* The arrays of a stretch are saved, and put back before every run. Results are compared by checksums. Young data is
 * mostly zeros and constants, on which a wrong rounding does not show, so each check also runs with stirred floats. */
#include "apply/fused/measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fuse/built/format/findings.h"
#include "fuse/set.h"

enum { SUM_BLOCKS = 512, LEAST_SAMPLES = 3, MOST_SAMPLES = 25, MOST_FORMS = 8 };

static const double enough_seconds = 0.005;
static const double unordered_tolerance = 1e-4; /* of the largest such sum */
static const double least_gain = 0.02;
static const double holding_seconds = 0.6e-6; /* what holding one launch back costs */

typedef struct {
    uint64_t checksum;
    LIST(double) unordered_sums; /* which the checksum leaves out */
} StretchResult;

typedef struct {
    Arena arena;
    PatternRun *run;
    const AppQueue *queue;
    const Stretch *stretch;
    Place *saved; /* for each of the stretch's arrays */
    Place sums;
    StretchResult expected[2]; /* with the application's data, and with stirred data */
    bool forces;
    Error *err;
    bool has_failed; /* after which nothing more is run */
} StretchTrial;

typedef struct {
    bool differs[MOST_FORMS];
    double seconds[MOST_FORMS], original_seconds;
} StepTrial;

static void keep_result(StretchTrial *trial, bool is_ok) {
    trial->has_failed |= !is_ok;
}

static const PatternArray *planned_array(const StretchTrial *trial, size_t i) {
    return &trial->run->pattern->arrays.items[trial->stretch->arrays.items[i]];
}

static Place home_of(const StretchTrial *trial, size_t i) {
    return trial->run->arrays[trial->stretch->arrays.items[i]].home;
}

static void wait_for_queue(StretchTrial *trial) {
    if (!trial->has_failed)
        keep_result(trial, queue_finish(trial->queue, trial->err));
}

static void copy(StretchTrial *trial, Place to, Place from, size_t size_bytes) {
    if (!trial->has_failed)
        keep_result(trial, trial->queue->backend->transfer(
                               &(AppTransfer){TRANSFER_COPY, *trial->queue, to, from, size_bytes}, trial->err));
}

/* One of the kernels of trial_kernels.cu, which all take the same arguments. */
static void launch_over_array(StretchTrial *trial, const char *name, size_t i, uint64_t width, uint64_t float_bytes) {
    AppKernel *kernel =
        trial->has_failed ? NULL : fusion_kernel(trial->run->context, trial->queue, TRIAL_KERNELS, name, trial->err);
    uint64_t words[] = {home_of(trial, i).address, planned_array(trial, i)->size_bytes / width, width, float_bytes, i,
                        trial->sums.address};
    AppArgument arguments[COUNT(words)];
    for (size_t j = 0; j < COUNT(words); j++)
        arguments[j] = (AppArgument){ARG_BYTES, &words[j], sizeof words[j]};

    LaunchShape shape = {{(uint32_t)MIN(words[1] / FUSED_BLOCK_THREADS + 1, SUM_BLOCKS), 1, 1},
                         {FUSED_BLOCK_THREADS, 1, 1}};
    keep_result(trial, kernel && trial->queue->backend->launch(
                                     &(AppLaunch){*trial->queue, kernel, shape, arguments, COUNT(words)}, trial->err));
}

static void restore(StretchTrial *trial, bool stirs) {
    for (size_t i = 0; i < trial->stretch->arrays.count; i++) {
        size_t float_bytes = planned_array(trial, i)->float_bytes;
        copy(trial, home_of(trial, i), trial->saved[i], planned_array(trial, i)->size_bytes);
        if (stirs && float_bytes)
            launch_over_array(trial, "lathe_stir", i, float_bytes, float_bytes);
    }
    wait_for_queue(trial);
}

static bool is_unordered_sum(const StretchTrial *trial, size_t i) {
    LIST_EACH (array, trial->stretch->unordered_sums)
        if (*array == trial->stretch->arrays.items[i])
            return true;
    return false;
}

static void read_unordered_sums(StretchTrial *trial, size_t i, StretchResult *result) {
    const PatternArray *array = planned_array(trial, i);
    void *elements = must_allocate(array->size_bytes);
    keep_result(trial, !trial->has_failed && trial->queue->backend->read(trial->queue, home_of(trial, i), elements,
                                                                         array->size_bytes, trial->err));

    bool is_double = array->float_bytes == sizeof(double);
    for (size_t at = 0; at < array->size_bytes / (is_double ? sizeof(double) : sizeof(float)); at++)
        LIST_PUSH(&trial->arena, result->unordered_sums,
                  is_double ? ((double *)elements)[at] : ((float *)elements)[at]);
    free(elements);
}

/* Stirring may bring about NaNs that the application never has, and their signs and payloads do not count. */
static uint64_t checksum(StretchTrial *trial, bool is_stirred) {
    enum { SUM_COUNT = SUM_BLOCKS * FUSED_BLOCK_THREADS };
    const AppBackend *backend = trial->queue->backend;
    AppTransfer zeros = {TRANSFER_FILL, *trial->queue, trial->sums, .size_bytes = SUM_COUNT * sizeof(uint64_t),
                         .width = 4};
    keep_result(trial, !trial->has_failed && backend->transfer(&zeros, trial->err));

    for (size_t i = 0; i < trial->stretch->arrays.count; i++) {
        const PatternArray *array = planned_array(trial, i);
        uint64_t alignment = home_of(trial, i).address | array->size_bytes | sizeof(uint64_t);
        size_t float_bytes = is_stirred ? array->float_bytes : 0;
        if (!is_unordered_sum(trial, i))
            launch_over_array(trial, "lathe_sum", i, float_bytes ? float_bytes : alignment & -alignment, float_bytes);
    }
    wait_for_queue(trial);

    uint64_t *sums = must_allocate(zeros.size_bytes), sum = 0;
    keep_result(trial,
                !trial->has_failed && backend->read(trial->queue, trial->sums, sums, zeros.size_bytes, trial->err));
    for (size_t i = 0; i < SUM_COUNT; i++)
        sum += sums[i];
    free(sums);
    return sum;
}

static StretchResult result_of(StretchTrial *trial, StretchSelection selection, bool stirs) {
    restore(trial, stirs);
    keep_result(trial,
                !trial->has_failed && run_stretch(trial->run, trial->queue, trial->stretch, selection, trial->err));

    StretchResult result = {checksum(trial, stirs)};
    for (size_t i = 0; i < trial->stretch->arrays.count; i++)
        if (is_unordered_sum(trial, i))
            read_unordered_sums(trial, i, &result);
    return result;
}

static bool results_agree(const StretchResult *expected, StretchResult found) {
    double largest = 0;
    LIST_EACH (sum, expected->unordered_sums)
        largest = isfinite(*sum) ? fmax(largest, fabs(*sum)) : largest;

    for (size_t i = 0; i < found.unordered_sums.count; i++) {
        double a = expected->unordered_sums.items[i], b = found.unordered_sums.items[i];
        bool is_same = a == b || (isnan(a) && isnan(b));
        if (!is_same && !(fabs(a - b) <= unordered_tolerance * largest))
            return false;
    }
    return found.checksum == expected->checksum;
}

static bool agrees(StretchTrial *trial, StretchSelection selection) {
    for (int stirs = trial->stretch->may_be_stirred; stirs >= 0; stirs--)
        if (!results_agree(&trial->expected[stirs], result_of(trial, selection, stirs)))
            return false;
    return true;
}

/* Choices */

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

static bool needs_sample(int count, double start_seconds) {
    return count < LEAST_SAMPLES || (count < MOST_SAMPLES && clock_seconds() - start_seconds < enough_seconds);
}

/* Each step by itself, but in its place, so that it finds its own data and caches. */
static void time_steps(StretchTrial *trial, const StretchChoice *choice, int form, StepTrial *steps) {
    StretchSelection selection = with_form(trial, choice, form, NULL);
    for (size_t i = 0; i < choice->steps.count; i++)
        if (form != AS_ORIGINAL && steps[i].differs[form])
            selection.forms[i] = AS_ORIGINAL;

    double start_seconds = clock_seconds();
    for (int sample = 0; needs_sample(sample, start_seconds); sample++) {
        restore(trial, false);
        for (size_t i = 0; i < choice->steps.count && !trial->has_failed; i++) {
            double before = clock_seconds();
            keep_result(trial, run_step(trial->run, trial->queue, &choice->steps.items[i], selection.forms[i], true,
                                        trial->err));
            wait_for_queue(trial);

            double *least = form == AS_ORIGINAL ? &steps[i].original_seconds : &steps[i].seconds[form];
            if (selection.forms[i] == form && (!*least || clock_seconds() - before < *least))
                *least = clock_seconds() - before;
        }
        keep_result(trial, !trial->has_failed && bring_arrays_home(trial->run, trial->queue, trial->err));
    }
}

/* Other work on the machine only ever adds to a time. */
static double least_of(const double *values, size_t count) {
    double least = INFINITY;
    for (size_t i = 0; i < count; i++)
        least = fmin(least, values[i]);
    return least;
}

/* With no choice, as the application runs it: with its waits, and holding nothing back. */
static double time_stretch(StretchTrial *trial, StretchSelection selection) {
    PatternRun *run = trial->run;
    const Stretch *stretch = trial->stretch;
    double seconds[MOST_SAMPLES], start_seconds = clock_seconds();
    int count = 0;
    for (; count < 2 * LEAST_SAMPLES || needs_sample(count, start_seconds); count++) {
        restore(trial, false);
        double before = clock_seconds();
        if (selection.choice && run->has_read_tables) {
            run->context->memory_epoch++;
            pattern_bind(run, run->launches, run->pattern->launches.count);
        }

        if (!trial->has_failed && selection.choice)
            keep_result(trial, run_stretch(run, trial->queue, stretch, selection, trial->err));
        else if (!trial->has_failed)
            keep_result(trial, run_originals(run, trial->queue, stretch->first, stretch->count, true, trial->err));
        wait_for_queue(trial);
        seconds[count] = clock_seconds() - before;
    }
    return least_of(seconds, (size_t)count) + (selection.choice ? holding_seconds * (double)stretch->count : 0);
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
    for (int form = AS_ORIGINAL; !trial->forces && form < count_forms(choice); form++)
        time_steps(trial, choice, form, steps);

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

/* Takes the steps if they are faster than `*least` and give the same bits. */
static void consider(StretchTrial *trial, TimedSteps steps, json_t *findings, double *least, StretchSelection *best) {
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
    if (!changes)
        return;

    double seconds = trial->forces ? 0 : time_stretch(trial, selection);
    json_object_set_new(own, "seconds", json_real(seconds));
    if ((trial->forces || seconds < *least) && agrees(trial, selection)) {
        *best = selection;
        *least = seconds;
        json_object_set_new(findings, "chosen", json_integer((json_int_t)json_array_size(choices) - 1));
    }
}

static StretchSelection select_choice(StretchTrial *trial, json_t *findings) {
    StretchSelection original = {0}, best = {0};
    for (int stirs = 0; stirs <= trial->stretch->may_be_stirred; stirs++)
        trial->expected[stirs] = result_of(trial, original, stirs);
    if (!agrees(trial, original)) {
        json_object_set_new(findings, "problem", json_text("the launches themselves give other bits each time"));
        return original;
    }

    double original_seconds = trial->forces ? 0 : time_stretch(trial, original);
    double least = (1 - least_gain) * original_seconds;
    TimedSteps all = {0};
    LIST_EACH (choice, trial->stretch->choices) {
        TimedSteps steps = select_forms(trial, choice);
        consider(trial, steps, findings, &least, &best);
        LIST_EACH (step, steps)
            LIST_PUSH(&trial->arena, all, *step);
    }
    if (trial->stretch->choices.count > 1)
        consider(trial, fastest_path(trial, all), findings, &least, &best);

    /* The machine may have been busier when the launches were first timed. */
    if (!trial->forces)
        original_seconds = fmin(original_seconds, time_stretch(trial, original));
    json_object_set_new(findings, "original_seconds", json_real(original_seconds));
    if (trial->forces || least < (1 - least_gain) * original_seconds)
        return best;

    json_object_del(findings, "chosen");
    return original;
}

/* Stretches */

static bool save_arrays(StretchTrial *trial) {
    const AppBackend *backend = trial->queue->backend;
    trial->saved = NEW_ARRAY(&trial->arena, Place, trial->stretch->arrays.count + 1);
    keep_result(trial, backend->wait(trial->queue, trial->err) &&
                           backend->allocate(trial->queue, sizeof(uint64_t) * SUM_BLOCKS * FUSED_BLOCK_THREADS,
                                             &trial->sums, trial->err));

    for (size_t i = 0; i < trial->stretch->arrays.count && !trial->has_failed; i++) {
        keep_result(trial,
                    backend->allocate(trial->queue, planned_array(trial, i)->size_bytes, &trial->saved[i], trial->err));
        copy(trial, trial->saved[i], home_of(trial, i), planned_array(trial, i)->size_bytes);
    }
    return !trial->has_failed;
}

static void release_arrays(StretchTrial *trial) {
    const AppBackend *backend = trial->queue->backend;
    for (size_t i = 0; i < trial->stretch->arrays.count; i++)
        if (trial->saved[i].address)
            backend->release(trial->queue, (Allocation){trial->saved[i], planned_array(trial, i)->size_bytes});
    if (trial->sums.address)
        backend->release(trial->queue, (Allocation){trial->sums, sizeof(uint64_t) * SUM_BLOCKS * FUSED_BLOCK_THREADS});
}

/* Leaves memory as it found it. */
static json_t *measure_stretch(PatternRun *run, size_t number) {
    Error err;
    StretchTrial trial = {.run = run,
                          &run->launches->queue,
                          &run->pattern->stretches.items[number],
                          .forces = ledger_shared()->settings.fusion.forces,
                          &err};
    json_t *findings = json_object();
    bool is_saved = save_arrays(&trial);
    if (is_saved)
        run->selections[number] = select_choice(&trial, findings);

    if (trial.has_failed) {
        json_object_set_new(findings, "problem", json_text(err.message));
        json_object_del(findings, "chosen");
        run->selections[number] = (StretchSelection){0};
    }

    trial.has_failed = false;
    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        run->arrays[i].is_in_spare = false;
    if (is_saved)
        restore(&trial, false);
    release_arrays(&trial);
    arena_free(&trial.arena);
    return findings;
}

static bool measure_stretches(PatternRun *run, PatternMeasurement *measurement, Error *err) {
    measurement->findings = json_keep(&run->context->arena, json_pack("{s[]}", "stretches"));
    for (size_t i = 0; i < run->pattern->stretches.count; i++) {
        const Stretch *stretch = &run->pattern->stretches.items[i];
        json_array_append_new(json_object_get(measurement->findings, "stretches"),
                              stretch->choices.count ? measure_stretch(run, i) : json_object());
        if (!run_stretch(run, &run->launches->queue, stretch, run->selections[i], err))
            return false;
    }
    return true;
}

/* A kernel that is not understood cannot be run twice, so graphs are timed on instances of their own, taken in turn. */
static bool sample_graph(PatternRun *run, PatternMeasurement *measurement, Error *err) {
    const AppQueue *queue = &run->launches->queue;
    size_t sample = measurement->sample_count / 2;
    bool as_graph = measurement->sample_count++ % 2;
    if (!queue_finish(queue, err))
        return false;

    double before = clock_seconds();
    bool went_as_graph = as_graph && run_pattern_as_graph(run);
    if ((!went_as_graph && !run_pattern(run, queue, err)) || !queue_finish(queue, err))
        return false;
    measurement->seconds[as_graph][sample] = as_graph && !went_as_graph ? INFINITY : clock_seconds() - before;
    if (!as_graph)
        return true;

    bool forces = ledger_shared()->settings.fusion.forces;
    double direct_seconds = least_of(measurement->seconds[0], sample + 1),
           graph_seconds = least_of(measurement->seconds[1], sample + 1);
    double holding = holding_seconds * (double)run->pattern->launches.count;
    json_object_del(measurement->findings, "graph");
    if (went_as_graph &&
        (forces || (sample >= LEAST_SAMPLES && graph_seconds + holding < (1 - least_gain) * direct_seconds)))
        json_object_set_new(measurement->findings, "graph",
                            json_pack("{sf}", "saved_seconds", forces ? 0 : direct_seconds - graph_seconds));
    measurement->is_done = !went_as_graph || sample + 1 == GRAPH_SAMPLES;
    return true;
}

bool measure_instance(PatternRun *run, PatternMeasurement *measurement, const char *path, Error *err) {
    if (measurement->instance_count++ < run->pattern->measured_instance || measurement->is_done)
        return run_pattern(run, &run->launches->queue, err);

    bool ok = measurement->findings ? sample_graph(run, measurement, err) : measure_stretches(run, measurement, err);
    measurement->is_done |= !run->pattern->goes_as_graph;
    return ok && json_write_file(path, measurement->findings, err);
}
