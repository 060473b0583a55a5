/* In `s[t] += s[t + 16]; s[t] += s[t + 8];` clang keeps only the last store, since this thread reads none of the
 * others. The other lanes of its warp do, where the code relies on their lockstep. These two find such code in the PTX,
 * and keep its stores when the file is compiled again. */
#ifndef LATHE_COMPILE_CLANG_MERGED_STORES_H
#define LATHE_COMPILE_CLANG_MERGED_STORES_H

#include "base/map.h"

/* The set of source lines, as decimal numbers, on which stores may have been dropped. */
Map find_merged_stores(Arena *arena, const char *ptx);
/* For the IR before optimisation. */
const char *keep_stores_on_lines(Arena *arena, const char *ir, const Map *lines);

#endif
