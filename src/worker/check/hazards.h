/* For CUDA kernels on a CPU, where threads take turns and so hide their races: one more run, in the traced form. */
#ifndef LATHE_WORKER_CHECK_HAZARDS_H
#define LATHE_WORKER_CHECK_HAZARDS_H

#include "device/translated/hazard_search.h"
#include "worker/job.h"

/* Adds a finding for each race, misaligned access, bad warp mask, and undefined value that reaches a result. It does
 * nothing on other devices. The job must have been launched before, and its buffers need restoring afterwards. */
bool job_check_hazards(Job *job, Error *err);
/* Fails the kernel for a read outside its buffers that the search saw. This comes last, since the other checks can say
 * what such a read does to the results. */
void job_report_traced_read(Job *job);
/* Adds the findings, and how much of the launches was looked at. */
void job_report_hazards(Job *job, const HazardReport *report);

#endif
