/* One size of a suite. Every kernel passes every data set before any is timed, and then all are timed in turn, on the
 * same buffers, so that a drift in the clock touches them alike. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/bench.h"
#include "result/statistics.h"
#include "runner/peaks.h"

enum { LEAST_ROUNDS = 7 };

static const TimingPlan burst_plan = {.least_samples = LEAST_ROUNDS, .most_seconds = 0.15};
static const TimingPlan sustained_plan = {.samples = 3, .load_seconds = 0.4, .fresh = true};
static const TimingPlan latency_plan = {
    .least_samples = LEAST_ROUNDS, .most_seconds = 0.05, .latency = true, .fresh = true};

/* A kernel at this size. */
typedef struct {
    const SuiteKernel *kernel;
    json_t *run;  /* its entry in the report */
    Trial *trial; /* on the data set in hand */
} BenchContender;

typedef struct {
    Bench *bench;
    const Size *size;
    json_t *entry;
    LIST(BenchContender) kernels;
} SizeRun;

static bool is_ok(const json_t *run) {
    return equal(json_get_string(run, "status"), status_name(STATUS_OK));
}

static void mark_unmeasured(json_t *run, const char *status, const char *reason) {
    static const char *const figures[] = {"median_ns", "spread",  "flops_per_second", "bytes_per_second", "of_baseline",
                                          "is_tied",   "of_peak", "sustained_ns",     "latency_ns"};
    json_object_set_new(run, "status", json_string(status));
    json_object_set_new(run, "reason", json_text(reason));

    for (size_t i = 0; i < COUNT(figures); i++)
        json_object_del(run, figures[i]);
}

static double entry_volume(const json_t *entry) {
    double volume = 1;
    const char *name;
    json_t *extent;
    json_object_foreach (json_object_get(entry, "size"), name, extent)
        volume *= json_number_value(extent);
    return volume;
}

/* Scales the kernel's time at the largest size so far by the product of the dimensions. Without one it gives 0. */
static double predict_seconds(const SizeRun *size_run, size_t position) {
    double seconds = 0, largest = 0, volume = entry_volume(size_run->entry);
    const json_t *entry;
    size_t i;
    json_array_foreach (json_object_get(size_run->bench->report, "sizes"), i, entry) {
        const json_t *run = json_array_get(json_object_get(entry, "kernels"), position);
        if (entry_volume(entry) > largest && json_get_number(run, "median_ns") > 0) {
            largest = entry_volume(entry);
            seconds = json_get_number(run, "median_ns") * 1e-9 * volume / largest;
        }
    }
    return volume > largest ? seconds : 0;
}

static void add_kernel(Arena *arena, SizeRun *size_run, const SuiteKernel *kernel) {
    const BenchSettings *settings = &size_run->bench->settings;
    json_t *tuned = tuned_find(settings->tuned, (TunedKey){kernel, &size_run->bench->device, size_run->size});
    json_t *run = json_pack("{sI ss ss ss* sO*}", "index", (json_int_t)kernel->index, "name", kernel->name, "status",
                            status_name(STATUS_OK), "arithmetic", kernel->arithmetic, "tuned", tuned);

    double seconds = predict_seconds(size_run, size_run->kernels.count);
    if (settings->limit_seconds > 0 && seconds > settings->limit_seconds)
        mark_unmeasured(run, "skipped",
                        arena_format(arena, "a launch would take about %s, which is over the time limit",
                                     format_duration(arena, seconds * 1e9)));

    json_array_append_new(json_object_get(size_run->entry, "kernels"), run);
    LIST_PUSH(arena, size_run->kernels, (BenchContender){kernel, run});
}

