/* What the Python package calls, through ctypes. It is a library of its own, whose interface is private to the package.
 *
 * Most calls are a verb with a JSON request. Those that lie inside a timed span or a launch are plain functions, which
 * return NULL or a message that lasts until the thread's next call. A `device` is a CUDA device's number, or -1 for the
 * host. */
#ifndef LATHE_API_PYTHON_BINDING_H
#define LATHE_API_PYTHON_BINDING_H

#include <stdatomic.h>

#include "runner/runner.h"

#define EXPORTED __attribute__((visibility("default")))

/* Returns {"value": ...} or {"status": ..., "error": ...}, for lathe_py_free; NULL if memory has run out. */
EXPORTED char *lathe_py_call(const char *verb, const char *request);
EXPORTED void lathe_py_free(char *reply);

typedef struct {
    uint64_t to, from, size_bytes;
} AddressCopy;

typedef struct {
    double elapsed_ns; /* 0 if no work reached the device */
    const char *method;
} Measurement;

/* Waits for all of the device's work, copies, and waits again. */
EXPORTED const char *lathe_py_copy(int device, const AddressCopy *copies, size_t count);
/* Fills memory with bytes that are NaN in every float type. */
EXPORTED const char *lathe_py_poison(int device, uint64_t address, size_t size_bytes);
EXPORTED const char *lathe_py_timer_start(int device, bool gate);
/* Then copies, outside the span. */
EXPORTED const char *lathe_py_timer_stop(int device, const AddressCopy *copies, size_t count, Measurement *measurement);

/* A launch is one message, since each further argument costs ctypes a tenth of the whole launch. The kernel's arguments
 * follow this head: a pointer as a PointerArgument, and anything else as its bytes, padded to a multiple of 8. */
typedef struct {
    struct LoadedKernel *kernel;
    uint64_t grid[3], block[3], shared_bytes;
    void *stream;
} LaunchHead;

typedef struct {
    uint64_t address;                /* for a __local parameter, its size */
    uint64_t host_start, host_bytes; /* the array's memory, if it is on the host; else zeros */
} PointerArgument;

/* With arrays on the host, this waits for the kernel. */
EXPORTED const char *lathe_py_launch(const LaunchHead *message);

/* For the files of this library. */

/* A verb returns a new reference, or NULL after a failure. */
typedef json_t *Verb(Arena *arena, const json_t *request, Error *err);

Verb verb_open_runner, verb_close_runner, verb_release_idle, verb_run, verb_explain, verb_tune;
Verb verb_new_stop, verb_set_stop, verb_free_stop;
Verb verb_open_kernel, verb_close_kernel, verb_map, verb_unmap;

/* How another thread stops a call. */
typedef struct {
    atomic_bool is_set;
    Runner *runner; /* or NULL */
} Stop;

/* Objects travel as their addresses. */
json_t *json_handle(const void *object);
void *json_get_handle(const json_t *request, const char *key);
/* {"file": PATH, "keys": {...}}, where the file is optional. */
bool read_case(Arena *arena, const json_t *described, Case *subject, Error *err);
/* From the request's `device`, which may be null. */
bool read_device_choice(const json_t *request, DeviceChoice *choice, Error *err);
/* What a plain function returns. */
const char *message_unless(bool ok, const Error *err);

#endif
