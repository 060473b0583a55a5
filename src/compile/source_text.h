/* What can be told from a source's text alone, without a compiler. */
#ifndef LATHE_COMPILE_SOURCE_TEXT_H
#define LATHE_COMPILE_SOURCE_TEXT_H

#include "base/text.h"

/* The file's text with blanks for its comments, and every line in its place. NULL for a data file. */
const char *source_without_comments(Arena *arena, const char *path);

/* A warning for each of these macros that one of the files defines unconditionally. Compilers let the file's value
 * win over the command line's, with a warning of their own only where the two differ. */
Strings source_redefinitions(Arena *arena, Strings files, Strings macros);

/* Whether the text has a `main` or a <<<...>>> launch outside all conditions. */
bool source_plainly_has_host_code(const char *text);

#endif
