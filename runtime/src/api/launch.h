/* The one path of all launches. */
#ifndef LATHE_RUNTIME_API_LAUNCH_H
#define LATHE_RUNTIME_API_LAUNCH_H

#include "core/kernel.h"
#include "core/watcher.h"

/* Takes `arguments`, or else all of them in one `buffer`. */
cudaError_t launch_kernel(ImageSymbol *symbol, LaunchShape shape, void **arguments, Bytes buffer, cudaStream_t stream);

/* As WITH_DEVICE, for a call that only launches. */
#define LAUNCHING(call) (watcher_expect_launch(), WITH_DEVICE(call))

#endif
