/* Estimates how long functions take to follow, so that the trace can give up on a few of them and not on the program.
 * Every call is followed anew and every loop several times, so the work grows exponentially with the nesting. */
#include "fuse/host/machine.h"

enum { MOST_FUNCTION_STEPS = 5000, LOOP_PASSES = 3 };

typedef struct {
    double steps;
    bool launches;
} FunctionSize;

typedef struct {
    Arena *arena;
    Map sizes; /* by function */
    bool keeps_launches;
} Sizer;

static FunctionSize size_of_function(Sizer *sizer, Function *function);

static FunctionSize size_of_node(Sizer *sizer, const Node *node) {
    FunctionSize size = {0};
    if (!node)
        return size;
    if (node->kind == NODE_CALL || node->kind == NODE_CONSTRUCT)
        size = size_of_function(sizer, node->function);
    size.steps++;
    size.launches |= node->kind == NODE_LAUNCH;

    LIST_EACH (part, node->children) {
        FunctionSize inner = size_of_node(sizer, *part);
        size.steps += inner.steps;
        size.launches |= inner.launches;
    }

    if (node->kind == NODE_LOOP || node->kind == NODE_SWITCH || node->kind == NODE_OTHER)
        size.steps *= LOOP_PASSES;
    return size;
}

/* What a call of the function costs, once it has been given up if need be. */
static FunctionSize size_of_function(Sizer *sizer, Function *function) {
    if (!function || !function->body || function->is_kernel)
        return (FunctionSize){0};

    const char *key = arena_format(sizer->arena, "%p", (void *)function);
    FunctionSize *size = map_get(&sizer->sizes, key);
    if (size)
        return *size;
    size = NEW(sizer->arena, FunctionSize); /* a recursive call finds it empty */
    map_put(sizer->arena, &sizer->sizes, key, size);

    *size = size_of_node(sizer, function->body);
    bool is_kept = equal(function->full_name, "main") || (sizer->keeps_launches && size->launches);
    function->is_too_large |= size->steps > MOST_FUNCTION_STEPS && !is_kept;
    if (function->is_too_large)
        size->steps = 0;
    return *size;
}

void give_up_large_functions(Arena *arena, const Sources *sources, bool keeps_launches) {
    Sizer sizer = {arena, .keeps_launches = keeps_launches};
    LIST_EACH (function, sources->functions)
        size_of_function(&sizer, *function);
}
