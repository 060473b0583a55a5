/* Takes samples. Restoring the buffers and clearing the cache come before each one, outside the timed span. Several
 * jobs take turns in an order that changes from round to round, so that neither drift nor position favours one. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/clock.h"
#include "worker/job.h"

enum { MOST_ADAPTIVE_SAMPLES = 2000, MOST_SAMPLES = 1000000, LEAST_SLOW_SAMPLES = 3, LEAST_SETTLED_SAMPLES = 10 };
#define WARM_UP_SECONDS 0.025
#define DEFAULT_CACHE_BYTES ((uint64_t)48 << 20)

/* A GPU's lock serves all users of the machine. */
int lock_device(const DeviceInfo *device, bool for_timing) {
    Arena arena = {0};
    Hash identity = {0};
    Error ignored;
    hash_add_string(&identity, device->identity);
    const char *directory = device->is_gpu ? "/tmp" : cache_directory(&arena);
    make_directories(directory, &ignored);
    const char *path = arena_format(&arena, "%s/.lathe-timing-%.16s.lock", directory, hash_hex(&arena, identity));
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 && (descriptor = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0444)) >= 0)
        fchmod(descriptor, 0444);
    arena_free(&arena);
    flock(descriptor, for_timing ? LOCK_EX : LOCK_SH);
    return descriptor;
}

static bool wants_cold_cache(Job *job, bool *is_cold, Error *err) {
    const char *cache = case_text(&job->subject, "cache");
    *is_cold = cache ? equal(cache, "cold") : job->device.is_gpu && !job->options.like_peer;
    return !cache || *is_cold || equal(cache, "warm") ||
           fail(err, STATUS_BAD_INPUT, "expected cold or warm, not '%s'", cache) ||
           case_blame(&job->subject, "cache", err);
}

static bool clear_cache(Job *job, Error *err) {
    DeviceState *device_state = job->device_state;
    bool is_cold;
    if (!wants_cold_cache(job, &is_cold, err))
        return false;
    if (!is_cold)
        return true;
    /* OpenCL drivers for GPUs report a smaller cache than the last level. */
    uint64_t cache_bytes = job->device.route == ROUTE_CUDA || !job->device.is_gpu ? job->device.l2_bytes
                                                                                  : MAX(job->device.l2_bytes, 64 << 20);
    size_t size_bytes = ROUND_UP(2 * (cache_bytes ? cache_bytes : DEFAULT_CACHE_BYTES), 4096);
    if (!device_state->flush.size_bytes && !ON_DEVICE(device_state, allocate, size_bytes, &device_state->flush, err))
        return error_context(err, "clearing the cache (--cache warm does without)");
    return span_fill((MemorySpan){device_state, device_state->flush, 0, size_bytes}, 0, err);
}

static void record(Job *job, const Timeline *timeline) {
    uint64_t start_ns = UINT64_MAX, end_ns = 0;
    size_t launch_count = job->code.launches.count;
    LIST_EACH (interval, timeline->intervals) {
        start_ns = MIN(start_ns, interval->start_ns);
        end_ns = MAX(end_ns, interval->end_ns);
    }
    job->timing_method = timeline->method;
    LIST_PUSH(&job->arena, job->samples, (double)(end_ns - MIN(start_ns, end_ns)));
    if (launch_count * job->repeat < 2 || timeline->intervals.count != launch_count * job->repeat)
        return;
    job->launch_samples = job->launch_samples ? job->launch_samples : NEW_ARRAY(&job->arena, Samples, launch_count);
    for (size_t launch = 0; launch < launch_count; launch++) {
        double total_ns = 0;
        for (size_t i = launch; i < timeline->intervals.count; i += launch_count)
            total_ns += (double)(timeline->intervals.items[i].end_ns - timeline->intervals.items[i].start_ns);
        LIST_PUSH(&job->arena, job->launch_samples[launch], total_ns / (double)job->repeat);
    }
}

static bool sample_on_device(Job *job, Error *err) {
    Arena arena = {0};
    Timeline timeline = {0};
    bool ok = job_launch(job, &arena, &timeline, err) &&
              (timeline.intervals.count ||
               fail(err, STATUS_LAUNCH_FAILED, "nothing ran on the device, so there is nothing to time"));
    if (ok)
        record(job, &timeline);
    arena_free(&arena);
    return ok;
}

