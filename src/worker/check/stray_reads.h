/* Reads of memory that holds no input, which the first two sets of fill patterns (fill_patterns.h) do not show. */
#ifndef LATHE_WORKER_CHECK_STRAY_READS_H
#define LATHE_WORKER_CHECK_STRAY_READS_H

#include "worker/job.h"

/* Fill patterns for shared memory, in every float type. */
enum { SHARED_NANS = 0x7FFA, SHARED_HUGE = 0x7149 };

/* For a job whose launches repeat: the results must not change with huge numbers in the guards, of either sign, nor on
 * a GPU with what shared memory holds before the launch. */
bool job_check_stray_reads(Job *job, Error *err);

/* `affected` gets a buffer whose latest results are far from the first launch's, or NULL. */
bool job_find_large_effect(const Job *job, const Buffer **affected, Error *err);
/* "that decides 3 of 100 elements of 'y', first y[7]"; NULL after an error. */
const char *job_describe_effect(Job *job, const Buffer *affected, Error *err);

#endif
