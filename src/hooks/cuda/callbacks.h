/* For a capture, CUPTI calls back around the driver's functions, whether a static runtime, a framework or a vendor's
 * library calls them. Each mode asks only for the calls that it needs, as a callback costs about 0.3 µs. */
#ifndef LATHE_HOOKS_CUDA_CALLBACKS_H
#define LATHE_HOOKS_CUDA_CALLBACKS_H

#include "base/error.h"

/* Subscribes if need be, and asks for the calls of the ledger's mode. */
bool cuda_watch_calls(Error *err);

#endif
