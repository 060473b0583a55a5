/* Something that can answer for any inputs: the case's reference (a kernel, a host function or Python), the baseline of
 * a comparison, or the original of a captured kernel. */
#ifndef LATHE_WORKER_CHECK_REFERENCE_H
#define LATHE_WORKER_CHECK_REFERENCE_H

#include "worker/job.h"

typedef struct Reference {
    Job *job;           /* whose inputs it answers for */
    const char *origin; /* "the reference", for messages */
    Job *code;          /* what runs; NULL for Python, and until it is first needed */
    bool owns_code;
    double seconds; /* what the latest answer took */

    Arena arena; /* of the latest answers */
    Answers answers;
    bool was_asked_in_double; /* for the latest answers */
} Reference;

/* The case's own. It lives as long as the job. */
Reference *reference_of_case(Job *job);
/* Another job, which must outlive the reference. */
Reference reference_of_baseline(Job *job, Job *baseline, const char *origin);
/* Replaces the reference's answers by those for the job's current draw. It may overwrite the job's buffers. */
bool reference_answer(Reference *reference, Error *err);
/* The same, for inputs that it may refuse, as a solver does a singular matrix. Fails only if the device is lost. */
bool reference_try(Reference *reference, bool *has_answered, Error *err);
bool reference_is_python(const Reference *reference);
/* Asks a Python reference with the case's own inputs in FP64. If it refuses, it has no answers. */
bool reference_try_in_double(Reference *reference, Error *err);
/* The caller now owns the answers' memory. Their names and layouts are copied into the arena. */
Answers reference_hand_over(Reference *reference, Arena *arena);
/* The latest answer for a buffer, or NULL. */
const Answer *reference_answer_for(const Reference *reference, const Buffer *buffer);
/* Frees the answers, and gives a baseline its own inputs back. The reference can still be asked again. */
void reference_rest(Reference *reference);
/* The same, and frees its code until it is next needed. */
void reference_unload(Reference *reference);

/* The job's buffer that one of a reference's or a baseline's stands for, or NULL. */
Buffer *job_counterpart(const Job *job, const Buffer *theirs);

#endif
