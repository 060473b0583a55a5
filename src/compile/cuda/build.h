/* CUDA source to code and debug information, through the cache. */
#ifndef LATHE_COMPILE_CUDA_BUILD_H
#define LATHE_COMPILE_CUDA_BUILD_H

#include "compile/cuda/compilers.h"
#include "compile/scan.h"

/* Picks the compiler for the route, and runs its debug build beside its real one. A PTX file is only assembled.
 * `output` has a log whether or not this succeeds. */
bool cuda_build(Arena *arena, const CudaJob *job, Route route, const SourceScan *scan, CudaOutput *output,
                bool *was_cached, Error *err);

#endif
