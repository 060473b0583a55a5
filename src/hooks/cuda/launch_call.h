/* The calls of the driver that liblathe_interpose hands to liblathe_capture. */
#ifndef LATHE_HOOKS_CUDA_LAUNCH_CALL_H
#define LATHE_HOOKS_CUDA_LAUNCH_CALL_H

#include "hooks/cuda/driver.h"

typedef struct {
    CuLaunchConfig config;
    CuFunction function; /* or a CUkernel */
    void **arguments, **extra;
    bool is_cooperative; /* by the function that was called, rather than by an attribute */
    bool is_per_thread;  /* the null stream is the thread's own */
} LaunchCall;

/* Each returns true if the call is dealt with, and false if the driver is to get it. */
__attribute__((visibility("default"))) bool lathe_take_launch(const LaunchCall *call);
__attribute__((visibility("default"))) bool lathe_take_graph_launch(CuGraphExec exec, CuStream stream,
                                                                    bool is_per_thread, CuResult *result);

struct CallWatch;

/* Says that the application uses this function of the driver. Returns NULL if its calls do not matter. The name has the
 * suffix of its version, and must last. */
__attribute__((visibility("default"))) const struct CallWatch *lathe_watch_function(const char *name);
/* Before a call, with no result, and after it. `words` has one for each of its first parameters. Returns true if the
 * call is dealt with, and has succeeded. */
__attribute__((visibility("default"))) bool lathe_note_call(const struct CallWatch *watch, uint64_t *words,
                                                            const CuResult *result);

#endif
