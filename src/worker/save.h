/* The files and values that a run leaves behind. */
#ifndef LATHE_WORKER_SAVE_H
#define LATHE_WORKER_SAVE_H

#include "worker/job.h"

/* Writes the plan's outputs, and adds its printed values to the result. */
bool job_save(Job *job, Error *err);

#endif
