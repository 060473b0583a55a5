/* One sample of a job's time, and the samples as a result shows them. */
#ifndef LATHE_WORKER_SAMPLES_H
#define LATHE_WORKER_SAMPLES_H

#include "worker/job.h"

/* Does nothing unless the plan asks for a cold cache. */
bool job_clear_cache(Job *job, Error *err);
/* These launch the job as its buffers stand, and add a sample. */
bool job_sample_on_device(Job *job, Error *err);
bool job_sample_on_host(Job *job, Error *err);
/* Launches and times it, and adds no sample. */
bool job_time_one_launch(Job *job, double *elapsed_ns, Error *err);

void job_drop_latest_sample(Job *job);
void job_forget_samples(Job *job);
/* Writes the result's `time`, or removes it if the job has failed a check. */
void job_publish_time(Job *job, bool is_stable);

#endif
