/* A request is {"do": STEP, "jobs": [ID...], ...}. The reply has each job's result, and before it the worker sends an
 * announcement whenever something with a time limit starts or ends. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "worker/job.h"

Engine *engine_open(DeviceChoice choice, const Channel *channel) {
    static Device host_device = {.backend = &host_backend};
    Engine *engine = must_allocate(sizeof *engine);
    engine->choice = choice;
    engine->channel = channel;
    engine->host = (DeviceState){.device = &host_device, .host = &engine->host};
    return engine;
}

void engine_close(Engine *engine) {
    LIST_EACH (job, engine->jobs)
        job_free(*job);
    engine_drop_idle_answers(engine);
    pool_drop_idle(&engine->host);
    LIST_EACH (each, engine->devices) {
        DeviceState *device_state = *each;
        pool_drop_idle(device_state);
        if (device_state->flush.size_bytes)
            ON_DEVICE(device_state, release, &device_state->flush);
        if (device_state->chunks)
            ON_DEVICE(device_state, release_pinned, device_state->chunks);
        arena_free(&device_state->arena);
        device_state->device->backend->close(device_state->device);
    }
    arena_free(&engine->arena);
    free(engine);
}

bool engine_choose(Engine *engine, DeviceChoice choice, bool for_cuda_code, DeviceInfo *info, Error *err) {
    /* Listing devices takes milliseconds, which a search would pay for each configuration. */
    bool is_usual = !memcmp(&choice, &engine->choice, sizeof choice);
    DeviceInfo **chosen = &engine->chosen[for_cuda_code];
    if (is_usual && *chosen) {
        *info = **chosen;
        return true;
    }
    if (!device_select(choice, for_cuda_code ? LANGUAGE_CUDA : LANGUAGE_OPENCL, info, err))
        return false;
    if (is_usual)
        *chosen = arena_copy(&engine->arena, info, sizeof *info);
    return true;
}

DeviceState *engine_open_device(Engine *engine, const DeviceInfo *info, Error *err) {
    LIST_EACH (device_state, engine->devices) {
        const DeviceInfo *open = &(*device_state)->device->info;
        if (open->route == info->route && open->platform == info->platform && open->index == info->index)
            return *device_state;
    }
    Device *device = device_open(info, err);
    if (!device)
        return NULL;
    DeviceState *device_state = NEW(&engine->arena, DeviceState);
    *device_state = (DeviceState){.device = device, .host = &engine->host};
    LIST_PUSH(&engine->arena, engine->devices, device_state);
    return device_state;
}

void engine_announce(Engine *engine, const Job *job, Stage stage, double seconds) {
    if (!engine->channel)
        return;
    json_t *message = json_pack("{si sf sI ss sf}", "stage", stage, "seconds", seconds, "job", job->id, "scope",
                                job->names.scope, "limit", stage == STAGE_LAUNCH ? job->timeout_seconds : seconds);
    /* If this step kills the worker, the parent still has something to say which kernel it was. */
    if (stage != STAGE_OTHER && !job->parent && !job->is_checked)
        json_object_set(message, "result", job->result);
    channel_send(engine->channel, message);
    json_decref(message);
}

static Job **find_slot(Engine *engine, json_int_t id) {
    LIST_EACH (job, engine->jobs)
        if (id ? *job && (*job)->id == id : !*job)
            return job;
    if (id)
        return NULL;
    LIST_PUSH(&engine->arena, engine->jobs, NULL);
    return &engine->jobs.items[engine->jobs.count - 1];
}

static Job *prepare(Engine *engine, const json_t *request, json_int_t id, bool *ok, Error *err) {
    TrialOptions options;
    json_read_blob(json_object_get(request, "options"), &options, sizeof options);
    Job *job =
        job_new(engine, &(Case){json_object_get(request, "settings"), json_object_get(request, "origins")}, options);
    job->id = id;
    *find_slot(engine, 0) = job;
    *ok = job_build(job, CODE_KERNELS, err) && (options.compile_only || job_prepare(job, err));
    return job;
}

