/* Gives a region its arrays and inputs. Arguments that the trace believes equal share one, and what it believes of
 * their values is built in; each such belief becomes a check that the emitted code makes before it fuses. */
#include <stdlib.h>
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/kernel/evaluate.h"

typedef struct {
    Application *application;
    FusionRegion *region;
    bool uses_values;
    Map shared; /* arrays and inputs, by the values that they have in all instances */
    Map polys;  /* by the value in the first instance */
} Binder;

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

static Array *new_array(Arena *arena, FusionRegion *region, const char *name, const CType *type) {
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

    Array *array = new_array(arena, region, variable->name, variable->type);
    array->element = variable->type->form == FORM_POINTER ? variable->type : array->element;
    array->global = variable;
    return array;
}

static ScalarInput *new_input(Arena *arena, FusionRegion *region, const char *name, const CType *type,
                              const char *origin) {
    ScalarInput *input = NEW(arena, ScalarInput);
    *input = (ScalarInput){unique_name(arena, region, name), type, origin};
    LIST_PUSH(arena, region->inputs, input);
    return input;
}

static void make_symbol(Arena *arena, FusionRegion *region, ScalarInput *input, const HostValue *value) {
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

    ScalarInput *input = new_input(arena, region, *path ? node->text : root->variable->name, node->type, origin);
    input->is_constant_memory = true;
    const HostValue *set =
        map_get(&application->trace.constants, arena_format(arena, "%s%s", root->variable->name, path));
    make_symbol(arena, region, input, set ? set : &(HostValue){.estimate = 2048});
    return input;
}

typedef LIST(const HostValue *) HostValues;

static const char *values_key(Arena *arena, HostValues values, const char *kind) {
    Text key = {.arena = arena};
    text_add(&key, kind);
    LIST_EACH (value, values)
        text_format(&key, " %u", (*value)->id);
    return text_string(&key);
}

static void add_check(Binder *binder, const char *format, const char *a, const char *b) {
    Arena *arena = binder->application->arena;
    STRINGS_ADD(arena, &binder->region->checks, arena_format(arena, format, a, b));
}

/* A size that the host computes from others that the region has, such as nx * ny. */
static const Poly *derived_poly(Binder *binder, const HostValue *value, int depth) {
    Algebra *algebra = &binder->region->algebra;
    if (value->is_constant && value->estimate > -2e9 && value->estimate < 2e9)
        return poly_number(algebra, (int64_t)value->estimate);

    const Poly *known = map_get(&binder->polys, arena_format(algebra->arena, "%u", value->id));
    if (known || !value->operation || !strchr("+-*", value->operation) || depth > 8)
        return known;

    const Poly *a = derived_poly(binder, value->left, depth + 1), *b = derived_poly(binder, value->right, depth + 1);
    if (value->operation == '+')
        return poly_add(algebra, a, b);
    if (value->operation == '-')
        return poly_subtract(algebra, a, b);
    return poly_multiply(algebra, a, b);
}

static ScalarInput *bind_input(Binder *binder, HostValues values, const char *name, const CType *type,
                               const char *origin) {
    Arena *arena = binder->application->arena;
    FusionRegion *region = binder->region;
    bool is_integer = type->form == FORM_INTEGER || type->form == FORM_BOOL, is_steady = true;
    const char *key = values_key(arena, values, is_integer ? "integer" : type->canonical);
    ScalarInput *input = binder->uses_values ? map_get(&binder->shared, key) : NULL;
    const HostValue *value = values.items[0];

    if (input) {
        const char *known = arena_format(arena, "d.%s", input->name);
        if (input->is_derived)
            known = poly_format_operand(arena, input->poly, true);
        add_check(binder, is_integer ? "(long long)%s == (long long)%s" : "same_bits(%s, %s)", origin, known);
        return input;
    }

    LIST_EACH (other, values)
        is_steady &= *other == value;
    const Poly *derived = NULL;
    if (is_integer && binder->uses_values && is_steady)
        derived = derived_poly(binder, value, 0);
    if (derived) {
        input = NEW(arena, ScalarInput);
        *input = (ScalarInput){name, type, origin, derived, derived->depth, .is_derived = true};
        add_check(binder, "(long long)%s == %s", origin, poly_format(arena, derived, true));
    } else {
        input = new_input(arena, region, name, type, origin);
        input->depth = is_steady ? value->depth : ALWAYS_CHANGING;
        if (is_integer)
            make_symbol(arena, region, input, value);
    }

    map_put(arena, &binder->shared, key, input);
    if (is_integer && is_steady)
        map_put(arena, &binder->polys, arena_format(arena, "%u", value->id), (void *)input->poly);
    return input;
}

static void bind_slot(Binder *binder, RegionLaunch *launch, size_t index) {
    Arena *arena = binder->application->arena;
    FusionRegion *region = binder->region;
    Argument *argument = &launch->arguments.items[index];
    const ArgumentSlot *slot = argument->slot;
    const char *parameter = launch->event->kernel->parameters.items[slot->parameter]->name;
    const char *origin = arena_format(arena, "%s_call->%s%s", launch->name, parameter, slot->path);

    HostValues values = {0};
    LIST_EACH (instance, region->instances)
        LIST_PUSH(arena, values, instance->items[launch->number]->slots.items[index].value);

    const char *name = slot->host_name && is_identifier(slot->host_name) ? slot->host_name : parameter;
    if (slot->type->form != FORM_POINTER) {
        argument->input = bind_input(binder, values, name, slot->type, origin);
        return;
    }

    const char *key = values_key(arena, values, "pointer");
    argument->array = binder->uses_values ? map_get(&binder->shared, key) : NULL;
    if (argument->array) {
        add_check(binder, "(const void *)%s == %s", origin, argument->array->origin);
        return;
    }

    argument->array = new_array(arena, region, name, slot->type);
    argument->array->origin = origin;
    LIST_EACH (value, values)
        LIST_PUSH(arena, argument->array->pointers, *value);
    map_put(arena, &binder->shared, key, argument->array);
}

