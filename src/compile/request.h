/* What every compiler's driver does with a request: tidying it, finding the files that it reads, and running under
 * limits. */
#ifndef LATHE_COMPILE_REQUEST_H
#define LATHE_COMPILE_REQUEST_H

#include "base/process.h"
#include "compile/compile.h"

enum { LARGEST_SOURCE_BYTES = 1 << 28, LARGEST_OUTPUT_BYTES = 1 << 30 };

/* In the result, macros, folders, pre-included files, the dialect and the architecture are in their own fields even if
 * they came as options; each option is one word; and the time limit is set. */
bool request_normalize(Arena *arena, const CompileRequest *given, CompileRequest *request, Error *err);
/* The source's folder, then the user's. */
Strings request_search_path(Arena *arena, const CompileRequest *request);
/* For compilers that read the standard library, the source's folder is left out unless the scan has found it to be
 * needed: a program in it that is named `vector` or `random` would be taken for that header. */
Strings request_strict_search_path(Arena *arena, const CompileRequest *request);
/* A folder with only <kat/...> and <lathe/...>. The installation's include/ will not do: it may be /usr/include, whose
 * place in a compiler's search must not change. */
const char *own_headers(Arena *arena);
/* A #define for each macro and an #include for each pre-included file. A command line would be cut at their commas and
 * spaces, by nvcc and by OpenCL drivers. */
void request_preamble(const CompileRequest *request, Text *text);
bool add_include_line(Text *text, const char *path, Error *err);
void add_line_directive(Text *text, int line, const char *path);

typedef struct {
    Hash hash;             /* of the request and of every file in `files` */
    Hash meaning;          /* the same, without the macros that nothing can mention */
    Strings files;         /* the source first */
    bool needs_own_folder; /* some #include finds its file only because the source's folder is searched */
    bool is_complete;      /* false if a macro names an included file in a way that was not followed */
} SourceScan;

/* Finds the files that a source may include, erring toward too many: no compiler has to start for a cache hit. */
bool request_scan(Arena *arena, const CompileRequest *request, SourceScan *scan, Error *err);
/* Whether what was compiled after the scan can be cached under it, which it cannot if a file was saved meanwhile. */
bool scan_still_holds(const CompileRequest *request, const SourceScan *scan);

/* $LATHE_COMPILE_MB, or 8 GiB. */
size_t compile_memory_limit_bytes(void);
/* Runs a compiler under the request's limits. What it printed goes to *log, also after a failure. */
bool run_compiler(Arena *arena, const CompileRequest *request, Command command, const char **log, Error *err);
/* These give STATUS_COMPILE_FAILED: with the log from its first error on, and with the limit. */
bool fail_to_compile(Error *err, const CompileRequest *request, const char *log);
bool fail_to_finish(Error *err, const CompileRequest *request);
bool ran_out_of_memory(const char *log);
/* The line of a log that has its first error; the whole log if none does. */
const char *first_error(const char *log);
/* The lines of a text that do not contain `part`. */
const char *lines_without(Arena *arena, const char *text, const char *part);

#endif
