/* Runs cases, in a worker process that serves many of them and is replaced after a fault or a hang. Buffers whose name,
 * type and value are equal stay on the device from one case to the next, and so do a reference's answers. A runner
 * belongs to the thread that opened it; open one for each device. */
#ifndef LATHE_RUNNER_RUNNER_H
#define LATHE_RUNNER_RUNNER_H

#include "case/case.h"
#include "compile/compile.h"

enum { RESULT_FORMAT = 1 };

typedef struct Runner Runner;

typedef struct {
    DeviceChoice device;
    bool in_process; /* no worker, and so no time limits: for ncu, debuggers and those who want it */
    bool one_queue;  /* no case has a host function, which might want its streams to overlap */
} RunnerSettings;

typedef struct {
    bool compile_only;      /* stop once the source is built */
    bool plan_only;         /* stop once the arguments and launch shapes are known */
    bool build_only;        /* stop once a driver that builds lazily has built for the launch shapes */
    bool time_anyway;       /* time a kernel that failed a check, and mark the time */
    bool no_helper_kernels; /* generate and check on the host, so that a profiler sees only the case's launches */
    bool for_sanitizer;     /* buffers of their exact size, without guards, and the translator's checked form */
    bool like_peer;         /* kernel-runner's rules for finding inputs and naming outputs */
    bool write_all_outputs, overwrite, zero_outputs, accept_oversized, accept_undersized;
    bool reuse_answers;     /* as when tuning: launch shapes, and macros that a reference omits, cannot change it */
    bool keep_intermediate; /* fill in the trial's `intermediate` */
} TrialOptions;

/* Zeroed, it means: as many samples as the case's `samples` says, or else until the figure is stable. */
typedef struct {
    unsigned samples; /* exactly this many more for each trial */
    unsigned least_samples;
    double least_seconds, most_seconds;
    double precision;    /* stop once each median is known to this fraction, with 99% confidence */
    double load_seconds; /* launch back to back for this long before each sample: the figure under lasting load */
    bool latency;        /* time one call on the host's clock, from before it is queued until it has ended */
    bool fresh;          /* forget the samples taken so far, rather than adding to them */
} TimingPlan;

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
/* The device that CUDA code, or OpenCL code, would run on. */
bool runner_device(Runner *runner, bool for_cuda_code, DeviceInfo *info, Error *err);
/* That device's measured memory bandwidth and FP32 rate: the best so far, which are kept on disk. */
bool runner_peaks(Runner *runner, bool for_cuda_code, double *bytes_per_second, double *flops_per_second, Error *err);
/* From each name that expressions have for a device, such as `device.sms`, to its number as text. */
json_t *device_facts(Arena *arena, const DeviceInfo *device);
/* Whether the case's code is CUDA, as opposed to OpenCL. */
bool case_is_cuda(const Case *subject);

/* Builds the case's code into the disk cache, so that preparing it later is quick. It needs no runner, and may be
 * called from many threads, each with its own arena and copy of the case. OpenCL source is built only by a device, so
 * for that use a second runner and `compile_only`. `code_hash`, or NULL, gets a hash of the machine code. */
bool case_precompile(Arena *arena, const Case *subject, const DeviceInfo *target, Hash *code_hash, Error *err);

/* Compiles, binds the arguments and fills the buffers. Never NULL; `options` may be. The trial and all that it holds
 * live in the arena, and freeing the arena releases it, so free that before closing the runner. */
Trial *trial_prepare(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options);
/* Launches a few times, and makes every check. With a `baseline`, or NULL, the outputs must also agree with its. */
bool trial_check(Trial *trial, Trial *baseline);
/* Takes samples of the trials in turn, then checks each one's last launch. Those that have failed are left out, and
 * those not yet checked are checked first. `plan` may be NULL. Returns whether all are ok. */
bool trials_time(Trial *const *trials, size_t count, const TimingPlan *plan);
/* Exactly this many launches, with only the checks that need no further one. */
bool trial_launch(Trial *trial, unsigned count, bool timed);
/* Writes the case's `output` files and adds its `print` values to the result, also after a failed check. */
bool trial_save(Trial *trial);
/* All of the steps: prepare, check, time and save. */
Trial *run_case(Arena *arena, Runner *runner, const Case *subject, const TrialOptions *options, const TimingPlan *plan);

Status result_status(const json_t *result);
/* The error, or else the first failed check's message; NULL if all is well. */
const char *result_problem(const json_t *result);
ErrorCode result_error_code(const json_t *result);
double result_median_ns(const json_t *result); /* 0 without a time */

#endif
