/* Joins the PTX of several files into one text, which ptx_parse links. The files' private names are made to differ,
 * since the host looks kernels and variables up by name. */
#ifndef LATHE_PTX_LINK_H
#define LATHE_PTX_LINK_H

#include "base/map.h"
#include "base/text.h"

/* Adds the functions and variables that the PTX needs another file to define. */
void ptx_find_imports(Arena *arena, const char *ptx, Map *imports);
/* Adds the file's weak functions, such as inline ones. In relocatable code they are shared as imports are. */
void ptx_find_weak_functions(Arena *arena, const char *ptx, Map *imports);
/* Adds a file to a module's text. Its private names get `suffix`. */
void ptx_append(Text *linked, const char *ptx, const Map *imports, const char *suffix);

#endif
