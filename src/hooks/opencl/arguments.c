#include "hooks/opencl/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "hooks/handle_table.h"

typedef enum { SET_NOTHING, SET_VALUE, SET_LOCAL, SET_SHARED_POINTER } SetKind;

typedef struct {
    SetKind kind;
    HandleKind handle_kind; /* when it was set */
    size_t size_bytes, room_bytes;
    void *bytes;
} SetArgument;

/* OpenCL leaves it to the application not to use one kernel from two threads at once. */
typedef struct {
    AppKernel kernel;
    bool is_named;
    SetArgument *arguments;
    size_t count;
} OpenClKernel;

static HandleTable kinds, kernels;

HandleKind opencl_handle_kind(const void *handle) {
    return (HandleKind)(uintptr_t)handle_get(&kinds, handle);
}

static void *note_created(void *handle, HandleKind kind) {
    if (handle && opencl_is_watched())
        handle_put(&kinds, handle, (void *)(uintptr_t)kind);
    return handle;
}

/* A driver hands out the address of a released object again. */
static OpenClKernel *start_kernel(cl_kernel handle) {
    OpenClKernel *kernel = handle_get(&kernels, handle);
    for (size_t i = 0; kernel && i < kernel->count; i++)
        free(kernel->arguments[i].bytes);
    if (kernel)
        free(kernel->arguments);
    else
        kernel = must_allocate(sizeof *kernel);

    cl_uint count = 0;
    opencl.GetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    memset(kernel, 0, sizeof *kernel);
    kernel->kernel.handle = handle;
    kernel->count = count;
    kernel->arguments = must_allocate((count + 1) * sizeof(SetArgument));

    handle_put(&kinds, handle, NULL);
    handle_put(&kernels, handle, kernel);
    return kernel;
}

static OpenClKernel *find_kernel(cl_kernel handle) {
    OpenClKernel *kernel = handle_get(&kernels, handle);
    return kernel ? kernel : start_kernel(handle);
}

static void set_argument(SetArgument *argument, SetKind kind, const void *bytes, size_t size_bytes) {
    if (bytes && size_bytes > argument->room_bytes) {
        free(argument->bytes);
        argument->bytes = must_allocate(size_bytes);
        argument->room_bytes = size_bytes;
    }
    if (bytes)
        memcpy(argument->bytes, bytes, size_bytes);

    bool may_be_handle = bytes && size_bytes == sizeof(void *);
    argument->kind = kind;
    argument->handle_kind = may_be_handle ? opencl_handle_kind(*(void **)argument->bytes) : HANDLE_UNKNOWN;
    argument->size_bytes = size_bytes;
}

static void note_argument(cl_kernel handle, cl_uint index, SetKind kind, const void *bytes, size_t size_bytes) {
    OpenClKernel *kernel = find_kernel(handle);
    if (index < kernel->count)
        set_argument(&kernel->arguments[index], kind, bytes, size_bytes);
}

/* Programs make a kernel anew for each launch, so its family is that of its program. */
AppKernel *opencl_kernel(cl_kernel handle) {
    OpenClKernel *kernel = find_kernel(handle);
    char name[1024];
    cl_program program = NULL;
    if (!kernel->is_named && !opencl.GetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL)) {
        opencl.GetKernelInfo(handle, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
        kernel->kernel.tally = ledger_kernel(name);
        kernel->kernel.family = (uintptr_t)program;
    }

    kernel->is_named = true;
    return kernel->kernel.tally ? &kernel->kernel : NULL;
}

size_t opencl_argument_count(cl_kernel kernel) {
    return find_kernel(kernel)->count;
}

static AppArgument describe_argument(const SetArgument *set) {
    AppArgument argument = {ARG_BYTES, set->bytes, set->size_bytes};
    if (set->kind != SET_VALUE)
        return (AppArgument){ARG_LOCAL, NULL, set->size_bytes};
    if (set->handle_kind == HANDLE_UNKNOWN)
        return argument;

    cl_mem_object_type type = 0;
    if (set->handle_kind == HANDLE_MEMORY)
        opencl.GetMemObjectInfo(*(cl_mem *)set->bytes, CL_MEM_TYPE, sizeof type, &type, NULL);
    argument.kind = type == CL_MEM_OBJECT_BUFFER ? ARG_MEMORY : ARG_OBJECT;
    if (argument.kind == ARG_MEMORY)
        argument.place = opencl_place(*(cl_mem *)set->bytes);
    return argument;
}

