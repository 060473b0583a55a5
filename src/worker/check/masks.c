#include "worker/check/masks.h"

#include <string.h>

#include "plan/masks.h"

bool job_set_masks(Job *job, Error *err) {
    LIST_EACH (each, job->plan.buffers) {
        Buffer *buffer = *each;
        if (!buffer->condition || buffer->mask.device_state)
            continue;

        if (!span_allocate(job->memory->host, buffer->count, &buffer->mask, err))
            return false;
        char *mask = buffer->mask.memory.handle;
        if (!plan_fill_mask(&job->plan, buffer, mask, err))
            return false;

        if (!memchr(mask, true, buffer->count))
            job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, buffer->name,
                        "no element of '%s' meets the condition %s, so none is checked", buffer->name,
                        buffer->condition);
    }
    return true;
}
