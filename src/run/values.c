/* Holds a buffer's values against an answer: which elements count, how close they must be, and what to say if not. */
#include <inttypes.h>
#include <string.h>

#include "run/job.h"
#include "run/mismatch.h"

/* A few roundings of the narrow types, which kernels only store in; the sums of long dot products for the wide ones. */
static const double default_rtol[SCALAR_COUNT] = {[SCALAR_E4M3] = 0.13, [SCALAR_E5M2] = 0.26, [SCALAR_F16] = 4e-3,
                                                  [SCALAR_BF16] = 2e-2, [SCALAR_F32] = 1e-4,  [SCALAR_F64] = 1e-10};

enum { SAMPLE_RUNS = 16, RUN_VALUES = 251, FEW_VALUES = 4, OTHER_DRAWS = 3 };

/* A mask such as -1e9 is one value, repeated, that dwarfs all the others. */
static Samples without_mask_value(Arena *arena, Samples magnitudes) {
    double largest = samples_quantile(magnitudes, 1);
    Samples rest = {0};
    LIST_EACH (magnitude, magnitudes)
        if (*magnitude < 0.99 * largest)
            LIST_PUSH(arena, rest, *magnitude);
    return rest.count && largest > 1000 * samples_quantile(rest, 1) ? rest : magnitudes;
}

/* The median magnitude, in runs spread over the store. Zeros and stand-ins for infinity say nothing of the scale, nor
 * do elements that are not checked. `mask` is NULL, or has a byte for each `width` values. */
static bool typical_magnitude(Store store, Lane lane, const char *mask, size_t width, double *magnitude, Error *err) {
    Arena arena = {0};
    Samples samples = {0};
    uint64_t count = store.size_bytes / lane.stride, run_count = MIN(CEIL_DIV(count, RUN_VALUES), SAMPLE_RUNS);
    char *bytes = arena_alloc(&arena, RUN_VALUES * lane.stride);
    bool ok = true;
    for (uint64_t run = 0; ok && run < run_count; run++) {
        uint64_t first = count / run_count * run;
        while (mask && first < count && !mask[first / width])
            first++;
        uint64_t length = MIN(RUN_VALUES, count - first);
        ok = store_read(store, first * lane.stride, bytes, length * lane.stride, err);
        for (uint64_t i = 0; i < length; i++) {
            double value = fabs(lane_value(lane, lane_load(bytes, lane, i)));
            if (value > 0 && value < 1e30 && (!mask || mask[(first + i) / width]))
                LIST_PUSH(&arena, samples, value);
        }
    }
    *magnitude = samples.count ? samples_quantile(without_mask_value(&arena, samples), 0.5) : 0;
    arena_free(&arena);
    return ok;
}

static const char *tolerance_place(Job *job, const char *key, const Buffer *buffer) {
    const char *own = names_map_place(&job->names, key, buffer->name);
    return own ? own : place_join(&job->arena, key, "all");
}

static bool set_allowed_mismatches(Job *job, Buffer *buffer, Error *err) {
    const char *place = tolerance_place(job, "max-mismatch", buffer), *text = case_text(&job->subject, place);
    Number allowed = {0};
    bool is_percent = text && ends_with(text, "%");
    if (text && !names_evaluate(&job->names, arena_copy(&job->arena, text, strlen(text) - is_percent), &allowed, err))
        return case_blame(&job->subject, place, err);
    double amount = number_as_double(allowed),
           total = (double)buffer->count *
                   (double)(layout_lane_width(&buffer->layout) * layout_lane_count(&buffer->layout));
    if (!(amount >= 0))
        return fail(err, STATUS_BAD_INPUT, "%s is negative", text) || case_blame(&job->subject, place, err);
    buffer->allowed_mismatches = (uint64_t)fmin(is_percent   ? amount / 100 * total
                                                : amount < 1 ? amount * total
                                                             : amount,
                                                total);
    return true;
}

