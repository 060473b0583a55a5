/* What the driver of every compiler does with a request: normalizing it, and turning it into search paths and text. */
#ifndef LATHE_COMPILE_REQUEST_H
#define LATHE_COMPILE_REQUEST_H

#include "compile/compile.h"

enum { LARGEST_SOURCE_BYTES = 1 << 28, LARGEST_OUTPUT_BYTES = 1 << 30 };

/* In the result, macros, folders, pre-included files, the dialect and the architecture are in their own fields even if
 * they came as options; each option is one word; and the time limit is set. */
bool request_normalize(Arena *arena, const CompileRequest *given, CompileRequest *request, Error *err);

/* The request's text, or else the contents of its file. */
const char *request_read_source(Arena *arena, const CompileRequest *request, Error *err);

/* The source's folder, then the user's folders. */
Strings request_search_path(Arena *arena, const CompileRequest *request);
/* For compilers that read the standard library. The source's folder is left out unless the scan has found that it is
 * needed, because a program in it that is named `vector` or `random` would be taken for that header. */
Strings request_strict_search_path(Arena *arena, const CompileRequest *request);
/* A folder with only <kat/...> and <lathe/...>. The installation's include/ will not do: it may be /usr/include, whose
 * place in a compiler's search must not change. */
const char *own_headers(Arena *arena);

/* Adds a #define for each macro and an #include for each pre-included file. On a command line, nvcc and OpenCL drivers
 * would cut them at commas and spaces. */
void request_preamble(const CompileRequest *request, Text *text);
/* Adds an #include of the request's file, or else its text under its name. */
bool request_include_source(const CompileRequest *request, Text *text, Error *err);
void add_line_directive(Text *text, int line, const char *path);

/* "NAME" of "NAME=VALUE" or "NAME(x)=VALUE". */
const char *define_name(Arena *arena, const char *define);
/* Whether the name is of the kind that configures the C library or NVIDIA's headers, such as NDEBUG. */
bool define_configures_libraries(const char *define);

#endif
