/* Running a compiler under limits of time and memory, and reading what it printed. */
#ifndef LATHE_COMPILE_COMPILER_PROCESS_H
#define LATHE_COMPILE_COMPILER_PROCESS_H

#include "base/process.h"
#include "compile/compile.h"

/* $LATHE_COMPILE_MB, or 8 GiB. */
size_t compile_memory_limit_bytes(void);
/* Runs a compiler under the request's limits. What it printed goes to *log, also after a failure. */
bool run_compiler(Arena *arena, const CompileRequest *request, Command command, const char **log, Error *err);

/* Fails with STATUS_COMPILE_FAILED and the log from its first error on. The code is ERROR_SOURCE_REJECTED only if the
 * compiler diagnosed the source, and ERROR_MACHINE if the same source might compile another time. */
bool fail_to_compile(Error *err, const CompileRequest *request, const char *log);
/* Fails with STATUS_COMPILE_FAILED and ERROR_TIMED_OUT. */
bool fail_to_finish(Error *err, const CompileRequest *request);
/* Whether the error is one that fail_to_compile gives, so that a caller may give it again with a tidier log. */
bool error_is_from_log(const Error *err);

bool ran_out_of_memory(const char *log);
/* The log from the line of its first error on; the whole log if it has none. */
const char *first_error(const char *log);
/* `ptxas -v` is always on, for its count of spills. This removes its lines, unless the user asked for them too. */
const char *log_for_user(Arena *arena, const CompileRequest *request, const char *log);
/* The lines of a text that do not contain `part`. */
const char *lines_without(Arena *arena, const char *text, const char *part);

#endif
