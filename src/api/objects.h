/* The objects behind the public library's handles. Each lives in its own arena, which is its first member. */
#ifndef LATHE_API_OBJECTS_H
#define LATHE_API_OBJECTS_H

#include "base/hash.h"
#include "lathe.h"
#include "runner/runner.h"

struct lathe_case {
    Arena arena;
    Case subject;
    Error error; /* the first that any call met */
};

struct lathe_runner {
    Arena arena;
    Runner *runner;    /* NULL if it did not open */
    Error error;       /* why it is of no use, if so */
    Hash surroundings; /* at the last call */
};

/* Of this process's folder and environment, which a worker inherits when it starts. */
Hash hash_surroundings(void);

struct lathe_result {
    Arena arena;
    json_t *tree;
    const char *json, *printed;
};

/* A zeroed object, or NULL if memory has run out. Every function takes such a NULL as an object that has failed. */
void *object_new(size_t size_bytes);
void object_free(void *object);

/* Runs `work` as a guest, with the runner and an arena for its trials, and makes a result of the tree that it returns.
 * `work` returns NULL after filling in the error. */
typedef struct RunnerCall {
    json_t *(*work)(struct RunnerCall *call, Error *err);
    const void *context;
    const lathe_case *const *cases;
    size_t case_count;

    /* Set for `work`. */
    Runner *runner;
    Arena trials;
    const char *printed; /* `work` may set this */
} RunnerCall;

lathe_result *call_runner(lathe_runner *runner, RunnerCall call);

#endif