const char *opencl_describe_arguments(cl_kernel handle, AppArgument *arguments) {
    const OpenClKernel *kernel = find_kernel(handle);
    const char *obstacle = NULL;
    for (size_t i = 0; i < kernel->count; i++) {
        const SetArgument *set = &kernel->arguments[i];
        arguments[i] = describe_argument(set);
        if (set->kind == SET_NOTHING)
            obstacle = "an argument was not seen to be set";
        else if (set->kind == SET_SHARED_POINTER)
            obstacle = "an argument is a pointer to shared virtual memory";
    }
    return obstacle;
}

/* Each of these only notes what it made. */
#define CREATOR(Result, name, kind, parameters, arguments)                                                             \
    EXPORT Result name parameters {                                                                                    \
        NEXT(name);                                                                                                    \
        return note_created(original arguments, kind);                                                                 \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
CREATOR(cl_mem, clCreateBuffer, HANDLE_MEMORY, (cl_context a, cl_mem_flags b, size_t c, void *d, cl_int *e),
        (a, b, c, d, e))
CREATOR(cl_mem, clCreateBufferWithProperties, HANDLE_MEMORY,
        (cl_context a, const void *b, cl_mem_flags c, size_t d, void *e, cl_int *f), (a, b, c, d, e, f))
CREATOR(cl_mem, clCreateSubBuffer, HANDLE_MEMORY,
        (cl_mem a, cl_mem_flags b, cl_buffer_create_type c, const void *d, cl_int *e), (a, b, c, d, e))
CREATOR(cl_mem, clCreateImage, HANDLE_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, const cl_image_desc *d, void *e, cl_int *f),
        (a, b, c, d, e, f))
CREATOR(cl_mem, clCreateImage2D, HANDLE_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, size_t d, size_t e, size_t f, void *g, cl_int *h),
        (a, b, c, d, e, f, g, h))
CREATOR(cl_mem, clCreateImage3D, HANDLE_MEMORY,
        (cl_context a, cl_mem_flags b, const cl_image_format *c, size_t d, size_t e, size_t f, size_t g, size_t h,
         void *i, cl_int *j),
        (a, b, c, d, e, f, g, h, i, j))
CREATOR(cl_sampler, clCreateSampler, HANDLE_SAMPLER,
        (cl_context a, cl_bool b, cl_addressing_mode c, cl_filter_mode d, cl_int *e), (a, b, c, d, e))
CREATOR(cl_sampler, clCreateSamplerWithProperties, HANDLE_SAMPLER, (cl_context a, const void *b, cl_int *c), (a, b, c))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

EXPORT cl_kernel clCreateKernel(cl_program program, const char *kernel_name, cl_int *errcode_ret) {
    NEXT(clCreateKernel);
    cl_kernel kernel = original(program, kernel_name, errcode_ret);
    if (kernel && opencl_is_watched())
        start_kernel(kernel);
    return kernel;
}

EXPORT cl_int clCreateKernelsInProgram(cl_program program, cl_uint num_kernels, cl_kernel *kernels_ret,
                                       cl_uint *num_kernels_ret) {
    NEXT(clCreateKernelsInProgram);
    cl_uint count = 0;
    cl_int code = original(program, num_kernels, kernels_ret, &count);
    for (cl_uint i = 0; !code && kernels_ret && i < count && opencl_is_watched(); i++)
        start_kernel(kernels_ret[i]);

    if (num_kernels_ret)
        *num_kernels_ret = count;
    return code;
}

/* A clone keeps the arguments that were set. */
cl_kernel clCloneKernel(cl_kernel kernel, cl_int *code) {
    NEXT(clCloneKernel);
    cl_kernel clone = original(kernel, code);
    if (!clone || !opencl_is_watched())
        return clone;

    const OpenClKernel *source = find_kernel(kernel);
    OpenClKernel *copy = start_kernel(clone);
    for (size_t i = 0; i < MIN(source->count, copy->count); i++) {
        const SetArgument *set = &source->arguments[i];
        set_argument(&copy->arguments[i], set->kind, set->kind == SET_VALUE ? set->bytes : NULL, set->size_bytes);
    }
    return clone;
}

EXPORT cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value) {
    NEXT(clSetKernelArg);
    cl_int code = original(kernel, arg_index, arg_size, arg_value);
    if (!code && opencl_is_watched())
        note_argument(kernel, arg_index, arg_value ? SET_VALUE : SET_LOCAL, arg_value, arg_size);
    return code;
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    NEXT(clSetKernelArgSVMPointer);
    cl_int code = original(kernel, index, pointer);
    if (!code && opencl_is_watched())
        note_argument(kernel, index, SET_SHARED_POINTER, NULL, 0);
    return code;
}
