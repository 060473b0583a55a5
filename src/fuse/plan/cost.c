/* Counts a group's bytes and instructions, for the projection. Nothing here bears on what is safe. */
#include <math.h>
#include <stdlib.h>

#include "fuse/plan/group.h"
#include "fuse/region/flow.h"

/* Issue slots. A load costs more because L1 serves one warp a cycle, while four warps can issue. */
enum {
    THREAD_SLOTS = 30,
    LOAD_SLOTS = 5,
    TILE_LOAD_SLOTS = 4,
    STORE_SLOTS = 6,
    GUARD_SLOTS = 10,
    INDEX_SLOTS = 40,
    SECTOR_BYTES = 32
};

static const double least_gain = 1.03;     /* a new kernel must be projected this much faster to be worth having */
static const double tile_slowdown = 1.5;   /* a block loads nothing while it waits at a barrier */
static const double unkept_wish_us = 1e12; /* the penalty for separating units that the user wants together */

typedef struct Traffic {
    double read_bytes, written_bytes;
} Traffic;

static Traffic *traffic_of(const Pricer *pricer, size_t unit, const Array *array) {
    return &pricer->traffic[unit * pricer->region->arrays.count + array->number];
}

static double access_bytes(FusionRegion *region, const FusionUnit *unit, const ArrayAccess *access) {
    const Poly *index = access->happens_inside && access->inside_index ? access->inside_index : access->index;
    double size = (double)MAX(access->array->element->size_bytes, 1), elements = 1;
    Polys axes = {0};
    if (!poly_axes(&region->algebra, index, &axes)) {
        bool is_gathered = access->is_in_loop && !access->array->has_cells;
        return unit->points * size * (is_gathered ? access->repeats : 1);
    }

    bool is_contiguous = false;
    LIST_EACH (axis, axes) {
        const Poly *first = bound_find(access->box, *axis, AT_LEAST), *end = bound_find(access->box, *axis, BELOW),
                   *rest;
        double count = first && end ? fmax(1, end->estimate - first->estimate) : access->repeats;
        const Poly *stride = poly_coefficient(&region->algebra, index, *axis, &rest);
        is_contiguous |= count > 1 && stride && fabs(stride->estimate) * size < SECTOR_BYTES;
        elements *= count;
    }

    return fmin(elements, unit->points * access->repeats) * (is_contiguous ? size : SECTOR_BYTES);
}

/* Accesses whose indexes differ by less than their reach overlap; those further apart are to other fields. */
static void count_traffic(Pricer *pricer, FusionRegion *region, const FusionUnit *unit) {
    ArrayAccesses accesses = unit->summary.accesses;
    LIST_EACH (each, accesses) {
        const ArrayAccess *access = *each;
        double bytes = access_bytes(region, unit, access) * unit->launch->scale;

        bool is_new_field = true;
        for (ArrayAccess **other = accesses.items; other < each; other++) {
            const Poly *gap = poly_subtract(&region->algebra, (*other)->index, access->index);
            if ((*other)->array == access->array && (*other)->is_store == access->is_store)
                is_new_field &= poly_is_uniform(gap) && fabs(gap->estimate) >= 0.9 * unit->points * access->repeats;
        }

        Traffic *traffic = traffic_of(pricer, unit->number, access->array);
        double *total = access->is_store ? &traffic->written_bytes : &traffic->read_bytes;
        *total = is_new_field ? *total + bytes : fmax(*total, bytes);
    }
}

static double unit_points(const FusionUnit *unit) {
    return unit->points * unit->launch->scale;
}

static double plane_count(const Offsets *offsets) {
    uint64_t planes = 0;
    for (size_t i = 0; i < offsets->count; i++)
        planes |= UINT64_C(1) << (offsets->items[i] >> 16 & 63);
    return fmax(1, __builtin_popcountll(planes));
}

static double words(const Array *array) {
    return fmax(1, (double)array->element->size_bytes / 4);
}

