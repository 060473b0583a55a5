#include "worker/check/reference.h"

#include "base/clock.h"
#include "plan/bind.h"
#include "plan/python/python_call.h"
#include "worker/build.h"
#include "worker/check/guards.h"
#include "worker/check/inputs.h"
#include "worker/devices.h"
#include "worker/launch.h"
#include "worker/prepare.h"

static void drop_answers(Reference *reference) {
    LIST_EACH (answer, reference->answers)
        span_release(&answer->span);
    reference->answers = (Answers){0};
    reference->was_asked_in_double = false;
    arena_free(&reference->arena);
}

void reference_rest(Reference *reference) {
    drop_answers(reference);
    if (reference->code)
        job_set_draw(reference->code, reference->code->check.stated);
}

void reference_unload(Reference *reference) {
    drop_answers(reference);
    if (!reference->owns_code)
        return;

    job_free(reference->code);
    reference->code = NULL;
}

static void unload(void *reference) {
    reference_unload(reference);
}

Reference *reference_of_case(Job *job) {
    Reference *reference = NEW(&job->arena, Reference);
    *reference = (Reference){.job = job, .origin = "the reference", .owns_code = true};
    arena_defer(&job->arena, unload, reference);
    return reference;
}

Reference reference_of_baseline(Job *job, Job *baseline, const char *origin) {
    return (Reference){.job = job, .origin = origin, .code = baseline};
}

/* A layout outlives the job whose types it describes, so only its leaves are kept. */
static Layout detached(Arena *arena, Layout layout) {
    Type *type = NEW(arena, Type);
    type->name = arena_strdup(arena, layout_name(&layout));
    layout.type = type;

    const Leaf *leaves = layout.leaves.items;
    layout.leaves.items = NEW_ARRAY(arena, Leaf, layout.leaves.count + 1);
    for (size_t i = 0; i < layout.leaves.count; i++) {
        layout.leaves.items[i] = leaves[i];
        layout.leaves.items[i].member = arena_strdup(arena, leaves[i].member);
    }
    return layout;
}

Answers reference_hand_over(Reference *reference, Arena *arena) {
    Answers kept = {0};
    LIST_EACH (answer, reference->answers)
        LIST_PUSH(
            arena, kept,
            (Answer){arena_strdup(arena, answer->name), answer->origin, answer->span, detached(arena, answer->layout)});

    reference->answers.count = 0;
    drop_answers(reference);
    return kept;
}

const Answer *reference_answer_for(const Reference *reference, const Buffer *buffer) {
    LIST_EACH (answer, reference->answers)
        if (equal(answer->name, buffer->name))
            return answer;
    return NULL;
}

/* Returns the answer's memory, still to be filled. */
static MemorySpan *add_answer(Reference *reference, const char *name, const Buffer *values, Error *err) {
    Answer answer = {name, reference->origin, .layout = values->layout};
    if (!span_allocate_anywhere(reference->job->device_state, buffer_bytes(values), &answer.span, err))
        return NULL;

    LIST_PUSH(&reference->arena, reference->answers, answer);
    return &reference->answers.items[reference->answers.count - 1].span;
}

