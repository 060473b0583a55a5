#include "plan/expectations.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "plan/bind.h"
#include "plan/code.h"
#include "plan/python/python_process.h"

enum { DEFAULT_BUDGET_SECONDS = 2 };

static const char *const tolerance_keys[] = {"rtol", "atol", "max-mismatch"};

/* `max-mismatch` is a count, a fraction below 1, or a percentage. */
static bool read_allowed_mismatches(Names *names, const char *place, double value_count, uint64_t *allowed,
                                    Error *err) {
    const char *text = case_text(names->subject, place);
    if (!text)
        return true;

    bool is_percent = ends_with(text, "%");
    Number number;
    if (!names_evaluate(names, arena_copy(names->arena, text, strlen(text) - is_percent), &number, err))
        return names_may_defer(names, err) || case_blame(names->subject, place, err);

    double amount = number_as_double(number);
    if (!(amount >= 0)) {
        fail(err, STATUS_BAD_INPUT, "%s is negative", text);
        return case_blame(names->subject, place, err);
    }

    if (is_percent)
        amount = amount / 100 * value_count;
    else if (amount < 1)
        amount *= value_count;
    *allowed = (uint64_t)fmin(amount, value_count);
    return true;
}

static bool read_checker_memory(const Names *names, bool *is_on_device, Error *err) {
    const char *memory = case_text(names->subject, "checker/memory");
    *is_on_device = equal(memory, "device");
    if (!memory || *is_on_device || equal(memory, "host"))
        return true;

    fail(err, STATUS_BAD_INPUT, "expected host or device");
    return case_blame(names->subject, "checker/memory", err);
}

/* TF32 has the bits of FP16, and is no type that a buffer can have. */
static bool read_precision(const Names *names, Expectations *expectations, Error *err) {
    const char *name = case_text(names->subject, "precision");
    expectations->has_precision = name != NULL;
    if (!name)
        return true;

    const char *type = strcasecmp(name, "tf32") ? name : "f16";
    if (scalar_from_name(type, &expectations->precision) && scalar_is_float(expectations->precision))
        return true;

    fail(err, STATUS_BAD_INPUT, "expected f32, tf32, f16, bf16, e4m3 or e5m2, not '%s'", name);
    return case_blame(names->subject, "precision", err);
}

static bool read_draws(const Names *names, Expectations *expectations, Error *err) {
    const char *stated = case_text(names->subject, "draw"), *varied = case_text(names->subject, "vary");
    if (stated && !draw_kind_from_name(names->arena, stated, &expectations->stated_draw, err))
        return case_blame(names->subject, "draw", err);

    Strings skipped = case_list(names->arena, names->subject, "skip-draws");
    LIST_EACH (name, skipped) {
        DrawKind kind;
        if (!draw_kind_from_name(names->arena, *name, &kind, err))
            return case_blame(names->subject, "skip-draws", err);
        expectations->skipped_draws |= 1U << kind;
    }

    expectations->varies_all = equal(varied, "all");
    if (!varied || expectations->varies_all || equal(varied, "random"))
        return true;
    fail(err, STATUS_BAD_INPUT, "expected random or all, not '%s'", varied);
    return case_blame(names->subject, "vary", err);
}

static bool read_thresholds(Names *names, Thresholds *thresholds, Error *err) {
    Strings stated = case_list(names->arena, names->subject, "thresholds");
    LIST_EACH (text, stated) {
        Number number;
        if (!names_evaluate(names, *text, &number, err)) {
            if (names_may_defer(names, err))
                continue;
            return case_blame(names->subject, "thresholds", err);
        }

        if (!can_be_threshold(number_as_double(number))) {
            fail(err, STATUS_BAD_INPUT,
                 "%s cannot be tried, as types round it differently; a threshold has at most %d significant bits",
                 *text, THRESHOLD_BITS);
            return case_blame(names->subject, "thresholds", err);
        }
        LIST_PUSH(names->arena, *thresholds, number_as_double(number));
    }
    return true;
}

