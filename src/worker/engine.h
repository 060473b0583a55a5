/* What runs kernels: open devices, and the jobs on them. It answers JSON requests, from a runner in the same process or
 * at the other end of a channel. */
#ifndef LATHE_WORKER_ENGINE_H
#define LATHE_WORKER_ENGINE_H

#include "base/channel.h"
#include "memory/device_state.h"

typedef enum { STAGE_OTHER, STAGE_BUILD, STAGE_LAUNCH } Stage;

typedef struct Engine {
    Arena arena;
    DeviceChoice choice;
    const Channel *channel; /* to the process that enforces time limits, or NULL */
    DeviceInfo *chosen[2];  /* for OpenCL code and for CUDA code, once known */
    DeviceState host;
    LIST(DeviceState *) devices;
    LIST(struct Job *) jobs;
    struct KeptAnswers *kept_answers;
    bool is_broken; /* a kernel faulted, and the device may be of no more use to this process */
} Engine;

Engine *engine_open(DeviceChoice choice, const Channel *channel);
void engine_close(Engine *engine);
/* The reply belongs to the arena. */
json_t *engine_serve(Arena *arena, Engine *engine, const json_t *request);
/* The worker process: serves its parent until that hangs up. */
void engine_serve_parent(void);

/* For the jobs. */
bool engine_choose(Engine *engine, DeviceChoice choice, bool for_cuda_code, DeviceInfo *info, Error *err);
/* Opens the device if it is not open. */
DeviceState *engine_open_device(Engine *engine, const DeviceInfo *info, Error *err);
/* Tells the parent what starts now, and how long it may take; 0 is without limit. */
void engine_announce(Engine *engine, const struct Job *job, Stage stage, double seconds);
void engine_drop_idle_answers(Engine *engine);

#endif
