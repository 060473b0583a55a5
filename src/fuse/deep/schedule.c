#include "fuse/deep/schedule.h"

#include <limits.h>

static DeepValue *new_value(Arena *arena, DeepSchedule *schedule, size_t field) {
    DeepValue *value = NEW(arena, DeepValue);
    *value = (DeepValue){field, schedule->values.count};
    LIST_PUSH(arena, schedule->values, value);
    return value;
}

static void add_use(Arena *arena, DeepCall *call, DeepValue *const *current, size_t field, DeepOffset offset) {
    LIST_EACH (use, call->uses)
        if (use->field == field && deep_offsets_equal(use->read_offset, offset))
            return;
    LIST_PUSH(arena, call->uses, (DeepUse){current[field], field, offset, offset});
}

/* A plane from another warp goes through shared memory at the start of an iteration, so it must be one old. */
static int least_distance(const DeepSchedule *schedule, const DeepUse *use) {
    if (schedule->kind == TILE_RESIDENT)
        return 0;
    return use->offset.along[2] + (use->offset.along[1] != 0);
}

static void add_call(Arena *arena, DeepSchedule *schedule, DeepValue **current, const DeepStage *stage, int step) {
    bool is_interior = schedule->is_interior;
    DeepCall call = {stage, step};
    LIST_EACH (read, stage->reads) {
        if (is_interior && read->happens_inside)
            add_use(arena, &call, current, read->field, read->inside);
        for (size_t i = 0; !is_interior && i < read->at_edges.count; i++)
            add_use(arena, &call, current, read->field, read->at_edges.items[i]);
    }

    /* Where a store does not happen, the old value stays. */
    LIST_EACH (write, stage->writes) {
        if (is_interior && !write->happens_inside)
            continue;
        if (!is_interior || !write->always_happens_inside)
            add_use(arena, &call, current, write->field, (DeepOffset){{0}});
        LIST_PUSH(arena, call.results, new_value(arena, schedule, write->field));
    }
    if (!call.results.count)
        return;

    for (size_t i = 0; schedule->kind == TILE_RESIDENT && i < call.uses.count; i++) {
        const int *along = call.uses.items[i].read_offset.along;
        call.uses.items[i].offset = (DeepOffset){{along[0], along[1] * schedule->resident_rows + along[2], 0}};
    }

    call.lag = schedule->calls.count ? schedule->calls.items[schedule->calls.count - 1].lag : 0;
    LIST_EACH (use, call.uses)
        call.lag = MAX(call.lag, use->value->lag + least_distance(schedule, use));

    LIST_EACH (result, call.results) {
        (*result)->lag = call.lag;
        current[(*result)->field] = *result;
    }
    LIST_PUSH(arena, schedule->calls, call);
}

static void add_calls(Arena *arena, DeepSchedule *schedule, int depth) {
    const DeepStep *step = schedule->step;
    DeepValue **current = NEW_ARRAY(arena, DeepValue *, step->fields.count);
    for (size_t field = 0; field < step->fields.count; field++) {
        current[field] = new_value(arena, schedule, field);
        current[field]->is_loaded = true;
    }

    for (int number = 0; number < depth; number++) {
        LIST_EACH (stage, step->stages)
            add_call(arena, schedule, current, stage, number);

        DeepValue **next = NEW_ARRAY(arena, DeepValue *, step->fields.count);
        for (size_t field = 0; field < step->fields.count; field++)
            next[step->fields.items[field].next_role] = current[field];
        current = next;
    }

    for (size_t field = 0; field < step->fields.count; field++)
        if (deep_field_changes(step, field))
            current[field]->is_needed = true;
        else
            current[field] = NULL;
    schedule->outputs = current;
}

static void pass_need_on(DeepCall *call, const DeepValue *result) {
    call->is_needed = true;
    LIST_EACH (use, call->uses) {
        DeepValue *value = use->value;
        value->is_needed = true;
        for (int axis = 0; axis < DEEP_AXES; axis++) {
            value->below[axis] = MAX(value->below[axis], result->below[axis] - use->read_offset.along[axis]);
            value->above[axis] = MAX(value->above[axis], result->above[axis] + use->read_offset.along[axis]);
        }
    }
}

static void find_needs(DeepSchedule *schedule) {
    for (size_t i = schedule->calls.count; i--;)
        LIST_EACH (result, schedule->calls.items[i].results)
            if ((*result)->is_needed)
                pass_need_on(&schedule->calls.items[i], *result);
}

