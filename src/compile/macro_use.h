/* Which macros can change what one function of a source does. A search asks this to learn when a reference or a checker
 * that shares a file with the tuned kernel has to be built and run again. */
#ifndef LATHE_COMPILE_MACRO_USE_H
#define LATHE_COMPILE_MACRO_USE_H

#include "compile/compile.h"

/* Those of `defines` (NAME or NAME=VALUE) that may matter, erring toward too many. `files` are the source and its
 * headers. `function` is as the user names it, such as "ns::f<N>"; with NULL, every function counts. */
Strings defines_used_by(Arena *arena, Strings files, const char *function, Strings defines);
/* Equal for two requests under which the function is sure to mean the same: it covers the macros that the function may
 * use, also those given as options, and the options that choose headers. */
Hash function_settings_hash(const CompileRequest *given, Strings files, const char *function);

#endif
