/* Lathe's library: load or build a case, run it, and read the result. Link with -llathe.
 *
 * Nothing here prints, exits or depends on the locale. Objects are independent, and each is for one thread at a time,
 * whichever that is. Strings that come back belong to the object that they came from. A call gives NULL for an object
 * only when memory has run out; every function takes that NULL as an object that has failed, so it needs no test. */
#ifndef LATHE_H
#define LATHE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LATHE_API __attribute__((visibility("default")))

/* The same as the exit codes of `lathe`. */
typedef enum {
    LATHE_OK = 0,
    LATHE_CHECK_FAILED = 1,
    LATHE_BAD_INPUT = 2,
    LATHE_COMPILE_FAILED = 3,
    LATHE_LAUNCH_FAILED = 4
} lathe_status;

/* Run kernels in this process: no worker and no time limits, and a fault on a CPU device is this process's own. What
 * kernels print goes to standard output, at every launch. */
#define LATHE_IN_PROCESS 1U

typedef struct lathe_case lathe_case;
typedef struct lathe_runner lathe_runner;
typedef struct lathe_result lathe_result;

LATHE_API const char *lathe_version(void);

/* A case keeps the first error that any call on it met, and running it then gives that error as the result. So a
 * program may check each call, or only the result. */
LATHE_API lathe_case *lathe_case_new(void);
/* Lays a case file over what the case holds. */
LATHE_API lathe_status lathe_case_load(lathe_case *subject, const char *path);
/* `place` is a key of a case file, with '/' between levels: "source", "block", "args/n", "work/flops". The value
 * replaces what was there, and NULL removes it. Paths are relative to the current folder. */
LATHE_API lathe_status lathe_case_set(lathe_case *subject, const char *place, const char *value);
/* Adds to a list, such as "include-dirs", "options" or "print". */
LATHE_API lathe_status lathe_case_add(lathe_case *subject, const char *key, const char *value);
LATHE_API lathe_status lathe_case_save(lathe_case *subject, const char *path);
LATHE_API const char *lathe_case_error(const lathe_case *subject); /* or NULL */
LATHE_API void lathe_case_free(lathe_case *subject);

/* `device` is an id from `lathe devices`, or NULL for the default. A failure shows in the results. A runner
 * keeps its device open and its buffers there, so later cases start at once. Each call sees the current folder and
 * environment; after a change of either, the device is opened again. */
LATHE_API lathe_runner *lathe_runner_open(const char *device, unsigned flags);
/* Ends the call that the runner is busy with, or else its next one, whose result then has the `error_code`
 * "interrupted". It may be called from any thread or a signal handler. With LATHE_IN_PROCESS, the step in progress ends
 * first. */
LATHE_API void lathe_runner_interrupt(lathe_runner *runner);
LATHE_API void lathe_runner_close(lathe_runner *runner);

/* Checks and times the case, and writes its `output` files, as `lathe run` does. */
LATHE_API lathe_result *lathe_run(lathe_runner *runner, const lathe_case *subject);
/* The same, after checks at awkward values of these names, which commas separate: `lathe run --sweep`. */
LATHE_API lathe_result *lathe_sweep(lathe_runner *runner, const lathe_case *subject, const char *names);

#define LATHE_OUTPUTS_MAY_DIFFER 1U
/* Checks each case, holds its outputs against the first one's, and times them in turn, as `lathe compare` does. The
 * result has the status of the first that failed, each one's own result under "results/N", and for each after the first
 * "against_first/N/ratio", with `interval` and `significant`. */
LATHE_API lathe_result *lathe_compare(lathe_runner *runner, const lathe_case *const *cases, size_t count,
                                      unsigned flags);

LATHE_API lathe_status lathe_result_status(const lathe_result *result);
/* The error, or else the first failed check; NULL if all is well. */
LATHE_API const char *lathe_result_message(const lathe_result *result);
/* A member of the JSON result, by a place such as "time/median_ns", "device/name" or "findings/0/kind". Where there is
 * no such member these give NaN, NULL and 0. */
LATHE_API double lathe_result_number(const lathe_result *result, const char *place);
LATHE_API const char *lathe_result_string(const lathe_result *result, const char *place);
LATHE_API size_t lathe_result_count(const lathe_result *result, const char *place);
LATHE_API const char *lathe_result_json(const lathe_result *result);
/* What the kernels printed in their first launch; never NULL. */
LATHE_API const char *lathe_result_printed(const lathe_result *result);
LATHE_API void lathe_result_free(lathe_result *result);

#ifdef __cplusplus
}
#endif

#endif
