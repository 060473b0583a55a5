/* Chooses the inputs that a job's buffers start with: those that the case states, or another draw. */
#ifndef LATHE_WORKER_CHECK_INPUTS_H
#define LATHE_WORKER_CHECK_INPUTS_H

#include "worker/job.h"

/* Once the buffers are allocated: makes the case's own draw the current one. */
bool job_prepare_inputs(Job *job, Error *err);
/* Learns what some draws need: the kernel's thresholds, and how given whole numbers may be shuffled. */
bool job_study_inputs(Job *job, Error *err);
/* The share by which the inputs must move to outweigh the roundings of a short computation. */
double job_rounding_nudge(const Job *job);
/* Takes effect with the next job_restore. */
void job_set_draw(Job *job, Draw draw);
/* Makes a reference's or a baseline's buffers start as the job's now do. */
void job_follow_draw(Job *follower, const Job *job);
/* Whether a baseline has a buffer with the same contents for each one that a draw changes. */
bool job_can_follow_draws(const Job *follower, const Job *job);

Draw job_draw(const Job *job, DrawKind kind, unsigned round);
Draw nudged(Draw draw, unsigned round);
bool job_has_random_inputs(const Job *job);
bool job_can_be_nudged(const Job *job);
bool job_inputs_rest_at_zero(const Job *job);
/* Whether the case allows the draw, and has random inputs that the draw makes special in some way. */
bool job_may_draw(const Job *job, Draw draw);

/* Restores the buffers to the current draw, launches, and inspects the guards. */
bool job_launch_on_draw(Job *job, Error *err);

#endif