static json_t *report(Job *job, bool is_new) {
    json_t *reply = json_pack("{sO so}", "result", job->result, "dependencies", json_strings(job->dependencies));
    if (job->printed.length)
        json_object_set_new(reply, "printed", json_text(text_string(&job->printed)));
    job->printed = (Text){.arena = &job->arena};
    if (is_new && job->log.length)
        json_object_set_new(reply, "log", json_text(text_string(&job->log)));
    if (is_new && job->options.keep_intermediate && job->code.units.count) {
        Bytes code = job->code.units.items[0]->program.intermediate;
        json_object_set_new(reply, "intermediate", json_blob(code.data, code.size_bytes));
    }
    return reply;
}

/* What an earlier case left and this one has no use for is not likely to be wanted again. */
static void tidy(Engine *engine) {
    pool_drop_idle(&engine->host);
    LIST_EACH (device_state, engine->devices)
        pool_drop_idle(*device_state);
}

static bool take_step(Engine *engine, const json_t *request, Job **jobs, size_t count, Job **culprit, Error *err) {
    const char *step = json_get_string(request, "do");
    TimingPlan plan;
    *culprit = jobs[0];
    if (equal(step, "launch"))
        return job_launch_bare(jobs[0], (unsigned)json_get_integer(request, "count"), json_get_bool(request, "timed"),
                               err);
    if (equal(step, "save"))
        return job_save(jobs[0], err);
    if (equal(step, "check")) {
        /* A CPU is shared with every other program anyway. */
        int lock = jobs[0]->device.is_gpu ? lock_device(&jobs[0]->device, false) : -1;
        bool ok = job_check(jobs[0], count > 1 ? jobs[1] : NULL, err);
        if (lock >= 0)
            close(lock);
        tidy(engine);
        return ok;
    }
    json_read_blob(json_object_get(request, "plan"), &plan, sizeof plan);
    return jobs_time(jobs, count, plan, culprit, err);
}

static json_t *describe_device(Engine *engine, bool for_cuda_code) {
    DeviceInfo info;
    Error err;
    if (engine_choose(engine, engine->choice, for_cuda_code, &info, &err))
        return json_pack("{so}", "device", json_blob(&info, sizeof info));
    return json_pack("{so}", "error", json_text(err.message));
}

json_t *engine_serve(Arena *arena, Engine *engine, const json_t *request) {
    const char *step = json_get_string(request, "do");
    const json_t *ids = json_object_get(request, "jobs");
    size_t count = json_array_size(ids), index;
    json_t *id;
    json_array_foreach (json_object_get(request, "release"), index, id) {
        Job **slot = find_slot(engine, json_integer_value(id));
        if (slot) {
            job_free(*slot);
            *slot = NULL;
        }
    }
    if (equal(step, "device"))
        return json_keep(arena, describe_device(engine, json_get_bool(request, "for_cuda_code")));
    Job **jobs = NEW_ARRAY(arena, Job *, count + 1), *culprit = NULL;
    Error err = {0};
    bool ok = true, is_new = equal(step, "prepare");
    for (size_t i = 0; i < count; i++) {
        json_int_t number = json_integer_value(json_array_get(ids, i));
        culprit = jobs[i] = is_new ? prepare(engine, request, number, &ok, &err) : *find_slot(engine, number);
    }
    if (count && !is_new)
        ok = take_step(engine, request, jobs, count, &culprit, &err);
    if (!ok)
        result_fail(culprit->result, &err);
    json_t *reports = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(reports, report(jobs[i], is_new));
    return json_keep(arena,
                     json_pack("{so sb sb}", "reports", reports, "interrupted", !ok, "broken", engine->is_broken));
}

void engine_serve_parent(void) {
    Channel channel = channel_to_parent();
    Engine *engine = NULL;
    for (bool is_open = true; is_open;) {
        Arena arena = {0};
        json_t *request;
        is_open = channel_receive(&arena, &channel, -1, &request) == CHANNEL_MESSAGE;
        if (is_open && !engine) {
            DeviceChoice choice;
            json_read_blob(json_object_get(request, "choice"), &choice, sizeof choice);
            engine = engine_open(choice, &channel);
        }
        is_open = is_open && channel_send(&channel, engine_serve(&arena, engine, request));
        arena_free(&arena);
    }
    if (engine && !engine->is_broken)
        engine_close(engine);
}
