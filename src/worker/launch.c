#include "worker/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "worker/callable.h"
#include "worker/queues.h"
#include "worker/steps.h"

enum {
    LAZY_BUILD_SECONDS = 5,    /* a CPU driver compiles a kernel for its block's shape inside the first launch */
    LIBRARY_LOAD_SECONDS = 60, /* a library builds or loads its kernels inside the first call */
    MOST_LIMITED_STEPS = 100,  /* the time limit grows with the steps, up to this many */
    MOST_PRINTED_BYTES = 16 << 20,
};

bool job_restore(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, bool again, Error *err) {
    job->device_state->use_helpers = job->device.is_gpu && !job->options.no_helper_kernels;
    LIST_EACH (buffer, job->plan.buffers)
        (*buffer)->stand_in = *buffer;

    LIST_EACH (buffer, job->plan.buffers)
        if (!buffer_restore(*buffer, *buffer == odd ? odd_patterns : patterns, again, err))
            return false;
    return true;
}

static bool sync_views(Job *job, bool to_buffer, Error *err) {
    LIST_EACH (each, job->views) {
        const Link *link = *each;
        if (!link->buffer || (to_buffer && !link->view_is_written))
            continue;
        if (!ON_DEVICE(job->device_state, sync_view, link->view, to_buffer, err))
            return false;
    }
    return true;
}

static void swap_buffers(const Plan *plan) {
    for (size_t i = 0; i < plan->swaps.count; i += 2) {
        Buffer *a = plan->swaps.items[i], *b = plan->swaps.items[i + 1], *was = a->stand_in;
        a->stand_in = b->stand_in;
        b->stand_in = was;
    }
}

static bool enqueue_pass(Job *job, Error *err) {
    const Plan *plan = &job->plan;
    bool syncs_between = plan->steps.count > 1 || plan->settings.repeat > 1;
    if (!queues_fork(job, err))
        return false;

    for (size_t i = 0; i < plan->steps.count; i++) {
        if (plan->steps.count > 1)
            ON_DEVICE(job->device_state, timer_step, (uint32_t)i);

        if (!queues_before_step(job, i, err) || !job_enqueue_step(job, &plan->steps.items[i], err) ||
            !queues_after_step(job, i, err))
            return false;

        if (syncs_between && (!sync_views(job, true, err) || !sync_views(job, false, err)))
            return false;
    }
    return queues_join(job, err);
}

static bool enqueue_passes(Job *job, Error *err) {
    LIST_EACH (buffer, job->plan.buffers)
        if ((*buffer)->is_writable)
            (*buffer)->allocation->holds_initial = false;

    for (uint64_t pass = 0; pass < job->plan.settings.repeat; pass++) {
        if (!enqueue_pass(job, err))
            return false;
        swap_buffers(&job->plan);
    }
    return true;
}

static bool wait_for_device(Job *job, Error *err) {
    bool ok = ON_DEVICE(job->device_state, finish, err);
    job->engine->is_broken |= !ok;
    return ok;
}

static bool launch_and_wait(Job *job, Arena *arena, Timeline *timeline, Error *err) {
    if (job->callable)
        return job_call_callable(job, arena, timeline, err);
    if (!sync_views(job, false, err))
        return false;
    if (timeline && !ON_DEVICE(job->device_state, timer_start, job->has_launched, err))
        return false;

    if (!enqueue_passes(job, err)) {
        Error later; /* the first error is the one to report */
        if (timeline)
            ON_DEVICE(job->device_state, timer_stop, arena, timeline, &later);
        wait_for_device(job, &later);
        return false;
    }

    if (timeline && !ON_DEVICE(job->device_state, timer_stop, arena, timeline, err)) {
        job->engine->is_broken = true;
        return false;
    }
    return sync_views(job, true, err) && wait_for_device(job, err);
}

/* Drivers write what kernels print to descriptor 1, so that is the only place to catch it. */
typedef struct {
    int target; /* -1: output is left alone */
    int saved;
    bool is_kept;
} Diversion;

static Diversion divert_output(const Job *job) {
    Diversion diversion = {.target = -1, .is_kept = !job->has_launched && !job->parent};
    if (!job->engine->owns_process)
        return diversion;

    /* With no worker, as under a debugger, the first launch prints straight to the user's output. */
    if (!diversion.is_kept)
        diversion.target = open("/dev/null", O_WRONLY | O_CLOEXEC);
    else if (job->engine->channel)
        diversion.target = memfd_create("printed", MFD_CLOEXEC);
    if (diversion.target < 0)
        return diversion;

    fflush(stdout);
    diversion.saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(diversion.target, STDOUT_FILENO);
    return diversion;
}

static void restore_output(Job *job, Diversion diversion) {
    if (diversion.target < 0)
        return;

    fflush(stdout);
    dup2(diversion.saved, STDOUT_FILENO);
    close(diversion.saved);

    while (diversion.is_kept && job->printed.length < MOST_PRINTED_BYTES) {
        char chunk[4096];
        ssize_t got = pread(diversion.target, chunk, sizeof chunk, (off_t)job->printed.length);
        if (got <= 0)
            break;
        text_add_bytes(&job->printed, chunk, (size_t)got);
    }
    close(diversion.target);
}

static double first_launch_seconds(const Job *job) {
    /* A reference or a checker on the host loads nothing. */
    if (job->has_launched || is_host_memory(job->memory))
        return 0;

    LIST_EACH (launch, job->plan.launches)
        if (launch->host)
            return LIBRARY_LOAD_SECONDS;
    return device_capabilities(&job->device)->builds_at_first_launch ? LAZY_BUILD_SECONDS : 0;
}

static double limit_seconds(const Job *job) {
    const Settings *settings = &job->plan.settings;
    if (!settings->timeout_seconds)
        return 0;

    double step_count = (double)settings->repeat * (double)job->plan.steps.count;
    return settings->timeout_seconds * MIN(step_count, MOST_LIMITED_STEPS) + first_launch_seconds(job);
}

bool job_launch(Job *job, Arena *arena, Timeline *timeline, Error *err) {
    job_announce(job, STAGE_LAUNCH, limit_seconds(job));
    Diversion diversion = divert_output(job);

    bool ok = launch_and_wait(job, arena, timeline, err);

    restore_output(job, diversion);
    job->has_launched = true;
    job_announce(job, STAGE_OTHER, 0);
    return ok;
}

bool job_launch_for_latency(Job *job, double *elapsed_ns, Error *err) {
    job_announce(job, STAGE_LAUNCH, limit_seconds(job));
    Diversion diversion = divert_output(job);
    bool ok = wait_for_device(job, err);

    double start_seconds = clock_seconds();
    ok = ok && enqueue_passes(job, err) && wait_for_device(job, err);
    *elapsed_ns = round((clock_seconds() - start_seconds) * 1e9);

    restore_output(job, diversion);
    job_announce(job, STAGE_OTHER, 0);
    return ok;
}
