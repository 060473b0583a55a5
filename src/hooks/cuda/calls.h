/* What the hooks do around each of the driver's functions. A capture hears of calls from CUPTI, and `lathe apply` from
 * liblathe_interpose. */
#ifndef LATHE_HOOKS_CUDA_CALLS_H
#define LATHE_HOOKS_CUDA_CALLS_H

#include "hooks/cuda/driver.h"

/* CUPTI's struct, as far as it is read. */
typedef struct {
    int is_exit;
    const char *name;
    void *parameters;
    const CuResult *result;
    const char *symbol;
    CuContext context;
    uint32_t context_id;
    uint64_t *unused;
    uint32_t correlation;
} Call;

typedef void (*CallHandler)(const Call *call);

typedef struct CallWatch {
    const char *name; /* with the suffix of its version */
    CallHandler handler;
    CallHandler flush; /* what becomes of held launches before it; NULL if they can simply stay held */
} CallWatch;

/* For the ledger's mode. Without a ledger only modules, graphs and allocations are followed, for a capture that the
 * process may start later. */
CallWatch call_watch_for(const char *name);

static inline bool call_is_watched(const CallWatch *watch) {
    return watch->handler || watch->flush;
}

#endif
