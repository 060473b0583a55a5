#include "worker/queues.h"

static bool ensure_event(Job *job, DeviceEvent **event, Error *err) {
    if (!*event)
        *event = ON_DEVICE(job->device_state, create_event, err);
    return *event != NULL;
}

static bool create_for_step(Job *job, const Step *step, Error *err) {
    JobQueues *held = &job->queues;
    if (step->queue && !held->queues[step->queue]) {
        held->queues[step->queue] = ON_DEVICE(job->device_state, create_queue, err);
        if (!held->queues[step->queue] || !ensure_event(job, &held->borders[step->queue], err))
            return false;
    }

    LIST_EACH (earlier, step->predecessors) {
        bool is_on_another_queue = job->plan.steps.items[*earlier].queue != step->queue;
        if (is_on_another_queue && !ensure_event(job, &held->step_ends[*earlier], err))
            return false;
    }
    return true;
}

bool job_create_queues(Job *job, Error *err) {
    if (job->plan.queue_count < 2)
        return true;

    /* The list's own order keeps every dependency, so one queue always gives the right values. */
    if (job->views.count) {
        result_list_once(job->result, "notes",
                         "the steps ran on one queue, since images and textures are brought up to date between them");
        return true;
    }

    job->queues.step_ends = NEW_ARRAY(&job->arena, DeviceEvent *, job->plan.steps.count);
    LIST_EACH (step, job->plan.steps)
        if (!create_for_step(job, step, err))
            return false;
    return ensure_event(job, &job->queues.borders[0], err);
}

bool queues_fork(Job *job, Error *err) {
    const JobQueues *held = &job->queues;
    if (!held->step_ends)
        return true;

    if (!ON_DEVICE(job->device_state, record_event, NULL, held->borders[0], err))
        return false;
    for (size_t i = 1; i < job->plan.queue_count; i++)
        if (held->queues[i] && !ON_DEVICE(job->device_state, wait_event, held->queues[i], held->borders[0], err))
            return false;
    return true;
}

bool queues_before_step(Job *job, size_t step_index, Error *err) {
    if (!job->queues.step_ends)
        return true;

    const Step *step = &job->plan.steps.items[step_index];
    LIST_EACH (earlier, step->predecessors) {
        if (job->plan.steps.items[*earlier].queue == step->queue)
            continue;
        if (!ON_DEVICE(job->device_state, wait_event, queue_of(job, step), job->queues.step_ends[*earlier], err))
            return false;
    }
    return true;
}

bool queues_after_step(Job *job, size_t step_index, Error *err) {
    DeviceEvent *end = job->queues.step_ends ? job->queues.step_ends[step_index] : NULL;
    if (!end)
        return true;
    return ON_DEVICE(job->device_state, record_event, queue_of(job, &job->plan.steps.items[step_index]), end, err);
}

bool queues_join(Job *job, Error *err) {
    const JobQueues *held = &job->queues;
    for (size_t i = 1; i < job->plan.queue_count; i++) {
        if (!held->queues[i])
            continue;

        if (!ON_DEVICE(job->device_state, record_event, held->queues[i], held->borders[i], err) ||
            !ON_DEVICE(job->device_state, wait_event, NULL, held->borders[i], err))
            return false;
    }
    return true;
}
