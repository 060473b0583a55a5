#include "plan/outputs.h"

#include "case/data_formats.h"
#include "plan/bind.h"
#include "plan/python/python_process.h"

static bool list_printed(Plan *plan, Error *err) {
    Strings names = case_list(plan->arena, plan->names.subject, "print");
    LIST_EACH (name, names) {
        Buffer *buffer = plan_buffer(plan, *name, "print", err);
        if (!buffer)
            return false;
        LIST_PUSH(plan->arena, plan->printed, buffer);
    }
    return true;
}

bool list_outputs(Plan *plan, Error *err) {
    Arena *arena = plan->arena;
    const Case *subject = plan->names.subject;
    const TrialOptions *options = plan->names.options;
    if (!list_printed(plan, err))
        return false;

    const char *name;
    json_t *file;
    json_object_foreach (case_get(subject, "output"), name, file) {
        const char *place = place_join(arena, "output", name);
        Origin receiver = {0};
        receiver.path = split_function(arena, json_string_value(file), &receiver.function);
        if (python_is_served(receiver.path)) {
            plan->receiver = receiver;
            continue;
        }

        const Buffer *buffer = plan_buffer(plan, name, place, err);
        if (!buffer)
            return false;

        const char *path = case_output_path(arena, subject, place, json_string_value(file));
        LIST_PUSH(arena, plan->outputs, (Output){buffer, path, options->overwrite || !options->protect_named_outputs});
    }
    if (!options->write_all_outputs)
        return true;

    LIST_EACH (each, plan->buffers) {
        const Buffer *buffer = *each;
        bool is_result = buffer->is_writable && buffer->role != ROLE_SCRATCH && !buffer->symbol;
        if (!is_result || names_map_place(&plan->names, "output", buffer->name))
            continue;

        const char *path = case_output_path(arena, subject, "", buffer->destination);
        LIST_PUSH(arena, plan->outputs, (Output){buffer, path, options->overwrite});
    }
    return true;
}

/* An argument's file may be its destination, so the dependencies say which of the arguments' files are read. */
static Strings input_files(const Plan *plan) {
    Case without_arguments = case_copy(plan->arena, plan->names.subject);
    case_set(&without_arguments, "args", NULL);

    Strings paths = case_input_files(plan->arena, &without_arguments);
    strings_add_all(plan->arena, &paths, *plan->names.dependencies);
    return paths;
}

static bool check_output(const Plan *plan, const Output *output, Strings inputs, Error *err) {
    const char *name = output->buffer->name;
    LIST_EACH (input, inputs)
        if (same_file(output->path, *input))
            return fail(
                err, STATUS_BAD_INPUT,
                "%s is an input, so '%s' will not be written over it; choose another file with --output %s=FILE",
                output->path, name, name);

    if (!plan->names.options->files_name_buffers && !check_output_format(output->path, err))
        return false;
    if (is_directory(output->path))
        return fail(err, STATUS_BAD_INPUT, "%s is a folder, so '%s' cannot be written to it", output->path, name);
    if (starts_with(output->path, "/dev/"))
        return true;

    const char *absolute = path_absolute(plan->arena, output->path);
    for (const Output *other = plan->outputs.items; other < output; other++)
        if (equal(path_absolute(plan->arena, other->path), absolute))
            return fail(err, STATUS_BAD_INPUT, "'%s' and '%s' would both be written to %s", other->buffer->name, name,
                        output->path);

    if (!output->may_replace && file_exists(output->path))
        return fail(err, STATUS_BAD_INPUT, "%s exists; -W (--overwrite) allows replacing it", output->path);
    return true;
}

bool plan_check_outputs(const Plan *plan, Error *err) {
    if (!plan->outputs.count)
        return true;

    Strings inputs = input_files(plan);
    LIST_EACH (output, plan->outputs)
        if (!check_output(plan, output, inputs, err))
            return false;
    return true;
}
