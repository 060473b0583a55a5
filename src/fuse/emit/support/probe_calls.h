/* How a fused program that is being verified reaches the case runner, which Lathe's hooks bring into its process. */
#ifndef LATHE_FUSE_EMIT_SUPPORT_PROBE_CALLS_H
#define LATHE_FUSE_EMIT_SUPPORT_PROBE_CALLS_H

#include <stddef.h>

/* It stands for the whole allocation that it points into. */
typedef struct {
    const void *pointer;
    size_t variable_bytes; /* if it is the start of a __device__ variable; else 0 */
    size_t float_bytes;    /* the size of its elements if they are floats; else 0 */
    int is_stored;         /* by the new kernels too */
    int is_atomic;         /* its values may depend on the order of the threads */
} LatheProbeArray;

typedef struct {
    void (*run)(void *context);
    void *context;
} LatheProbeWork;

typedef struct LatheProbeCase LatheProbeCase;

/* Until `judge`, each call leaves the arrays as `open` found them. After a failure the others do nothing. */
typedef struct {
    /* Saves the arrays. Returns NULL if it cannot. */
    LatheProbeCase *(*open)(const LatheProbeArray *arrays, size_t count, LatheProbeWork original);
    void (*expect)(LatheProbeCase *probed);
    void (*rehearse)(LatheProbeCase *probed, LatheProbeWork work);
    /* Gives the seconds of the original and of the work, or zeros. */
    void (*race)(LatheProbeCase *probed, LatheProbeWork work, double seconds[2]);
    /* For an array that is now at `pointer`: "same", "close", "varies", "differs" or "unknown". NULL if it is in one
     * allocation with an array that is not stored, and so is expected to differ. */
    const char *(*judge)(LatheProbeCase *probed, size_t index, const void *pointer);
    void (*close)(LatheProbeCase *probed);
} LatheProbeCalls;

#define LATHE_PROBE_CALLS lathe_probe_calls_1
#define LATHE_PROBE_CALLS_NAME "lathe_probe_calls_1"

#define LATHE_UNORDERED_SHARE 1e-3

#endif
