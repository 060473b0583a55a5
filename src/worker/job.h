/* A case on a device, inside the process that runs kernels: the other side of a Trial. A reference and a checker are
 * jobs too, whose names lead back to their parent's. */
#ifndef LATHE_WORKER_JOB_H
#define LATHE_WORKER_JOB_H

#include "memory/elements.h"
#include "plan/code.h"
#include "result/statistics.h"
#include "worker/engine.h"

/* What one buffer should hold after the launch. */
typedef struct {
    const char *name;
    const char *origin; /* "the reference" or a file's name, for messages */
    MemorySpan span;
    Layout layout;
} Answer;

typedef LIST(Answer) Answers;

typedef struct Job {
    Arena arena;
    Engine *engine;
    json_int_t id;
    Case subject;
    TrialOptions options;
    struct Job *parent;
    json_t *result;
    Strings dependencies;
    Text log, printed;

    DeviceInfo device;
    DeviceState *device_state; /* where the code runs */
    DeviceState *memory;       /* where the buffers lie: the host, for a function that runs there */
    Names names;
    Code code;
    Buffers buffers; /* those that the launches reach */
    LIST(Link *) views;
    Buffers swaps; /* in pairs */
    uint64_t repeat;
    double timeout_seconds;
    char note[256];
    const char *complaint; /* what a checker returned */

    bool has_launched, is_checked;
    Answers answers;
    struct Job *checker;
    Samples samples, *launch_samples;
    const char *timing_method;
    unsigned throttled_count;
} Job;

/* prepare.c */
Job *job_new(Engine *engine, const Case *subject, TrialOptions options);
/* A reference or a checker: `scope` is that key of the parent's case. */
Job *job_new_child(Job *parent, const char *scope);
typedef enum { CODE_KERNELS, CODE_ON_HOST, CODE_ON_DEVICE_MEMORY } CodeKind;
bool job_build(Job *job, CodeKind kind, Error *err);
bool job_prepare(Job *job, Error *err); /* after job_build */
void job_free(Job *job);
/* The buffer that a name in a key such as `print` means. */
Buffer *job_buffer(Job *job, const char *name, const char *place, Error *err);
/* Returns the finding, or NULL if it is a repeat. */
json_t *job_finding(Job *job, Severity severity, const char *kind, const char *argument, const char *format, ...)
    PRINTF_LIKE(5, 6);

/* bind.c */
bool job_bind(Job *job, Error *err);

/* kernel_reads.c */
void job_warn_of_unset_constants(Job *job);
/* Completes a view's shape from the way that `reader`, or with NULL any launch, reads it. */
bool job_fit_texture(Job *job, const Launch *reader, const Link *link, Error *err);

/* describe_job.c */
void job_describe_launches(Job *job);
bool job_describe_usage(Job *job, Error *err);
bool job_describe_arguments(Job *job, Error *err);
json_t *job_argument_result(Job *job, const char *name);

/* launch.c */
/* Gives every buffer its initial contents. `odd`, or NULL, gets `odd_patterns` in place of the others'. */
bool job_restore(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, bool again, Error *err);
/* All of the case's launches, and waits for them. `timeline` may be NULL. */
bool job_launch(Job *job, Arena *arena, Timeline *timeline, Error *err);
/* Queues them, and no more. */
bool job_enqueue(Job *job, Error *err);
bool job_wait(Job *job, Error *err);

/* guards.c: the guards, and the inputs that must not change. */
bool job_inspect_memory(Job *job, Error *err);

/* check.c */
bool job_check(Job *job, Job *baseline, Error *err);
/* What the latest launch left in the buffers. */
bool job_check_latest(Job *job, Error *err);

/* answers.c */
/* Gathers what the case says is right: its reference's answers and its expected files. */
bool job_gather_answers(Job *job, Error *err);
bool job_run_checker(Job *job, Error *err);

/* tolerance.c */
enum { FEW_VALUES = 4 }; /* fewer cannot show their own scale */
/* Sets a buffer's tolerances, from the case and from the size of the values in `typical`. */
bool job_set_tolerance(Job *job, Buffer *buffer, MemorySpan typical, const Layout *layout, Error *err);
/* After a scan has passed. */
bool job_check_small_members(Job *job, const Buffer *buffer, Scan scan, Error *err);
bool job_may_have_cancelled(Job *job, const Buffer *buffer, const Tally *tally);
/* Launches on other inputs, to set the buffer's `usual_magnitude`. */
bool job_learn_usual_magnitude(Job *job, Buffer *buffer, Error *err);

/* masks.c */
bool job_set_masks(Job *job, Error *err);

/* values.c */
/* Compares the first launch's results with an answer, or with `latest` what the buffer holds now. */
bool job_compare(Job *job, const Answer *answer, bool latest, Error *err);

/* timing.c */
/* Until the descriptor is closed no other run times on the device, and with `for_timing` none checks there either. */
int lock_device(const DeviceInfo *device, bool for_timing);
bool jobs_time(Job **jobs, size_t count, TimingPlan plan, Job **culprit, Error *err);
bool job_launch_bare(Job *job, unsigned count, bool timed, Error *err);

/* outputs.c */
/* Refuses, before any launch, an output that would replace an input. */
bool job_check_outputs(Job *job, Error *err);
bool job_save(Job *job, Error *err);

#endif
