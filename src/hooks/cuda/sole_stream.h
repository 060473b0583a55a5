/* A replacement works on its own copy of a __device__ variable, and copies that back. Whatever another stream wrote to
 * the variable meanwhile would be lost, so the device is waited for whenever work moves to or from that stream. */
#ifndef LATHE_HOOKS_CUDA_SOLE_STREAM_H
#define LATHE_HOOKS_CUDA_SOLE_STREAM_H

#include "capture/app.h"

/* As AppBackend's `claim_device`. */
bool cuda_claim_device(const AppQueue *queue);
/* Whether the next function has anything to do. */
bool cuda_is_claimed(void);
/* Before work is queued. NULL stands for a queue that is not known. */
void cuda_note_work(const AppQueue *queue);

#endif
