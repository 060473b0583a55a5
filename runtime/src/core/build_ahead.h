/* A kernel is built for its block shape, which only its launch tells; by then the program's timers are running. So the
 * shapes that a command line has launched are kept in the cache, and its next run builds them as it opens the device.
 * A new command line builds those of the program's latest other one, or else those that the compiler saw. */
#ifndef LATHE_RUNTIME_CORE_BUILD_AHEAD_H
#define LATHE_RUNTIME_CORE_BUILD_AHEAD_H

#include "core/image.h"

/* As compile/clang/launch_blocks.c writes it. */
typedef struct {
    const void *stub;
    uint32_t block[3], padding;
} ExpectedBlock;

void build_ahead_expect(const ExpectedBlock *start, const ExpectedBlock *end);
void build_ahead_note(ImageSymbol *symbol, const uint32_t block[3]);
void build_ahead(Context *context);

#endif
