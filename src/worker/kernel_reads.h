/* Scans the PTX for texture and __constant__ reads that the case has not set up. A GPU would silently return zeros. */
#ifndef LATHE_WORKER_KERNEL_READS_H
#define LATHE_WORKER_KERNEL_READS_H

#include "worker/job.h"

void job_warn_of_unset_constants(Job *job);
/* Completes a view's shape from the way that `reader`, or with NULL any launch, reads it. */
bool job_fit_texture(Job *job, const Launch *reader, const Link *link, Error *err);

#endif
