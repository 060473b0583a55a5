/* One run of clang over a CUDA file: with the precompiled headers, and again after each round of source workarounds. */
#ifndef LATHE_COMPILE_CLANG_RUN_H
#define LATHE_COMPILE_CLANG_RUN_H

#include "compile/clang/clang_cuda.h"

enum { CLANG_LARGEST_OUTPUT_BYTES = 1 << 30 };

typedef struct {
    const ClangCuda *request;
    ClangPass pass;
    const char *clang, *scratch;
    Strings code_flags; /* these also apply to the precompiled headers */
    Strings output_flags;
    bool has_crashed; /* set by clang_run and clang_run_on_ir */
} ClangRun;

/* Finds clang, and makes a scratch folder that lives as long as the arena. */
bool clang_run_start(Arena *arena, const ClangCuda *request, ClangPass pass, ClangRun *run, Error *err);
/* Clang with the pass's flags, but no file or output. */
Command clang_run_command(Arena *arena, const ClangRun *run);
bool clang_run(Arena *arena, ClangRun *run, ClangOutput *output, Error *err);
/* Compiles LLVM IR under these flags alone. */
bool clang_run_on_ir(Arena *arena, ClangRun *run, const char *ir, Strings flags, ClangOutput *output, Error *err);

#endif
