/* Holds an application's launches against a pattern's guards. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "apply/fused/pattern.h"
#include "apply/substitute.h"
#include "fuse/built/format/trace.h"

size_t pattern_common_count(const PatternRun *run, const AppLaunch *launches, size_t count) {
    size_t common = 0;
    for (; common < MIN(count, run->pattern->launches.count); common++) {
        const LaunchShape *shape = &launches[common].shape, *planned = &run->pattern->launches.items[common].shape;
        if (launches[common].kernel->tally != run->kernels[common] || shape->cooperative || shape->cluster[0])
            break;

        bool is_same_size = !memcmp(shape->grid, planned->grid, sizeof shape->grid) &&
                            !memcmp(shape->block, planned->block, sizeof shape->block);
        if (!is_same_size || shape->shared_bytes != planned->shared_bytes)
            break;
    }
    return common;
}

bool pattern_decline(PatternRun *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!run->tally->has_reason)
        vsnprintf(run->reason, sizeof run->reason, format, arguments);
    va_end(arguments);
    return false;
}

static const char *kernel_name(const PatternRun *run, size_t launch) {
    return tally_name(ledger_shared(), run->kernels[launch]);
}

static bool read_argument(const AppLaunch *launch, const PatternGuard *guard, uint64_t *value) {
    if (guard->source >= launch->count ||
        guard->at_bytes + guard->size_bytes > launch->arguments[guard->source].size_bytes)
        return false;
    memcpy(value, (const char *)launch->arguments[guard->source].bytes + guard->at_bytes, guard->size_bytes);
    return true;
}

/* A table is read again only if something may have written to it. */
static bool read_table(PatternRun *run, const PatternGuard *guard, uint64_t *value) {
    const AppQueue *queue = &run->launches->queue;
    BoundArray *table = &run->arrays[guard->source];
    size_t size_bytes = run->pattern->arrays.items[guard->source].size_bytes;
    if (!table->is_bound || size_bytes > MOST_TABLE_BYTES || guard->at_bytes + guard->size_bytes > size_bytes)
        return false;

    uint64_t epoch = run->context->memory_epoch;
    if (!table->contents || table->contents_epoch != epoch || !place_equal(table->contents_place, table->home)) {
        Error ignored; /* the application's own next wait reports a fault */
        if (!table->contents)
            table->contents = arena_alloc(&run->context->arena, size_bytes);
        table->contents_place = (Place){0};
        if (run->launches->obstacle || !queue_finish(queue, &ignored) ||
            !queue->backend->read(queue, table->home, table->contents, size_bytes, &ignored))
            return false;

        table->contents_epoch = epoch;
        table->contents_place = table->home;
        run->has_read_tables = true;
    }

    memcpy(value, table->contents + guard->at_bytes, guard->size_bytes);
    return true;
}

static bool find_variable(PatternRun *run, const PatternGuard *guard, Allocation *found) {
    FusionContext *context = run->context;
    const AppLaunch *launch = &run->launches[guard->launch];
    char key[4096];
    snprintf(key, sizeof key, "%" PRIx64 " %s", launch->kernel->family, guard->symbol);

    const Allocation *known = map_get(&context->variables, key);
    if (!known) {
        Arena scratch = {0};
        AppCode code = {0};
        Error ignored; /* the variable is then not found */
        launch->queue.backend->describe_code(&scratch, launch, &code, &ignored);
        known = NEW(&context->arena, Allocation);
        LIST_EACH (variable, code.variables)
            if (equal(variable->symbol, guard->symbol))
                known = arena_copy(&context->arena, &variable->memory, sizeof *known);
        map_put(&context->arena, &context->variables, arena_strdup(&context->arena, key), (void *)known);
        arena_free(&scratch);
    }

    *found = *known;
    return known->size_bytes > 0;
}

