/* How an API function reaches its device, and the end of a device's use. */
#ifndef LATHE_RUNTIME_CORE_ENTRY_H
#define LATHE_RUNTIME_CORE_ENTRY_H

#include "core/context.h"

/* Opens the calling thread's device if need be. Returns whether it is sound; if not, entry_refusal says why. */
bool enter_device(void);
cudaError_t entry_refusal(void);

/* Makes the call under the lock, unless the device is unusable, and keeps its error for cudaGetLastError. */
#define WITH_DEVICE(call) LOCKED(enter_device() ? (call) : entry_refusal())

/* Drops all that lives on the device, and closes it. */
cudaError_t reset_device(Context *context);

#endif
