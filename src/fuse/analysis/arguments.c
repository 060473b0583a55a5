/* Gives a region its arrays and inputs. Arguments that the trace believes equal share one, and what it believes of
 * their values is built in; each such belief becomes a check that the emitted code makes before it fuses. */
#include <stdlib.h>
#include <string.h>

#include "fuse/analysis/analysis.h"

typedef struct {
    Application *application;
    FusionRegion *region;
    bool uses_values;
    Map shared; /* arrays and inputs, by the values that they have in all instances */
    Map polys;  /* by the value in the first instance */
} Binder;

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
        input = region_add_input(arena, region, name, type, origin);
        input->depth = is_steady ? value->depth : ALWAYS_CHANGING;
        if (is_integer && input->depth == ALWAYS_CHANGING && binder->application->assumes_steady_integers)
            input->depth = 0;
        if (is_integer)
            region_add_symbol(arena, region, input, value);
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

    argument->array = region_add_array(arena, region, name, slot->type);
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
                launch->records[i] =
                    region_add_input(arena, region, parameter->name, parameter->type,
                                     arena_format(arena, "%s_call->%s", launch->name, parameter->name));
        }

        if (launch->number && !(launch->event->stream->is_constant && region->instances.count == 1))
            add_check(&binder, "%s_call->lathe_shape.stream == %s_call->lathe_shape.stream", launch->name,
                      region->launches.items[0]->name);
        if (launch->event->node->kind != NODE_LAUNCH)
            add_check(&binder, "%s_call->is_whole%s", launch->name, "");
    }
}
