/* Answers a runner's requests, in a worker process or in the runner's own. */
#ifndef LATHE_WORKER_SERVER_H
#define LATHE_WORKER_SERVER_H

#include "worker/engine.h"

/* `channel` leads to the process that enforces time limits, or is NULL. */
Engine *engine_open(DeviceChoice choice, const Channel *channel, bool owns_process);
void engine_close(Engine *engine);
/* The reply belongs to the arena. */
json_t *engine_serve(Arena *arena, Engine *engine, const json_t *request);
/* The worker process: serves its parent until that hangs up. */
void engine_serve_parent(void);

#endif
