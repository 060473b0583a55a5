/* `lathe capture` or `lathe apply`, where one is watching. All streams then share the main queue. `lathe apply` may
 * hold launches back, until the start of any call that is not itself a launch, a copy or a fill. */
#ifndef LATHE_RUNTIME_CORE_WATCHER_H
#define LATHE_RUNTIME_CORE_WATCHER_H

#include "device/translated/capture_hook.h"

extern const TranslatedHooks *watcher; /* or NULL */

/* Makes the launches that are held back. */
void watcher_flush(void);
/* Does so when a call has taken the lock, unless the call was announced as a launch. */
void watcher_enter_call(void);
void watcher_expect_launch(void);
/* Around a call that only waits, across which the watcher may keep launches held. The second returns `result`. */
void watcher_begin_wait(void);
int watcher_end_wait(int result);

/* As WITH_DEVICE, for such a call. */
#define WAITING(call) (watcher_begin_wait(), (cudaError_t)watcher_end_wait(WITH_DEVICE(call)))

#endif
