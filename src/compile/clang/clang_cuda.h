/* The one place that knows how clang compiles CUDA against Lathe's own headers. The device pass gives PTX for the
 * translator; the host pass gives an object that registers that PTX with the runtime library. Nothing here is cached
 * by source, and any number of threads may call it. */
#ifndef LATHE_COMPILE_CLANG_CLANG_CUDA_H
#define LATHE_COMPILE_CLANG_CLANG_CUDA_H

#include "base/process.h"

typedef enum { FLUSH_WITH_FAST_MATH, FLUSH_ALWAYS, FLUSH_NEVER } Flushing;

typedef struct {
    const char *path;
    Strings options;        /* in clang's spelling, for both passes: -D, -I, -include, -std=, -fshort-enums... */
    Strings host_options;   /* for the host pass alone, such as -O2 or -fopenmp */
    Strings device_options; /* for the device pass alone; see clang_cuda_share_host_macros */
    int arch;               /* 80 for sm_80: only sets __CUDA_ARCH__, which is never below 700 */
    bool fast_math;         /* as nvcc's --use_fast_math */
    Flushing flushing;      /* of subnormal floats, as nvcc's -ftz */
    bool disables_fma;      /* as nvcc's --fmad=false */
    bool is_relocatable;    /* as nvcc's -rdc=true */
    int unrolling_limit;    /* the most instructions that `#pragma unroll` may make of a loop; 0: clang's limit */
    const char *clang;      /* NULL: clang_find's */
    double timeout_seconds; /* for one pass; 0: no limit */
    size_t memory_bytes;    /* 0: no limit */
} ClangCuda;

typedef struct {
    Bytes ptx;            /* starts with the line that ptx/stamp.h describes, and always has .loc lines */
    const char *log;      /* clang's diagnostics; filled in after a failure too */
    Strings dependencies; /* the source and the user's headers; after a failure, those that clang listed */
} ClangOutput;

/* $CLANG_HOME/bin/clang, or else the one on PATH, or else the newest under /usr/lib. */
const char *clang_find(Arena *arena, Error *err);
/* The newest under /usr/lib, if it is newer than that one and $CLANG_HOME is not set; or else NULL. */
const char *clang_find_newer(Arena *arena, bool needs_openmp);
/* The path of LLVM's OpenMP library for that clang, or NULL. Each version has its own. */
const char *clang_openmp_library(Arena *arena, const char *clang);
/* The clang that the request names, or else clang_find's. */
const char *clang_cuda_compiler(Arena *arena, const ClangCuda *request, Error *err);
/* Such as 14, or 0 if that clang does not run. */
int clang_major_version(Arena *arena, const char *clang);
/* Changes whenever clang or Lathe's CUDA headers do: a part of cache keys. */
const char *clang_cuda_identity(Arena *arena, const char *clang);
const char *clang_cuda_include_directory(Arena *arena);

/* The device pass must read the same program as the host pass, so this gives it the macros that the host options
 * imply, such as _OPENMP and __AVX2__. Host options that only gcc knows are taken out, and added to `dropped`. */
bool clang_cuda_share_host_macros(Arena *arena, ClangCuda *request, Strings *dropped, Error *err);

typedef enum { CLANG_DEVICE_PASS, CLANG_HOST_PASS } ClangPass;

/* What a parser such as libclang needs to read the file as that pass does: no program name, file or output. */
Strings clang_cuda_flags(Arena *arena, const ClangCuda *request, ClangPass pass);

bool clang_cuda_preprocess(Arena *arena, const ClangCuda *request, ClangPass pass, Bytes *text, Error *err);

/* A compile error is STATUS_COMPILE_FAILED, with the diagnostics as its message. */
bool clang_cuda_ptx(Arena *arena, const ClangCuda *request, ClangOutput *output, Error *err);
/* Writes a position-independent object that embeds and registers `ptx`. */
bool clang_cuda_object(Arena *arena, const ClangCuda *request, Bytes ptx, const char *object_path, ClangOutput *output,
                       Error *err);
/* Writes an object that is good only for its DWARF, which has each kernel as a `__device_stub__` function, each device
 * variable, and their complete types. It needs no PTX, so it can run beside the device pass. */
bool clang_cuda_debug_object(Arena *arena, const ClangCuda *request, const char *object_path, ClangOutput *output,
                             Error *err);

#endif
