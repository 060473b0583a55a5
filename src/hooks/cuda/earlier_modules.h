/* The cubins of modules that were loaded before CUPTI was watching, which matters to a process that captures itself.
 * No call gives them, but the driver keeps a copy of each on the heap, and an ELF header is easy to recognize. */
#ifndef LATHE_HOOKS_CUDA_EARLIER_MODULES_H
#define LATHE_HOOKS_CUDA_EARLIER_MODULES_H

#include "base/file.h"

/* Calls `found` for each cubin in the process's memory whose bytes hold the symbol. */
void find_earlier_cubins(const char *symbol, void (*found)(Bytes cubin));

#endif