static Workload launch_workload(const Pricer *pricer, const RegionLaunch *launch) {
    const FusionRegion *region = pricer->region;
    Workload workload = {.registers = launch->registers ? launch->registers : 32, .block_threads = 1};

    double threads = launch->scale;
    for (int axis = 0; axis < AXES; axis++) {
        workload.block_threads *= fmax(1, launch->block[axis]->estimate);
        threads *= fmax(1, launch->block[axis]->estimate * launch->grid[axis]->estimate);
    }

    if (launch->event->node->kind == NODE_LAUNCH)
        workload.block_threads = fmin(fmax(workload.block_threads, 32), 1024);
    else
        workload.block_threads = BLOCK_THREADS;

    LIST_EACH (array, region->arrays) {
        Traffic most = {0};
        Offsets read = {.count = 0}, own = {{OFFSET_ZERO}, 1};
        SET_EACH (number, set_common(launch->units, set_union((*array)->readers, (*array)->writers))) {
            const FusionUnit *unit = region->units.items[number];
            most.read_bytes = fmax(most.read_bytes, traffic_of(pricer, number, *array)->read_bytes);
            most.written_bytes = fmax(most.written_bytes, traffic_of(pricer, number, *array)->written_bytes);
            LIST_EACH (access, unit->summary.accesses) {
                if ((*access)->array != *array)
                    continue;

                /* Loads of one neighbour are merged. */
                size_t known = read.count;
                bool is_near_load = !(*access)->is_store && (*access)->is_near_inside;
                if (is_near_load)
                    offsets_add(&read, &own, (*access)->inside_offset);
                if (!is_near_load || read.count > known)
                    workload.slots += unit_points(unit) * (*access)->repeats * words(*array) * LOAD_SLOTS;
            }
        }

        workload.bytes += most.read_bytes + most.written_bytes;
        workload.cache_bytes += most.read_bytes * plane_count(&read) + most.written_bytes;
    }

    SET_EACH (number, launch->units) {
        const FusionUnit *unit = region->units.items[number];
        workload.slots += unit_points(unit) * unit->summary.operations;
        workload.flops += unit_points(unit) * unit->summary.flops;
        workload.points = fmax(workload.points, unit_points(unit));
        workload.shared_bytes = (double)unit->summary.shared_bytes;
    }

    workload.slots += fmin(threads, 64 * workload.points + 1e6 * 64) * THREAD_SLOTS;
    return workload;
}

Pricer pricer_new(Arena *arena, const FusionRegion *region, const Gpu *gpu, CostModel *model) {
    Pricer pricer = {region,
                     gpu,
                     model,
                     NEW_ARRAY(arena, Traffic, region->units.count * region->arrays.count + 1),
                     NEW_ARRAY(arena, Workload, region->launches.count),
                     NEW_ARRAY(arena, double, region->launches.count)};

    LIST_EACH (unit, region->units)
        count_traffic(&pricer, (FusionRegion *)region, *unit);

    for (size_t i = 0; i < region->launches.count; i++) {
        pricer.launch_workloads[i] = launch_workload(&pricer, region->launches.items[i]);
        pricer.launch_us[i] = project_us(gpu, model, &pricer.launch_workloads[i]);
    }
    return pricer;
}

typedef struct {
    double points;     /* that are launched */
    double edge_share; /* of those, that are not inside */
    double rows;       /* that share neighbours in one thread */
} GroupExtent;

/* How many points along the thread axis at `position` are in warps that touch a boundary. */
static int edge_points(const FusedGroup *group, int position, int margin) {
    if (position == 0)
        return 64;
    return margin + (position == 1 ? 2 * group->style.rows : 2);
}

static GroupExtent group_extent(const FusedGroup *group) {
    GroupExtent extent = {.rows = group->free_axes > 1 ? group->style.rows : 1};
    double inside_share = 1, box = 1, scale = 0;
    for (int position = 0; position < group->free_axes; position++) {
        int axis = group->axes[position], margin = 0;
        double first = INFINITY, end = 0;
        SET_EACH (number, group->units) {
            const FusionUnit *unit = group->region->units.items[number];
            first = fmin(first, unit->first[axis]->estimate);
            end = fmax(end, unit->end[axis]->estimate);
            scale = fmax(scale, unit->launch->scale);
            margin = MAX(margin, group->reaches[number]->inside.high[axis] - group->reaches[number]->inside.low[axis]);
        }

        box *= fmax(1, end - first);
        inside_share *= fmax(0, 1 - edge_points(group, position, margin) / fmax(1, end - first));
    }

    extent.points = box * (scale > 0 ? scale : 1);
    extent.edge_share = group->anchor ? 1 : 1 - inside_share;
    return extent;
}

/* The share of the region's runs that store the array. */
static double stored_share(const FusionRegion *region, const Treatment *treatment) {
    if (treatment->storing == STORED_IN_LAST_STEP)
        return 1 / region->loop->trips;
    return treatment->storing == STORED_ALWAYS;
}

