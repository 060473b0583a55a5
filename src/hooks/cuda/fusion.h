/* What only a fusion of a built program needs of the CUDA driver. The entries are those of AppBackend. */
#ifndef LATHE_HOOKS_CUDA_FUSION_H
#define LATHE_HOOKS_CUDA_FUSION_H

#include "capture/app.h"

void cuda_note_new_stream(void);
void cuda_note_freed_memory(void);
/* The application has let another process or device reach its memory, without calls that the hooks see. */
void cuda_note_shared_memory(void);

void cuda_describe_device(const AppQueue *queue, DeviceInfo *device);
bool cuda_is_private(const AppQueue *queue, Place place);
uint64_t cuda_allocation_serial(void);
bool cuda_is_alone(const AppQueue *queue);
bool cuda_finish_app_queue(const AppQueue *queue, Error *err);
void *cuda_record_graph(const AppQueue *queue, QueuedWork *work, void *context, Error *err);
bool cuda_launch_graph(const AppQueue *queue, void *graph, Error *err);

#endif