/* Returns whether the contender is still in. */
static bool record_outcome(Arena *arena, const SizeRun *size_run, const BenchContender *contender,
                           const DataSet *data) {
    const json_t *result = contender->trial->result;
    const char *unmet = json_get_string(result, "unmet"), *problem = result_problem(result);
    Status status = result_status(result);
    if (status == STATUS_OK)
        return true;

    if (unmet) {
        const char *needs = contender->kernel->needs;
        mark_unmeasured(contender->run, "skipped", needs ? needs : arena_format(arena, "needs %s", unmet));
        return false;
    }

    if (status == STATUS_CHECK_FAILED && data->place)
        problem = arena_format(arena, "on the data set '%s': %s", data->name, problem);
    mark_unmeasured(contender->run, status_name(status), problem);
    json_object_set_new(contender->run, "result", json_deep_copy(result));
    if (is_ok(size_run->bench->report))
        json_object_set_new(size_run->bench->report, "status", json_string(status_name(status)));
    return false;
}

/* A checker gives its error in a note, and a reference in `accuracy`. Other notes, such as a library's name, are kept.
 */
static void record_accuracy(Arena *arena, const BenchContender *contender, const DataSet *data) {
    static const char prefix[] = "relative error ";
    json_t *result = contender->trial->result, *notes = json_array(), *buffer;
    Strings written = json_to_strings(arena, json_object_get(result, "notes"));

    double error = NAN;
    const char *name;
    json_object_foreach (json_object_get(result, "accuracy"), name, buffer)
        error = fmax(error, json_get_number(buffer, "relative_error"));
    LIST_EACH (note, written) {
        if (starts_with(*note, prefix))
            error = fmax(error, strtod(*note + strlen(prefix), NULL));
        else
            json_array_append_new(notes, json_text(*note));
    }

    if (!json_array_size(json_object_get(result, "checked_against")))
        json_array_append_new(notes, json_string("values not checked"));
    json_object_set_new(contender->run, "notes", notes);
    json_object_set_new(json_ensure_object(contender->run, "errors"), data->name,
                        isfinite(error) ? json_real(error) : json_null());
}

static const BenchContender *find_baseline(const SizeRun *size_run) {
    LIST_EACH (contender, size_run->kernels)
        if (contender->kernel == size_run->bench->settings.suite->baseline && is_ok(contender->run))
            return contender;
    return NULL;
}

/* A trial holds a copy of its outputs, so one that is neither timed nor compared with is released at once. */
static void check_kernel(Arena *arena, SizeRun *size_run, BenchContender *contender, const DataSet *data) {
    const BenchSettings *settings = &size_run->bench->settings;
    if (!is_ok(contender->run))
        return;

    bench_tell(&size_run->bench->settings, "size %s: checking %s", size_run->size->label, contender->kernel->name);
    Case subject =
        bench_case(arena, settings, data, (TunedKey){contender->kernel, &size_run->bench->device, size_run->size});
    const BenchContender *baseline = find_baseline(size_run);
    bool is_kept = baseline == contender || (data == settings->data.items && !settings->check_only);

    Arena brief = {0};
    contender->trial = trial_prepare(is_kept ? arena : &brief, size_run->bench->runner, &subject, NULL);

    /* Where the suite does not say what is right, the baseline's outputs do. */
    bool needs_baseline = baseline && baseline != contender && !case_has_answers(&subject);
    trial_check(contender->trial, needs_baseline ? baseline->trial : NULL);
    if (record_outcome(arena, size_run, contender, data))
        record_accuracy(arena, contender, data);

    json_object_set_new(contender->run, "result", json_deep_copy(contender->trial->result));
    if (!is_kept)
        contender->trial = NULL;
    arena_free(&brief);
}

static void check_all(Arena *arena, SizeRun *size_run, const DataSet *data) {
    for (int baseline_turn = 1; baseline_turn >= 0; baseline_turn--)
        LIST_EACH (contender, size_run->kernels)
            if ((contender->kernel == size_run->bench->settings.suite->baseline) == baseline_turn)
                check_kernel(arena, size_run, contender, data);
}

/* Stores each median under `key`. */
static void time_all(Arena *arena, SizeRun *size_run, const TimingPlan *plan, const char *key) {
    LIST(Trial *) trials = {0};
    LIST_EACH (contender, size_run->kernels)
        if (is_ok(contender->run))
            LIST_PUSH(arena, trials, contender->trial);
    if (!trials.count)
        return;

    bench_tell(&size_run->bench->settings, "size %s: timing %zu kernels", size_run->size->label, trials.count);
    trials_time(trials.items, trials.count, plan);
    LIST_EACH (contender, size_run->kernels)
        if (is_ok(contender->run) && record_outcome(arena, size_run, contender, size_run->bench->settings.data.items))
            json_object_set_new(contender->run, key, json_real(result_median_ns(contender->trial->result)));
}

