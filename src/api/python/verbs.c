/* The table of verbs, and those that only compute. */
#include <stdio.h>
#include <stdlib.h>

#include "api/python/binding.h"
#include "base/expr.h"
#include "base/guest.h"
#include "report/explanation.h"
#include "report/summary.h"
#include "result/comparison.h"

static json_t *verb_version(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)request, (void)err;
    return json_string(LATHE_VERSION);
}

static json_t *verb_summary(Arena *arena, const json_t *request, Error *err) {
    (void)err;
    const json_t *result = json_object_get(request, "result"), *finding;
    Text text = {.arena = arena};
    summary_write(&text, result, false);

    size_t index;
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        text_format(&text, "%s: %s\n", json_get_string(finding, "severity"), finding_text(arena, finding));
    if (json_get_string(result, "error"))
        text_format(&text, "error: %s\n", json_get_string(result, "error"));
    return json_text(text_string(&text));
}

static json_t *verb_show_explanation(Arena *arena, const json_t *request, Error *err) {
    (void)err;
    const json_t *explanation = json_object_get(request, "explanation");
    if (json_get_bool(request, "as_page"))
        return json_text(explanation_page(arena, explanation));

    Text text = {.arena = arena};
    explanation_write(&text, explanation, false);
    return json_text(text_string(&text));
}

static json_t *verb_ratio(Arena *arena, const json_t *request, Error *err) {
    const json_t *a = json_object_get(request, "a"), *b = json_object_get(request, "b");
    size_t a_count = result_samples(arena, a).count, b_count = result_samples(arena, b).count;
    if (!a_count || !b_count) {
        fail(err, STATUS_BAD_INPUT, "a result without a time cannot be compared");
        return NULL;
    }

    Comparison comparison = compare_results(arena, a, b, json_get_bool(request, "are_paired") && a_count == b_count);
    Estimate ratio = comparison.ratio;
    return json_pack("{sf sf so? sb}", "value", ratio.value, "low", ratio.low, "high", json_real(ratio.high),
                     "significant", comparison.is_significant);
}

static json_t *verb_format_duration(Arena *arena, const json_t *request, Error *err) {
    (void)err;
    return json_string(format_duration(arena, json_get_number(request, "duration_ns")));
}

static json_t *verb_read_yaml(Arena *arena, const json_t *request, Error *err) {
    Document document;
    return document_read(arena, json_get_string(request, "path"), &document, err) ? json_incref(document.root) : NULL;
}

static json_t *verb_write_json(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    return json_write_file(json_get_string(request, "path"), json_object_get(request, "value"), err) ? json_null()
                                                                                                     : NULL;
}

static json_t *verb_write_case(Arena *arena, const json_t *request, Error *err) {
    Case subject;
    if (!read_case(arena, json_object_get(request, "case"), &subject, err))
        return NULL;
    return case_write(arena, &subject, json_get_string(request, "path"), err) ? json_null() : NULL;
}

static bool look_up(void *names, const char *name, Number *value, Error *err) {
    const char *text = json_get_string(names, name);
    return text ? expr_value(text, NULL, value, err) : fail(err, STATUS_BAD_INPUT, "unknown name '%s'", name);
}

static json_t *verb_count(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    uint64_t count;
    ExprScope scope = {json_object_get(request, "names"), look_up};
    return expr_count(json_get_string(request, "text"), &scope, &count, err) ? json_integer((json_int_t)count) : NULL;
}

/* The bytes of a scalar, in hexadecimal. A real's text is hexadecimal too, which is exact. */
static json_t *verb_pack_scalar(Arena *arena, const json_t *request, Error *err) {
    const char *text = json_get_string(request, "text");
    Number number = number_real(strtod(text, NULL));
    if (!json_get_bool(request, "is_real") && !expr_value(text, NULL, &number, err))
        return NULL;

    Scalar scalar = SCALAR_U8;
    uint64_t bytes = 0;
    scalar_from_name(json_get_string(request, "scalar"), &scalar);
    if (!scalar_store(scalar, number, &bytes, err))
        return NULL;
    return json_string(format_hex(arena, &bytes, scalars[scalar].size_bytes));
}

#define VERB(name)                                                                                                     \
    { #name, verb_##name }

static const struct {
    const char *name;
    Verb *work;
} verbs[] = {
    VERB(version),
    VERB(summary),
    VERB(ratio),
    VERB(format_duration),
    VERB(write_json),
    VERB(write_case),
    VERB(count),
    VERB(pack_scalar),
    VERB(open_runner),
    VERB(close_runner),
    VERB(release_idle),
    VERB(run),
    VERB(tune),
    VERB(new_stop),
    VERB(set_stop),
    VERB(free_stop),
    VERB(open_kernel),
    VERB(close_kernel),
    VERB(map),
    VERB(unmap),
    VERB(read_yaml),
    VERB(explain),
    VERB(show_explanation),
};

typedef struct {
    Arena arena;
    const char *verb, *request;
    json_t *value;
} VerbCall;

static bool carry_out(void *context, Error *err) {
    VerbCall *call = context;
    json_error_t problem;
    const json_t *request = json_keep(&call->arena, json_loads(call->request, 0, &problem));
    if (!request)
        return fail(err, STATUS_BAD_INPUT, "a value is not usable: %s", problem.text);

    for (size_t i = 0; i < COUNT(verbs); i++)
        if (equal(verbs[i].name, call->verb)) {
            call->value = verbs[i].work(&call->arena, request, err);
            return call->value != NULL;
        }
    return fail(err, STATUS_BAD_INPUT, "this build of the library has no '%s'", call->verb);
}

char *lathe_py_call(const char *verb, const char *request) {
    VerbCall call = {.verb = verb, .request = request};
    Error err = {STATUS_BAD_INPUT};
    json_t *reply = guest_call(carry_out, &call, &err)
                        ? json_pack("{so}", "value", call.value)
                        : json_pack("{ss so}", "status", status_name(err.status), "error", json_text(err.message));

    char *text = json_dumps(reply, JSON_COMPACT);
    json_decref(reply);
    arena_free(&call.arena);
    return text;
}

void lathe_py_free(char *reply) {
    free(reply);
}
