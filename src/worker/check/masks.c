/* Which elements of a buffer count, from a condition on their indices. */
#include <inttypes.h>

#include "worker/job.h"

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
    if (!expr || !span_allocate(job->memory->host, buffer->count, &buffer->mask, err))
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
            if (i == 0 && !buffer->mask.device_state && !make_mask(job, buffer, json_string_value(value), err))
                return case_blame(&job->subject, place, err);
        }
    }
    return true;
}
