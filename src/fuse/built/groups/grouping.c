#include "fuse/built/groups/grouping.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "fuse/built/groups/flow.h"

enum { THIN_RATIO = 16, MOST_GROUP_UNITS = 16 };

typedef struct {
    double instructions;
    /* The share of copying a spare buffer back that counts, where another launch may bring the array back for nothing.
     */
    double returning_spares;
} CostWeights;

static const CostWeights cost_weights[] = {{1.8, 0.1}, {0.8, 0.1}, {4, 0.3}, {1.8, 1.5}};

/* With few points, a kernel lasts as long as its slowest thread, which issues every few cycles. */
static const double lone_slot_us = 1.5e-3;

/* Of the processor's time for one stretch, after which its search tries no new groups. */
static const double most_search_seconds = 20;

typedef struct {
    bool is_legal, stores_nothing;
    Workload workload;
    double spare_us, returning_spare_us;
} PricedGroup;

typedef struct {
    Arena *arena;
    const LiftedStretch *stretch;
    Gpu gpu;
    bool forces;
    CostWeights weights;
    UnitSets units; /* a launch, or a run of thin ones that can be one kernel */
    Workload *originals;
    Map priced;
    UnitSets too_large; /* sets of launches */
    double deadline_seconds;
} GroupSearch;

static bool is_rewritten_outside(const LiftedStretch *stretch, Set members, size_t array) {
    const LiftedSequence *lifted = stretch->lifted;
    for (size_t launch = stretch->first; launch < stretch->end; launch++)
        LIST_EACH (store, lifted->launches[launch].stores) {
            bool is_wide =
                THIN_RATIO * box_points(&store->box) > (double)array_elements(&lifted->arrays.items[store->array]);
            if (store->array == array && is_wide && !set_has(members, launch))
                return true;
        }
    return false;
}

static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

/* Finding that code is too large takes longest, and more members hardly ever make it smaller. */
static bool holds_too_large_group(const GroupSearch *search, Set members) {
    LIST_EACH (known, search->too_large)
        if (set_within(*known, members))
            return true;
    return false;
}

static const PricedGroup *price(GroupSearch *search, Set members) {
    const char *key = format_hex(search->arena, &members, sizeof members);
    PricedGroup *priced = map_get(&search->priced, key);
    if (priced)
        return priced;

    static const PricedGroup refused = {.workload = {.registers = 1, .block_threads = FUSED_BLOCK_THREADS}};
    bool is_late = set_count(members) > 1 && thread_seconds() > search->deadline_seconds;
    if (is_late || holds_too_large_group(search, members))
        return &refused;

    Arena scratch = {0};
    LaunchGroup group = launch_group_build(&scratch, search->stretch, members);
    priced = NEW(search->arena, PricedGroup);
    priced->workload = launch_group_workload(&group);
    priced->is_legal = !group.obstacle;
    priced->stores_nothing = !group.stores.count;
    if (group.is_too_large)
        LIST_PUSH(search->arena, search->too_large, members);

    const LiftedSequence *lifted = search->stretch->lifted;
    for (size_t array = 0; array < lifted->arrays.count; array++) {
        if (!group.has_spare[array])
            continue;

        double copy_us = search->gpu.launch_us +
                         memory_us(&search->gpu, 2 * (double)lifted->arrays.items[array].allocation->size_bytes);
        *(is_rewritten_outside(search->stretch, members, array) ? &priced->returning_spare_us : &priced->spare_us) +=
            copy_us;
    }

    arena_free(&scratch);
    map_put(search->arena, &search->priced, key, priced);
    return priced;
}

static double projected_us(const GroupSearch *search, Workload workload) {
    workload.slots *= search->weights.instructions;
    double time_us = project_us(&search->gpu, lathe_model, &workload);
    time_us = fmax(time_us, search->gpu.launch_us + workload.thread_slots * lone_slot_us);
    return search->forces ? 1 + time_us * 1e-6 : time_us;
}

