/* Keeps a plan's order where its steps lie on several queues. A pass forks from the main queue and joins it again, so
 * restoring, checking and the next pass need know of no other. Where there is one queue, these do nothing. */
#ifndef LATHE_WORKER_QUEUES_H
#define LATHE_WORKER_QUEUES_H

#include "worker/job.h"

bool job_create_queues(Job *job, Error *err);

bool queues_fork(Job *job, Error *err);
bool queues_before_step(Job *job, size_t step_index, Error *err);
bool queues_after_step(Job *job, size_t step_index, Error *err);
bool queues_join(Job *job, Error *err);

static inline DeviceQueue *queue_of(const Job *job, const Step *step) {
    return job->queues.queues[step->queue];
}

#endif
