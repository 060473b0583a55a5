/* The parts of the OpenCL hook, as they see each other. */
#ifndef LATHE_HOOKS_OPENCL_OPENCL_H
#define LATHE_HOOKS_OPENCL_OPENCL_H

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

/* backend.c */

extern const AppBackend opencl_app_backend;
/* Whether this is an application's call that is to be watched. If so, both tables are filled. */
bool opencl_is_watched(void);
AppQueue opencl_app_queue(cl_command_queue queue, EnqueueCall *call);
cl_device_id opencl_queue_device(const AppQueue *queue);
/* A sub-buffer is a place in its whole, so that two which overlap still do. */
Place opencl_place(cl_mem memory);

/* images.c */

bool opencl_record_extras(Recording *recording, const AppLaunch *launch, const char **values);

/* arguments.c. What the application set each argument to, which OpenCL cannot be asked. */

typedef enum { HANDLE_UNKNOWN, HANDLE_MEMORY, HANDLE_SAMPLER } HandleKind;

HandleKind opencl_handle_kind(const void *handle);
/* NULL if the ledger is full. */
AppKernel *opencl_kernel(cl_kernel kernel);
size_t opencl_argument_count(cl_kernel kernel);
/* Returns why a case cannot hold them, or NULL. */
const char *opencl_describe_arguments(cl_kernel kernel, AppArgument *arguments);

/* Declared in headers for OpenCL 2.0 and later. */
EXPORT cl_mem clCreateBufferWithProperties(cl_context context, const void *properties, cl_mem_flags flags, size_t size,
                                           void *host, cl_int *code);
EXPORT cl_sampler clCreateSamplerWithProperties(cl_context context, const void *properties, cl_int *code);
EXPORT cl_kernel clCloneKernel(cl_kernel kernel, cl_int *code);
EXPORT cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer);
EXPORT cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                           const cl_ulong *properties, cl_int *code);

#endif
