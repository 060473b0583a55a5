#include "worker/save.h"

#include <unistd.h>

#include "memory/save.h"
#include "plan/outputs.h"
#include "plan/python/python_outputs.h"
#include "worker/result_fields.h"

enum { MOST_PRINTED = 1 << 16 };

static MemorySpan final_contents(const Buffer *buffer) {
    return buffer->first.device_state ? buffer->first : buffer->allocation->data;
}

static bool add_values(Job *job, const Buffer *buffer, Error *err) {
    size_t count = MIN(buffer->count, MOST_PRINTED), element_bytes = buffer->layout.element_bytes;
    Arena arena = {0};
    char *elements = arena_alloc(&arena, count * element_bytes);
    if (!span_read(final_contents(buffer), 0, elements, count * element_bytes, err)) {
        arena_free(&arena);
        return false;
    }

    json_t *values = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *text = layout_format(&arena, &buffer->layout, elements + i * element_bytes);
        json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
        json_array_append_new(values, number ? number : json_text(text));
    }
    arena_free(&arena);

    /* A module's variable has no row until now. */
    json_t *row = job_argument_result(job, buffer->name);
    json_object_set_new(row, "values", values);
    json_object_update_missing_new(row, json_pack("{so ss sI sI}", "type", json_text(layout_name(&buffer->layout)),
                                                  "role", "variable", "count", (json_int_t)buffer->count, "bytes",
                                                  (json_int_t)buffer_bytes(buffer)));
    return true;
}

static bool write_output(Job *job, const Output *output, Error *err) {
    /* A worker's own standard output leads to the command's standard error. */
    const char *path = output->path;
    if (job->engine->channel && equal(path, "/dev/stdout"))
        path = arena_format(&job->arena, "/proc/%d/fd/1", getppid());

    if (!make_directories(path_directory(&job->arena, path), err) ||
        !save_buffer(&job->arena, output->buffer, final_contents(output->buffer), path, err))
        return false;

    json_object_set_new(job_argument_result(job, output->buffer->name), "file", json_text(output->path));
    return true;
}

bool job_save(Job *job, Error *err) {
    if (!job->has_launched)
        return true;
    if (!plan_check_outputs(&job->plan, err)) /* again, since only now is it known what the reference reads */
        return false;

    LIST_EACH (buffer, job->plan.printed)
        if (!add_values(job, *buffer, err))
            return false;

    LIST_EACH (output, job->plan.outputs)
        if (!write_output(job, output, err))
            return false;
    return !job->plan.receiver.path || python_deliver(&job->plan, final_contents, err);
}
