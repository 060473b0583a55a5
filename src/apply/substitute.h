/* Inside the application: decides, for launches of a replacement's kernels, whether the replacement runs, the original
 * runs, or both run and are compared. It remembers each form of launch that it has checked. The caller holds a lock. */
#ifndef LATHE_APPLY_SUBSTITUTE_H
#define LATHE_APPLY_SUBSTITUTE_H

#include "apply/instance.h"

typedef struct {
    uint64_t key; /* 0 in a free slot */
    unsigned pass_count, inconclusive_count;
    bool has_failed;
} FormRecord;

typedef struct {
    Replacement replacement;
    const KernelTally **kernels; /* of the pattern */
    ReplacementTally *tally;
    Match match;
    LIST(Instance *) instances;
    FormRecord *forms;
    size_t form_count, pass_count;
    double checking_seconds;
    ValueRange *ranges; /* for each covered scalar; checks widen them */
    bool has_differed;  /* for some form */

    uint64_t run_count;
    double recheck_at_seconds;
    bool is_recheck_due;
    bool is_withdrawn; /* it could not be queued, faulted, or failed a second check */
} Substitute;

typedef LIST(Substitute *) Substitutes;

typedef enum { DECISION_ORIGINAL, DECISION_CHECK, DECISION_REPLACE } Decision;

/* Loads them when first called. */
const Substitutes *substitutes(void);
/* Whether any pattern has this kernel. Cheap, and needs no lock once the kernel is classified. */
bool substitutes_want(AppKernel *kernel);
/* Of the module that the kernel is in; "" if that is not known. */
const char *launch_code_hash(const AppLaunch *launch);
/* How many of the launches, from the first, are of the pattern's kernels with the pattern's code. */
size_t substitute_common_count(const Substitute *substitute, const AppLaunch *launches, size_t count);

/* For launches of the whole pattern. The new steps would go to `queue`. */
Decision substitute_decide(Substitute *substitute, const AppLaunch *launches, const AppQueue *queue);
/* After a decision to replace: whether the new steps copy __device__ variables back. */
bool substitute_writes_variables(const Substitute *substitute, const AppQueue *queue);
/* These follow that decision at once, and return how many of the launches are dealt with. */
size_t substitute_check(Substitute *substitute);
size_t substitute_recheck(Substitute *substitute);
size_t substitute_replace(Substitute *substitute, const AppQueue *queue);
/* Counts that the original ran in its place, and notes the first reason. */
void substitute_note_declined(Substitute *substitute, const char *reason);
/* Counts a launch of the first kernel of any pattern, if its code is not the captured one. */
void substitutes_note_other_code(const AppLaunch *launch);
/* Counts a run, and now and then sets `is_recheck_due`, since the data may have moved on. */
void substitute_note_run(Substitute *substitute);
void tally_note_run(ReplacementTally *tally);

#endif
