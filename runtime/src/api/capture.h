/* The back end's launch, through `lathe capture` or `lathe apply` where one is watching. */
#ifndef LATHE_RUNTIME_API_CAPTURE_H
#define LATHE_RUNTIME_API_CAPTURE_H

#include "core/kernel.h"
#include "core/watcher.h"

bool launch_watched(Context *context, WorkQueue *queue, const KernelLaunch *launch, Kernel *kernel,
                    const KernelArg *args, size_t count, Error *err);

#endif
