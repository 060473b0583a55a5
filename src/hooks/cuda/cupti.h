/* The one subscription to CUPTI's callbacks that a process can have. */
#ifndef LATHE_HOOKS_CUDA_CUPTI_H
#define LATHE_HOOKS_CUDA_CUPTI_H

#include <stdint.h>

#include "base/file.h"

enum { DOMAIN_DRIVER = 1, DOMAIN_RESOURCE = 3, MODULE_LOADED = 6, MODULE_UNLOADING = 7 };

/* CUPTI's struct, as far as it is read. */
typedef struct {
    void *context, *stream;
    const struct {
        uint32_t id;
        size_t size_bytes;
        const char *cubin;
    } * module;
} ResourceEvent;

typedef void CuptiCallback(void *unused, int domain, uint32_t id, const void *data);

/* The callback gets each module that is loaded or unloaded, and the calls that are enabled. */
bool cupti_subscribe(CuptiCallback *callback, Error *err);
void cupti_enable_call(uint32_t id, bool is_enabled);
/* With the suffix of its version; NULL for an id that is no call's. */
const char *cupti_call_name(uint32_t id);

/* Between these two, `show` gets the cubins that this thread loads. */
bool cupti_begin_showing_cubins(void (*show)(void *context, Bytes cubin), void *context, Error *err);
void cupti_end_showing_cubins(void);
/* Takes CUPTI out of the driver again if those two have brought it in, since it slows each node of a graph. */
void cupti_detach(void);

#endif
