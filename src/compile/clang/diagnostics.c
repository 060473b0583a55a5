#include "compile/clang/diagnostics.h"

#include <stdlib.h>
#include <string.h>

#include "base/c_tokens.h"

enum { LARGEST_SOURCE_BYTES = 1 << 30 };

/* Reads the "path:line:column" that fills the first `length` characters. */
static bool read_location(Arena *arena, const char *text, size_t length, SourceLoc *loc) {
    char *path = arena_copy(arena, text, length);
    int *const numbers[] = {&loc->column, &loc->line};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        char *colon = strrchr(path, ':');
        if (!colon)
            return false;
        *numbers[i] = (int)strtol(colon + 1, NULL, 10);
        *colon = '\0';
    }

    loc->file = path;
    return loc->line > 0 && loc->column > 0;
}

ClangDiagnostics clang_read_diagnostics(Arena *arena, const char *log) {
    static const char error[] = ": error: ", note[] = ": note: ";
    ClangDiagnostics diagnostics = {0};
    Strings lines = split(arena, log, '\n');
    LIST_EACH (line, lines) {
        ClangDiagnostic diagnostic = {.is_note = !strstr(*line, error)};
        const char *severity = diagnostic.is_note ? note : error;
        const char *end = strstr(*line, severity);
        if (!end || !read_location(arena, *line, end - *line, &diagnostic.loc))
            continue;

        /* Newer versions put this note between an error in a member's definition and the note that explains it. */
        diagnostic.message = end + strlen(severity);
        if (diagnostic.is_note && ends_with(diagnostic.message, " defined here"))
            continue;
        LIST_PUSH(arena, diagnostics, diagnostic);
    }
    return diagnostics;
}

bool clang_refused_precompiled_headers(const char *log) {
    return strstr(log, "precompiled header") || strstr(log, "PCH file");
}

bool clang_crashed(int exit_code, const char *log) {
    return exit_code && (strstr(log, "error in backend: ") || strstr(log, "Stack dump:"));
}

const char *clang_explain_crash(Arena *arena, const char *clang, const char *path, const char *log) {
    static const char opening[] = "error in backend: ";
    const char *found = strstr(log, opening);
    const char *cause = found ? found + strlen(opening) : "it gave no reason";
    return arena_format(arena, "%s: error: %s crashed on this file (%.*s); a newer clang may not, see CLANG_HOME\n",
                        path, clang, (int)strcspn(cause, "\n"), cause);
}

/* Clang's errors do not say where to get these headers, or that CUDA 13's will not do. */
static const char *note_on_missing_library(const char *log) {
    if (strstr(log, "error: 'thrust/") || strstr(log, "error: 'cub/") || strstr(log, "/cccl/"))
        return "note: for OpenCL devices, use the Thrust and CUB of the package libthrust-dev, not those of CUDA 13\n";
    if (strstr(log, "error: 'cuda/"))
        return "note: for OpenCL devices, use the libcu++ of the package libcu++-dev, which may lack newer headers\n";
    return "";
}

static bool names_identifier(const char *text, const char *identifier) {
    CLexer lexer = c_lexer(text);
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer))
        if (c_token_is(token, identifier))
            return true;
    return false;
}

/* Lathe does not define __NVCC__, since libraries then use nvcc's own extensions. */
static const char *note_on_nvcc_macro(Arena *arena, Strings options, Strings files) {
    if (strstr(strings_join(arena, options, " "), "__NVCC__"))
        return "";

    LIST_EACH (path, files) {
        Error ignored;
        const char *text = file_read_text(arena, *path, LARGEST_SOURCE_BYTES, &ignored);
        if (text && names_identifier(text, "__NVCC__"))
            return arena_format(arena, "note: %s tests __NVCC__, which is not defined here; try -D__NVCC__\n", *path);
    }
    return "";
}

const char *clang_explain_failure(Arena *arena, const char *log, Strings options, Strings files) {
    return arena_format(arena, "%s%s%s", note_on_missing_library(log), note_on_nvcc_macro(arena, options, files), log);
}