/* Returns how many words a thread loads from the array. */
static double count_array(const Pricer *pricer, FusedGroup *group, const Array *array, GroupExtent extent) {
    const Treatment *treatment = &group->treatments[array->number];
    Workload *workload = &group->workload;
    Set users = set_common(group->units, set_union(array->readers, array->writers));
    Offsets fetched = {.count = 0};
    double read = 0, written = 0, other_loads = 0, points = 0;

    SET_EACH (number, users) {
        const FusionUnit *unit = pricer->region->units.items[number];
        const Reach *reach = group->reaches[number];
        const Traffic *traffic = traffic_of(pricer, number, array);
        bool is_on_chip = written >= traffic->read_bytes;
        if (treatment->keeping == KEPT_IN_CELLS)
            is_on_chip = is_written_inside(group, array, number);
        written = fmax(written, traffic->written_bytes);
        if (!is_on_chip)
            read = fmax(read, traffic->read_bytes);
        points = fmax(points, unit_points(unit));

        Offsets seen = {.count = 0}, own = {{OFFSET_ZERO}, 1};
        LIST_EACH (each, unit->summary.accesses) {
            const ArrayAccess *load = *each;
            Version *version;
            if (load->array != array || load->is_store || (unit->is_busy_inside && !load->happens_inside))
                continue;

            ReadKind kind = read_kind(group, unit, load, &version);
            double share = unit_points(unit) / extent.points, evaluations = (double)reach->needed.count + reach->extra;
            size_t known = seen.count;

            if (!load->is_near_inside) {
                other_loads += share * evaluations * load->repeats *
                               (kind == READ_VERSION && array->rank > 1 ? INDEX_SLOTS / LOAD_SLOTS : 1);
                continue;
            }

            offsets_add(&seen, &own, load->inside_offset);
            if (kind == READ_VERSION && version->is_tiled)
                other_loads += (double)(seen.count - known) * evaluations * TILE_LOAD_SLOTS / LOAD_SLOTS;

            if (is_on_chip && treatment->keeping == KEPT_IN_CELLS)
                continue;
            offsets_add(&fetched, &reach->needed, load->inside_offset);
            other_loads += (double)(seen.count - known) * reach->extra;
        }
    }
    double stores = stored_share(pricer->region, treatment);

    if (treatment->has_spare) {
        written = fmax(written,
                       extent.points * (double)array->element->size_bytes * (array->rank >= (size_t)group->free_axes));
        if (!is_written_inside(group, array, SET_CAPACITY))
            read = fmax(read, written);
        if (array->spare == SPARE_COPY)
            written *= 3;
    }

    workload->bytes += read + stores * written;
    workload->cache_bytes += read * plane_count(&fetched) + stores * written;

    double loads = ((double)fetched.count + other_loads) / extent.rows * words(array);
    workload->slots += extent.points * loads * LOAD_SLOTS + stores * written / 4 * STORE_SLOTS;
    workload->shared_arrays += set_count(users) > 1;
    return (double)fetched.count * words(array) + (stores > 0 ? extent.rows * words(array) : 0);
}

static void count_group(const Pricer *pricer, FusedGroup *group) {
    const FusionRegion *region = pricer->region;
    Workload *workload = &group->workload;
    GroupExtent extent = group_extent(group);
    *workload = (Workload){
        .points = extent.points, .shared_bytes = (double)group->shared_bytes, .block_threads = BLOCK_THREADS};

    double live_words = 0, edge_slots = 0;
    LIST_EACH (array, region->arrays)
        if (set_meets(group->units, set_union((*array)->readers, (*array)->writers)))
            live_words += count_array(pricer, group, *array, extent);

    SET_EACH (number, group->units) {
        const FusionUnit *unit = region->units.items[number];
        const Reach *reach = group->reaches[number];
        double evaluations = ((double)reach->needed.count + reach->extra) / extent.rows,
               share = fmin(1, unit_points(unit) / extent.points);
        workload->slots += unit_points(unit) * evaluations *
                           (unit->is_busy_inside ? unit->summary.inside_operations : unit->summary.operations);
        workload->flops += unit_points(unit) * evaluations * unit->summary.flops;
        /* At an edge nothing is merged, and a warp runs all that any of its threads does. */
        edge_slots +=
            reach->copies *
            (GUARD_SLOTS + (unit->is_busy_inside ? share : 0.5) *
                               (unit->summary.operations + LOAD_SLOTS * (double)unit->summary.accesses.count));

        workload->halo_points = fmax(workload->halo_points, 32 * (reach->inside.high[1] - reach->inside.low[1]) +
                                                                8 * (reach->inside.high[0] - reach->inside.low[0]));
    }

    workload->slots = workload->slots * (1 - extent.edge_share) +
                      extent.points * (extent.edge_share * edge_slots + (double)THREAD_SLOTS / group->style.rows);
    workload->registers = 24 + 0.6 * live_words;
}

