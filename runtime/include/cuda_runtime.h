/* The runtime API with its C++ overloads and, in a CUDA source file, the device library. */
#ifndef __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_H__

#include "host_defines.h"

#ifdef __LATHE_DEVICE_CODE__
#include "lathe/device_library.h"
#endif

#include "cuda_runtime_api.h"
#include "library_types.h"

#ifdef __cplusplus
#include "lathe/runtime_overloads.h"
#include "lathe/texture_references.h"
#endif

#ifdef __LATHE_DEVICE_CODE__
#include "lathe/device_textures.h"
#endif

#endif
