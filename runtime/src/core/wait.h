/* Waiting for a device, after which the host sees all that the finished work wrote. */
#ifndef LATHE_RUNTIME_CORE_WAIT_H
#define LATHE_RUNTIME_CORE_WAIT_H

#include "core/queue.h"

/* Counts a piece of work that is about to be queued. The program will not exit before it is done. */
void note_work(WorkQueue *queue);

cudaError_t wait_for_device(Context *context);
/* Mirrored memory comes back whole, so while any is away this waits for all queues. */
cudaError_t wait_for_queue(Context *context, WorkQueue *queue);

/* Goes before one of those, where the program itself has asked to wait. Other threads may make calls meanwhile, such
 * as the launch that a running kernel waits for. */
void wait_unlocked(Context *context, WorkQueue *queue);

#endif
