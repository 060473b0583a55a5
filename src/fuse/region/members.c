/* Adds arrays and scalar inputs to a region, under names that the emitted code can use. */
#include <string.h>

#include "fuse/region/region.h"

const char *unique_name(Arena *arena, FusionRegion *region, const char *wanted) {
    char *name = arena_strdup(arena, wanted);
    for (char *at = name; *at; at++)
        *at = is_word_character(*at) ? *at : '_';

    const char *stem = name;
    for (int number = 2; map_get(&region->names, name); number++)
        name = arena_format(arena, "%s_%d", stem, number);
    map_put(arena, &region->names, name, region);
    return name;
}

Array *region_add_array(Arena *arena, FusionRegion *region, const char *name, const CType *type) {
    Array *array = NEW(arena, Array);
    *array = (Array){
        .name = unique_name(arena, region, name), .number = region->arrays.count, .element = element_type(type)};
    LIST_PUSH(arena, region->arrays, array);
    return array;
}

Array *global_array(Arena *arena, FusionRegion *region, const CVariable *variable) {
    LIST_EACH (array, region->arrays)
        if ((*array)->global == variable)
            return *array;

    Array *array = region_add_array(arena, region, variable->name, variable->type);
    array->element = variable->type->form == FORM_POINTER ? variable->type : array->element;
    array->global = variable;
    return array;
}

ScalarInput *region_add_input(Arena *arena, FusionRegion *region, const char *name, const CType *type,
                              const char *origin) {
    ScalarInput *input = NEW(arena, ScalarInput);
    *input = (ScalarInput){unique_name(arena, region, name), type, origin};
    LIST_PUSH(arena, region->inputs, input);
    return input;
}

void region_add_symbol(Arena *arena, FusionRegion *region, ScalarInput *input, const HostValue *value) {
    input->poly =
        poly_new_atom(&region->algebra, (Atom){ATOM_SYMBOL, arena_format(arena, "d.%s", input->name),
                                               .estimate = value->estimate, .is_guess = !value->has_estimate,
                                               .is_int = equal(input->type->canonical, "int"), .depth = input->depth});
}

/* The emitted code reads the variable back once, so nothing may set it after the region has first run. */
static bool are_constants_settled(const Application *application, const FusionRegion *region) {
    size_t first = SIZE_MAX;
    LIST_EACH (instance, region->instances) {
        first = MIN(first, instance->items[0]->number);
        for (const Loop *loop = instance->items[0]->loop; loop; loop = loop->outer)
            first = MIN(first, loop->first_event);
    }

    LIST_EACH (event, application->trace.events) {
        const Function *callee = (*event)->kind == EVENT_BARRIER ? (*event)->node->function : NULL;
        if (!callee)
            continue;
        bool changes_constants = strstr(callee->name, "ToSymbol") || equal(callee->name, "cudaSetDevice");
        if (strstr(callee->name, "SymbolAddress") || (changes_constants && (*event)->number >= first))
            return false;
    }
    LIST_EACH (word, application->sources.hidden_words)
        if (strstr(*word, "Symbol") || equal(*word, "cudaSetDevice"))
            return false;

    return !application->trace.is_open && !application->trace.has_goto && !application->trace.has_graphs;
}

const ScalarInput *constant_input(Application *application, FusionRegion *region, const Node *node) {
    Arena *arena = application->arena;
    const Node *root = node;
    const char *path = "";
    for (; root->kind == NODE_MEMBER; root = child(root, 0))
        path = arena_format(arena, ".%s%s", root->text, path);

    const CVariable *variable = root->kind == NODE_VARIABLE ? root->variable : NULL;
    if (!variable || variable->space != SPACE_CONSTANT || !variable->is_user)
        return NULL;
    if (variable->type->is_const || node->type->form != FORM_INTEGER)
        return NULL;

    const char *origin = arena_format(arena, "read_constant(::%s)%s", root->variable->name, path);
    LIST_EACH (input, region->inputs)
        if (equal((*input)->origin, origin))
            return *input;

    if (!are_constants_settled(application, region))
        return NULL;

    ScalarInput *input = region_add_input(arena, region, *path ? node->text : root->variable->name, node->type, origin);
    input->is_constant_memory = true;
    const HostValue *set =
        map_get(&application->trace.constants, arena_format(arena, "%s%s", root->variable->name, path));
    region_add_symbol(arena, region, input, set ? set : &(HostValue){.estimate = 2048});
    return input;
}
