/* What Lathe's runtime library has beyond CUDA. */
#pragma once

#include "host_defines.h"

#pragma GCC visibility push(default)
__LATHE_BEGIN_C

/* Makes a Device of translated_backend, which stays its owner's, the only device. Pointers into the owner's
 * allocations on it are then device pointers like any other. */
void lathe_runtime_adopt(void *device);

/* The library that does the work of cuBLAS calls. */
const char *lathe_blas_library(void);

__LATHE_END_C
#pragma GCC visibility pop