bool job_set_tolerance(Job *job, Buffer *buffer, Store typical, const Layout *layout, Error *err) {
    size_t lane_count = layout_lane_count(layout);
    const Layout *own = buffer->layout.is_untyped ? layout : &buffer->layout;
    buffer->rtol = NEW_ARRAY(&job->arena, double, lane_count + 1);
    buffer->atol = NEW_ARRAY(&job->arena, double, lane_count + 1);
    for (size_t lane = 0; lane < lane_count; lane++) {
        Scalar scalar = own->leaves.items[lane].scalar;
        const char *rtol = tolerance_place(job, "rtol", buffer), *atol = tolerance_place(job, "atol", buffer);
        /* A tolerance meant for all of a kernel's floats must not loosen its indices and counts, where it has both. */
        bool has_floats = false;
        LIST_EACH (other, job->buffers)
            has_floats |= (*other)->is_writable && layout_has_floats(&(*other)->layout);
        bool skips_shared = !scalar_is_float(scalar) && has_floats;
        double magnitude = 0;
        buffer->rtol[lane] =
            scalar_is_float(scalar) ? fmax(default_rtol[scalar], default_rtol[layout->leaves.items[lane].scalar]) : 0;
        if (!names_real_at(&job->names, skips_shared && equal(rtol, "rtol/all") ? NULL : rtol, &buffer->rtol[lane],
                           err) ||
            (scalar_is_float(scalar) && !typical_magnitude(typical, layout_lane(layout, lane),
                                                           own == &buffer->layout ? buffer->mask.memory.handle : NULL,
                                                           layout_lane_width(own), &magnitude, err)))
            return false;
        buffer->atol[lane] = buffer->rtol[lane] * fmax(magnitude, buffer->usual_magnitude);
        if (!names_real_at(&job->names, skips_shared && equal(atol, "atol/all") ? NULL : atol, &buffer->atol[lane],
                           err))
            return false;
    }
    return set_allowed_mismatches(job, buffer, err);
}

typedef struct {
    Names *names;
    uint64_t indices[MOST_AXES];
    unsigned rank;
    Arena *arena;
    Map constants;
} MaskScope;

static bool mask_lookup(void *context, const char *name, Number *value, Error *err) {
    MaskScope *scope = context;
    unsigned axis = (unsigned)(name[0] - 'i');
    if (!name[1] && axis < MIN(scope->rank, 4)) {
        *value = number_integer(scope->indices[axis]);
        return true;
    }
    const Number *known = map_get(&scope->constants, name);
    if (known)
        *value = *known;
    else if (names_evaluate(scope->names, name, value, err))
        map_put(scope->arena, &scope->constants, name, arena_copy(scope->arena, value, sizeof *value));
    else
        return !name[1] && axis < 4 &&
               error_append(err, " (the buffer has %u axes; a shape such as out:[M,N] gives it more)", scope->rank);
    return true;
}

static bool mask_query(void *context, BufferQuery query, const char *name, uint64_t index, Number *value, Error *err) {
    MaskScope *scope = context;
    const char *text = query == BUFFER_ELEMENT
                           ? arena_format(scope->arena, "%s[%" PRIu64 "]", name, index)
                           : arena_format(scope->arena, "%s(%s)", query == BUFFER_LENGTH ? "len" : "bytes", name);
    return mask_lookup(scope, text, value, err);
}

static bool make_mask(Job *job, Buffer *buffer, const char *condition, Error *err) {
    const Expr *expr = expr_parse(&job->arena, condition, err);
    if (!expr || !store_allocate(job->memory->host, buffer->count, &buffer->mask, err))
        return false;
    MaskScope scope = {.names = &job->names, .rank = buffer->shape.rank, .arena = &job->arena};
    char *mask = buffer->mask.memory.handle;
    bool any = false;
    for (uint64_t element = 0; element < buffer->count; element++) {
        Number counts;
        if (!expr_eval(expr, &(ExprScope){&scope, mask_lookup, mask_query}, &counts, err))
            return false;
        any |= mask[element] = number_is_true(counts);
        for (unsigned axis = scope.rank; axis-- > 0 && ++scope.indices[axis] == buffer->shape.extent[axis];)
            scope.indices[axis] = 0;
    }
    if (!any)
        job_finding(job, SEVERITY_WARNING, "weak-check", buffer->name,
                    "no element of '%s' meets the condition %s, so none is checked", buffer->name, condition);
    return true;
}

