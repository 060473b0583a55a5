/* The hooks' way to the OpenCL loader, past themselves. */
#ifndef LATHE_HOOKS_OPENCL_LOADER_H
#define LATHE_HOOKS_OPENCL_LOADER_H

#include <CL/cl_layer.h>

#include "device/opencl/opencl.h"
#include "hooks/hooks.h"

/* What lies below this layer, once a loader has installed it. Going there at once keeps a call that came in front of
 * the loader from being seen again behind it. */
extern const cl_icd_dispatch *layer_below;

#define NEXT(name)                                                                                                     \
    static _Atomic(void *) cached_original;                                                                            \
    if (!layer_below && !cached_original)                                                                              \
        cached_original = original_function("libOpenCL", #name);                                                       \
    __typeof__(name) *original = layer_below ? (void *)layer_below->name : cached_original

/* While this is above 0, the thread's calls are the hooks' own, and are not watched. */
extern _Thread_local unsigned own_opencl_depth;

/* What the hooks need beyond the table `opencl`. */
typedef struct {
    __typeof__(clGetImageInfo) *GetImageInfo;
    __typeof__(clGetSamplerInfo) *GetSamplerInfo;
    __typeof__(clGetCommandQueueInfo) *GetCommandQueueInfo;
    __typeof__(clRetainCommandQueue) *RetainCommandQueue;
} MoreOpenCl;

extern MoreOpenCl more_opencl;

/* One call that enqueues work. */
typedef struct {
    cl_uint wait_count;
    const cl_event *waits;
    cl_event event; /* of the latest kernel that was enqueued for it */
    bool has_enqueued;

    /* Of a launch. */
    cl_kernel kernel;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
} EnqueueCall;

/* Whether this is an application's call that is to be watched. If so, both tables are filled. */
bool opencl_is_watched(void);
cl_device_id opencl_queue_device(const AppQueue *queue);
/* A sub-buffer is a place in its whole, so that two which overlap still do. */
Place opencl_place(cl_mem memory);

/* Declared in headers for OpenCL 2.0 and later. */
EXPORT cl_mem clCreateBufferWithProperties(cl_context context, const void *properties, cl_mem_flags flags, size_t size,
                                           void *host, cl_int *code);
EXPORT cl_sampler clCreateSamplerWithProperties(cl_context context, const void *properties, cl_int *code);
EXPORT cl_kernel clCloneKernel(cl_kernel kernel, cl_int *code);
EXPORT cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer);
EXPORT cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_ulong *properties, cl_int *code);

#endif