/* A field is loaded as late as its readers allow. */
static void delay_load(const DeepSchedule *schedule, DeepValue *value) {
    int latest = INT_MAX;
    LIST_EACH (call, schedule->calls)
        LIST_EACH (use, call->uses)
            if (call->is_needed && use->value == value)
                latest = MIN(latest, call->lag - least_distance(schedule, use));
    value->lag = latest == INT_MAX ? 0 : latest;
}

static void add_exchange(Arena *arena, DeepSchedule *schedule, const DeepUse *use) {
    DeepExchange *found = NULL;
    LIST_EACH (exchange, schedule->exchanges)
        if (exchange->value == use->value && exchange->age == use->age)
            found = exchange;
    if (!found) {
        LIST_PUSH(arena, schedule->exchanges, (DeepExchange){use->value, use->age});
        found = &schedule->exchanges.items[schedule->exchanges.count - 1];
    }

    found->below = MAX(found->below, -use->offset.along[1]);
    found->above = MAX(found->above, use->offset.along[1]);
}

static void find_ages(Arena *arena, DeepSchedule *schedule) {
    LIST_EACH (call, schedule->calls)
        for (size_t i = 0; call->is_needed && i < call->uses.count; i++) {
            DeepUse *use = &call->uses.items[i];
            use->age = call->lag - use->offset.along[2] - use->value->lag;
            use->value->oldest_age = MAX(use->value->oldest_age, use->age);
            if (use->offset.along[1])
                add_exchange(arena, schedule, use);
        }
}

static void find_halo(DeepSchedule *schedule) {
    LIST_EACH (each, schedule->values) {
        const DeepValue *value = *each;
        if (!value->is_needed)
            continue;

        for (int axis = 0; axis < DEEP_AXES; axis++) {
            schedule->below[axis] = MAX(schedule->below[axis], value->below[axis]);
            schedule->above[axis] = MAX(schedule->above[axis], value->above[axis]);
        }
        schedule->lead = MAX(schedule->lead, value->below[2] - value->lag);
        schedule->trail = MAX(schedule->trail, value->lag);
    }
}

static DeepSchedule completed(Arena *arena, DeepSchedule schedule, int depth) {
    add_calls(arena, &schedule, depth);
    find_needs(&schedule);

    LIST_EACH (value, schedule.values)
        if ((*value)->is_loaded)
            delay_load(&schedule, *value);

    find_ages(arena, &schedule);
    find_halo(&schedule);
    return schedule;
}

DeepSchedule deep_schedule(Arena *arena, const DeepStep *step, int depth, TileKind kind) {
    return completed(arena, (DeepSchedule){step, kind, kind == TILE_INTERIOR}, depth);
}

DeepSchedule deep_resident_schedule(Arena *arena, const DeepStep *step, DeepShare share) {
    return completed(arena, (DeepSchedule){step, TILE_RESIDENT, .resident_rows = share.rows}, 1);
}

LatheTileShape deep_tile_shape(const DeepSchedule *schedule, DeepShare share, int warps) {
    LatheTileShape shape = {.extra_planes = schedule->lead + schedule->trail};
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        shape.below[axis] = schedule->below[axis];
        shape.above[axis] = schedule->above[axis];
    }

    /* A thread's columns are then all kept or all not, and lie at aligned addresses in every tile. */
    int width = WARP_LANES * share.columns;
    shape.below[0] = ROUND_UP(shape.below[0], share.columns);
    shape.useful[0] = (width - shape.below[0] - shape.above[0]) / LATHE_COLUMN_ALIGNMENT * LATHE_COLUMN_ALIGNMENT;
    shape.above[0] = width - shape.below[0] - shape.useful[0];
    shape.useful[1] = warps * share.rows - shape.below[1] - shape.above[1];
    return shape;
}

int deep_exchanged_rows(const DeepExchange *exchange, DeepShare share) {
    return MIN(share.rows, exchange->below + exchange->above);
}

int deep_exchange_bytes(const DeepSchedule *schedule, DeepShare share, int warps) {
    int bytes = 0;
    LIST_EACH (exchange, schedule->exchanges)
        bytes +=
            deep_exchanged_rows(exchange, share) * schedule->step->fields.items[exchange->value->field].element_bytes;
    return bytes * share.columns * WARP_LANES * warps;
}

/* The commonest window has three planes, which then change places without a move. */
int deep_unrolling(const DeepStep *step) {
    (void)step;
    return 3;
}

/* A plane of a tile in three dimensions takes long enough to hide the latency of the next. */
int deep_prefetch(const DeepStep *step) {
    return step->rank == 2 ? deep_unrolling(step) : 1;
}
