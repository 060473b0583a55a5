/* Explains a case: checks it, times it where there is an NVIDIA GPU, and counts what it does. */
#ifndef LATHE_RUNNER_EXPLAIN_H
#define LATHE_RUNNER_EXPLAIN_H

#include "runner/runner.h"

enum { EXPLANATION_FORMAT = 1 };

typedef struct {
    const Case *subject;
    TrialOptions options; /* with `time_anyway`, a wrong kernel is explained too */
    Trial *tried;         /* the case, if it has been checked and timed already; or NULL */
    bool always_checks;   /* also where a CPU would take long over it */
    bool reads_stalls;    /* from ncu */
    Strings tool_options;
} ExplainRequest;

/* The JSON that docs/explain.md describes. It is never NULL: its `status` and `result` say how it went. The files that
 * were read are added to `dependencies`. */
json_t *explain_case(Arena *arena, Runner *runner, const ExplainRequest *request, Strings *dependencies);

#endif