bool job_set_masks(Job *job, Error *err) {
    static const char *const maps[] = {"check", "rtol", "atol", "max-mismatch"};
    for (size_t i = 0; i < COUNT(maps); i++) {
        const char *name;
        json_t *value;
        json_object_foreach (case_get(&job->subject, maps[i]), name, value) {
            const char *place = place_join(&job->arena, maps[i], name);
            Buffer *buffer = i && equal(name, "all") ? NULL : job_buffer(job, name, place, err);
            if (!buffer && !(i && equal(name, "all")))
                return false;
            if (i == 0 && !buffer->mask.station && !make_mask(job, buffer, json_string_value(value), err))
                return case_blame(&job->subject, place, err);
        }
    }
    return true;
}

static void warn_if_weak(Job *job, const Buffer *buffer, const Scan *scan, const Tally *tally) {
    bool as_zero = 4 * tally->pass_as_zero > 3 * tally->considered;
    bool as_initial = scan->initial.station && 4 * tally->pass_as_initial > 3 * tally->considered;
    bool is_only_read = buffer->role == ROLE_DATA && !buffer->was_changed;
    LIST_EACH (other, job->buffers)
        if (is_only_read && (*other)->is_writable &&
            ((*other)->was_changed || (*other)->role == ROLE_OUT || (*other)->role == ROLE_LOOSE_OUT))
            return;
    if ((as_zero || as_initial) && buffer->is_writable && !case_get(&job->subject, "capture"))
        job_finding(job, SEVERITY_WARNING, "weak-check", buffer->name,
                    "the check of '%s' is weak: %.0f%% of its elements would also pass %s", buffer->name,
                    100.0 * (double)(as_zero ? tally->pass_as_zero : tally->pass_as_initial) /
                        (double)tally->considered,
                    as_zero ? "as zeros" : "as the unchanged input");
}

static void record_accuracy(Job *job, const Buffer *buffer, const Tally *tally) {
    double relative = tally->expected_squares > 0 ? sqrt(tally->error_squares / tally->expected_squares) : 0;
    json_object_set_new(json_ensure_object(job->result, "accuracy"), buffer->name,
                        json_pack("{sf sf sf sf}", "rtol", buffer->rtol[0], "atol", buffer->atol[0], "max_error",
                                  tally->max_error, "relative_error", isfinite(relative) ? relative : 0));
}

static bool same_values(const Layout *a, size_t a_bytes, const Layout *b, size_t b_bytes) {
    if (a->is_uniform != b->is_uniform || layout_lane_count(a) != layout_lane_count(b))
        return false;
    return a->is_uniform ? a_bytes / layout_lane(a, 0).size == b_bytes / layout_lane(b, 0).size
                         : a->element_bytes == b->element_bytes && a_bytes == b_bytes;
}

/* Integers stay as they are, since they may be indices. */
static bool draw_other_inputs(Job *job, unsigned draw, bool *any, Error *err) {
    LIST_EACH (each, job->buffers) {
        Buffer *buffer = *each;
        if (buffer->source.kind != SOURCE_MADE)
            continue;
        size_t lane_count = layout_lane_count(&buffer->layout);
        MakeWork *works = arena_copy(&job->arena, buffer->source.works, lane_count * sizeof *works);
        for (size_t lane = 0; lane < lane_count; lane++)
            if (works[lane].kind == MAKE_UNIFORM || works[lane].kind == MAKE_NORMAL) {
                works[lane].seed = scramble(works[lane].seed + draw);
                *any = true;
            }
        buffer->allocation->holds_initial = false;
        if (!elements_make(buffer->allocation->data, &buffer->layout, works, err))
            return false;
    }
    return true;
}

/* A lone sum whose terms happen to cancel is far smaller than its rounding errors assume, and has no neighbours to show
 * that. What the kernel gives for other random inputs serves in their place. */
static bool learn_usual_magnitude(Job *job, Buffer *buffer, Error *err) {
    Samples magnitudes = {0};
    for (unsigned draw = 1; draw <= OTHER_DRAWS; draw++) {
        bool has_random_inputs = false;
        double magnitude;
        if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err) ||
            !draw_other_inputs(job, draw, &has_random_inputs, err))
            return false;
        if (!has_random_inputs)
            return true;
        if (!job_launch(job, NULL, NULL, err) ||
            !typical_magnitude(buffer->allocation->data, layout_lane(&buffer->layout, 0), buffer->mask.memory.handle,
                               layout_lane_width(&buffer->layout), &magnitude, err))
            return false;
        LIST_PUSH(&job->arena, magnitudes, magnitude);
    }
    buffer->usual_magnitude = samples_quantile(magnitudes, 0.5);
    return job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err);
}

