#include "worker/bare_launch.h"

#include "plan/expectations.h"
#include "worker/check/check.h"
#include "worker/check/guards.h"
#include "worker/check/masks.h"
#include "worker/devices.h"
#include "worker/launch.h"
#include "worker/samples.h"

/* Outputs are not poisoned. They keep what the launch before left in them, unless the user asks for zeros. */
static bool restore_bare(Job *job, bool is_first, bool again, Error *err) {
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        buffer->is_poisoned = false;
        buffer->stand_in = buffer;

        bool is_output = buffer->source.kind == SOURCE_NONE && buffer->role != ROLE_SCRATCH;
        if (is_output && !is_first && !job->options.zero_outputs)
            continue;
        if (!buffer_restore(buffer, (Patterns){0}, again, err))
            return false;
    }
    return true;
}

static bool launch_repeatedly(Job *job, unsigned count, bool timed, Error *err) {
    for (unsigned i = 0; i < count; i++) {
        if (!restore_bare(job, i == 0, count > 1, err))
            return false;
        if ((timed || job->plan.settings.states_cache) && !job_clear_cache(job, err))
            return false;

        bool ok = timed ? job_sample_on_device(job, err) : job_launch(job, NULL, NULL, err);
        if (!ok)
            return false;
    }
    return true;
}

bool job_launch_bare(Job *job, unsigned count, bool timed, Error *err) {
    if (!job_set_masks(job, err))
        return false;
    if (!count)
        return true;

    int lock = timed ? lock_device(&job->device, true) : -1;
    bool ok = launch_repeatedly(job, count, timed, err);
    unlock_device(lock);
    if (!ok || !job_inspect_memory(job, err))
        return false;

    if (job->options.only_requested_checks && plan_has_answers(&job->plan) && !job_check_without_launching(job, err))
        return false;
    job_publish_time(job, true);
    return true;
}
