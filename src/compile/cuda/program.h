/* The toolchains for CUDA source, PTX and cubins. */
#ifndef LATHE_COMPILE_CUDA_PROGRAM_H
#define LATHE_COMPILE_CUDA_PROGRAM_H

#include "compile/toolchain.h"

Toolchain compile_cuda_source, compile_ptx, compile_ptx_for_opencl, read_cubin;

#endif