static bool ask_python(Reference *reference, bool in_double, Error *err) {
    Plan *plan = &reference->job->plan;
    Origin origin = plan->expectations.reference;
    Buffers arrays;

    /* The launch that follows needs these inputs too, so they are made only once. */
    if (!job_restore(reference->job, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;

    job_announce_python_reference(reference->job);
    bool ok = python_answer(&plan->names, origin.path, origin.function, in_double, &reference->arena, &arrays, err);
    job_announce(reference->job, STAGE_OTHER, 0);
    if (!ok)
        return false;

    LIST_EACH (array, arrays) {
        MemorySpan *span = add_answer(reference, (*array)->name, *array, err);
        if (!span || !buffer_load(*array, *span, err))
            return false;
    }
    return true;
}

/* The files that it read count even if it fails, so that --watch sees them change. */
static Job *build_as(Job *job, CodeKind kind, Error *err) {
    Job *code = job_new_child(job, PLAN_REFERENCE);
    if (job_build(code, kind, err))
        return code;

    LIST_EACH (path, code->dependencies)
        LIST_PUSH(&job->arena, job->dependencies, arena_strdup(&job->arena, *path));
    job_free(code);
    return NULL;
}

/* A name in a .cu file may be a kernel's or a host function's, and only the compiler knows. */
static Job *build_code(Job *job, Error *err) {
    const Expectations *expectations = &job->plan.expectations;
    Origin origin = expectations->reference;
    Language language = LANGUAGE_CUDA;
    language_of_file(origin.path, &language);
    bool is_function = !origin.is_host_launch && (language >= LANGUAGE_C || expectations->reference_is_function);

    Job *code = build_as(job, is_function ? CODE_ON_HOST : CODE_KERNELS, err);
    if (code || is_function || origin.is_host_launch || language != LANGUAGE_CUDA || !origin.function)
        return code;

    Error as_function;
    code = build_as(job, CODE_ON_HOST, &as_function);
    if (!code)
        error_append(err, "\nas a host function: %s", as_function.message);
    return code;
}

static bool load_code(Reference *reference, Error *err) {
    reference->code = build_code(reference->job, err);
    if (!reference->code)
        return false;

    /* Every draw moves a host function's buffers from the GPU and back. */
    const Job *job = reference->job;
    bool is_asked_often = !job->options.quick_checks && !job->plan.expectations.is_quick;
    DeviceState *host = job->device_state->host;
    if (is_asked_often && device_capabilities(&job->device)->has_nvidia_stack)
        host->pins_for = job->device_state;

    bool ok = job_prepare(reference->code, err);
    host->pins_for = NULL;
    return ok;
}

Buffer *job_counterpart(const Job *job, const Buffer *theirs) {
    Buffer *own = theirs->source.other;
    const Entry *entry = names_find(&job->plan.names, theirs->name);
    if (!own && entry)
        own = entry->buffer;

    /* A cubin's parameters have no names, but a captured buffer has its address. */
    LIST_EACH (buffer, job->plan.buffers)
        if (!own && theirs->address && (*buffer)->address == theirs->address)
            own = *buffer;
    return own && own->is_used && own->role != ROLE_SCRATCH ? own : NULL;
}

static bool keep_outputs(Reference *reference, Error *err) {
    LIST_EACH (each, reference->code->plan.buffers) {
        const Buffer *theirs = *each, *own = job_counterpart(reference->job, theirs);
        if (!theirs->is_writable || !own || !own->is_writable)
            continue;

        MemorySpan *span = add_answer(reference, own->name, theirs, err);
        if (!span || !span_copy(*span, theirs->allocation->data, err))
            return false;
    }

    if (reference->answers.count)
        return true;
    return fail(err, STATUS_BAD_INPUT,
                "it has no pointer to a buffer that the kernel writes, so nothing can be compared");
}

static bool launch_code(Job *code, Error *err) {
    if (!is_host_memory(code->memory))
        return job_launch(code, NULL, NULL, err);

    engine_pause_checking(code->engine);
    bool ok = job_launch(code, NULL, NULL, err);
    engine_resume_checking(code->engine);
    return ok;
}

static bool ask_code(Reference *reference, Error *err) {
    Job *code = reference->code;
    job_follow_draw(code, reference->job);
    if (!job_restore(reference->job, (Patterns){0}, NULL, (Patterns){0}, true, err) ||
        !job_restore(code, (Patterns){0}, NULL, (Patterns){0}, false, err))
        return false;

    if (!launch_code(code, err))
        return false;
    if (code->parent && !job_inspect_memory(code, err))
        return false;
    if (code->parent && result_problem(code->result))
        return fail(err, STATUS_BAD_INPUT, "it is wrong itself: %s", result_problem(code->result));

    /* On the host, checksums of the inputs would take longer than a quick reference. Once is enough. */
    LIST_EACH (buffer, code->plan.buffers)
        (*buffer)->is_trusted = code->parent && is_host_memory(code->memory);
    return keep_outputs(reference, err);
}

bool reference_is_python(const Reference *reference) {
    return !reference->code && has_extension(reference->job->plan.expectations.reference.path, ".py");
}

bool reference_answer(Reference *reference, Error *err) {
    drop_answers(reference);
    bool is_python = reference_is_python(reference);
    if (!is_python && !reference->code && !load_code(reference, err))
        return false;

    double start_seconds = clock_seconds();
    bool ok = is_python ? ask_python(reference, false, err) : ask_code(reference, err);
    reference->seconds = clock_seconds() - start_seconds;
    return ok;
}

/* An array that Python sizes by its inputs, as numpy.bincount does, may not fit. */
static bool fits_its_buffer(Job *job, const Answer *answer) {
    Error ignored;
    const Buffer *buffer = plan_buffer(&job->plan, answer->name, "reference", &ignored);
    if (!buffer)
        return false;

    if (!buffer->layout.is_uniform || !answer->layout.is_uniform || buffer->layout.is_untyped ||
        answer->layout.is_untyped)
        return answer->span.size_bytes == buffer_bytes(buffer);
    return answer->span.size_bytes / layout_lane(&answer->layout, 0).size ==
           buffer->count * layout_lane_width(&buffer->layout);
}

bool reference_try(Reference *reference, bool *has_answered, Error *err) {
    *has_answered = reference_answer(reference, err);
    LIST_EACH (answer, reference->answers)
        *has_answered &= fits_its_buffer(reference->job, answer);
    if (*has_answered)
        return true;

    /* What it did wrong on these inputs must not count against it on the next. */
    drop_answers(reference);
    if (reference->owns_code && reference->code && result_problem(reference->code->result))
        reference_unload(reference);
    return !reference->job->engine->is_broken;
}

bool reference_try_in_double(Reference *reference, Error *err) {
    if (reference->was_asked_in_double)
        return true;

    drop_answers(reference);
    job_set_draw(reference->job, reference->job->check.stated);
    if (!ask_python(reference, true, err))
        drop_answers(reference);
    reference->was_asked_in_double = true;
    return !reference->job->engine->is_broken;
}
