/* Reads clang's log, and explains the failures that clang's own words do not. */
#ifndef LATHE_COMPILE_CLANG_DIAGNOSTICS_H
#define LATHE_COMPILE_CLANG_DIAGNOSTICS_H

#include "base/file.h"

/* An error, or a note on the error before it. */
typedef struct {
    SourceLoc loc;
    bool is_note;
    const char *message;
} ClangDiagnostic;

typedef LIST(ClangDiagnostic) ClangDiagnostics;

/* The errors and notes that have a location. The list ends with a zeroed item. */
ClangDiagnostics clang_read_diagnostics(Arena *arena, const char *log);

bool clang_refused_precompiled_headers(const char *log);
/* Whether clang itself failed, rather than finding an error in the source. */
bool clang_crashed(int exit_code, const char *log);

/* A failed run's log, with notes on the likely cause in front. `files` are the source and the user's headers. */
const char *clang_explain_failure(Arena *arena, const char *log, Strings options, Strings files);
/* One line in place of a crash's stack dump. */
const char *clang_explain_crash(Arena *arena, const char *clang, const char *path, const char *log);

#endif
