/* Some faults are smaller than any fair tolerance: one term missing from a long sum, or a minor input rounded to FP16.
 * But such a kernel does not react at all to a change that the reference reacts to, and seeing that needs no
 * tolerance. The reference is asked only where the kernel has not reacted. */
#ifndef LATHE_WORKER_CHECK_PROBES_H
#define LATHE_WORKER_CHECK_PROBES_H

#include "worker/check/compare.h"

/* It leaves the job on some other draw. */
bool job_check_probes(Job *job, Reference *reference, Comparisons comparisons, Error *err);

#endif
