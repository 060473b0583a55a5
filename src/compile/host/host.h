/* Host functions: launches, references and checkers in a C, C++ or CUDA file, built into a cached shared object. The
 * file may hold a `main`, and the function may be static, in a namespace, or a template given with its arguments. */
#ifndef LATHE_COMPILE_HOST_HOST_H
#define LATHE_COMPILE_HOST_HOST_H

#include "compile/compile.h"

typedef struct {
    const char *name;
    Fields parameters;
    const Type *result;
    Strings dependencies;
    struct HostCode *code;
} HostFunction;

/* The request names one function, or none where the file has only one. A .cu file is built by nvcc on ROUTE_CUDA, and
 * by `lathe cc` on the other routes. Like compile_program, this loads nothing and may run on many threads. */
bool host_compile(Arena *arena, const CompileRequest *given, const DeviceInfo *target, HostFunction *function,
                  Error *err);
/* Builds a whole CUDA program with the same compilers. `inputs` are its sources, and any flags that must follow them.
 * Of the request, the path is for messages, and the options are passed as they are. */
bool host_build_program(Arena *arena, const CompileRequest *request, Strings inputs, const DeviceInfo *target,
                        const char *executable, Error *err);
/* Loads the object for good. Its CUDA calls then go to this device, on the queue that the device's timer watches. */
bool host_load(HostFunction *function, Device *device, Error *err);
/* values[i] points at the bytes of parameter i; `result` has room for the result, and for at least 8 bytes. */
bool host_call(const HostFunction *function, void **values, void *result, Error *err);

#endif
