#include "worker/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "plan/python/python_process.h"

static Job *allocate_job(Engine *engine, TrialOptions options) {
    Job *job = must_allocate(sizeof *job);
    job->engine = engine;
    job->options = options;
    job->result = json_keep(&job->arena, result_new());
    job->log = job->printed = (Text){.arena = &job->arena};
    return job;
}

static PlanInputs plan_inputs(Job *job, const Case *subject) {
    DeviceChoice choice = job->engine->choice;
    bool names_opencl = choice.ecosystem == ECOSYSTEM_OPENCL || choice.platform >= 0;
    return (PlanInputs){.subject = subject,
                        .options = &job->options,
                        .device = &job->device,
                        .result = job->result,
                        .dependencies = &job->dependencies,
                        .language = names_opencl ? LANGUAGE_OPENCL : LANGUAGE_CUDA};
}

Job *job_new(Engine *engine, const Case *subject, TrialOptions options) {
    Job *job = allocate_job(engine, options);
    Case *own = NEW(&job->arena, Case);
    *own = case_copy(&job->arena, subject);

    python_hold_session(&job->arena);
    plan_open(&job->plan, &job->arena, plan_inputs(job, own), PLAN_CASE, NULL);
    return job;
}

Job *job_new_child(Job *parent, PlanRole role) {
    Job *job = allocate_job(parent->engine, (TrialOptions){.no_helper_kernels = parent->options.no_helper_kernels});
    job->id = parent->id;
    job->parent = parent;

    plan_open(&job->plan, &job->arena, plan_inputs(job, parent->plan.names.subject), role, &parent->plan);
    return job;
}

static void release_queues(Job *job) {
    const JobQueues *held = &job->queues;
    for (size_t i = 0; i < MOST_QUEUES; i++) {
        if (held->queues[i])
            ON_DEVICE(job->device_state, release_queue, held->queues[i]);
        if (held->borders[i])
            ON_DEVICE(job->device_state, release_event, held->borders[i]);
    }

    for (size_t i = 0; held->step_ends && i < job->plan.steps.count; i++)
        if (held->step_ends[i])
            ON_DEVICE(job->device_state, release_event, held->step_ends[i]);
}

void job_free(Job *job) {
    if (!job)
        return;

    job_free(job->check.checker);
    release_queues(job);
    LIST_EACH (link, job->views)
        ON_DEVICE(job->device_state, release_view, (*link)->view);
    LIST_EACH (buffer, job->plan.names.buffers)
        buffer_release(*buffer);
    LIST_EACH (unit, job->plan.units)
        if ((*unit)->module)
            ON_DEVICE(job->device_state, unload, (*unit)->module);

    arena_free(&job->arena);
    free(job);
}

json_t *job_finding(Job *job, Severity severity, FindingKind kind, const char *argument, const char *format, ...) {
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    if (job->options.only_requested_checks && !finding_was_requested(kind))
        severity = SEVERITY_WARNING;
    return result_add_finding(job->result, severity, kind, argument, message);
}

static void announce(const Job *job, PlanRole role, Stage stage, double seconds, double limit_seconds) {
    static const char *const subjects[] = {
        [PLAN_CASE] = "the kernel", [PLAN_REFERENCE] = "the reference", [PLAN_CHECKER] = "the checker"};
    if (!job->engine->channel)
        return;

    /* The draw says what to look for, if this step is the last. */
    DrawKind draw = (job->parent ? job->parent : job)->check.draw.kind;
    json_t *subject = draw == DRAW_STATED
                          ? json_string(subjects[role])
                          : json_sprintf("%s, on the draw '%s',", subjects[role], draw_kinds[draw].name);

    json_t *message = json_pack("{si sf sI so sf}", "stage", stage, "seconds", seconds, "job", job->id, "subject",
                                subject, "limit", limit_seconds);

    /* If this step kills the worker, the runner can still say which kernel it was. */
    if (stage != STAGE_OTHER && !job->parent && !job->is_checked)
        json_object_set(message, "result", job->result);

    channel_send(job->engine->channel, message);
    json_decref(message);
}

void job_announce(const Job *job, Stage stage, double seconds) {
    double limit_seconds = stage == STAGE_LAUNCH ? job->plan.settings.timeout_seconds : seconds;
    announce(job, job->plan.role, stage, seconds, limit_seconds);
}

void job_announce_python_reference(const Job *job) {
    double seconds = job->plan.settings.python_seconds;
    if (seconds)
        announce(job, PLAN_REFERENCE, STAGE_LAUNCH, seconds, seconds);
}
