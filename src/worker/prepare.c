#include "worker/prepare.h"

#include "plan/binding.h"
#include "plan/outputs.h"
#include "worker/answer_cache.h"
#include "worker/arithmetic.h"
#include "worker/check/inputs.h"
#include "worker/kernel_reads.h"
#include "worker/queues.h"
#include "worker/result_fields.h"

/* With no module loaded, a variable has only a size. */
static bool find_variable_size(const Unit *unit, const char *symbol, Memory *memory) {
    *memory = (Memory){0};
    LIST_EACH (variable, unit->program.variables)
        if (equal(variable->symbol, symbol))
            memory->size_bytes = variable->type->size_bytes;
    return memory->size_bytes > 0;
}

static bool find_variable(void *context, const Unit *unit, const char *symbol, Memory *memory) {
    const Job *job = context;
    if (!job->device_state)
        return find_variable_size(unit, symbol, memory);

    Error ignored; /* the compiler removes variables that no kernel uses */
    if (!job->device_state->device->backend->find_variable)
        return false;
    return ON_DEVICE(job->device_state, find_variable, unit->module, symbol, memory, &ignored);
}

static bool check_memory(Job *job, Error *err) {
    uint64_t total_bytes = 0;
    LIST_EACH (buffer, job->plan.buffers)
        total_bytes += buffer_bytes(*buffer);

    if (is_host_memory(job->memory) || total_bytes <= job->device.memory_bytes)
        return true;
    return fail(err, STATUS_BAD_INPUT, "too little device memory: the buffers need %s, and %s has %s",
                format_bytes(&job->arena, total_bytes), job->device.name,
                format_bytes(&job->arena, job->device.memory_bytes));
}

static bool allocate_buffers(Job *job, Error *err) {
    bool has_guards = !job->options.for_sanitizer;
    job->device_state->use_helpers = job->device.is_gpu && !job->options.no_helper_kernels;

    LIST_EACH (buffer, job->plan.buffers) {
        if (buffer_allocate(*buffer, job->memory, has_guards, err))
            continue;

        engine_drop_idle_answers(job->engine);
        if (!buffer_allocate(*buffer, job->memory, has_guards, err))
            return false;
    }
    return true;
}

static bool create_view(Job *job, const Launch *reader, Link *link, Error *err) {
    if (!job->memory->device->backend->create_view)
        return fail(err, STATUS_BAD_INPUT, "images, textures and tensor maps cannot be made here");
    if (!job_fit_texture(job, reader, link, err))
        return false;

    if (link->buffer) {
        const MemorySpan *data = &link->buffer->allocation->data;
        link->view_shape->memory = &data->memory;
        link->view_shape->offset_bytes = data->offset_bytes + link->offset_bytes;
    }

    link->view = ON_DEVICE(job->device_state, create_view, link->view_shape, err);
    if (!link->view)
        return link->buffer && error_context(err, "%s", link->buffer->name);

    LIST_PUSH(&job->arena, job->views, link);
    return true;
}

static bool create_views_in(Job *job, const Launch *reader, Packed *packed, Error *err) {
    LIST_EACH (link, packed->links)
        if (link->view_shape && !create_view(job, reader, link, err))
            return false;
    return true;
}

static bool create_views(Job *job, Error *err) {
    LIST_EACH (buffer, job->plan.buffers)
        if (!create_views_in(job, NULL, &(*buffer)->source.packed, err))
            return false;

    LIST_EACH (launch, job->plan.launches)
        for (size_t i = 0; i < launch->parameters.count; i++)
            if (!create_views_in(job, launch, &launch->values[i], err))
                return false;
    return true;
}

bool job_prepare(Job *job, Error *err) {
    if (!plan_after_build(&job->plan, (VariableFinder){find_variable, job}, err))
        return false;

    job_describe_steps(job);
    if (!job->parent)
        job_describe_arguments(job);
    if (!job->parent && !job->plan.settings.is_capture)
        job_warn_of_unset_constants(job);
    if (!job->parent && job->options.describes_binding)
        json_object_set_new(job->result, "binding", plan_describe_binding(&job->plan));
    if (job->options.plan_only)
        return true;

    job_describe_arithmetic(job);
    if (!plan_check_outputs(&job->plan, err) || !check_memory(job, err) || !job_describe_usage(job, err))
        return false;
    if (job->options.build_only)
        return true;

    if (!allocate_buffers(job, err) || !create_views(job, err) || !job_create_queues(job, err))
        return false;
    return job->parent || job_prepare_inputs(job, err);
}
