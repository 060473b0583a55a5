/* A replacement as it is loaded into one context of an application, and the queueing of its steps. */
#ifndef LATHE_APPLY_INSTANCE_H
#define LATHE_APPLY_INSTANCE_H

#include "apply/guards.h"

/* A new module has its own copy of a __device__ or __constant__ variable. The application's value is copied in before
 * each launch, and back after it. */
typedef struct {
    size_t module;
    Allocation own, original;
    bool is_constant;
} SharedVariable;

typedef struct {
    AppQueue queue;
    uint64_t family;    /* of the pattern's first kernel, whose module has the original variables */
    AppKernel *kernels; /* for each step */
    Place *workspaces;
    LIST(SharedVariable) variables;
    bool writes_variables;
    bool is_loaded;
    Error failure; /* why it is not */

    /* Room for the arguments of any one step. */
    AppArgument *arguments;
    char *bytes;
} Instance;

/* Never NULL. */
Instance *instance_load(Arena *arena, const Match *match, const AppQueue *queue);
/* Whether the instance can also serve these launches on this queue. */
bool instance_serves(const Instance *instance, const Match *match, const AppQueue *queue);
/* `variables`, or NULL, has a place for each shared variable, to be used in place of the application's. `queued_count`
 * says how many steps a failure left behind. */
bool instance_queue_steps(Instance *instance, const Match *match, const AppQueue *queue, const Place *variables,
                          size_t *queued_count, Error *err);

#endif
