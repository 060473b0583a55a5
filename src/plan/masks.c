#include "plan/masks.h"

#include <inttypes.h>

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
    bool is_index = !name[1] && axis < 4;
    if (is_index && axis < scope->rank) {
        *value = number_integer(scope->indices[axis]);
        return true;
    }

    const Number *known = map_get(&scope->constants, name);
    if (known) {
        *value = *known;
        return true;
    }

    if (!names_evaluate(scope->names, name, value, err)) {
        if (is_index)
            error_append(err, " (the buffer has %u axes; a shape such as out:[M,N] gives it more)", scope->rank);
        return false;
    }
    map_put(scope->arena, &scope->constants, name, arena_copy(scope->arena, value, sizeof *value));
    return true;
}

static bool mask_query(void *context, BufferQuery query, const char *name, uint64_t index, Number *value, Error *err) {
    MaskScope *scope = context;
    const char *text;
    if (query == BUFFER_ELEMENT)
        text = arena_format(scope->arena, "%s[%" PRIu64 "]", name, index);
    else
        text = arena_format(scope->arena, "%s(%s)", query == BUFFER_LENGTH ? "len" : "bytes", name);
    return mask_lookup(scope, text, value, err);
}

static void step_indices(MaskScope *scope, const Shape *shape) {
    for (unsigned axis = scope->rank; axis-- > 0;) {
        if (++scope->indices[axis] < shape->extent[axis])
            return;
        scope->indices[axis] = 0;
    }
}

bool plan_fill_mask(Plan *plan, const Buffer *buffer, char *mask, Error *err) {
    const Expr *condition = expr_parse(plan->arena, buffer->condition, err);
    if (!condition)
        return case_blame(plan->names.subject, buffer->condition_place, err);

    MaskScope scope = {.names = &plan->names, .rank = buffer->shape.rank, .arena = plan->arena};
    for (uint64_t element = 0; element < buffer->count; element++) {
        Number counts;
        if (!expr_eval(condition, &(ExprScope){&scope, mask_lookup, mask_query}, &counts, err))
            return case_blame(plan->names.subject, buffer->condition_place, err);

        mask[element] = number_is_true(counts);
        step_indices(&scope, &buffer->shape);
    }
    return true;
}
