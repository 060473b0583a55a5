/* The environment variables that change what compilers and linkers do. */
#ifndef LATHE_COMPILE_ENVIRONMENT_H
#define LATHE_COMPILE_ENVIRONMENT_H

#include "base/hash.h"

/* Adds the values of all of them. Any cache of a compiler's output needs this in its key. */
void hash_add_compiler_environment(Hash *hash);

/* The folders in CPATH and its siblings, and in LIBRARY_PATH. */
Strings environment_include_dirs(Arena *arena);
Strings environment_library_dirs(Arena *arena);
/* The values of variables such as NVCC_APPEND_FLAGS, which add options to a compiler's command. */
Strings environment_options(Arena *arena);

#endif
