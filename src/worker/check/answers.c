/* What a case says is right: a reference (a kernel, a host function or Python), expected files, and a checker. A
 * reference's answers stay on the device for later cases that would ask it the same question. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compile/macro_use.h"
#include "compile/request.h"
#include "plan/python/python_call.h"
#include "plan/python/python_process.h"
#include "plan/resolve_buffer.h"
#include "worker/job.h"

typedef struct KeptAnswers {
    struct KeptAnswers *next;
    Arena arena;
    Hash question, stamp; /* the stamp is that of the dependencies */
    Strings dependencies;
    Answers answers;
    const char *label;
    const char *what_ran;  /* NULL for Python */
    const char *functions; /* the names by which its code was asked for; NULL for Python */
    Hash macros;           /* of those that the code may use */
    int users;
} KeptAnswers;

void engine_drop_idle_answers(Engine *engine) {
    for (KeptAnswers **link = &engine->kept_answers; *link;) {
        KeptAnswers *kept = *link;
        if (kept->users) {
            link = &kept->next;
            continue;
        }
        *link = kept->next;
        LIST_EACH (answer, kept->answers)
            span_release(&answer->span);
        arena_free(&kept->arena);
        free(kept);
    }
}

static void let_go(void *kept) {
    ((KeptAnswers *)kept)->users--;
}

/* Python sees the macros that its file mentions. */
static const char *python_source(Job *job, const char *path) {
    Error ignored; /* asking it reports that */
    const char *text =
        has_extension(path, ".py") ? file_read_text(&job->arena, path, LARGEST_SOURCE_BYTES, &ignored) : NULL;
    return text ? text : "";
}

/* Which files a reference reads is known only once it is built, so its macros are no part of the question. */
static Hash macros_of(const Job *job, const KeptAnswers *kept) {
    if (!kept->functions)
        return (Hash){0};
    return function_settings_hash(&job->code.units.items[0]->request, kept->dependencies, kept->functions);
}

static bool still_holds(const Job *job, const KeptAnswers *kept, Hash question) {
    if (!hash_equal(kept->question, question) || !hash_equal(kept->stamp, hash_of_stamps(kept->dependencies)))
        return false;
    return hash_equal(kept->macros, macros_of(job, kept));
}

/* Adds the macros that these texts mention, directly or through each other. */
static void add_mentioned_macros(Job *job, Strings texts, Hash *question) {
    Strings defines = job->code.units.items[0]->request.defines;
    for (size_t i = 0; i < texts.count; i++)
        LIST_EACH (define, defines)
            if (find_word(texts.items[i], arena_copy(&job->arena, *define, strcspn(*define, "=("))) &&
                !strings_contain(texts, *define)) {
                LIST_PUSH(&job->arena, texts, *define);
                hash_add_string(question, *define);
            }
}

static Hash question_of(Job *job, Origin origin) {
    static const char *const asked_keys[] = {"reference", "seed"};
    static const char *const incidental_keys[] = {
        "source", "defines", "derived-defines", "options", "include-dirs", "includes", "std",
        "block",  "grid",    "overall",         "shared",  "args",         "let"};
    Hash question = {0};
    hash_add(&question, &job->device_state, sizeof job->device_state);
    hash_add_string(&question, case_locate(&job->subject, "reference").file);
    hash_add_string(&question, origin.path);
    if (has_extension(origin.path, ".py"))
        hash_add(&question, &(unsigned long){python_session_number()}, sizeof(unsigned long));
    for (size_t i = 0; i < COUNT(asked_keys); i++)
        hash_add_string(&question, json_compact(&job->arena, case_get(&job->subject, asked_keys[i])));
    for (size_t i = 0; !job->options.reuse_answers && i < COUNT(incidental_keys); i++)
        hash_add_string(&question, json_compact(&job->arena, case_get(&job->subject, incidental_keys[i])));
    Strings texts = {0};
    STRINGS_ADD(&job->arena, &texts, python_source(job, origin.path),
                json_compact(&job->arena, case_get(&job->subject, "reference")));
    LIST_EACH (each, job->names.all) {
        Entry *entry = *each;
        if (entry->buffer && entry->buffer->role != ROLE_SCRATCH) {
            hash_add(&question, &entry->buffer->key, sizeof(Hash));
            hash_add(&question, entry->buffer->shape.extent, entry->buffer->shape.rank * sizeof(uint64_t));
            hash_add_string(&question, layout_name(&entry->buffer->layout));
        } else if (!entry->buffer) {
            hash_add_string(&question, entry->has_number ? number_format(&job->arena, entry->number) : entry->text);
            if (!entry->has_number && entry->text && !entry->type)
                LIST_PUSH(&job->arena, texts, entry->text);
        }
    }
    add_mentioned_macros(job, texts, &question);
    return question;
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
    bool ok = python_answer(&job->names, origin.path, origin.function, false, &scratch, &answers, err);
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
        !origin.is_host_launch && (language >= LANGUAGE_C || case_text(&job->subject, "reference/function"));
    Job *reference = job_new_child(job, "reference");
    if (job_build(reference, is_function ? CODE_ON_HOST : CODE_KERNELS, err))
        return reference;
    strings_add_all(&job->arena, &job->dependencies,
                    json_to_strings(&job->arena, json_keep(&job->arena, json_strings(reference->dependencies))));
    job_free(reference);
    if (is_function || origin.is_host_launch || language != LANGUAGE_CUDA || !origin.function)
        return NULL;
    Error as_function;
    reference = job_new_child(job, "reference");
    if (job_build(reference, CODE_ON_HOST, &as_function))
        return reference;
    job_free(reference);
    error_append(err, "\nas a host function: %s", as_function.message);
    return NULL;
}

