#include "worker/steps.h"

#include <string.h>

#include "worker/queues.h"

/* Where a link points now, which `swap` changes from pass to pass. */
static KernelArg memory_of(const Link *link) {
    const MemorySpan *data = &link->buffer->stand_in->allocation->data;
    return (KernelArg){
        .kind = ARG_MEMORY, .memory = &data->memory, .offset_bytes = data->offset_bytes + link->offset_bytes};
}

static bool make_argument(const Job *job, const Type *type, Packed *value, KernelArg *arg, Error *err) {
    const Link *link = value->links.count ? value->links.items : NULL;
    bool has_addresses = device_capabilities(&job->device)->has_addresses;
    bool is_aggregate = type->kind == TYPE_STRUCT || type->kind == TYPE_ARRAY;
    packed_link(value);

    if (link && link->view && link->view->arg.kind != ARG_BYTES)
        *arg = link->view->arg;
    else if (link && !link->view && !is_aggregate)
        *arg = memory_of(link);
    else if (type->kind == TYPE_POINTER && !has_addresses)
        *arg = (KernelArg){.kind = ARG_MEMORY}; /* null */
    else if (link && !has_addresses)
        return fail(err, STATUS_BAD_INPUT, "OpenCL cannot pass a pointer inside a struct");
    else
        *arg = (KernelArg){.kind = ARG_BYTES, .bytes = value->bytes, .size_bytes = value->size_bytes};
    return true;
}

static bool enqueue_launch(Job *job, const Step *step, Error *err) {
    Launch *launch = step->launch;
    for (size_t i = 0; i < launch->parameters.count; i++) {
        KernelArg *arg = &launch->args[i];
        if (arg->kind != ARG_LOCAL &&
            !make_argument(job, launch->parameters.items[i].type, &launch->values[i], arg, err))
            return false;
    }

    return ON_DEVICE(job->device_state, launch, queue_of(job, step), launch->kernel, &launch->shape, launch->args,
                     launch->parameters.count, err);
}

/* What a host function's result says went wrong, or NULL. */
static const char *read_complaint(Job *job, const Type *type, const char *result) {
    if (!type)
        return NULL;

    if (type->kind == TYPE_POINTER && type->element->kind == TYPE_SCALAR && type->element->size_bytes == 1) {
        const char *message;
        memcpy(&message, result, sizeof message);
        return arena_strdup(&job->arena, message);
    }

    /* A reference on the host may return any number, such as a count. */
    bool is_integer = (type->kind == TYPE_ENUM || type->kind == TYPE_SCALAR) && !scalar_is_float(type->scalar);
    if (!is_integer || (job->plan.role != PLAN_CHECKER && is_host_memory(job->memory)))
        return NULL;

    Number code = scalar_load(type->scalar, result);
    if (type->scalar == SCALAR_BOOL)
        return code.integer ? NULL : "it returned false";
    return code.integer ? arena_format(&job->arena, "it returned %s", number_format(&job->arena, code)) : NULL;
}

static bool call_host(Job *job, const Launch *launch, Error *err) {
    Arena arena = {0};
    void **values = NEW_ARRAY(&arena, void *, launch->parameters.count + 1);
    void **supplied = NEW_ARRAY(&arena, void *, launch->parameters.count + 1);
    for (size_t i = 0; i < launch->parameters.count; i++) {
        packed_link(&launch->values[i]);
        values[i] = launch->values[i].bytes ? launch->values[i].bytes : (void *)&supplied[i];
        supplied[i] = equal(launch->parameters.items[i].name, "lathe_note") ? job->note : NULL;
    }

    const Type *type = launch->host->result;
    char *result = arena_alloc(&arena, MAX(type ? type->size_bytes : 0, 16));
    bool ok = host_call(launch->host, values, result, err);
    job->complaint = ok ? read_complaint(job, type, result) : NULL;
    arena_free(&arena);
    return ok;
}

static bool enqueue_host_call(Job *job, const Step *step, Error *err) {
    if (!call_host(job, step->launch, err))
        return false;

    job->note[sizeof job->note - 1] = '\0';
    if (job->note[0])
        result_list_once(job->parent ? job->parent->result : job->result, "notes", job->note);

    /* A checker's complaint is a finding, not a failure to run. */
    if (job->complaint && job->plan.role != PLAN_CHECKER)
        return fail(err, STATUS_LAUNCH_FAILED, "%s failed: %s", step->launch->name, job->complaint);
    return true;
}

static bool enqueue_copy(Job *job, const Step *step, Error *err) {
    const Transfer *copy = &step->transfer;
    if (!copy->size_bytes)
        return true;

    KernelArg from = memory_of(&copy->from), to = memory_of(&copy->to);
    return ON_DEVICE(job->memory, copy, queue_of(job, step), to.memory, to.offset_bytes, from.memory, from.offset_bytes,
                     copy->size_bytes, err);
}

static bool enqueue_fill(Job *job, const Step *step, Error *err) {
    const Transfer *fill = &step->transfer;
    if (!fill->size_bytes)
        return true;

    KernelArg to = memory_of(&fill->to);
    return ON_DEVICE(job->memory, fill, queue_of(job, step), to.memory, to.offset_bytes, fill->size_bytes,
                     &fill->pattern, fill->pattern_bytes, err);
}

bool job_enqueue_step(Job *job, const Step *step, Error *err) {
    static bool (*const enqueue[])(Job *, const Step *, Error *) = {
        [STEP_LAUNCH] = enqueue_launch,
        [STEP_HOST_CALL] = enqueue_host_call,
        [STEP_COPY] = enqueue_copy,
        [STEP_FILL] = enqueue_fill,
    };
    if (job->live.enqueue)
        return job->live.enqueue(job->live.context, (size_t)(step - job->plan.steps.items), err);
    return enqueue[step->kind](job, step, err);
}
