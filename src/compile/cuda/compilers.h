/* The three compilers of CUDA source, behind one signature. Nothing here is cached. */
#ifndef LATHE_COMPILE_CUDA_COMPILERS_H
#define LATHE_COMPILE_CUDA_COMPILERS_H

#include "compile/compiler_process.h"
#include "compile/request.h"

typedef struct {
    const CompileRequest *request; /* normalized; its `arch` is the one to build for, or NULL for the compiler's own */
    Strings expressions;           /* kernels to instantiate, in C++ */
    bool for_types;                /* only `debug_elf` is wanted */
} CudaJob;

typedef struct {
    const char *compiler; /* such as "nvrtc 13.0" */
    const char *log;      /* with what `ptxas -v` printed */
    Strings symbols;      /* one for each expression */
    Bytes ptx, cubin;     /* there is no cubin for a virtual architecture, nor from clang */
    Bytes debug_elf;
    Strings files_read;     /* as far as the compiler tells */
    bool expression_failed; /* the first error is in an expression, not in the source */
    bool hit_limit;
} CudaOutput;

/* `output` starts out empty, with a log of "". */
typedef bool CudaCompiler(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err);

CudaCompiler nvrtc_compile, nvcc_compile, clang_compile;

/* nvcc with a request's options and search path; its temporary files go to `scratch`. */
bool nvcc_command(Arena *arena, const CompileRequest *request, const char *scratch, Command *command, Error *err);
/* The host compiler that nvcc runs unless an option names another; NULL if it is not found. */
const char *nvcc_host_compiler(Arena *arena);
/* Whether the options ask for code that is linked with NVIDIA's device runtime, as a launch from a kernel needs. */
bool is_relocatable(const CompileRequest *request);
/* Assembles a PTX file with nvcc. */
bool nvcc_assemble(Arena *arena, const CompileRequest *request, const char *ptx, CudaOutput *output, Error *err);
/* The request's architecture, or on the CUDA driver the target's own: "sm_90a" for Hopper. NULL if neither. */
const char *cuda_arch(Arena *arena, const CompileRequest *request, const DeviceInfo *target);

#endif
