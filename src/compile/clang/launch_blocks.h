/* A kernel is built for its block's shape. Where the optimiser has found that a launch's is a constant, the object
 * records it, so that the runtime library can build the kernel before the program starts its timers. */
#ifndef LATHE_COMPILE_CLANG_LAUNCH_BLOCKS_H
#define LATHE_COMPILE_CLANG_LAUNCH_BLOCKS_H

#include "base/text.h"

/* Adds to optimised host IR the section `lathe_blocks`. Its records are the runtime library's ExpectedBlock. */
const char *record_launch_blocks(Arena *arena, const char *ir);

#endif
