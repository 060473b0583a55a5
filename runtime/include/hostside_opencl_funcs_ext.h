/* Coriander's counters. They count for the context that cuCtxSetCurrent chose, or else for the calling thread. */
#pragma once

#include "cuda.h"

namespace cocl {
int getNumCachedKernels(); /* the different kernels that were launched */
int getNumKernelCalls();
int getNumClSources(); /* the source files with device code */
} // namespace cocl