static bool read_check_settings(Names *names, Expectations *expectations, Error *err) {
    expectations->is_quick = case_flag(names->subject, "quick", false);
    expectations->states_budget = case_text(names->subject, "check-budget") != NULL;
    expectations->budget_seconds = DEFAULT_BUDGET_SECONDS;
    if (!names_real_at(names, "check-budget", &expectations->budget_seconds, err))
        return false;
    if (!read_thresholds(names, &expectations->thresholds, err))
        return false;

    return read_precision(names, expectations, err) && read_draws(names, expectations, err) &&
           read_checker_memory(names, &expectations->checker_takes_device_memory, err);
}

bool check_stated_expectations(Names *constants, Error *err) {
    const char *name;
    json_t *text;
    for (size_t i = 0; i < COUNT(tolerance_keys); i++)
        json_object_foreach (case_get(constants->subject, tolerance_keys[i]), name, text) {
            const char *place = place_join(constants->arena, tolerance_keys[i], name);
            bool ok = equal(tolerance_keys[i], "max-mismatch")
                          ? read_allowed_mismatches(constants, place, 0, &(uint64_t){0}, err)
                          : names_real_at(constants, place, &(double){0}, err);
            if (!ok)
                return false;
        }

    json_object_foreach (case_get(constants->subject, "check"), name, text)
        if (!expr_parse(constants->arena, json_string_value(text), err))
            return case_blame(constants->subject, place_join(constants->arena, "check", name), err);

    return read_check_settings(constants, &(Expectations){0}, err);
}

/* A buffer's own entry, or else the one for all. */
static const char *tolerance_place(const Names *names, const char *key, const Buffer *buffer, bool *is_own) {
    const char *own = names_map_place(names, key, buffer->name);
    *is_own = own != NULL;
    return own ? own : place_join(names->arena, key, "all");
}

static bool read_bound(Names *names, const char *key, const Buffer *buffer, StatedBound *bound, Error *err) {
    const char *place = tolerance_place(names, key, buffer, &bound->is_own);
    bound->is_stated = case_text(names->subject, place) != NULL;
    return names_real_at(names, place, &bound->value, err);
}

static bool read_tolerances(Plan *plan, Error *err) {
    Names *names = &plan->names;
    const char *name;
    json_t *text;
    for (size_t i = 0; i < COUNT(tolerance_keys); i++)
        json_object_foreach (case_get(names->subject, tolerance_keys[i]), name, text)
            if (!equal(name, "all") && !plan_buffer(plan, name, place_join(plan->arena, tolerance_keys[i], name), err))
                return false;

    LIST_EACH (each, plan->buffers) {
        Buffer *buffer = *each;
        if (!read_bound(names, "rtol", buffer, &buffer->stated_rtol, err) ||
            !read_bound(names, "atol", buffer, &buffer->stated_atol, err))
            return false;

        bool is_own;
        const char *place = tolerance_place(names, "max-mismatch", buffer, &is_own);
        size_t element_values = layout_lane_width(&buffer->layout) * layout_lane_count(&buffer->layout);
        if (!read_allowed_mismatches(names, place, (double)buffer->count * (double)element_values,
                                     &buffer->allowed_mismatches, err))
            return false;
    }
    return true;
}

static bool read_conditions(Plan *plan, Error *err) {
    const char *name;
    json_t *text;
    json_object_foreach (case_get(plan->names.subject, "check"), name, text) {
        const char *place = place_join(plan->arena, "check", name);
        Buffer *buffer = plan_buffer(plan, name, place, err);
        if (!buffer)
            return false;

        if (!buffer->condition) {
            buffer->condition = json_string_value(text);
            buffer->condition_place = place;
        }
    }
    return true;
}

static bool read_expected_values(Plan *plan, Error *err) {
    const char *name;
    json_t *text;
    json_object_foreach (case_get(plan->names.subject, "expect"), name, text) {
        const char *place = place_join(plan->arena, "expect", name);
        Expected expected = {.buffer = plan_buffer(plan, name, place, err)};
        if (!expected.buffer)
            return false;

        expected.values = names_expected_buffer(&plan->names, expected.buffer, json_string_value(text), place, err);
        if (!expected.values)
            return false;
        LIST_PUSH(plan->arena, plan->expectations.expected, expected);
    }
    return true;
}

