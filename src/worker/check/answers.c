#include "worker/check/answers.h"

#include <inttypes.h>

#include "compile/macro_use.h"
#include "plan/reference_key.h"
#include "worker/answer_cache.h"
#include "worker/check/reference.h"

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

static const char *what_ran(Arena *arena, const Job *job) {
    return arena_format(arena, "%s %s %" PRIu64, json_get_string(job->result, "code"),
                        json_compact(arena, json_object_get(job->result, "launches")), job->plan.settings.repeat);
}

static void keep_dependencies(KeptAnswers *kept, Strings paths, size_t first) {
    for (size_t i = first; i < paths.count; i++)
        LIST_PUSH(&kept->arena, kept->dependencies, arena_strdup(&kept->arena, paths.items[i]));
}

static void describe_code(Job *job, const Job *code, KeptAnswers *kept) {
    const char *kernel = json_get_string(code->result, "kernel");
    Text functions = {.arena = &kept->arena};
    text_add(&functions, kernel);
    LIST_EACH (unit, code->plan.units)
        text_format(&functions, " %s", strings_join(&job->arena, (*unit)->request.kernels, " "));

    keep_dependencies(kept, code->dependencies, 0);
    kept->functions = text_string(&functions);
    kept->what_ran = what_ran(&kept->arena, code);
    kept->label = arena_format(&kept->arena, "%s:%s", path_name(job->plan.expectations.reference.path), kernel);
}

static void describe_python(const Job *job, KeptAnswers *kept) {
    Origin origin = job->plan.expectations.reference;
    const char *file = path_name(origin.path);
    kept->label =
        origin.function ? arena_format(&kept->arena, "%s:%s", file, origin.function) : arena_strdup(&kept->arena, file);
}

static bool ask(Job *job, Hash question, KeptAnswers *kept, Error *err) {
    Reference *reference = job->check.reference;
    size_t earlier_count = job->dependencies.count;
    bool ok = reference_answer(reference, err);

    keep_dependencies(kept, job->dependencies, earlier_count);
    if (reference->code)
        describe_code(job, reference->code, kept);
    else
        describe_python(job, kept);
    if (!ok)
        return false;

    kept->answers = reference_hand_over(reference, &kept->arena);
    kept->seconds = reference->seconds;
    kept->question = question;
    kept->stamp = hash_of_stamps(kept->dependencies);
    kept->macros = macros_of(job, kept);
    return true;
}

static void let_go(void *kept) {
    ((KeptAnswers *)kept)->users--;
}

static KeptAnswers *new_kept_answers(Engine *engine) {
    engine_drop_idle_answers(engine);
    KeptAnswers *kept = must_allocate(sizeof *kept);
    kept->next = engine->kept_answers;
    engine->kept_answers = kept;
    return kept;
}

static bool add_reference(Job *job, Error *err) {
    job->check.reference = reference_of_case(job);
    Hash question = plan_reference_key(&job->plan);
    hash_add(&question, &job->device_state, sizeof job->device_state);

    KeptAnswers *kept = job->engine->kept_answers;
    while (kept && !still_holds(job, kept, question))
        kept = kept->next;
    bool is_known = kept != NULL;
    if (!is_known)
        kept = new_kept_answers(job->engine);
    kept->users++;
    arena_defer(&job->arena, let_go, kept);

    bool ok = is_known || ask(job, question, kept, err);
    strings_add_all(&job->arena, &job->dependencies, kept->dependencies);
    if (!ok)
        return error_context(err, "the reference");

    job->check.reference->seconds = kept->seconds;
    LIST_EACH (answer, kept->answers)
        LIST_PUSH(&job->arena, job->check.answers, *answer);
    result_list_once(job->result, "checked_against", kept->label);

    if (equal(kept->what_ran, what_ran(&job->arena, job)) && !job->plan.expectations.reference_has_arguments)
        job_finding(job, SEVERITY_WARNING, FINDING_WEAK_CHECK, NULL,
                    "the reference is the kernel itself, with the same launch; name another, as in FILE:FUNCTION");
    return true;
}

static void release_expected(void *buffer) {
    buffer_release(buffer);
}

static const char *origin_of(const Job *job, const Buffer *expected) {
    if (job->plan.settings.is_capture)
        return "the captured result";
    return expected->source.path ? path_name(expected->source.path) : "the expected values";
}

static bool add_expected(Job *job, const Buffer *own, Buffer *expected, Error *err) {
    expected->is_writable = true; /* so that it needs no checksum */
    arena_defer(&job->arena, release_expected, expected);

    bool fits_on_device = buffer_allocate(expected, job->device_state, false, err);
    if (!fits_on_device && !buffer_allocate(expected, job->device_state->host, false, err))
        return false;
    if (!buffer_restore(expected, (Patterns){0}, false, err))
        return false;

    Answer answer = {own->name, origin_of(job, expected), expected->allocation->data, expected->layout};
    LIST_PUSH(&job->arena, job->check.answers, answer);
    result_list_once(job->result, "checked_against", answer.origin);
    return true;
}

bool job_gather_answers(Job *job, Error *err) {
    LIST_EACH (expected, job->plan.expectations.expected)
        if (!add_expected(job, expected->buffer, expected->values, err))
            return false;
    return !job->plan.expectations.has_reference || add_reference(job, err);
}
