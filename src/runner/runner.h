/* Runs cases, in a worker process that serves many of them and is replaced after a fault or a hang. Buffers whose name,
 * type and value are equal stay on the device from one case to the next, and so do a reference's answers. A runner
 * is for one thread at a time; open one for each device. */
#ifndef LATHE_RUNNER_RUNNER_H
#define LATHE_RUNNER_RUNNER_H

#include "case/case.h"
#include "compile/compile.h"
#include "plan/options.h"
#include "plan/preview.h"
#include "result/result.h"
#include "worker/protocol.h"

typedef struct Runner Runner;

typedef struct {
    DeviceChoice device;
    bool in_process;   /* no worker, and so no time limits: for ncu, debuggers and those who want it */
    bool one_queue;    /* case_needs_one_queue holds for every case */
    bool owns_process; /* with `in_process`: nothing else here writes to standard output, so it may be redirected */
} RunnerSettings;

/* A case on a device. Every step updates `result`, whose form docs/results.md gives, and returns whether its status is
 * still "ok"; a step on a trial that has failed does nothing. If another trial's fault ended the worker, the next step
 * prepares this one again by itself. */
typedef struct {
    json_t *result;
    const char *printed;      /* what the kernels printed in their first launch, or NULL */
    const char *compiler_log; /* or NULL */
    Bytes intermediate;       /* PTX, or an OpenCL binary */
    Strings dependencies;     /* every file that went into it */
    struct TrialState *state;
} Trial;

/* The worker starts at once, and its driver with the first request. */
Runner *runner_open(const RunnerSettings *settings, Error *err);
void runner_close(Runner *runner);
/* While set, every step fails with ERROR_INTERRUPTED, and one that a worker is taking is ended within 0.1 s. This alone
 * may be called from any thread at any time, and from a signal handler. */
void runner_set_interrupted(Runner *runner, bool is_interrupted);
/* The jobs of freed trials go with the next request. This frees them now, and with `frees_memory` also the buffers and
 * answers that were kept for later cases. */
void runner_release(Runner *runner, bool frees_memory);
/* Ends the worker, if there is one. The next step starts another. */
void runner_replace_worker(Runner *runner);
/* The device that code in this language would run on. */
bool runner_select_device(Runner *runner, Language language, DeviceInfo *info, Error *err);

/* Compiles, binds the arguments and fills the buffers. Never NULL; `options` may be. The trial and all that it holds
 * live in the arena, and freeing the arena releases it, so free that before closing the runner. */
Trial *trial_prepare(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options);
/* Launches a few times, and makes every check. With a `baseline`, or NULL, the outputs must also agree with its. */
bool trial_check(Trial *trial, Trial *baseline);
/* Adds what an outside tool found, as a result of its own, to this and every later result of the trial. */
void trial_add_findings(Trial *trial, json_t *found);
/* Takes samples of the trials in turn, then checks each one's last launch. Those that have failed are left out, and
 * those not yet checked are checked first. `plan` may be NULL. Returns whether all are ok. */
bool trials_time(Trial *const *trials, size_t count, const TimingPlan *plan);
/* Exactly this many launches, with only the checks that need no further one. */
bool trial_launch(Trial *trial, unsigned count, bool timed);
/* Writes the case's `output` files and adds its `print` values to the result, also after a failed check. */
bool trial_save(Trial *trial);
/* Adds a note on how a trial that has passed behaves outside its stated ranges. That never fails it, but may cost the
 * worker, so save first. */
void trial_look_beyond_ranges(Trial *trial);
/* Adds `explanation` to the result, as worker/explanation.h has it. `data` may be NULL. */
void trial_explain(Trial *trial, Trial *data, double memory_bytes_per_second);
/* All of the steps: prepare, check, time and save. */
Trial *run_case(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options, const TimingPlan *plan);

#endif
