#include "worker/samples.h"

#include <stdlib.h>

#include "device/model.h"
#include "worker/launch.h"

bool job_clear_cache(Job *job, Error *err) {
    DeviceState *state = job->device_state;
    if (!job->plan.settings.is_cold)
        return true;

    size_t size_bytes = device_flush_bytes(&job->device);
    if (!state->flush.size_bytes && !ON_DEVICE(state, allocate, size_bytes, &state->flush, err))
        return error_context(err, "clearing the cache (--cache warm does without)");
    return span_fill((MemorySpan){state, state->flush, 0, size_bytes}, 0, err);
}

static int compare_starts(const void *a, const void *b) {
    uint64_t first = ((const Interval *)a)->start_ns, second = ((const Interval *)b)->start_ns;
    return (first > second) - (first < second);
}

/* Adds each step's time and the idle time before it, as means over the passes. The intervals are sorted by start. */
static void record_steps(Job *job, Arena *scratch, const Timeline *timeline) {
    size_t step_count = job->plan.steps.count;
    double *busy_ns = NEW_ARRAY(scratch, double, step_count), *gap_ns = NEW_ARRAY(scratch, double, step_count);
    uint64_t busy_until_ns = timeline->intervals.items[0].start_ns;
    LIST_EACH (interval, timeline->intervals) {
        size_t step = MIN(interval->step, step_count - 1);
        busy_ns[step] += (double)(interval->end_ns - interval->start_ns);
        if (interval->start_ns > busy_until_ns)
            gap_ns[step] += (double)(interval->start_ns - busy_until_ns);
        busy_until_ns = MAX(busy_until_ns, interval->end_ns);
    }

    if (!job->step_samples)
        job->step_samples = NEW_ARRAY(&job->arena, StepSamples, step_count);
    double pass_count = (double)job->plan.settings.repeat;
    for (size_t step = 0; step < step_count; step++) {
        LIST_PUSH(&job->arena, job->step_samples[step].busy_ns, busy_ns[step] / pass_count);
        LIST_PUSH(&job->arena, job->step_samples[step].gap_ns, gap_ns[step] / pass_count);
    }
}

/* From the first start to the last end. */
static double span_ns(const Timeline *timeline) {
    uint64_t start_ns = UINT64_MAX, end_ns = 0;
    LIST_EACH (interval, timeline->intervals) {
        start_ns = MIN(start_ns, interval->start_ns);
        end_ns = MAX(end_ns, interval->end_ns);
    }
    return end_ns > start_ns ? (double)(end_ns - start_ns) : 0;
}

static void record(Job *job, Arena *scratch, Timeline *timeline) {
    qsort(timeline->intervals.items, timeline->intervals.count, sizeof(Interval), compare_starts);
    job->timing_method = timeline->method;
    LIST_PUSH(&job->arena, job->samples, span_ns(timeline));

    /* The host's clock sees only the whole span. */
    bool has_parts = job->plan.steps.count > 1 || job->plan.settings.repeat > 1;
    if (has_parts && !equal(timeline->method, "host-clock"))
        record_steps(job, scratch, timeline);
}

bool job_sample_on_device(Job *job, Error *err) {
    Arena scratch = {0};
    Timeline timeline = {0};
    bool ok = job_launch(job, &scratch, &timeline, err);
    if (ok && !timeline.intervals.count)
        ok = fail(err, STATUS_LAUNCH_FAILED, "nothing ran on the device, so there is nothing to time");

    if (ok)
        record(job, &scratch, &timeline);
    arena_free(&scratch);
    return ok;
}

bool job_time_one_launch(Job *job, double *elapsed_ns, Error *err) {
    Arena scratch = {0};
    Timeline timeline = {0};
    bool ok = job_launch(job, &scratch, &timeline, err);
    *elapsed_ns = span_ns(&timeline);
    arena_free(&scratch);
    return ok;
}

bool job_sample_on_host(Job *job, Error *err) {
    double elapsed_ns;
    if (!job_launch_for_latency(job, &elapsed_ns, err))
        return false;

    LIST_PUSH(&job->arena, job->samples, elapsed_ns);
    job->timing_method = "host-clock";
    return true;
}

void job_drop_latest_sample(Job *job) {
    job->samples.count--;
    job->throttled_count++;

    for (size_t step = 0; job->step_samples && step < job->plan.steps.count; step++) {
        StepSamples *samples = &job->step_samples[step];
        samples->busy_ns.count = samples->gap_ns.count = MIN(samples->busy_ns.count, job->samples.count);
    }
}

void job_forget_samples(Job *job) {
    job->samples.count = 0;
    job->throttled_count = 0;
    job->step_samples = NULL;
}

static void publish_steps(Job *job) {
    for (size_t step = 0; job->step_samples && step < job->plan.steps.count; step++) {
        const StepSamples *samples = &job->step_samples[step];
        if (!samples->busy_ns.count)
            continue;

        json_t *row = json_array_get(json_object_get(job->result, "launches"), step);
        json_object_set_new(row, "median_ns", json_real(samples_quantile(samples->busy_ns, 0.5)));
        json_object_set_new(row, "gap_ns", json_real(samples_quantile(samples->gap_ns, 0.5)));
    }
}

static void add_rate(json_t *time, const char *key, double amount, double median_ns) {
    if (amount >= 0 && isfinite(amount))
        json_object_set_new(time, key, json_real(amount * 1e9 / fmax(median_ns, 1)));
}

void job_publish_time(Job *job, bool is_stable) {
    const Settings *settings = &job->plan.settings;
    bool has_failed = result_status(job->result) != STATUS_OK;
    json_object_del(job->result, "time");
    if (!job->samples.count || (has_failed && !job->options.time_anyway))
        return;

    double median_ns = samples_quantile(job->samples, 0.5);
    json_t *time = json_pack("{ss sf sf sf sf ss sb si}", "method", job->timing_method, "median_ns", median_ns,
                             "min_ns", samples_quantile(job->samples, 0), "max_ns", samples_quantile(job->samples, 1),
                             "spread", samples_spread(job->samples), "cache", settings->is_cold ? "cold" : "warm",
                             "stable", is_stable, "throttled_samples", job->throttled_count);
    add_rate(time, "flops_per_second", settings->flops, median_ns);
    add_rate(time, "bytes_per_second", settings->bytes, median_ns);
    if (has_failed)
        json_object_set_new(time, "failed_checks", json_true());

    LIST_EACH (sample, job->samples)
        json_array_append_new(json_ensure_array(time, "samples_ns"), json_integer((json_int_t)*sample));
    json_object_set_new(job->result, "time", time);
    publish_steps(job);
}