static void record_rates(Arena *arena, const SizeRun *size_run, const BenchContender *contender) {
    static const char *const rates[] = {"flops_per_second", "bytes_per_second"};
    const json_t *result = contender->trial->result, *time = json_object_get(result, "time");
    json_t *run = contender->run;
    json_object_set(run, "spread", json_object_get(time, "spread"));
    for (size_t i = 0; i < COUNT(rates); i++)
        json_object_set(run, rates[i], json_object_get(time, rates[i]));

    /* A rate above its peak has met some other limit, so it gets no share. */
    Error unmeasured;
    runner_add_peaks(size_run->bench->runner, contender->trial->result, &unmeasured);
    const char *key = rates[size_run->bench->settings.suite->counts_bytes];
    double rate = json_get_number(time, key), peak = json_get_number(json_object_get(result, "peak"), key);
    json_object_set(run, "peak", json_object_get(result, "peak"));
    if (rate > 0 && rate <= peak)
        json_object_set_new(run, "of_peak", json_real(rate / peak));

    const BenchContender *baseline = find_baseline(size_run);
    if (!baseline || json_get_number(run, "median_ns") <= 0)
        return;

    Samples own = result_samples(arena, result), others = result_samples(arena, baseline->trial->result);
    Estimate ratio = samples_ratio(own, others, own.count == others.count);
    double share = json_get_number(baseline->run, "median_ns") / json_get_number(run, "median_ns");
    bool is_inside_spread = fabs(share - 1) <= MAX(samples_spread(own), samples_spread(others));
    json_object_set_new(run, "of_baseline", json_real(share));
    if (baseline != contender && is_inside_spread && ratio.low <= 1 && ratio.high >= 1)
        json_object_set_new(run, "is_tied", json_true());
}

static void measure(Arena *arena, SizeRun *size_run) {
    const BenchSettings *settings = &size_run->bench->settings;

    time_all(arena, size_run, &burst_plan, "median_ns");
    LIST_EACH (contender, size_run->kernels)
        if (is_ok(contender->run)) {
            record_rates(arena, size_run, contender);
            json_object_set_new(contender->run, "result", json_deep_copy(contender->trial->result));
        }

    if (settings->latency)
        time_all(arena, size_run, &latency_plan, "latency_ns");
    if (settings->sustained)
        time_all(arena, size_run, &sustained_plan, "sustained_ns");
}

json_t *bench_new_entry(const Bench *bench, const Size *size) {
    const BenchSettings *settings = &bench->settings;
    json_t *entry = json_keep(bench->arena, json_pack("{ss s{} ss s[]}", "label", size->label, "size", "data",
                                                      settings->data.items[0].name, "kernels"));
    for (size_t i = 0; i < settings->suite->dimensions.count; i++)
        json_object_set_new(json_object_get(entry, "size"), settings->suite->dimensions.items[i],
                            json_integer((json_int_t)size->extents[i]));
    return entry;
}

json_t *bench_run_size(Bench *bench, const Size *size, Error *err) {
    const BenchSettings *settings = &bench->settings;
    SizeRun size_run = {bench, size, bench_new_entry(bench, size)};
    LIST_EACH (kernel, settings->kernels)
        add_kernel(bench->arena, &size_run, *kernel);

    /* Backwards, so that the timed set comes last and only one set is on the device at a time. */
    for (size_t i = settings->data.count; i-- > 0;) {
        bool applies = true;
        if (i > 0 && !data_applies(settings->suite, &settings->data.items[i], size, &applies, err))
            return NULL;

        Arena arena = {0};
        if (applies)
            check_all(&arena, &size_run, &settings->data.items[i]);
        if (i == 0 && !settings->check_only)
            measure(&arena, &size_run);
        arena_free(&arena);
    }

    json_array_append(json_object_get(bench->report, "sizes"), size_run.entry);
    return size_run.entry;
}