static void check_shape(Binder *binder, const RegionLaunch *launch, const char *kind, const Poly *const *extents) {
    Arena *arena = binder->application->arena;
    Strings parts = {0};
    for (int axis = 0; axis < AXES; axis++)
        STRINGS_ADD(arena, &parts, poly_format(arena, extents[axis], true));

    add_check(binder, "has_extents(%s, %s)", arena_format(arena, "%s_call->lathe_shape.%s", launch->name, kind),
              strings_join(arena, parts, ", "));
}

static void bind_shape(Binder *binder, RegionLaunch *launch) {
    size_t checks = binder->region->checks.count;
    Arena *arena = binder->application->arena;
    for (int part = 0; part < 2 * AXES; part++) {
        bool is_grid = part < AXES;
        HostValues values = {0};
        LIST_EACH (instance, binder->region->instances) {
            const Event *event = instance->items[launch->number];
            LIST_PUSH(arena, values, (is_grid ? event->grid : event->block)[part % AXES]);
        }

        const char *kind = is_grid ? "grid" : "block";
        char axis = "xyz"[part % AXES];
        (is_grid ? launch->grid : launch->block)[part % AXES] =
            bind_input(binder, values, arena_format(arena, "%s_%c", kind, axis), &unsigned_type,
                       arena_format(arena, "%s_call->lathe_shape.%s.%c", launch->name, kind, axis))
                ->poly;
    }

    binder->region->checks.count = checks; /* these two say the same more briefly */
    check_shape(binder, launch, "grid", launch->grid);
    check_shape(binder, launch, "block", launch->block);
}

typedef struct {
    RegionLaunch *launch;
    size_t index;
} SlotPlace;

/* Operands are older than what is computed from them, so this order meets nx and ny before nx * ny. */
static int by_age(const void *first, const void *second) {
    const SlotPlace *a = first, *b = second;
    const ArgumentSlot *x = a->launch->arguments.items[a->index].slot, *y = b->launch->arguments.items[b->index].slot;
    unsigned x_age = x->type->form == FORM_INTEGER ? x->value->id : 0;
    unsigned y_age = y->type->form == FORM_INTEGER ? y->value->id : 0;

    if (x_age != y_age)
        return x_age < y_age ? -1 : 1;
    if (a->launch != b->launch)
        return a->launch->number < b->launch->number ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void bind_arguments(Application *application, FusionRegion *region, bool uses_values) {
    Arena *arena = application->arena;
    Binder binder = {application, region, uses_values};
    LIST(SlotPlace) places = {0};
    Events events = region->instances.items[0];

    /* The emitted code uses these for fields of its own. */
    static const char *const taken[] = {"x", "y", "z", "keep", "box", "spares", "counts"};
    for (size_t i = 0; i < COUNT(taken); i++)
        unique_name(arena, region, taken[i]);

    FusionRegion launch_names = {0};
    LIST_EACH (event, events) {
        RegionLaunch *launch = NEW(arena, RegionLaunch);
        *launch = (RegionLaunch){unique_name(arena, &launch_names, (*event)->kernel->name), region->launches.count,
                                 *event, .scale = 1};
        launch->is_lookahead = region->steps > 1 && launch->number >= events.count / 3 * 2;

        LIST_EACH (slot, (*event)->slots) {
            LIST_PUSH(arena, places, (SlotPlace){launch, launch->arguments.count});
            LIST_PUSH(arena, launch->arguments, (Argument){slot});
        }
        LIST_PUSH(arena, region->launches, launch);
    }

    if (places.count)
        qsort(places.items, places.count, sizeof(SlotPlace), by_age);
    LIST_EACH (place, places)
        bind_slot(&binder, place->launch, place->index);

    LIST_EACH (each, region->launches) {
        RegionLaunch *launch = *each;
        const Function *kernel = launch->event->kernel;
        bind_shape(&binder, launch);

        launch->records = NEW_ARRAY(arena, ScalarInput *, kernel->parameters.count + 1);
        for (size_t i = 0; i < kernel->parameters.count; i++) {
            const CVariable *parameter = kernel->parameters.items[i];
            if (parameter->type->form == FORM_RECORD)
                launch->records[i] = new_input(arena, region, parameter->name, parameter->type,
                                               arena_format(arena, "%s_call->%s", launch->name, parameter->name));
        }

        if (launch->number && !(launch->event->stream->is_constant && region->instances.count == 1))
            add_check(&binder, "%s_call->lathe_shape.stream == %s_call->lathe_shape.stream", launch->name,
                      region->launches.items[0]->name);
        if (launch->event->node->kind != NODE_LAUNCH)
            add_check(&binder, "%s_call->is_whole%s", launch->name, "");
    }
}
