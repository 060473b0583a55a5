/* A capture that a process makes of itself, as Python's `with lathe.capture(...)` does. It opens liblathe_capture.so
 * and calls these from one thread. Each returns NULL, or a message that is valid until the next call.
 *
 * A graph can be captured from only if it is instantiated during a capture. */
#ifndef LATHE_HOOKS_SESSION_H
#define LATHE_HOOKS_SESSION_H

#include "hooks/hooks.h"

/* Says what a framework knows of the tensor that starts at an address, as JSON such as {"bytes": 4096, "type": "bf16",
 * "name": "x", "shape": [2, 1024], "strides": [1024, 1], "dense": true}; or returns NULL. It is called during a launch,
 * so it must not wait for another thread that launches. */
typedef const char *TensorDescriber(uint64_t address);

/* Optional: starts to follow modules, textures and allocations before the first capture, which otherwise has to look
 * for the code of earlier modules in memory. Either call takes the one CUPTI subscription that a process has. */
EXPORT const char *lathe_capture_prepare(void);
/* `request` is JSON with `into`, and optionally `kernels` (a list of patterns), `launch` (as the flag), `step` (true
 * for one case of all that is launched, or of its period) and `max_bytes`. `describe` may be NULL. */
EXPORT const char *lathe_capture_begin(const char *request, TensorDescriber *describe);
/* `outcome` gets JSON with the lists `cases` (paths), `warnings` and `failures`, valid until the next call. */
EXPORT const char *lathe_capture_end(const char **outcome);

#endif
