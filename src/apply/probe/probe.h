/* The captured launch shows a replacement on one set of data and values, and an application goes on to others. So
 * before it starts, the replacement and the original are compared on other data, and with other values of all that the
 * application may change: variables, memory that the replacement does not take, members of structs, and covered
 * scalars. A difference either refuses the replacement or becomes a guard. This runs in the worker, since the original
 * may fault on what it is given. */
#ifndef LATHE_APPLY_PROBE_PROBE_H
#define LATHE_APPLY_PROBE_PROBE_H

#include "apply/replacement.h"
#include "runner/runner.h"

typedef struct {
    const Replacement *replacement;
    const Case *edited;
    size_t first_step;    /* of the pattern, and of the new steps, in their cases */
    const json_t *result; /* of the edited case's check, with its binding narrowed to the new steps */
    bool assumes_no_nans;
} ProbeSubject;

/* Returns the `probed` member of a replacement's description, with a `warning` if some probe could not be made. A
 * refusal is STATUS_CHECK_FAILED. */
json_t *probe_replacement(Arena *arena, Runner *runner, const ProbeSubject *subject, Error *err);

#endif
