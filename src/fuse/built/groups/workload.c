/* Counts the bytes and instructions of a group, for the cost model. */
#include <math.h>

#include "fuse/built/groups/group.h"

enum { MOST_KERNEL_TERMS = 8000, SECTOR_BYTES = 32 };

double term_slots(const Term *term) {
    switch (term->kind) {
    case TERM_INSTRUCTION:
        return term->operation->slots;
    case TERM_LOAD:
        return term->bits == 64 ? 6 : 3; /* the first-level cache delivers 128 bytes a cycle */
    case TERM_SELECT:
        return term->sort == SORT_F64 ? 2 : 1;
    case TERM_QUOTIENT:
        return 3;
    case TERM_SUM:
        return term->is_geometric ? 0.25 : term->count;
    case TERM_IS_NEGATIVE:
    case TERM_IS_ZERO:
    case TERM_AND:
    case TERM_WRAP:
    case TERM_BIT_OR:
        return 1;
    default:
        return 0;
    }
}

typedef struct {
    size_t array;
    bool is_store;
    Footprint footprint;
} CountedAccess;

typedef LIST(CountedAccess) CountedAccesses;

/* An access to elements that an earlier one has brought into the cache costs nothing more. */
static double new_bytes(const LiftedSequence *lifted, TermPool *pool, CountedAccesses *counted, CountedAccess access) {
    LIST_EACH (earlier, *counted)
        if (earlier->array == access.array && earlier->is_store == access.is_store &&
            footprints_meet(&earlier->footprint, &access.footprint))
            return 0;
    LIST_PUSH(pool->arena, *counted, access);

    const LiftedArray *array = &lifted->arrays.items[access.array];
    if (array->is_in_registers)
        return 0;

    double elements = fmin(footprint_elements(&access.footprint), box_points(&pool->box));
    double stride = access.footprint.count ? (double)access.footprint.strides[0] : 1;
    return fmin(elements * fmin(stride * array->element_bytes, SECTOR_BYTES), (double)array->allocation->size_bytes);
}

/* For one point, but `bytes` for the pool's whole box. */
static Workload count_code(const LiftedSequence *lifted, const PartCode *code, size_t *term_count) {
    Workload work = {0};
    CountedAccesses counted = {0};
    LIST_EACH (each, code->pool->terms) {
        const Term *term = *each;
        if (!code->is_used[term->id])
            continue;

        ++*term_count;
        work.slots += term_slots(term);
        if (term->kind == TERM_LOAD) {
            Footprint footprint = footprint_of(code->pool, term->operands[0]);
            work.bytes +=
                new_bytes(lifted, code->pool, &counted, (CountedAccess){(size_t)term->value, false, footprint});
            work.registers += term->bits / 32.0;
        }
    }

    LIST_EACH (store, code->stores) {
        work.slots += 4;
        work.bytes += new_bytes(lifted, code->pool, &counted,
                                (CountedAccess){store->array, true, footprint_of(code->pool, store->index)});
    }
    return work;
}

static void add_part(LaunchGroup *group, size_t part, Workload *total, size_t *term_count) {
    enum { THREAD_SETUP_SLOTS = 12, BASE_REGISTERS = 24, MOST_REGISTERS = 128 };
    Arena scratch = {0};
    const LiftedSequence *lifted = group->stretch->lifted;
    PartCode general_code = part_general_code(&scratch, group, part);
    PartCode interior_code = part_interior_code(&scratch, group, part, (ThreadRows){1});
    Workload general = count_code(lifted, &general_code, term_count),
             interior = count_code(lifted, &interior_code, term_count);
    if (general_code.is_too_large || interior_code.is_too_large)
        *term_count += MOST_KERNEL_TERMS;

    /* One thread at a boundary holds up its whole warp. */
    double points = box_points(&general_code.pool->box), inner_points = box_points(&interior_code.pool->box);
    double rows = points / (double)range_size(general_code.pool->box.axes[0]);
    double slow_points = inner_points < points ? fmin(points, points - inner_points + 2 * 32 * rows) : 0;
    const Workload *typical = 2 * inner_points >= points ? &interior : &general;

    total->points += points;
    total->bytes += typical->bytes;
    total->slots += THREAD_SETUP_SLOTS * points + interior.slots * inner_points + general.slots * slow_points;
    total->thread_slots = fmax(total->thread_slots, general.slots);
    total->registers = fmax(total->registers, fmin(BASE_REGISTERS + typical->registers / 2, MOST_REGISTERS));
    arena_free(&scratch);
}

Workload launch_group_workload(LaunchGroup *group) {
    Workload work = {.registers = 1, .block_threads = FUSED_BLOCK_THREADS};
    size_t term_count = 0;
    for (size_t part = 0; part < group->parts.count && !group->obstacle && term_count <= MOST_KERNEL_TERMS; part++)
        add_part(group, part, &work, &term_count);

    if (term_count > MOST_KERNEL_TERMS && !group->obstacle)
        launch_group_refuse_size(group);
    return work;
}

Workload original_workload(const LiftedSequence *lifted, size_t launch) {
    Arena scratch = {0};
    LiftedStretch alone = {lifted, launch, launch + 1, true};
    LaunchGroup group = launch_group_build(&scratch, &alone, set_of(launch));
    group.obstacle = NULL;

    Workload work = launch_group_workload(&group);
    arena_free(&scratch);
    return work;
}
