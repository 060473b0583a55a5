/* OpenCL as an AppBackend: what the hooks do in the application's own context and queues. */
#ifndef LATHE_HOOKS_OPENCL_BACKEND_H
#define LATHE_HOOKS_OPENCL_BACKEND_H

#include "hooks/opencl/loader.h"

extern const AppBackend opencl_app_backend;

AppQueue opencl_app_queue(cl_command_queue queue, EnqueueCall *call);

#endif
