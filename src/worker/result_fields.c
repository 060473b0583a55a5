/* The parts of a result that say what was launched: shapes, the kernels' use of the device, and arguments. */
#include "device/model.h"
#include "worker/job.h"

static json_t *axes(const uint32_t values[3]) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

void job_describe_launches(Job *job) {
    json_t *launches = json_ensure_array(job->result, "launches");
    LIST_EACH (launch, job->code.launches) {
        json_t *row = json_pack("{so}", "kernel", json_text(launch->name));
        json_array_append_new(launches, row);
        if (launch->host)
            continue;
        size_t shared_bytes = launch->shape.shared_bytes;
        for (size_t i = 0; i < launch->parameters.count; i++)
            shared_bytes += launch->args[i].kind == ARG_LOCAL ? launch->args[i].size_bytes : 0;
        json_object_set_new(row, "grid", axes(launch->shape.grid));
        json_object_set_new(row, "block", axes(launch->shape.block));
        json_object_set_new(row, "shared_bytes", json_integer((json_int_t)shared_bytes));
        if (launch->shape.cluster[0])
            json_object_set_new(row, "cluster", axes(launch->shape.cluster));
    }
    if (job->repeat > 1)
        json_object_set_new(job->result, "repeat", json_integer((json_int_t)job->repeat));
}

static void set_if_known(json_t *row, const char *key, int value) {
    if (value >= 0)
        json_object_set_new(row, key, json_integer(value));
}

static bool describe_usages(Job *job, Error *err) {
    const DeviceInfo *device = &job->device;
    for (size_t i = 0; i < job->code.launches.count && !job->code.launches.items[i].host; i++) {
        const Launch *launch = &job->code.launches.items[i];
        json_t *row = json_array_get(json_object_get(job->result, "launches"), i);
        KernelUsage usage;
        if (!ON_DEVICE(job->device_state, usage, launch->kernel, &launch->shape, &usage, err))
            return false;
        set_if_known(row, "registers", usage.registers);
        set_if_known(row, "local_bytes", usage.local_bytes);
        set_if_known(row, "static_shared_bytes", usage.static_shared_bytes);
        Occupancy occupancy;
        const uint32_t *block = launch->shape.block;
        if (usage.resident_blocks < 0 ||
            !occupancy_of(device, &usage, block[0] * block[1] * block[2], launch->shape.shared_bytes, &occupancy))
            continue;
        json_object_set_new(row, "occupancy", json_real((double)occupancy.warps / occupancy.most_warps));
        json_object_set_new(row, "limited_by", json_string(occupancy.limited_by));
    }
    return true;
}

/* A back end that builds lazily does so here. */
bool job_describe_usage(Job *job, Error *err) {
    double each_seconds = MAX(job->code.units.items[0]->request.timeout_seconds, 300);
    engine_announce(job->engine, job, STAGE_BUILD, each_seconds * (double)MIN(job->code.launches.count, 100));
    bool ok = describe_usages(job, err);
    engine_announce(job->engine, job, STAGE_OTHER, 0);
    return ok;
}

json_t *job_argument_result(Job *job, const char *name) {
    size_t index;
    json_t *row;
    json_array_foreach (json_ensure_array(job->result, "arguments"), index, row)
        if (equal(json_get_string(row, "name"), name))
            return row;
    row = json_pack("{so}", "name", json_text(name));
    json_array_append_new(json_object_get(job->result, "arguments"), row);
    return row;
}

static void describe_buffer(Job *job, const Buffer *buffer) {
    static const char *const roles[] = {
        [ROLE_DATA] = "in-out", [ROLE_OUT] = "out", [ROLE_LOOSE_OUT] = "out", [ROLE_SCRATCH] = "scratch"};
    json_t *shape = json_array();
    for (unsigned axis = 0; axis < buffer->shape.rank; axis++)
        json_array_append_new(shape, json_integer((json_int_t)buffer->shape.extent[axis]));
    json_object_update_new(job_argument_result(job, buffer->name),
                           json_pack("{so ss sI so sI}", "type", json_text(layout_name(&buffer->layout)), "role",
                                     buffer->is_writable ? roles[buffer->role] : "in", "count",
                                     (json_int_t)buffer->count, "shape", shape, "bytes",
                                     (json_int_t)buffer_bytes(buffer)));
}

static json_t *json_number_of(Arena *arena, Number number) {
    if (number.is_real ? !isfinite(number.real) : number.integer > INT64_MAX)
        return json_text(number_format(arena, number));
    return number.is_real ? json_real(number.real) : json_integer((json_int_t)number.integer);
}

bool job_describe_arguments(Job *job, Error *err) {
    Names *names = &job->names;
    json_ensure_array(job->result, "arguments");
    LIST_EACH (each, names->all) {
        Entry *entry = *each;
        Number number;
        bool is_number = entry->type && !entry->buffer && (entry->has_number || entry->type->kind == TYPE_SCALAR);
        if (is_number && entry->text && names_number(names, entry, &number, err))
            json_object_update_new(job_argument_result(job, entry->name),
                                   json_pack("{so so}", "type", json_text(entry->type->name), "value",
                                             json_number_of(&job->arena, number)));
    }
    LIST_EACH (buffer, job->buffers)
        if ((*buffer)->source.kind != SOURCE_MODULE)
            describe_buffer(job, *buffer);
    static const char *const measures[] = {"flops", "bytes"};
    for (size_t i = 0; i < COUNT(measures); i++) {
        double amount = -1;
        if (!names_real_at(names, place_join(&job->arena, "work", measures[i]), &amount, err))
            return false;
        if (amount >= 0 && isfinite(amount))
            json_object_set_new(json_ensure_object(job->result, "work"), measures[i], json_real(amount));
    }
    return true;
}
