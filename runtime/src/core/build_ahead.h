/* A kernel is built for its block shape, which only its launch tells; by then the program's timers are running. So the
 * shapes that a command line has launched are kept in the cache, and its next run builds them as it opens the device.
 */
#ifndef LATHE_RUNTIME_CORE_BUILD_AHEAD_H
#define LATHE_RUNTIME_CORE_BUILD_AHEAD_H

#include "core/image.h"

void build_ahead_note(ImageSymbol *symbol, const uint32_t block[3]);
void build_ahead(Context *context);

#endif
