#include "worker/timing.h"

#include "base/clock.h"
#include "base/scramble.h"
#include "memory/elements.h"
#include "worker/check/check.h"
#include "worker/devices.h"
#include "worker/launch.h"
#include "worker/samples.h"

enum { MOST_ADAPTIVE_SAMPLES = 2000, LEAST_SLOW_SAMPLES = 3, LEAST_SETTLED_SAMPLES = 10 };
#define WARM_UP_SECONDS 0.025

/* The jobs that take turns. */
typedef struct {
    Job **jobs;
    size_t count;
    TimingPlan plan;
    Job **culprit;
} Race;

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
    if (!keep_busy(job, plan->load_seconds, err))
        return false;
    if (!restore(job, err) || !job_clear_cache(job, err))
        return false;
    return plan->latency ? job_sample_on_host(job, err) : job_sample_on_device(job, err);
}

static bool is_settled(const Job *job, const TimingPlan *plan) {
    if (job->samples.count < MAX(plan->least_samples, LEAST_SETTLED_SAMPLES))
        return false;

    Estimate median = samples_median(job->samples);
    return median.high - median.low <= fmax(2 * plan->precision * median.value, 64); /* GPU clocks tick in 32 ns */
}

static bool are_settled(const Race *race) {
    for (size_t i = 0; i < race->count; i++)
        if (!is_settled(race->jobs[i], &race->plan))
            return false;
    return true;
}

static bool is_throttled(const Job *job) {
    Device *device = job->device_state->device;
    if (!device->backend->current_clock_mhz)
        return false;

    unsigned clock_mhz = device->backend->current_clock_mhz(device);
    return clock_mhz && clock_mhz < 0.75 * job->device.clock_mhz;
}

/* One sample of each job. */
static bool take_round(const Race *race, size_t round, bool is_last, Error *err) {
    for (size_t turn = 0; turn < race->count; turn++) {
        Job *job = race->jobs[permuted(turn, race->count, scramble(round + 1))];
        *race->culprit = job;

        if (!take_sample(job, &race->plan, err))
            return false;
        /* Live steps are checked by their case, which has the answers. */
        if (!job->live.enqueue && !job_check_sample(job, is_last, err))
            return false;
    }
    return true;
}

/* Brings a GPU's clock up. A plan in a hurry relies on dropping the rounds in which it is still low. */
static bool warm_up(const Race *race, Error *err) {
    double seconds = fmin(WARM_UP_SECONDS, race->plan.least_seconds);
    for (size_t i = 0; i < race->count; i++) {
        Job *job = race->jobs[i];
        *race->culprit = job;
        if (job->device.is_gpu && !keep_busy(job, seconds / (double)race->count, err))
            return false;
    }
    return true;
}

static bool sample_until_stable(const Race *race, Error *err) {
    const TimingPlan *plan = &race->plan;
    if (!warm_up(race, err))
        return false;

    double start_seconds = clock_seconds();
    for (size_t round = 0, kept_count = 0;; round++) {
        double elapsed_seconds = clock_seconds() - start_seconds;
        bool is_late = elapsed_seconds >= plan->most_seconds * (double)race->count;
        bool is_enough = elapsed_seconds >= plan->least_seconds && are_settled(race);
        bool must_stop =
            kept_count + 1 >= (is_late ? MIN(plan->least_samples, MOST_ADAPTIVE_SAMPLES) : MOST_ADAPTIVE_SAMPLES);

        if (!take_round(race, round, is_enough || must_stop, err))
            return false;
        if (is_enough || must_stop)
            return true;

        /* Whole rounds are dropped, so that the jobs' samples stay paired. Load is meant to slow the clock. */
        if (is_late || plan->load_seconds || !is_throttled(race->jobs[0])) {
            kept_count++;
            continue;
        }
        for (size_t i = 0; i < race->count; i++)
            job_drop_latest_sample(race->jobs[i]);
    }
}

/* A CPU is shared with other programs, so it gets a second chance, with more time and a looser aim. */
static bool sample_until_roughly_stable(Race *race, Error *err) {
    race->plan.precision = 0.05;
    race->plan.most_seconds = 5;

    bool is_hopeless =
        samples_quantile(race->jobs[0]->samples, 0) * LEAST_SETTLED_SAMPLES > race->plan.most_seconds * 1e9;
    return is_hopeless || are_settled(race) || sample_until_stable(race, err);
}

static bool sample_exactly(const Race *race, uint64_t count, Error *err) {
    for (uint64_t i = 0; i < count; i++)
        if (!take_round(race, race->jobs[0]->samples.count, i + 1 == count, err))
            return false;
    return true;
}

static TimingPlan with_defaults(TimingPlan plan, const Job *job) {
    if (!plan.samples)
        plan.samples = (unsigned)job->plan.settings.samples;
    if (!plan.least_samples)
        plan.least_samples = LEAST_SLOW_SAMPLES;
    if (!plan.least_seconds)
        plan.least_seconds = 0.1;
    if (!plan.most_seconds)
        plan.most_seconds = job->device.is_gpu ? 3 : 1;
    if (!plan.precision)
        plan.precision = job->device.is_gpu ? 0.005 : 0.02;
    return plan;
}

bool jobs_time(Job **jobs, size_t count, TimingPlan plan, Job **culprit, Error *err) {
    Race race = {jobs, count, with_defaults(plan, jobs[0]), culprit};
    *culprit = jobs[0];
    for (size_t i = 0; plan.fresh && i < count; i++)
        job_forget_samples(jobs[i]);

    int lock = lock_device(&jobs[0]->device, true);
    bool ok = race.plan.samples ? sample_exactly(&race, race.plan.samples, err) : sample_until_stable(&race, err);
    if (ok && !race.plan.samples && !jobs[0]->device.is_gpu && !plan.precision && !plan.most_seconds)
        ok = sample_until_roughly_stable(&race, err);
    unlock_device(lock);
    if (!ok)
        return false;

    for (size_t i = 0; i < count; i++)
        job_publish_time(jobs[i], race.plan.samples || is_settled(jobs[i], &race.plan));
    return true;
}