/* Whether a few floats are near their tolerance or past it, though not plainly wrong. */
static bool may_have_cancelled(Job *job, const Buffer *buffer, const Tally *tally) {
    double size = sqrt(tally->expected_squares);
    return tally->considered < FEW_VALUES && layout_is_real(&buffer->layout) && !buffer->usual_magnitude &&
           buffer->first.station && !job->options.like_peer &&
           !case_get(&job->subject, tolerance_place(job, "atol", buffer)) &&
           tally->max_error > 0.1 * buffer->rtol[0] * size && tally->max_error < 0.5 * size;
}

bool job_compare(Job *job, const Answer *answer, bool latest, Error *err) {
    Buffer *buffer = job_buffer(job, answer->name, "reference", err);
    if (!buffer)
        return false;
    const Layout *own = buffer->layout.is_untyped ? &answer->layout : &buffer->layout;
    const Layout *theirs = answer->layout.is_untyped ? own : &answer->layout;
    if (!same_values(own, buffer_bytes(buffer), theirs, answer->store.size_bytes) ||
        buffer_bytes(buffer) % own->element_bytes)
        return fail(err, STATUS_BAD_INPUT, "'%s' has %" PRIu64 " elements of type %s, but %s has %zu of type %s",
                    buffer->name, buffer->count, layout_name(&buffer->layout), answer->origin,
                    answer->store.size_bytes / theirs->element_bytes, layout_name(theirs));
    if (!job_set_tolerance(job, buffer, answer->store, theirs, err))
        return false;
    Scan scan = {.actual = latest || !buffer->first.station ? buffer->allocation->data : buffer->first,
                 .expected = answer->store,
                 .initial = latest ? (Store){0} : buffer->allocation->initial,
                 .mask = own->element_bytes == buffer->layout.element_bytes ? buffer->mask : (Store){0},
                 .layout = own,
                 .expected_layout = theirs,
                 .rtol = buffer->rtol,
                 .atol = buffer->atol};
    if (result_has_finding(job->result, "unwritten", buffer->name) && buffer->is_poisoned) {
        scan.flags = SCAN_LOST | SCAN_UNWRITTEN; /* those are reported already */
        scan.actual_poison = buffer_poison(buffer, PATTERN_NAN);
    }
    Tally tally;
    Mismatches found;
    if (!elements_scan(&scan, &tally, err))
        return false;
    if (!latest && may_have_cancelled(job, buffer, &tally)) {
        if (!learn_usual_magnitude(job, buffer, err))
            return false;
        if (buffer->usual_magnitude)
            return job_compare(job, answer, false, err);
    }
    if (!latest)
        record_accuracy(job, buffer, &tally);
    if (tally.differing <= buffer->allowed_mismatches) {
        if (!latest)
            warn_if_weak(job, buffer, &scan, &tally);
        return true;
    }
    if (result_has_finding(job->result, "mismatch", buffer->name))
        return true;
    if (!mismatches_find(&job->arena, buffer, &scan, VALUE_WRONG, &found, err))
        return false;
    Arena *arena = &job->arena;
    const char *worst = equal(found.worst.name, found.first.name)
                            ? ""
                            : arena_format(arena, "\nworst: %s", difference_text(arena, &found.worst));
    const char *tolerance =
        buffer->rtol[0] || buffer->atol[0]
            ? arena_format(arena, "\nallowed: %.3g + %.3g * |expected|", buffer->atol[0], buffer->rtol[0])
            : "";
    if (tally.considered < FEW_VALUES && !buffer->usual_magnitude && found.worst.ulps >= 0 && found.worst.ulps < 1e5)
        tolerance =
            arena_format(arena, "%s (so few values cannot show their scale: if terms cancel, give --atol)", tolerance);
    mismatches_attach(job_finding(job, SEVERITY_ERROR, "mismatch", buffer->name,
                                  "'%s' differs from %s%s in %s\nfirst: %s%s%s", buffer->name, answer->origin,
                                  latest && job->is_checked ? ", on a later launch," : "", found.extent,
                                  difference_text(arena, &found.first), worst, tolerance),
                      &found);
    return true;
}
