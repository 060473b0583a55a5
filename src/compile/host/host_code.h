/* What host_compile leaves for host_load. */
#ifndef LATHE_COMPILE_HOST_HOST_CODE_H
#define LATHE_COMPILE_HOST_HOST_CODE_H

#include <ffi.h>

#include "compile/host/host.h"

/* The object exports a pointer to the function, since that may be static. One from CUDA source also exports a function
 * that gives the text of the runtime's last error, or NULL. */
#define HOST_POINTER_SYMBOL "lathe_host_function"
#define HOST_ERROR_SYMBOL "lathe_host_error"

struct HostCode {
    Bytes object;
    ffi_cif call;
    void (*function)(void);
    const char *(*last_error)(void);
};

/* Works out how the function is called. Refuses, by name, a parameter that cannot be passed. */
bool host_prepare_call(Arena *arena, HostFunction *function, Error *err);

#endif
