/* What a case says is right: a reference (a kernel, a host function or Python), expected files, and a checker. A
 * reference's answers stay on the device for later cases that would ask it the same question. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compile/macro_use.h"
#include "plan/bind.h"
#include "plan/python/python_call.h"
#include "plan/reference_key.h"
#include "plan/resolve_buffer.h"
#include "worker/answer_cache.h"
#include "worker/build.h"
#include "worker/check/check.h"
#include "worker/launch.h"
#include "worker/prepare.h"

static void let_go(void *kept) {
    ((KeptAnswers *)kept)->users--;
}

/* Which files a reference reads is known only once it is built, so its macros are no part of the question. */
static Hash macros_of(const Job *job, const KeptAnswers *kept) {
    if (!kept->functions)
        return (Hash){0};
    return function_settings_hash(&job->plan.units.items[0]->request, kept->dependencies, kept->functions);
}

static bool still_holds(const Job *job, const KeptAnswers *kept, Hash question) {
    if (!hash_equal(kept->question, question) || !hash_equal(kept->stamp, hash_of_stamps(kept->dependencies)))
        return false;
    return hash_equal(kept->macros, macros_of(job, kept));
}

/* The layout outlives the job whose types it describes, so only its leaves are kept. */
static Layout detached(Arena *arena, Layout layout) {
    Type *type = NEW(arena, Type);
    type->name = arena_strdup(arena, layout_name(&layout));
    layout.type = type;
    layout.leaves.items = arena_copy(arena, layout.leaves.items ? (const void *)layout.leaves.items : "",
                                     layout.leaves.count * sizeof(Leaf));
    LIST_EACH (leaf, layout.leaves)
        leaf->member = arena_strdup(arena, leaf->member);
    return layout;
}

static MemorySpan *keep(Job *job, KeptAnswers *kept, const char *name, const Buffer *buffer, Error *err) {
    Answer answer = {arena_strdup(&kept->arena, name), "the reference",
                     .layout = detached(&kept->arena, buffer->layout)};
    if (!span_allocate_anywhere(job->device_state, buffer_bytes(buffer), &answer.span, err))
        return NULL;
    LIST_PUSH(&kept->arena, kept->answers, answer);
    return &kept->answers.items[kept->answers.count - 1].span;
}

static bool ask_python(Job *job, Origin origin, KeptAnswers *kept, Error *err) {
    size_t earlier_count = job->dependencies.count;
    kept->label = arena_format(&kept->arena, "%s%s%s", path_name(origin.path), origin.function ? ":" : "",
                               origin.function ? origin.function : "");

    Arena scratch = {0};
    Buffers answers;
    bool ok = python_answer(&job->plan.names, origin.path, origin.function, false, &scratch, &answers, err);
    for (size_t i = 0; ok && i < answers.count; i++) {
        MemorySpan *span = keep(job, kept, answers.items[i]->name, answers.items[i], err);
        ok = span && buffer_load(answers.items[i], *span, err);
    }
    arena_free(&scratch);

    for (size_t i = earlier_count; i < job->dependencies.count; i++)
        LIST_PUSH(&kept->arena, kept->dependencies, arena_strdup(&kept->arena, job->dependencies.items[i]));
    return ok;
}

/* A name in a .cu file may be a kernel's or a host function's, and only the compiler knows. */
static Job *build_reference(Job *job, Origin origin, Error *err) {
    Language language = LANGUAGE_CUDA;
    language_of_file(origin.path, &language);
    bool is_function =
        !origin.is_host_launch && (language >= LANGUAGE_C || job->plan.expectations.reference_is_function);
    Job *reference = job_new_child(job, PLAN_REFERENCE);
    if (job_build(reference, is_function ? CODE_ON_HOST : CODE_KERNELS, err))
        return reference;
    strings_add_all(&job->arena, &job->dependencies,
                    json_to_strings(&job->arena, json_keep(&job->arena, json_strings(reference->dependencies))));
    job_free(reference);
    if (is_function || origin.is_host_launch || language != LANGUAGE_CUDA || !origin.function)
        return NULL;
    Error as_function;
    reference = job_new_child(job, PLAN_REFERENCE);
    if (job_build(reference, CODE_ON_HOST, &as_function))
        return reference;
    job_free(reference);
    error_append(err, "\nas a host function: %s", as_function.message);
    return NULL;
}

static bool keep_outputs(Job *job, Job *reference, KeptAnswers *kept, Error *err) {
    LIST_EACH (each, reference->plan.buffers) {
        const Buffer *buffer = *each, *own = buffer->source.other;
        const Entry *entry = own ? NULL : names_find(&job->plan.names, buffer->name);
        own = own ? own : entry ? entry->buffer : NULL;
        if (!buffer->is_writable || !own || !own->is_used || own->role == ROLE_SCRATCH || !own->is_writable)
            continue;
        MemorySpan *span = keep(job, kept, own->name, buffer, err);
        if (!span || !span_copy(*span, buffer->allocation->data, err))
            return false;
    }
    return kept->answers.count ||
           fail(err, STATUS_BAD_INPUT,
                "it has no pointer to a buffer that the kernel writes, so nothing can be compared");
}

static const char *what_ran(Arena *arena, const Job *job) {
    return arena_format(arena, "%s %s %" PRIu64, json_get_string(job->result, "code"),
                        json_compact(arena, json_object_get(job->result, "launches")), job->plan.settings.repeat);
}

