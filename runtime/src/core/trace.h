/* LATHE_TRACE prints each launch with its arguments. */
#ifndef LATHE_RUNTIME_CORE_TRACE_H
#define LATHE_RUNTIME_CORE_TRACE_H

#include "core/kernel.h"

void trace_launch(const Kernel *kernel, const LaunchShape *shape, const KernelArg *args, size_t count);

/* One of the pointer-sized words of an argument. */
const char *argument_word(const KernelArg *arg, size_t index);

#endif
