/* The parts of the OpenCL hook, as they see each other. */
#ifndef LATHE_CAPTURE_HOOKS_OPENCL_H
#define LATHE_CAPTURE_HOOKS_OPENCL_H

#include "capture/hooks/hooks.h"
#include "device/opencl/opencl.h"

/* What the application last set an argument to. OpenCL cannot be asked. */
typedef enum { SET_NOTHING, SET_BYTES, SET_LOCAL, SET_MEMORY, SET_SAMPLER, SET_SHARED_POINTER } SetKind;

typedef struct {
    SetKind kind;
    size_t size_bytes, room_bytes;
    void *bytes;
} SetArgument;

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
    const SetArgument *arguments;
    size_t count;
} OpenClLaunch;

/* opencl_launch.c. All earlier work must have ended. */
bool opencl_record_before(Recording *recording, const OpenClLaunch *launch);

#endif