static bool read_reference(Plan *plan, Error *err) {
    const Case *subject = plan->names.subject;
    Expectations *expectations = &plan->expectations;
    if (!case_get(subject, "reference"))
        return true;

    expectations->has_reference = true;
    expectations->reference_is_function = case_text(subject, "reference/function") != NULL;
    expectations->reference_has_arguments = case_get(subject, "reference/args") != NULL;

    Language language = device_capabilities(plan->names.device)->language;
    return code_origin(plan->arena, subject, "reference", language, &expectations->reference, err) ||
           error_context(err, "the reference");
}

void plan_start_python_reference(Plan *plan) {
    const Case *subject = plan->names.subject;
    Origin origin;
    Error ignored; /* read_reference reports it */
    if (!case_get(subject, "reference") ||
        !code_origin(plan->arena, subject, "reference", LANGUAGE_CUDA, &origin, &ignored))
        return;

    if (has_extension(origin.path, ".py"))
        python_start_early(plan->arena, origin.path);
}

/* Fails for an axis that would reach outside the buffer's values. */
static bool add_axis(Placement *placement, const char *text, uint64_t *room) {
    char *end;
    int64_t extent = strtoll(text, &end, 10);
    int64_t stride = *end == ':' ? strtoll(end + 1, &end, 10) : 0;
    if (*end || extent < 1 || !stride || stride == INT64_MIN || placement->shape.rank == MOST_AXES)
        return false;
    if ((uint64_t)extent - 1 > *room / (uint64_t)llabs(stride))
        return false;

    uint64_t reach = ((uint64_t)extent - 1) * (uint64_t)llabs(stride);
    *room -= reach;
    placement->first += stride < 0 ? reach : 0;
    placement->strides[placement->shape.rank] = stride;
    placement->shape.extent[placement->shape.rank++] = (uint64_t)extent;
    return true;
}

static bool read_axes(Plan *plan, Buffer *buffer, Error *err) {
    const char *place = parameter_place(&plan->names, buffer->name, "axes");
    Strings axes = case_list(plan->arena, plan->names.subject, place);
    if (!axes.count || !buffer->count)
        return true;

    uint64_t room = buffer->count * layout_lane_width(&buffer->layout) - 1;
    Placement *placement = NEW(plan->arena, Placement);
    LIST_EACH (axis, axes)
        if (!add_axis(placement, *axis, &room)) {
            fail(err, STATUS_BAD_INPUT, "expected EXTENT:STRIDE within the buffer, not '%s'", *axis);
            return case_blame(plan->names.subject, place, err);
        }

    buffer->placement = placement;
    return true;
}

/* A capture of an earlier release has no file of its own for this, but its case is the original unless it was edited.
 */
static const char *find_original(const Plan *plan) {
    const Case *subject = plan->names.subject;
    const char *stated = case_text(subject, "original");
    if (stated)
        return case_path(plan->arena, subject, "original", stated);
    return plan->settings.is_capture ? case_locate(subject, "capture").file : NULL;
}

/* Buffers with equal keys share their memory and their reference's answers. */
static void add_draw_to_keys(Plan *plan) {
    DrawKind kind = plan->expectations.stated_draw;
    LIST_EACH (buffer, plan->buffers)
        if (kind != DRAW_STATED)
            hash_add_string(&(*buffer)->key, draw_kinds[kind].name);
}

bool read_expectations(Plan *plan, Error *err) {
    Expectations *expectations = &plan->expectations;
    expectations->has_checker = case_get(plan->names.subject, "checker") != NULL;
    expectations->original = find_original(plan);
    if (!read_check_settings(&plan->names, expectations, err))
        return false;
    add_draw_to_keys(plan);

    if (!read_conditions(plan, err) || !read_tolerances(plan, err))
        return false;
    LIST_EACH (buffer, plan->buffers)
        if (!read_axes(plan, *buffer, err))
            return false;
    return read_expected_values(plan, err) && read_reference(plan, err);
}
