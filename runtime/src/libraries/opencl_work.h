/* The libraries run on libraries of OpenCL code, so they alone use OpenCL directly. This gives them the queue, and
 * device memory as buffers. */
#ifndef LATHE_RUNTIME_LIBRARIES_OPENCL_WORK_H
#define LATHE_RUNTIME_LIBRARIES_OPENCL_WORK_H

#include "core/context.h"

/* One library call. */
typedef struct {
    Context *context;
    WorkQueue *queue;
    Arena arena; /* freeing it releases the call's buffers, which OpenCL keeps until their work is done */
} OpenClWork;

/* Brings the managed and mapped memory among these pointers to the device, and may rewrite them. Comes first. */
cudaError_t opencl_work_begin(OpenClWork *work, const void **const *pointers, size_t count);
void opencl_work_end(OpenClWork *work);

cl_command_queue opencl_work_queue(const OpenClWork *work);
/* The buffer that holds an address. The offset is small enough for kernels that keep it in an int. */
cudaError_t opencl_work_find(OpenClWork *work, const void *pointer, cl_mem *buffer, size_t *offset_bytes);
cudaError_t opencl_work_scratch(OpenClWork *work, size_t size_bytes, cl_mem *buffer);

/* These two go around a call of another library, which gives the event of its last kernel, or NULL. */
void opencl_work_enter_library(OpenClWork *work);
void opencl_work_leave_library(OpenClWork *work, cl_event last_kernel);

#endif
