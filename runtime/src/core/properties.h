/* What a device says of itself. It presents as compute capability 7.0, with OpenCL's figures where OpenCL has them and
 * that generation's where it has none. */
#ifndef LATHE_RUNTIME_CORE_PROPERTIES_H
#define LATHE_RUNTIME_CORE_PROPERTIES_H

#include "core/context.h"

enum { CUDA_BLOCK_THREADS = 1024, CUDA_STATIC_SHARED_BYTES = 48 << 10 };

void fill_properties(const Context *context, struct cudaDeviceProp *properties);

#endif
