/* The client's end of the worker protocol. Starts the worker on demand, kills it at the time limits that it announces,
 * and turns its death into an error. */
#ifndef LATHE_RUNNER_CONNECTION_H
#define LATHE_RUNNER_CONNECTION_H

#include <stdatomic.h>

#include "runner/runner.h"
#include "worker/server.h"

typedef struct {
    RunnerSettings settings;
    Channel channel;
    Engine *engine;      /* in this process, instead of a worker */
    unsigned generation; /* counts the workers that have ended; jobs die with theirs */
    atomic_bool is_interrupted;
} Connection;

/* Why no reply came. */
typedef struct {
    Error error;
    json_int_t job; /* the one that was running, or 0 */
    json_t *result; /* that job's, as far as it had come; or NULL */
} Loss;

bool connection_start(Connection *connection, Error *err);
/* Returns the reply, or NULL after filling in `loss`. */
json_t *connection_ask(Arena *arena, Connection *connection, json_t *request, Loss *loss);
/* The next request starts a new worker. Returns false where the engine is in this process. */
bool connection_replace_worker(Connection *connection);
void connection_close(Connection *connection);

#endif
