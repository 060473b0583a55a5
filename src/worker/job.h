/* A plan on a device, inside the process that runs kernels: the other side of a runner's Trial. A reference and a
 * checker are jobs too. */
#ifndef LATHE_WORKER_JOB_H
#define LATHE_WORKER_JOB_H

#include "plan/plan.h"
#include "result/statistics.h"
#include "worker/check/state.h"
#include "worker/engine.h"
#include "worker/live_steps.h"
#include "worker/protocol.h"

/* The queues of a plan that has several, and the events that order them. Zeroed, everything is on the main queue. */
typedef struct {
    DeviceQueue *queues[MOST_QUEUES];  /* NULL for queue 0, and for those that no step uses */
    DeviceEvent *borders[MOST_QUEUES]; /* queue 0's marks the start of a pass, and the others' its end */
    DeviceEvent **step_ends;           /* for each step; NULL unless a step on another queue waits for it */
} JobQueues;

typedef struct {
    Samples busy_ns;
    Samples gap_ns; /* how long the device had been idle when the step started */
} StepSamples;

typedef struct Job {
    Arena arena;
    Engine *engine;
    json_int_t id;
    struct Job *parent;
    TrialOptions options;
    Plan plan;

    json_t *result;
    Strings dependencies;
    Text log, printed;

    DeviceInfo device;
    DeviceState *device_state; /* where the code runs */
    DeviceState *memory;       /* where the buffers lie: the host, for a function that runs there */
    JobQueues queues;
    struct Callable *callable; /* where the one step is a Python callable */
    LiveSteps live;            /* zeroed, unless they stand for the plan's steps */
    LIST(Link *) views;
    char note[256];        /* a host function's `lathe_note` */
    const char *complaint; /* what a checker returned */

    bool has_launched, is_checked;
    CheckState check;

    Samples samples;
    StepSamples *step_samples; /* for each step; NULL where one step runs once */
    const char *timing_method;
    unsigned throttled_count;
} Job;

Job *job_new(Engine *engine, const Case *subject, TrialOptions options);
/* A reference or a checker. It must be freed before its parent. */
Job *job_new_child(Job *parent, PlanRole role);
void job_free(Job *job);

/* Returns the finding, or NULL if it is a repeat. */
json_t *job_finding(Job *job, Severity severity, FindingKind kind, const char *argument, const char *format, ...)
    PRINTF_LIKE(5, 6);
/* Tells the runner what starts now, and how long it may take; 0 is without limit. */
void job_announce(const Job *job, Stage stage, double seconds);
/* The same for a call of the job's Python reference, which has no job of its own. */
void job_announce_python_reference(const Job *job);

#endif