/* It has no size if there is none. */
static KnownAllocation look_up(FusionContext *context, const AppQueue *queue, Place place) {
    uint64_t serial = queue->backend->allocation_serial ? queue->backend->allocation_serial() : 0;
    if (!serial || serial != context->allocation_serial)
        context->allocations.count = 0;
    context->allocation_serial = serial;

    LIST_EACH (known, context->allocations)
        if (allocation_holds(known->memory, place))
            return *known;

    KnownAllocation found = {0};
    if (!queue->backend->find_allocation(queue, place, &found.memory))
        return (KnownAllocation){0};
    found.is_private = memory_is_private(queue, place);
    LIST_PUSH(&context->arena, context->allocations, found);
    return found;
}

/* `found` has no size unless it is a variable. */
static bool bind_array(PatternRun *run, const PatternGuard *guard, uint64_t address, Allocation found) {
    const AppQueue *queue = &run->launches->queue;
    const PatternArray *planned = &run->pattern->arrays.items[guard->array];
    BoundArray *array = &run->arrays[guard->array];
    Place home = {NULL, address - guard->value};
    if (array->is_bound)
        return place_equal(home, array->home) ||
               pattern_decline(run, "%.100s got another array than was recorded", kernel_name(run, guard->launch));

    KnownAllocation known = found.size_bytes ? (KnownAllocation){found, memory_is_private(queue, found.start)}
                                             : look_up(run->context, queue, (Place){NULL, address});
    found = known.memory;
    if (!found.size_bytes || !place_equal(found.start, home) || found.size_bytes != planned->size_bytes)
        return pattern_decline(run, "%.100s got an array of another size than was recorded",
                               kernel_name(run, guard->launch));

    for (size_t i = 0; i < run->pattern->arrays.count; i++) {
        Allocation other = {run->arrays[i].home, run->pattern->arrays.items[i].size_bytes};
        if (run->arrays[i].is_bound && (allocation_holds(other, home) || allocation_holds(found, other.start)))
            return pattern_decline(run, "%.100s got one array where two were recorded",
                                   kernel_name(run, guard->launch));
    }

    array->home = home;
    array->is_private = known.is_private;
    array->is_bound = true;
    return true;
}

static bool guard_holds(PatternRun *run, const PatternGuard *guard) {
    uint64_t value = 0;
    Allocation variable = {0};
    bool is_known;
    if (guard->kind == GUARD_ARGUMENT) {
        is_known = read_argument(&run->launches[guard->launch], guard, &value);
    } else if (guard->kind == GUARD_TABLE) {
        is_known = read_table(run, guard, &value);
    } else {
        is_known = find_variable(run, guard, &variable);
        value = variable.start.address;
    }

    if (!is_known)
        return pattern_decline(run, "a value that %.100s depends on could not be read",
                               kernel_name(run, guard->launch));
    if (guard->array != NO_ARRAY)
        return bind_array(run, guard, value, variable);
    if (value == guard->value)
        return true;

    if (guard->kind == GUARD_TABLE)
        return pattern_decline(run, "%.100s found other values in memory than were recorded",
                               kernel_name(run, guard->launch));
    return pattern_decline(run, "argument %zu of %.100s differs from the recorded one", guard->source + 1,
                           kernel_name(run, guard->launch));
}

bool pattern_bind(PatternRun *run, const AppLaunch *launches, size_t count) {
    run->launches = launches;
    run->has_read_tables = false;
    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        run->arrays[i].is_bound = false;

    for (size_t i = 0; i < count; i++) {
        if (equal(launch_code_hash(&launches[i]), run->pattern->launches.items[i].code_hash))
            continue;
        run->tally->other_code_count++;
        return pattern_decline(run, "%.100s is of another build than was recorded", kernel_name(run, i));
    }

    LIST_EACH (guard, run->pattern->guards)
        if (guard->launch < count && !guard_holds(run, guard))
            return false;
    return true;
}

bool pattern_is_hidden(const PatternRun *run, Allocation copied) {
    for (size_t i = 0; i < run->pattern->arrays.count; i++) {
        Allocation array = {run->arrays[i].home, run->pattern->arrays.items[i].size_bytes};
        if (!run->arrays[i].is_bound)
            continue;

        bool is_copied = allocation_holds(array, copied.start) || allocation_holds(copied, array.start);
        if (is_copied || !run->arrays[i].is_private)
            return false;
    }
    return true;
}
