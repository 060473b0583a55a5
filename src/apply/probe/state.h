/* Variables, and memory that the replacement does not take. No guard sees the application change those, so a
 * replacement that ignores what the original depends on is refused. */
#ifndef LATHE_APPLY_PROBE_STATE_H
#define LATHE_APPLY_PROBE_STATE_H

#include "apply/probe/code_reads.h"
#include "apply/probe/variation.h"

typedef LIST(CapturedBuffer) Variables;

typedef struct {
    Variables declared, left_out; /* by the replacement, of those that the original may use */
} OriginalVariables;

/* `reads` has an entry for each launch of the pattern, NULL where its code is not PTX. */
bool state_find_variables(Prober *prober, const CodeReads *const *reads, OriginalVariables *variables, Error *err);
/* These take data that the two cases agree on. */
bool state_probe_variables(Prober *prober, const OriginalVariables *variables, const Variation *data, Error *err);
/* `is_in_use` says for each of the pattern's pointers whether the original may follow it. */
bool state_probe_memory(Prober *prober, const bool *is_in_use, const Variation *data, Error *err);
/* Where nothing can be compared. */
bool state_refuse_unknown(const OriginalVariables *variables, Error *err);

#endif
