#include "worker/server.h"

#include <stdlib.h>

#include "plan/python/python_process.h"
#include "worker/answer_cache.h"
#include "worker/bare_launch.h"
#include "worker/build.h"
#include "worker/check/check.h"
#include "worker/devices.h"
#include "worker/explanation.h"
#include "worker/prepare.h"
#include "worker/save.h"
#include "worker/timing.h"

Engine *engine_open(DeviceChoice choice, const Channel *channel, bool owns_process) {
    static Device host_device = {.backend = &host_backend};
    Engine *engine = must_allocate(sizeof *engine);
    engine->choice = choice;
    engine->check_lock = -1;
    engine->channel = channel;
    engine->owns_process = owns_process;
    engine->host = (DeviceState){.device = &host_device, .host = &engine->host};
    return engine;
}

void engine_close(Engine *engine) {
    LIST_EACH (job, engine->jobs)
        job_free(*job);
    engine_drop_idle_answers(engine);
    engine_close_devices(engine);

    arena_free(&engine->arena);
    free(engine);
}

static Job **find_job(Engine *engine, const json_t *id) {
    LIST_EACH (slot, engine->jobs)
        if (*slot && (*slot)->id == json_integer_value(id))
            return slot;
    return NULL;
}

static void add_job(Engine *engine, Job *job) {
    LIST_EACH (slot, engine->jobs)
        if (!*slot) {
            *slot = job;
            return;
        }
    LIST_PUSH(&engine->arena, engine->jobs, job);
}

static void release_jobs(Engine *engine, const json_t *ids) {
    size_t index;
    json_t *id;
    json_array_foreach (ids, index, id) {
        Job **slot = find_job(engine, id);
        if (slot) {
            job_free(*slot);
            *slot = NULL;
        }
    }
}

static Job *create_job(Engine *engine, const json_t *request, TrialOptions options, const json_t *id) {
    Case subject = {json_object_get(request, "settings"), json_object_get(request, "origins")};

    Job *job = job_new(engine, &subject, options);
    job->id = json_integer_value(id);
    add_job(engine, job);
    return job;
}

static bool prepare(Job *job, Error *err) {
    if (!job_build(job, CODE_KERNELS, err))
        return false;
    return job->options.compile_only || job_prepare(job, err);
}

static bool check(Job *job, Job *baseline, Error *err) {
    engine_begin_checking(job->engine, &job->device);
    bool ok = job_check(job, baseline, err);
    engine_end_checking(job->engine);

    /* What an earlier case left and this one has no use for is not likely to be wanted again. */
    engine_drop_idle_buffers(job->engine);
    return ok;
}

static bool look_beyond_ranges(Job *job, Error *err) {
    engine_begin_checking(job->engine, &job->device);
    bool ok = job_look_beyond_ranges(job, err);
    engine_end_checking(job->engine);
    return ok;
}

/* `jobs` ends with NULL. */
static bool carry_out(const json_t *request, Job **jobs, size_t count, Job **culprit, Error *err) {
    TimingPlan plan;
    switch ((RequestKind)json_get_integer(request, "do")) {
    case REQUEST_PREPARE:
        return prepare(jobs[0], err);
    case REQUEST_CHECK:
        return check(jobs[0], jobs[1], err);
    case REQUEST_TIME:
        json_read_blob(json_object_get(request, "plan"), &plan, sizeof plan);
        return jobs_time(jobs, count, plan, culprit, err);
    case REQUEST_LAUNCH:
        return job_launch_bare(jobs[0], (unsigned)json_get_integer(request, "count"), json_get_bool(request, "timed"),
                               err);
    case REQUEST_SAVE:
        return job_save(jobs[0], err);
    case REQUEST_BEYOND:
        return look_beyond_ranges(jobs[0], err);
    case REQUEST_EXPLAIN:
        return job_explain(jobs[0], jobs[1], json_get_number(request, "bandwidth"), err);
    case REQUEST_DEVICE:
    case REQUEST_RELEASE:
        break;
    }
    return fail(err, STATUS_BAD_INPUT, "the worker got a request that is not about a job");
}

static json_t *report(Job *job, bool is_new) {
    json_t *reply = json_pack("{sO so}", "result", job->result, "dependencies", json_strings(job->dependencies));
    if (job->printed.length)
        json_object_set_new(reply, "printed", json_text(text_string(&job->printed)));
    job->printed = (Text){.arena = &job->arena};
    if (!is_new)
        return reply;

    if (job->log.length)
        json_object_set_new(reply, "log", json_text(text_string(&job->log)));
    if (job->options.keep_intermediate && job->plan.units.count) {
        Bytes code = job->plan.units.items[0]->program.intermediate;
        json_object_set_new(reply, "intermediate", json_blob(code.data, code.size_bytes));
    }
    return reply;
}

static json_t *describe_device(Engine *engine, Language language) {
    DeviceInfo info;
    Error err;
    if (engine_choose(engine, engine->choice, language, &info, &err))
        return json_pack("{so}", "device", json_blob(&info, sizeof info));
    return json_pack("{so}", "error", json_text(err.message));
}

json_t *engine_serve(Arena *arena, Engine *engine, const json_t *request) {
    RequestKind kind = (RequestKind)json_get_integer(request, "do");
    TrialOptions options;
    json_read_blob(json_object_get(request, "options"), &options, sizeof options);

    /* A search has one job at a time, and its session passes from each to the next. */
    if (options.reuse_answers)
        python_hold_session(arena);
    release_jobs(engine, json_object_get(request, "release"));

    if (json_get_bool(request, "frees_memory")) {
        engine_drop_idle_answers(engine);
        engine_drop_pinned_and_idle_buffers(engine);
    }

    if (kind == REQUEST_RELEASE)
        return json_keep(arena, json_object());
    if (kind == REQUEST_DEVICE)
        return json_keep(arena, describe_device(engine, (Language)json_get_integer(request, "language")));

    const json_t *ids = json_object_get(request, "jobs");
    size_t count = json_array_size(ids);
    Job **jobs = NEW_ARRAY(arena, Job *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const json_t *id = json_array_get(ids, i);
        jobs[i] = kind == REQUEST_PREPARE ? create_job(engine, request, options, id) : *find_job(engine, id);
    }

    Job *culprit = jobs[0];
    Error err = {0};
    bool ok = carry_out(request, jobs, count, &culprit, &err);
    if (!ok)
        result_fail(culprit->result, &err);

    json_t *reports = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(reports, report(jobs[i], kind == REQUEST_PREPARE));
    return json_keep(arena, json_pack("{so sb sb}", "reports", reports, "failed", !ok, "broken", engine->is_broken));
}

/* Returns false once the parent has hung up. The engine opens with the first request, which names the device. */
static bool serve_one_request(const Channel *channel, Engine **engine) {
    Arena arena = {0};
    json_t *request;
    bool is_open = channel_receive(&arena, channel, -1, &request) == CHANNEL_MESSAGE;
    if (is_open && !*engine) {
        DeviceChoice choice;
        json_read_blob(json_object_get(request, "choice"), &choice, sizeof choice);
        *engine = engine_open(choice, channel, true);
    }

    if (is_open)
        is_open = channel_send(channel, engine_serve(&arena, *engine, request));
    arena_free(&arena);
    return is_open;
}

void engine_serve_parent(void) {
    Channel channel = channel_to_parent();
    Engine *engine = NULL;
    while (serve_one_request(&channel, &engine))
        continue;

    if (engine && !engine->is_broken)
        engine_close(engine);
}
