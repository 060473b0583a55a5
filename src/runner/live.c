#include "runner/live_state.h"

#include "worker/launch.h"
#include "worker/server.h"
#include "worker/timing.h"

/* Young data is mostly zeros and constants, on which neither a wrong rounding nor a wrong index shows. */
static const double stirring_share = 0x1p-10;

/* A program has hundreds of lists to time, and waits meanwhile. */
static const TimingPlan brief_timing = {
    .least_samples = 3, .least_seconds = 0.002, .most_seconds = 0.005, .precision = 0.01, .fresh = true};

LiveDevice live_device_open(Device *device) {
    Engine *engine = engine_open(ANY_DEVICE, NULL, false);
    DeviceState *state = NEW(&engine->arena, DeviceState);
    *state = (DeviceState){.device = device, .host = &engine->host, .use_helpers = device->info.is_gpu};
    return (LiveDevice){engine, state};
}

static Job *new_job(LiveDevice device, Buffers buffers, LiveSteps steps) {
    Arena scratch = {0};
    Case empty = case_new(&scratch);
    Job *job = job_new(device.engine, &empty, (TrialOptions){0});
    arena_free(&scratch);

    job->live = steps;
    job->device = device.state->device->info;
    job->device_state = job->memory = device.state;
    job->plan.buffers = buffers;
    job->plan.settings.repeat = 1;
    for (size_t i = 0; i < steps.count; i++)
        LIST_PUSH(&job->arena, job->plan.steps, (Step){STEP_HOST_CALL});
    return job;
}

/* Buffers */

static void release_buffers(void *context) {
    LiveCase *live = context;
    for (size_t i = 0; i < live->buffers.count; i++) {
        span_release(&live->buffers.items[i]->source.saved);
        buffer_release(live->buffers.items[i]);
        for (LiveData data = 0; data < LIVE_DATA_KINDS; data++)
            span_release(&live->answers[data][i].values);
    }
    pool_drop_idle(live->device.state);
}

static Layout layout_for(Arena *arena, const LiveArray *array) {
    if (!array->float_bytes)
        return layout_of(arena, NULL);
    return layout_of(arena, scalar_type(arena, array->float_bytes == sizeof(double) ? SCALAR_F64 : SCALAR_F32));
}

static bool add_buffer(LiveCase *live, const LiveArray *array, Error *err) {
    Buffer *buffer = NEW(live->arena, Buffer);
    *buffer = (Buffer){array->name, .layout = layout_for(live->arena, array), .source.kind = SOURCE_SAVED,
                       .is_writable = true};
    buffer->count = array->memory.size_bytes / buffer->layout.element_bytes;
    buffer->allocation = pool_borrow(live->device.state, array->memory);
    LIST_PUSH(live->arena, live->buffers, buffer);

    MemorySpan *saved = &buffer->source.saved;
    if (!live->subject.may_save_on_host && !span_allocate(live->device.state, array->memory.size_bytes, saved, err))
        return false;
    return span_snapshot(saved, buffer->allocation->data, err);
}

LiveCase *live_case_open(Arena *arena, LiveDevice device, const LiveSubject *subject, Error *err) {
    LiveCase *live = NEW(arena, LiveCase);
    *live = (LiveCase){arena, device, *subject};
    for (LiveData data = 0; data < LIVE_DATA_KINDS; data++)
        live->answers[data] = NEW_ARRAY(arena, LiveAnswer, subject->arrays.count + 1);
    arena_defer(arena, release_buffers, live);

    if (!ON_DEVICE(device.state, finish, err))
        return NULL;
    LIST_EACH (array, subject->arrays)
        if (!add_buffer(live, array, err))
            return NULL;
    return live;
}

static void choose_data(LiveCase *live, LiveData data) {
    LIST_EACH (each, live->buffers) {
        Buffer *buffer = *each;
        MakeWork *stirring = NULL;
        if (data == LIVE_STIRRED_DATA && layout_is_real(&buffer->layout)) {
            stirring = NEW(live->arena, MakeWork);
            *stirring = (MakeWork){layout_lane(&buffer->layout, 0), MAKE_KEPT, .variation.stir = stirring_share,
                                   .seed = scramble((Word)(each - live->buffers.items) + 1)};
        }

        buffer_set_drawn(buffer, (DrawnValues){&buffer->layout, stirring});
    }
}

bool live_case_restore(LiveCase *live, Error *err) {
    choose_data(live, LIVE_OWN_DATA);
    LIST_EACH (buffer, live->buffers) {
        buffer_forget_contents(*buffer); /* the caller may have run steps of its own */
        if (!buffer_restore(*buffer, (Patterns){0}, false, err))
            return false;
    }
    return ON_DEVICE(live->device.state, finish, err);
}

/* Runs */

bool live_case_run(LiveCase *live, LiveSteps steps, LiveData data, Error *err) {
    Job *job = new_job(live->device, live->buffers, steps);
    choose_data(live, data);

    bool ok = job_restore(job, (Patterns){0}, NULL, (Patterns){0}, false, err) && job_launch(job, NULL, NULL, err);
    job_free(job);
    return ok;
}

static double least_seconds(Samples samples_ns) {
    return 1e-9 * samples_quantile(samples_ns, 0);
}

static LiveTime time_of(Arena *arena, const Job *job, bool times_each_step) {
    LiveTime time = {least_seconds(job->samples)};
    if (!times_each_step)
        return time;

    time.step_seconds = NEW_ARRAY(arena, double, job->live.count);
    for (size_t i = 0; i < job->live.count; i++)
        time.step_seconds[i] = job->step_samples ? least_seconds(job->step_samples[i].busy_ns) : time.seconds;
    return time;
}

bool live_case_time(LiveCase *live, const LiveSteps *lists, size_t count, bool times_each_step, LiveTime *times,
                    Error *err) {
    Job **jobs = NEW_ARRAY(live->arena, Job *, count), *culprit;
    for (size_t i = 0; i < count; i++)
        jobs[i] = new_job(live->device, live->buffers, lists[i]);
    choose_data(live, LIVE_OWN_DATA);

    /* The time of a whole list decides what is kept, so it gets more samples. */
    TimingPlan plan = brief_timing;
    plan.latency = !times_each_step;
    plan.least_samples *= times_each_step ? 1 : 2;
    bool ok = jobs_time(jobs, count, plan, &culprit, err);

    for (size_t i = 0; i < count; i++) {
        if (ok)
            times[i] = time_of(live->arena, jobs[i], times_each_step);
        job_free(jobs[i]);
    }
    return ok;
}

bool live_time_once(LiveDevice device, LiveSteps steps, double *seconds, Error *err) {
    Job *job = new_job(device, (Buffers){0}, steps);
    double elapsed_ns;
    bool ok = job_launch_for_latency(job, &elapsed_ns, err);
    *seconds = 1e-9 * elapsed_ns;
    job_free(job);
    return ok;
}