static bool keep_outputs(Job *job, Job *reference, KeptAnswers *kept, Error *err) {
    LIST_EACH (each, reference->buffers) {
        const Buffer *buffer = *each, *own = buffer->source.other;
        const Entry *entry = own ? NULL : names_find(&job->names, buffer->name);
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
                        json_compact(arena, json_object_get(job->result, "launches")), job->repeat);
}

static bool ask_code(Job *job, Origin origin, KeptAnswers *kept, Error *err) {
    Job *reference = build_reference(job, origin, err);
    if (!reference)
        return false;
    LIST_EACH (path, reference->dependencies)
        LIST_PUSH(&kept->arena, kept->dependencies, arena_strdup(&kept->arena, *path));
    Text functions = {.arena = &kept->arena};
    text_add(&functions, json_get_string(reference->result, "kernel"));
    LIST_EACH (unit, reference->code.units)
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
    Origin origin;
    if (!code_origin(&job->arena, &job->subject, "reference", job->device.route == ROUTE_OPENCL, &origin, err))
        return error_context(err, "the reference");
    Hash question = question_of(job, origin);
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
    if (equal(kept->what_ran, what_ran(&job->arena, job)) && !case_get(&job->subject, "reference/args"))
        job_finding(job, SEVERITY_WARNING, "weak-check", NULL,
                    "the reference is the kernel itself, with the same launch; name another, as in FILE:FUNCTION");
    return true;
}

static void release_expected(void *buffer) {
    buffer_release(buffer);
}

static bool add_expected(Job *job, const char *name, const char *text, Error *err) {
    const char *place = place_join(&job->arena, "expect", name);
    const Buffer *own = job_buffer(job, name, place, err);
    Buffer *expected = own ? names_expected_buffer(&job->names, own, text, place, err) : NULL;
    if (!expected)
        return false;
    expected->is_writable = true; /* so that it needs no checksum */
    arena_defer(&job->arena, release_expected, expected);
    if (!(buffer_allocate(expected, job->device_state, false, err) ||
          buffer_allocate(expected, job->device_state->host, false, err)) ||
        !buffer_restore(expected, (Patterns){0}, false, err))
        return false;
    const char *origin = case_get(&job->subject, "capture") ? "the captured result"
                         : expected->source.path            ? path_name(expected->source.path)
                                                            : "the expected values";
    LIST_PUSH(&job->arena, job->answers, (Answer){own->name, origin, expected->allocation->data, expected->layout});
    result_list_once(job->result, "checked_against", origin);
    return true;
}

bool job_gather_answers(Job *job, Error *err) {
    const char *name;
    json_t *value;
    json_object_foreach (case_get(&job->subject, "expect"), name, value)
        if (!add_expected(job, name, json_string_value(value), err))
            return false;
    return !case_get(&job->subject, "reference") || add_reference(job, err);
}

static bool prepare_checker(Job *job, Error *err) {
    const char *memory = case_text(&job->subject, "checker/memory");
    if (memory && !equal(memory, "host") && !equal(memory, "device"))
        return fail(err, STATUS_BAD_INPUT, "expected host or device") ||
               case_blame(&job->subject, "checker/memory", err);
    job->checker = job_new_child(job, "checker");
    bool ok = job_build(job->checker, equal(memory, "device") ? CODE_ON_DEVICE_MEMORY : CODE_ON_HOST, err) &&
              job_prepare(job->checker, err);
    strings_add_all(&job->arena, &job->dependencies, job->checker->dependencies);
    const Type *result = ok ? job->checker->code.launches.items[0].host->result : NULL;
    if (ok && (!result || (result->kind != TYPE_POINTER && result->kind != TYPE_ENUM &&
                           (result->kind != TYPE_SCALAR || scalar_is_float(result->scalar)))))
        return fail(err, STATUS_BAD_INPUT,
                    "it must return a message or null, a bool, or an integer that is 0 for success");
    return ok;
}

bool job_run_checker(Job *job, Error *err) {
    if (!case_get(&job->subject, "checker"))
        return true;
    if (!job->checker && !prepare_checker(job, err))
        return error_context(err, "the checker");
    Job *checker = job->checker;
    LIST_EACH (each, checker->buffers) {
        Buffer *buffer = *each;
        bool is_shared = buffer->source.other && buffer->allocation == buffer->source.other->allocation;
        if (!is_shared && !buffer_load(buffer, buffer->allocation->data, err))
            return false;
    }
    if (!job_launch(checker, NULL, NULL, err))
        return error_context(err, "the checker");
    const char *name = checker->code.launches.items[0].name;
    result_list_once(job->result, "checked_against", name);
    if (checker->complaint)
        job_finding(job, SEVERITY_ERROR, "checker", NULL, "%s: %s", name, checker->complaint);
    return true;
}