static Set launches_of(const GroupSearch *search, Set units) {
    Set launches = {{0}};
    SET_EACH (unit, units)
        launches = set_union(launches, search->units.items[unit]);
    return launches;
}

static double cost_of_units(void *context, Set units) {
    GroupSearch *search = context;
    if (set_count(units) > MOST_GROUP_UNITS)
        return INFINITY;

    Set members = launches_of(search, units);
    const PricedGroup *priced = price(search, members);
    double spares_us = priced->spare_us + search->weights.returning_spares * priced->returning_spare_us;
    double fused_us = priced->stores_nothing
                          ? 0.01
                          : projected_us(search, priced->workload) + spares_us * (search->forces ? 1e-6 : 1);
    if (!priced->is_legal)
        fused_us = INFINITY;
    if (set_count(units) > 1)
        return fused_us;

    double original_us = 0;
    SET_EACH (launch, members)
        original_us += projected_us(search, search->originals[launch]);
    return fmin(fused_us, original_us);
}

/* Halo kernels come by the dozen, and putting them together always pays. */
static void find_units(GroupSearch *search) {
    const LiftedStretch *stretch = search->stretch;
    const LiftedLaunch *launches = stretch->lifted->launches;
    double most_elements = 0;
    for (size_t launch = stretch->first; launch < stretch->end; launch++)
        LIST_EACH (store, launches[launch].stores)
            most_elements = fmax(most_elements, (double)array_elements(&stretch->lifted->arrays.items[store->array]));

    bool follows_thin = false;
    for (size_t launch = stretch->first; launch < stretch->end; launch++) {
        bool is_thin = 4 * THIN_RATIO * box_points(&launches[launch].box) <= most_elements;
        Set *last = follows_thin && is_thin ? &search->units.items[search->units.count - 1] : NULL;
        const PricedGroup *joined = last ? price(search, set_union(*last, set_of(launch))) : NULL;

        if (joined && joined->is_legal && joined->spare_us + joined->returning_spare_us == 0)
            set_add(last, launch);
        else
            LIST_PUSH(search->arena, search->units, set_of(launch));
        follows_thin = is_thin;
    }
}

static Grouping search_once(GroupSearch *search, const Dataflow *flow) {
    Problem problem = dataflow_problem(flow, search->units, search, cost_of_units);
    problem.has_dear_costs = true;

    Partition partition = search_best(&problem, &usual_genetic_settings, NULL, NULL);
    Grouping grouping = {0};
    LIST_EACH (units, partition.groups)
        LIST_PUSH(search->arena, grouping, launches_of(search, *units));
    return grouping;
}

static bool is_listed(Groupings groupings, Grouping grouping) {
    LIST_EACH (other, groupings)
        if (other->count == grouping.count && !memcmp(other->items, grouping.items, grouping.count * sizeof(Set)))
            return true;
    return false;
}

Groupings find_groupings(Arena *arena, const LiftedStretch *stretch, bool forces) {
    GroupSearch search = {arena, stretch, gpu_of(&reference_gpu), forces,
                          .originals = NEW_ARRAY(arena, Workload, stretch->end)};
    for (size_t launch = stretch->first; launch < stretch->end; launch++)
        search.originals[launch] = original_workload(stretch->lifted, launch);

    search.deadline_seconds = thread_seconds() + most_search_seconds;
    find_units(&search);

    const Dataflow *flow = lifted_dataflow(arena, stretch->lifted, stretch->first, stretch->end);
    Groupings groupings = {0};
    for (size_t i = 0; i < (forces ? 1 : COUNT(cost_weights)); i++) {
        search.weights = cost_weights[i];
        Grouping grouping = search_once(&search, flow);
        if (!is_listed(groupings, grouping))
            LIST_PUSH(arena, groupings, grouping);
    }
    return groupings;
}