static bool ask_code(Job *job, Origin origin, KeptAnswers *kept, Error *err) {
    Job *reference = build_reference(job, origin, err);
    if (!reference)
        return false;
    LIST_EACH (path, reference->dependencies)
        LIST_PUSH(&kept->arena, kept->dependencies, arena_strdup(&kept->arena, *path));
    Text functions = {.arena = &kept->arena};
    text_add(&functions, json_get_string(reference->result, "kernel"));
    LIST_EACH (unit, reference->plan.units)
        text_format(&functions, " %s", strings_join(&job->arena, (*unit)->request.kernels, " "));
    kept->functions = text_string(&functions);
    kept->label =
        arena_format(&kept->arena, "%s:%s", path_name(origin.path), json_get_string(reference->result, "kernel"));
    bool ok = job_prepare(reference, err) && job_restore(reference, (Patterns){0}, NULL, (Patterns){0}, false, err) &&
              job_launch(reference, NULL, NULL, err) && job_inspect_memory(reference, err);
    if (ok && result_problem(reference->result))
        ok = fail(err, STATUS_BAD_INPUT, "it is wrong itself: %s", result_problem(reference->result));
    kept->what_ran = ok ? what_ran(&kept->arena, reference) : NULL;
    ok = ok && keep_outputs(job, reference, kept, err);
    job_free(reference);
    return ok;
}

static bool add_reference(Job *job, Error *err) {
    Origin origin = job->plan.expectations.reference;
    Hash question = plan_reference_key(&job->plan);
    hash_add(&question, &job->device_state, sizeof job->device_state);
    KeptAnswers *kept = job->engine->kept_answers;
    while (kept && !still_holds(job, kept, question))
        kept = kept->next;
    bool is_known = kept != NULL, ok = true;
    if (!is_known) {
        engine_drop_idle_answers(job->engine);
        kept = must_allocate(sizeof *kept);
        kept->next = job->engine->kept_answers;
        job->engine->kept_answers = kept;
    }
    kept->users++;
    arena_defer(&job->arena, let_go, kept);
    if (!is_known) {
        ok = has_extension(origin.path, ".py") ? ask_python(job, origin, kept, err) : ask_code(job, origin, kept, err);
        kept->question = ok ? question : (Hash){0};
        kept->stamp = hash_of_stamps(kept->dependencies);
        kept->macros = macros_of(job, kept);
    }
    strings_add_all(&job->arena, &job->dependencies, kept->dependencies);
    if (!ok)
        return error_context(err, "the reference");
    LIST_EACH (answer, kept->answers)
        LIST_PUSH(&job->arena, job->answers, *answer);
    result_list_once(job->result, "checked_against", kept->label);
    if (equal(kept->what_ran, what_ran(&job->arena, job)) && !job->plan.expectations.reference_has_arguments)
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, NULL,
                    "the reference is the kernel itself, with the same launch; name another, as in FILE:FUNCTION");
    return true;
}

static void release_expected(void *buffer) {
    buffer_release(buffer);
}

static bool add_expected(Job *job, const Buffer *own, Buffer *expected, Error *err) {
    expected->is_writable = true; /* so that it needs no checksum */
    arena_defer(&job->arena, release_expected, expected);
    if (!(buffer_allocate(expected, job->device_state, false, err) ||
          buffer_allocate(expected, job->device_state->host, false, err)) ||
        !buffer_restore(expected, (Patterns){0}, false, err))
        return false;
    const char *origin = job->plan.settings.is_capture ? "the captured result"
                         : expected->source.path       ? path_name(expected->source.path)
                                                       : "the expected values";
    LIST_PUSH(&job->arena, job->answers, (Answer){own->name, origin, expected->allocation->data, expected->layout});
    result_list_once(job->result, "checked_against", origin);
    return true;
}

bool job_gather_answers(Job *job, Error *err) {
    LIST_EACH (expected, job->plan.expectations.expected)
        if (!add_expected(job, expected->buffer, expected->values, err))
            return false;
    return !job->plan.expectations.has_reference || add_reference(job, err);
}

static bool prepare_checker(Job *job, Error *err) {
    job->checker = job_new_child(job, PLAN_CHECKER);
    bool ok =
        job_build(job->checker,
                  job->plan.expectations.checker_takes_device_memory ? CODE_ON_DEVICE_MEMORY : CODE_ON_HOST, err) &&
        job_prepare(job->checker, err);
    strings_add_all(&job->arena, &job->dependencies, job->checker->dependencies);
    const Type *result = ok ? job->checker->plan.launches.items[0].host->result : NULL;
    if (ok && (!result || (result->kind != TYPE_POINTER && result->kind != TYPE_ENUM &&
                           (result->kind != TYPE_SCALAR || scalar_is_float(result->scalar)))))
        return fail(err, STATUS_BAD_INPUT,
                    "it must return a message or null, a bool, or an integer that is 0 for success");
    return ok;
}

bool job_run_checker(Job *job, Error *err) {
    if (!job->plan.expectations.has_checker)
        return true;
    if (!job->checker && !prepare_checker(job, err))
        return error_context(err, "the checker");
    Job *checker = job->checker;
    LIST_EACH (each, checker->plan.buffers) {
        Buffer *buffer = *each;
        bool is_shared = buffer->source.other && buffer->allocation == buffer->source.other->allocation;
        if (!is_shared && !buffer_load(buffer, buffer->allocation->data, err))
            return false;
    }
    if (!job_launch(checker, NULL, NULL, err))
        return error_context(err, "the checker");
    const char *name = checker->plan.launches.items[0].name;
    result_list_once(job->result, "checked_against", name);
    if (checker->complaint)
        job_finding(job, SEVERITY_ERROR, FINDING_CHECKER, NULL, "%s: %s", name, checker->complaint);
    return true;
}
