/* nvcc reads a launch whose brackets have blanks in them, `k << <1, 2 >> > ()`, as some editors write it. Clang does
 * not. */
#ifndef LATHE_COMPILE_CLANG_CHEVRONS_H
#define LATHE_COMPILE_CLANG_CHEVRONS_H

#include <stdbool.h>

/* Closes those gaps in place, leaving every other character where it was. Returns whether there were any. */
bool chevrons_join(char *source);

#endif