static bool sample_on_host(Job *job, Error *err) {
    engine_announce(job->engine, job, STAGE_LAUNCH, job->timeout_seconds);
    bool ok = job_wait(job, err);
    double start_seconds = clock_seconds();
    ok = ok && job_enqueue(job, err) && job_wait(job, err);
    LIST_PUSH(&job->arena, job->samples, round((clock_seconds() - start_seconds) * 1e9));
    job->timing_method = "host-clock";
    engine_announce(job->engine, job, STAGE_OTHER, 0);
    return ok;
}

static bool restore(Job *job, Error *err) {
    return job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err);
}

static bool keep_busy(Job *job, double seconds, Error *err) {
    for (double end = clock_seconds() + seconds; clock_seconds() < end;)
        if (!restore(job, err) || !job_launch(job, NULL, NULL, err))
            return false;
    return true;
}

static bool take_sample(Job *job, const TimingPlan *plan, Error *err) {
    return keep_busy(job, plan->load_seconds, err) && restore(job, err) && clear_cache(job, err) &&
           (plan->latency ? sample_on_host(job, err) : sample_on_device(job, err));
}

static bool publish(Job *job, bool is_stable, Error *err) {
    Status status = result_status(job->result);
    bool is_cold;
    json_object_del(job->result, "time");
    if (!job->samples.count || (status != STATUS_OK && !job->options.time_anyway))
        return true;
    if (!wants_cold_cache(job, &is_cold, err))
        return false;
    json_t *samples = json_array();
    LIST_EACH (sample, job->samples)
        json_array_append_new(samples, json_integer((json_int_t)*sample));
    double median_ns = samples_quantile(job->samples, 0.5);
    json_t *time = json_pack("{ss sf sf sf sf ss sb si}", "method", job->timing_method, "median_ns", median_ns,
                             "min_ns", samples_quantile(job->samples, 0), "max_ns", samples_quantile(job->samples, 1),
                             "spread", samples_spread(job->samples), "cache", is_cold ? "cold" : "warm", "stable",
                             is_stable, "throttled_samples", job->throttled_count);
    const char *measure;
    json_t *amount;
    json_object_foreach (json_object_get(job->result, "work"), measure, amount)
        json_object_set_new(time, arena_format(&job->arena, "%s_per_second", measure),
                            json_real(json_number_value(amount) * 1e9 / fmax(median_ns, 1)));
    if (status != STATUS_OK)
        json_object_set_new(time, "failed_checks", json_true());
    json_object_set_new(time, "samples_ns", samples);
    json_object_set_new(job->result, "time", time);
    for (size_t i = 0; job->launch_samples && i < job->code.launches.count; i++)
        json_object_set_new(json_array_get(json_object_get(job->result, "launches"), i), "median_ns",
                            json_real(samples_quantile(job->launch_samples[i], 0.5)));
    return true;
}

static bool is_settled(const Job *job, const TimingPlan *plan) {
    if (job->samples.count < MAX(plan->least_samples, LEAST_SETTLED_SAMPLES))
        return false;
    Estimate median = samples_median(job->samples);
    return median.high - median.low <= fmax(2 * plan->precision * median.value, 64); /* GPU clocks tick in 32 ns */
}

static bool is_throttled(Job *job) {
    const Backend *backend = job->device_state->device->backend;
    unsigned clock_mhz = backend->current_clock_mhz ? backend->current_clock_mhz(job->device_state->device) : 0;
    return clock_mhz && clock_mhz < 0.75 * job->device.clock_mhz;
}

static void drop_latest_sample(Job *job) {
    job->samples.count--;
    job->throttled_count++;
    for (size_t i = 0; job->launch_samples && i < job->code.launches.count; i++)
        job->launch_samples[i].count = MIN(job->launch_samples[i].count, MAX(job->samples.count, 1));
}

static bool take_round(Job **jobs, size_t count, const TimingPlan *plan, size_t round, bool is_last, Job **culprit,
                       Error *err) {
    for (size_t turn = 0; turn < count; turn++) {
        Job *job = *culprit = jobs[permuted(turn, count, scramble(round + 1))];
        if (!take_sample(job, plan, err) || (is_last && !job_check_latest(job, err)))
            return false;
    }
    return true;
}

