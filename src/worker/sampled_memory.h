/* A job's buffers and arguments, in the form that counting takes. */
#ifndef LATHE_WORKER_SAMPLED_MEMORY_H
#define LATHE_WORKER_SAMPLED_MEMORY_H

#include "explain/count/count.h"
#include "worker/job.h"

typedef struct {
    Job *job, *data;  /* as for job_explain */
    Regions regions;  /* one for each of the job's buffers */
    size_t step;      /* the buffers are read as they are before this one */
    size_t data_step; /* the one that the buffers of `data` are ready for, or SIZE_MAX */
} SampledMemory;

SampledMemory *open_sampled_memory(Arena *arena, Job *job, Job *data);
/* Fills in the request's regions and arguments. */
void bind_sampled_launch(Arena *arena, SampledMemory *memory, const Launch *launch, CountRequest *request);

#endif
