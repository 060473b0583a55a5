#include "fuse/built/groups/flow.h"

/* A tail may read and write any element of its arrays. */
bool launch_may_read(const LiftedLaunch *launch, size_t array, const Footprint *footprint) {
    LIST_EACH (load, launch->loads)
        if (load->array == array && footprints_meet(footprint, &load->footprint))
            return true;
    return tail_writes(launch->tail, array);
}

static bool may_write(const LiftedLaunch *launch, size_t array, const Footprint *footprint) {
    LIST_EACH (store, launch->stores)
        if (store->array == array && footprints_meet(footprint, &store->footprint))
            return true;
    return false;
}

static bool may_meet(const void *context, size_t array, size_t earlier, size_t later, Hazard hazard) {
    const LiftedLaunch *launches = ((const LiftedSequence *)context)->launches;
    const LiftedLaunch *writer = &launches[hazard == WRITE_AFTER_READ ? later : earlier];
    const LiftedLaunch *other = &launches[hazard == WRITE_AFTER_READ ? earlier : later];
    if (tail_writes(writer->tail, array) || tail_writes(other->tail, array))
        return true;

    LIST_EACH (store, writer->stores) {
        if (store->array != array)
            continue;
        if (hazard == WRITE_AFTER_WRITE ? may_write(other, array, &store->footprint)
                                        : launch_may_read(other, array, &store->footprint))
            return true;
    }
    return false;
}

static void add_accesses(Dataflow *flow, size_t number, const LiftedLaunch *launch) {
    FlowArray *arrays = flow->arrays.items;
    LIST_EACH (load, launch->loads)
        set_add(&arrays[load->array].readers, number);
    LIST_EACH (store, launch->stores)
        set_add(&arrays[store->array].writers, number);

    for (size_t i = 0; launch->tail && i < launch->tail->arrays.count; i++) {
        set_add(&arrays[launch->tail->arrays.items[i]].readers, number);
        set_add(&arrays[launch->tail->arrays.items[i]].writers, number);
    }
}

Dataflow *lifted_dataflow(Arena *arena, const LiftedSequence *lifted, size_t first, size_t end) {
    Dataflow *flow = NEW(arena, Dataflow);
    flow->arena = arena;
    flow->context = lifted;
    flow->may_meet = may_meet;
    LIST_EACH (array, lifted->arrays)
        LIST_PUSH(arena, flow->arrays, (FlowArray){array->name, .is_temporary = array->is_in_registers});

    /* Nothing moves across a launch that is not understood. */
    Set obstacles = {{0}};
    for (size_t i = first; i < end; i++) {
        const LiftedLaunch *launch = &lifted->launches[i];
        flow->names[i] = arena_format(arena, "%zu %s", i - first + 1, launch_name(lifted, i));
        flow->also_before[i] = launch->obstacle ? flow->units : obstacles;
        set_add(&flow->units, i);

        if (launch->obstacle)
            set_add(&obstacles, i);
        else
            add_accesses(flow, i, launch);
    }
    return flow;
}
