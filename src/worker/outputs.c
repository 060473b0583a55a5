/* The files and values that a run leaves behind. */
#include <unistd.h>

#include "memory/save.h"
#include "worker/job.h"

enum { MOST_PRINTED = 1 << 16 };

typedef struct {
    const Buffer *buffer;
    const char *path;
    bool was_asked_for;
} Output;

typedef LIST(Output) Outputs;

static bool list_outputs(Job *job, Outputs *outputs, Error *err) {
    Arena *arena = &job->arena;
    const char *name;
    json_t *file;
    json_object_foreach (case_get(&job->subject, "output"), name, file) {
        const char *place = place_join(arena, "output", name);
        const Buffer *buffer = job_buffer(job, name, place, err);
        if (!buffer)
            return false;
        LIST_PUSH(arena, *outputs,
                  (Output){buffer, case_output_path(arena, &job->subject, place, json_string_value(file)),
                           !job->options.like_peer});
    }
    LIST_EACH (each, job->buffers) {
        const Buffer *buffer = *each;
        if (job->options.write_all_outputs && buffer->is_writable && buffer->role != ROLE_SCRATCH && !buffer->symbol &&
            !names_map_place(&job->names, "output", buffer->name))
            LIST_PUSH(arena, *outputs,
                      (Output){buffer, case_output_path(arena, &job->subject, "", buffer->destination)});
    }
    return true;
}

/* For kernel-runner an argument's file may be its destination, so the dependencies say which of those are read. */
static Strings input_files(Job *job) {
    Case without_arguments = case_copy(&job->arena, &job->subject);
    case_set(&without_arguments, "args", NULL);
    Strings paths = case_input_files(&job->arena, &without_arguments);
    strings_add_all(&job->arena, &paths, job->dependencies);
    return paths;
}

bool job_check_outputs(Job *job, Error *err) {
    Outputs outputs = {0};
    Strings printed = case_list(&job->arena, &job->subject, "print"), inputs = input_files(job);
    LIST_EACH (name, printed)
        if (!job_buffer(job, *name, "print", err))
            return false;
    if (!list_outputs(job, &outputs, err))
        return false;
    LIST_EACH (output, outputs) {
        const char *name = output->buffer->name;
        LIST_EACH (input, inputs)
            if (same_file(output->path, *input))
                return fail(
                    err, STATUS_BAD_INPUT,
                    "%s is an input, so '%s' will not be written over it; choose another file with --output %s=FILE",
                    output->path, name, name);
        for (const Output *other = outputs.items; other < output; other++)
            if (!starts_with(output->path, "/dev/") &&
                equal(path_absolute(&job->arena, other->path), path_absolute(&job->arena, output->path)))
                return fail(err, STATUS_BAD_INPUT, "'%s' and '%s' would both be written to %s", other->buffer->name,
                            name, output->path);
        if (!output->was_asked_for && !job->options.overwrite && file_exists(output->path) &&
            !starts_with(output->path, "/dev/"))
            return fail(err, STATUS_BAD_INPUT, "%s exists; -W (--overwrite) allows replacing it", output->path);
        if (is_directory(output->path))
            return fail(err, STATUS_BAD_INPUT, "%s is a folder, so '%s' cannot be written to it", output->path, name);
    }
    return true;
}

static MemorySpan final_contents(const Buffer *buffer) {
    return buffer->first.device_state ? buffer->first : buffer->allocation->data;
}

static bool add_values(Job *job, const Buffer *buffer, Error *err) {
    size_t count = MIN(buffer->count, MOST_PRINTED), element_bytes = buffer->layout.element_bytes;
    Arena arena = {0};
    char *elements = arena_alloc(&arena, count * element_bytes);
    bool ok = span_read(final_contents(buffer), 0, elements, count * element_bytes, err);
    json_t *values = json_array(), *row = job_argument_result(job, buffer->name);
    for (size_t i = 0; ok && i < count; i++) {
        const char *text = layout_format(&arena, &buffer->layout, elements + i * element_bytes);
        json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
        json_array_append_new(values, number ? number : json_text(text));
    }
    json_object_set_new(row, "values", values);
    json_object_update_missing_new(row, json_pack("{so ss sI sI}", "type", json_text(layout_name(&buffer->layout)),
                                                  "role", "variable", "count", (json_int_t)buffer->count, "bytes",
                                                  (json_int_t)buffer_bytes(buffer)));
    arena_free(&arena);
    return ok;
}

bool job_save(Job *job, Error *err) {
    Outputs outputs = {0};
    Strings printed = case_list(&job->arena, &job->subject, "print");
    if (!job->has_launched || !list_outputs(job, &outputs, err))
        return !job->has_launched;
    if (!job_check_outputs(job, err)) /* again, since only now is it known what the reference reads */
        return false;
    LIST_EACH (name, printed) {
        const Buffer *buffer = job_buffer(job, *name, "print", err);
        if (!buffer || !add_values(job, buffer, err))
            return false;
    }
    LIST_EACH (output, outputs) {
        /* A worker's own standard output leads to the command's standard error. */
        const char *path = job->engine->channel && equal(output->path, "/dev/stdout")
                               ? arena_format(&job->arena, "/proc/%d/fd/1", getppid())
                               : output->path;
        if (!make_directories(path_directory(&job->arena, path), err) ||
            !save_buffer(&job->arena, output->buffer, final_contents(output->buffer), path, err))
            return false;
        json_object_set_new(job_argument_result(job, output->buffer->name), "file", json_text(output->path));
    }
    return true;
}