static bool sample_until_stable(Job **jobs, size_t count, const TimingPlan *plan, Job **culprit, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (!keep_busy(*culprit = jobs[i], jobs[i]->device.is_gpu ? WARM_UP_SECONDS / (double)count : 0, err))
            return false;
    double start_seconds = clock_seconds();
    for (size_t round = 0, kept = 0;; round++) {
        double elapsed_seconds = clock_seconds() - start_seconds;
        bool is_late = elapsed_seconds >= plan->most_seconds * (double)count,
             are_settled = elapsed_seconds >= plan->least_seconds;
        for (size_t i = 0; are_settled && i < count; i++)
            are_settled = is_settled(jobs[i], plan);
        bool is_last = are_settled || kept + 1 >= MOST_ADAPTIVE_SAMPLES || (is_late && kept + 1 >= plan->least_samples);
        if (!take_round(jobs, count, plan, round, is_last, culprit, err))
            return false;
        if (is_last)
            return true;
        /* Whole rounds are dropped, so that the jobs' samples stay paired. Load is meant to slow the clock. */
        bool drops = !is_late && !plan->load_seconds && is_throttled(jobs[0]);
        for (size_t i = 0; drops && i < count; i++)
            drop_latest_sample(jobs[i]);
        kept += !drops;
    }
}

bool jobs_time(Job **jobs, size_t count, TimingPlan plan, Job **culprit, Error *err) {
    uint64_t exact_count = plan.samples;
    *culprit = jobs[0];
    if (!exact_count && !names_count_at(&jobs[0]->names, "samples", &exact_count, err))
        return false;
    if (exact_count > MOST_SAMPLES || (!exact_count && case_text(&jobs[0]->subject, "samples")))
        return fail(err, STATUS_BAD_INPUT, "the count of launches must be from 1 to a million");
    plan.least_samples = plan.least_samples ? plan.least_samples : LEAST_SLOW_SAMPLES;
    plan.least_seconds = plan.least_seconds ? plan.least_seconds : 0.1;
    plan.most_seconds = plan.most_seconds ? plan.most_seconds : jobs[0]->device.is_gpu ? 3 : 1;
    plan.precision = plan.precision ? plan.precision : jobs[0]->device.is_gpu ? 0.005 : 0.02;
    for (size_t i = 0; plan.fresh && i < count; i++) {
        jobs[i]->samples.count = jobs[i]->throttled_count = 0;
        jobs[i]->launch_samples = NULL;
    }
    int lock = lock_device(&jobs[0]->device, true);
    bool ok = exact_count || sample_until_stable(jobs, count, &plan, culprit, err);
    for (size_t round = 0; ok && round < exact_count; round++)
        ok = take_round(jobs, count, &plan, jobs[0]->samples.count, round + 1 == exact_count, culprit, err);
    close(lock);
    for (size_t i = 0; ok && i < count; i++)
        ok = publish(*culprit = jobs[i], exact_count || is_settled(jobs[i], &plan), err);
    return ok;
}

/* As the peer does, outputs keep what the launch before left in them unless the user asks for zeros. */
static bool restore_bare(Job *job, bool is_first, bool again, Error *err) {
    LIST_EACH (each, job->buffers) {
        Buffer *buffer = *each;
        buffer->is_poisoned = false;
        bool carries_over = !is_first && buffer->source.kind == SOURCE_NONE && buffer->role != ROLE_SCRATCH &&
                            !job->options.zero_outputs;
        buffer->stand_in = buffer;
        if (!carries_over && !buffer_restore(buffer, (Patterns){0}, again, err))
            return false;
    }
    return true;
}

bool job_launch_bare(Job *job, unsigned count, bool timed, Error *err) {
    int lock = timed ? lock_device(&job->device, true) : -1;
    bool ok = job_set_masks(job, err), clears = timed || case_text(&job->subject, "cache");
    for (unsigned i = 0; ok && i < count; i++)
        ok = restore_bare(job, i == 0, count > 1, err) && (!clears || clear_cache(job, err)) &&
             (timed ? sample_on_device(job, err) : job_launch(job, NULL, NULL, err));
    if (lock >= 0)
        close(lock);
    if (!ok || !count || !job_inspect_memory(job, err))
        return ok && !count;
    /* Only kernel-runner asks for an answer here. A reference may use the same memory, so the results are put aside. */
    if (job->options.like_peer && (case_get(&job->subject, "reference") || case_get(&job->subject, "expect") ||
                                   case_get(&job->subject, "checker"))) {
        LIST_EACH (buffer, job->buffers)
            ok = ok && (!(*buffer)->is_writable || span_snapshot(&(*buffer)->first, (*buffer)->allocation->data, err));
        ok = ok && job_run_checker(job, err) && job_gather_answers(job, err);
        LIST_EACH (answer, job->answers)
            ok = ok && job_compare(job, answer, false, err);
    }
    return ok && publish(job, true, err);
}