static void price(const Pricer *pricer, FusedGroup *group) {
    const FusionRegion *region = pricer->region;
    count_group(pricer, group);

    double measured = 0, projected = 0;
    SET_EACH (number, group->units) {
        const RegionLaunch *launch = region->units.items[number]->launch;
        double share = 1 / (double)set_count(launch->units);
        group->workload.unfused_us += share * (pricer->launch_us[launch->number] - pricer->gpu->launch_us);
        group->workload.unfused_bytes += share * pricer->launch_workloads[launch->number].bytes;
        projected += share * pricer->launch_us[launch->number];
        measured += share * (launch->measured_us > 0 ? launch->measured_us : pricer->launch_us[launch->number]);
    }

    /* Where the members' projections are off, the group's is probably off as much. */
    group->time_us = project_us(pricer->gpu, pricer->model, &group->workload) * measured / projected * least_gain;
    if (group->shared_bytes)
        group->time_us *= tile_slowdown;
}

/* More rows help only if fewer did, and tiles only where recomputation takes far longer than the bytes do.
 * `best` is the fastest legal group so far, or NULL. */
static bool may_help(const Pricer *pricer, const FusedGroup *best, Style style, bool has_neighbours) {
    if (!style.uses_tiles)
        return best && 2 * best->style.rows == style.rows;
    if (!has_neighbours)
        return false;
    return !best || best->time_us > 2 * tile_slowdown * memory_us(pricer->gpu, best->workload.bytes);
}

bool group_price(Arena *arena, const Pricer *pricer, Set units, const Style *style, FusedGroup *group) {
    static const Style styles[] = {{false, 1}, {false, 2}, {false, 4}, {true, 2}, {true, 4}};
    bool found = false, has_neighbours = false;
    for (size_t i = 0; i < (style ? 1 : COUNT(styles)); i++) {
        if (i && !may_help(pricer, found ? group : NULL, styles[i], has_neighbours))
            continue;

        FusedGroup candidate;

        bool is_legal = group_build(arena, pricer->region, units, style ? *style : styles[i], &candidate);
        if (is_legal && candidate.original) {
            const RegionLaunch *launch = candidate.original;
            candidate.workload = pricer->launch_workloads[launch->number];
            candidate.time_us = launch->measured_us > 0 ? launch->measured_us : pricer->launch_us[launch->number];
        } else if (is_legal) {
            price(pricer, &candidate);
        }

        if (!i || (is_legal && (!found || candidate.time_us < group->time_us)))
            *group = candidate;
        found |= is_legal;

        if (candidate.original || candidate.anchor || (!is_legal && candidate.refusal.verdict != VERDICT_NOT_FASTER))
            break;
        LIST_EACH (version, candidate.versions)
            has_neighbours |= (*version)->has_neighbour_reads;
    }
    return found;
}

/* Splitting a kernel must gain more than the projection's noise. */
static const double fission_margin = 1.05;

static double cost_of(void *context, Set units) {
    const Pricer *pricer = context;
    Arena arena = {0};
    FusedGroup group;
    double cost = group_price(&arena, pricer, units, NULL, &group) ? group.time_us : INFINITY;

    if (!has_whole_launches(&group))
        cost *= fission_margin;

    SET_EACH (number, units)
        if (!set_within(pricer->region->units.items[number]->together, units))
            cost += unkept_wish_us / (double)set_count(units);
    arena_free(&arena);
    return cost;
}

Problem region_problem(Arena *arena, Pricer *pricer) {
    const FusionRegion *region = pricer->region;
    const Dataflow *flow = region_dataflow(arena, region);
    UnitSets singles = {0};
    SET_EACH (unit, flow->units)
        LIST_PUSH(arena, singles, set_of(unit));

    Problem problem = dataflow_problem(flow, singles, pricer, cost_of);
    SET_EACH (number, flow->units) {
        const FusionUnit *unit = region->units.items[number];
        Set kin = set_without(set_common(set_union(unit->launch->units, unit->together), flow->units), set_of(number));
        problem.home[number] = unit->launch->units;
        problem.related[number] = set_union(problem.related[number], kin);
    }
    return problem;
}
