#include "worker/result_fields.h"

#include "device/model.h"

enum { LEAST_LAZY_BUILD_SECONDS = 300, MOST_LIMITED_BUILDS = 100 };

static json_t *axes(const uint32_t values[3]) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

static json_t *describe_launch(const Launch *launch) {
    json_t *row = json_pack("{so}", "kernel", json_text(launch->name));
    if (launch->host)
        return row;

    size_t shared_bytes = launch->shape.shared_bytes;
    for (size_t i = 0; i < launch->parameters.count; i++)
        if (launch->args[i].kind == ARG_LOCAL)
            shared_bytes += launch->args[i].size_bytes;

    json_object_set_new(row, "grid", axes(launch->shape.grid));
    json_object_set_new(row, "block", axes(launch->shape.block));
    json_object_set_new(row, "shared_bytes", json_integer((json_int_t)shared_bytes));
    if (launch->shape.cluster[0])
        json_object_set_new(row, "cluster", axes(launch->shape.cluster));
    return row;
}

static json_t *describe_transfer(const Step *step) {
    const Transfer *transfer = &step->transfer;
    json_t *about =
        json_pack("{so sI}", "to", json_text(transfer->to.buffer->name), "bytes", (json_int_t)transfer->size_bytes);
    if (step->kind == STEP_FILL)
        return json_pack("{so}", "fill", about);

    json_object_set_new(about, "from", json_text(transfer->from.buffer->name));
    return json_pack("{so}", "copy", about);
}

void job_describe_steps(Job *job) {
    const Plan *plan = &job->plan;
    LIST_EACH (step, plan->steps) {
        json_t *row = step->launch ? describe_launch(step->launch) : describe_transfer(step);
        if (step->name)
            json_object_set_new(row, "name", json_text(step->name));
        if (plan->queue_count > 1)
            json_object_set_new(row, "queue", json_integer(step->queue));
        json_array_append_new(json_ensure_array(job->result, "launches"), row);
    }

    if (plan->settings.repeat > 1)
        json_object_set_new(job->result, "repeat", json_integer((json_int_t)plan->settings.repeat));
}

static void set_if_known(json_t *row, const char *key, int value) {
    if (value >= 0)
        json_object_set_new(row, key, json_integer(value));
}

static bool describe_usage(Job *job, const Launch *launch, Error *err) {
    KernelUsage usage;
    if (!ON_DEVICE(job->device_state, usage, launch->kernel, &launch->shape, &usage, err))
        return false;

    json_t *row = json_array_get(json_object_get(job->result, "launches"), launch->step_index);
    set_if_known(row, "registers", usage.registers);
    set_if_known(row, "local_bytes", usage.local_bytes);
    set_if_known(row, "static_shared_bytes", usage.static_shared_bytes);
    if (usage.resident_blocks < 0)
        return true;

    Occupancy occupancy;
    const uint32_t *block = launch->shape.block;
    if (occupancy_of(&job->device, &usage, block[0] * block[1] * block[2], launch->shape.shared_bytes, &occupancy)) {
        json_object_set_new(row, "occupancy", json_real((double)occupancy.warps / occupancy.most_warps));
        json_object_set_new(row, "limited_by", json_string(occupancy.limited_by));
    }
    return true;
}

bool job_describe_usage(Job *job, Error *err) {
    const Plan *plan = &job->plan;
    double each_seconds = MAX(plan->units.items[0]->request.timeout_seconds, LEAST_LAZY_BUILD_SECONDS);
    job_announce(job, STAGE_BUILD, each_seconds * (double)MIN(plan->launches.count, MOST_LIMITED_BUILDS));

    bool ok = true;
    LIST_EACH (launch, plan->launches)
        if (ok && !launch->host)
            ok = describe_usage(job, launch, err);

    job_announce(job, STAGE_OTHER, 0);
    return ok;
}

json_t *job_argument_result(Job *job, const char *name) {
    json_t *rows = json_ensure_array(job->result, "arguments"), *row;
    size_t index;
    json_array_foreach (rows, index, row)
        if (equal(json_get_string(row, "name"), name))
            return row;

    row = json_pack("{so}", "name", json_text(name));
    json_array_append_new(rows, row);
    return row;
}

static void describe_buffer(Job *job, const Buffer *buffer) {
    static const char *const roles[] = {
        [ROLE_DATA] = "in-out", [ROLE_OUT] = "out", [ROLE_LOOSE_OUT] = "out", [ROLE_SCRATCH] = "scratch"};

    json_t *shape = json_array();
    for (unsigned axis = 0; axis < buffer->shape.rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)buffer->shape.extent[axis]));

    const char *role = buffer->is_writable ? roles[buffer->role] : "in";
    json_t *fields =
        json_pack("{so ss sI so sI}", "type", json_text(layout_name(&buffer->layout)), "role", role, "count",
                  (json_int_t)buffer->count, "shape", shape, "bytes", (json_int_t)buffer_bytes(buffer));
    json_object_update_new(job_argument_result(job, buffer->name), fields);
}

/* JSON has no infinity, and Jansson no integers past 64 signed bits. */
static json_t *json_number_of(Arena *arena, Number number) {
    if (number.is_real && isfinite(number.real))
        return json_real(number.real);
    if (!number.is_real && number.integer >= INT64_MIN && number.integer <= INT64_MAX)
        return json_integer((json_int_t)number.integer);
    return json_text(number_format(arena, number));
}

static void describe_scalar(Job *job, Entry *entry) {
    if (!entry->type || entry->buffer || !entry->text)
        return;
    if (!entry->has_number && entry->type->kind != TYPE_SCALAR)
        return;

    Number number;
    Error ignored; /* then it is not shown */
    if (names_number(&job->plan.names, entry, &number, &ignored))
        json_object_update_new(
            job_argument_result(job, entry->name),
            json_pack("{so so}", "type", json_text(entry->type->name), "value", json_number_of(&job->arena, number)));
}

static void describe_work(Job *job, const char *measure, double amount) {
    if (amount >= 0 && isfinite(amount))
        json_object_set_new(json_ensure_object(job->result, "work"), measure, json_real(amount));
}

void job_describe_arguments(Job *job) {
    json_ensure_array(job->result, "arguments");
    LIST_EACH (entry, job->plan.names.all)
        describe_scalar(job, *entry);
    LIST_EACH (buffer, job->plan.buffers)
        if ((*buffer)->source.kind != SOURCE_MODULE)
            describe_buffer(job, *buffer);

    describe_work(job, "flops", job->plan.settings.flops);
    describe_work(job, "bytes", job->plan.settings.bytes);
}
