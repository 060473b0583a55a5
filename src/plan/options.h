/* How a case is to be run, beyond what the case itself says. Zeroed, it is what `lathe run` does. */
#ifndef LATHE_PLAN_OPTIONS_H
#define LATHE_PLAN_OPTIONS_H

#include <stdbool.h>

typedef struct {
    /* Where to stop. */
    bool compile_only;      /* once the source is built */
    bool plan_only;         /* once the arguments and launch shapes are known */
    bool build_only;        /* once a driver that builds lazily has built for the launch shapes */
    bool for_reference_gpu; /* with `plan_only`: CUDA is built for the GPU of device/model.h, and no device is opened */

    /* Sources. */
    bool keep_intermediate;   /* fill in the trial's `intermediate` */
    bool describes_binding;   /* add `binding` to the result, as plan/binding.h has it */
    bool any_source_suffix;   /* a source with an unknown suffix is in the language of the chosen ecosystem */
    bool translate_if_needed; /* where the CUDA driver was asked for and is missing, use OpenCL and warn */

    /* Buffers and their files. */
    bool files_name_buffers; /* a pointer with no value reads the file of its name; an output's value is its file */
    bool accept_oversized, accept_undersized; /* inputs that differ from their stated size */
    bool write_all_outputs;
    bool protect_named_outputs; /* even a file that `output` names is replaced only with `overwrite` */
    bool overwrite;
    bool zero_outputs;

    /* Checks. */
    bool quick_checks;          /* as the case's `quick` key: no further draws, and no scale of each value's own */
    bool may_do_nothing;        /* a comparison that an empty kernel would pass is no failure, as at a size of 1 */
    bool only_requested_checks; /* only a reference, expected values or a checker can fail the case; the rest warn */
    bool no_helper_kernels;     /* generate and check on the host, so that a profiler sees only the case's launches */
    bool for_sanitizer;         /* buffers of their exact size, without guards, and the translator's checked form */
    bool reuse_answers;         /* as when tuning: launch shapes, and macros that a reference omits, cannot change it */

    /* Timing. */
    bool time_anyway;     /* time a kernel that failed a check, and mark the time */
    bool warm_by_default; /* clear the cache only if the case says so */
} TrialOptions;

#endif
