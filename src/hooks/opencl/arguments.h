/* Notes what the API cannot be asked afterwards: what each argument was set to, and which handles are memory or
 * samplers. */
#ifndef LATHE_HOOKS_OPENCL_ARGUMENTS_H
#define LATHE_HOOKS_OPENCL_ARGUMENTS_H

#include "hooks/opencl/loader.h"

typedef enum { HANDLE_UNKNOWN, HANDLE_MEMORY, HANDLE_SAMPLER } HandleKind;

HandleKind opencl_handle_kind(const void *handle);
/* NULL if the ledger is full. */
AppKernel *opencl_kernel(cl_kernel handle);
size_t opencl_argument_count(cl_kernel kernel);
/* Returns why a case cannot hold them, or NULL. */
const char *opencl_describe_arguments(cl_kernel handle, AppArgument *arguments);

#endif
