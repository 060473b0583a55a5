/* Sets up the lifter for some threads of one launch. */
#include "fuse/built/lift/lifter.h"

Box threads_of(const LaunchShape *shape) {
    Box threads = {0};
    for (int axis = 0; axis < GRID_AXES; axis++)
        threads.axes[axis].high = (int64_t)shape->grid[axis] * shape->block[axis] - 1;
    return threads;
}

static bool approximates(const PtxFunction *function) {
    LIST_EACH (instruction, function->instructions)
        if (instruction->opcode->types[0] == PTX_F32 &&
            (ptx_has(instruction, "approx") || ptx_has(instruction, "full")))
            return true;
    return false;
}

static bool works_together(const PtxFunction *function) {
    LIST_EACH (instruction, function->instructions) {
        bool is_atomic = ptx_is(instruction, "atom") || ptx_is(instruction, "red");
        if (is_atomic || ptx_is(instruction, "shfl") || instruction->opcode->space == PTX_SHARED)
            return true;

        const PtxOperand *callee = ptx_operand(instruction, ptx_has_destination(instruction));
        if (ptx_is(instruction, "call") && callee->kind == PTX_FUNCTION && callee->function->is_defined)
            return true;
    }
    return false;
}

static void name_threads(Lifter *lifter) {
    TermPool *pool = lifter->pool;
    term_pool_set_box(pool, lifter->grid);
    for (int axis = 0; axis < GRID_AXES; axis++) {
        IntRange range = lifter->grid.axes[axis];
        lifter->thread[axis] = range_size(range) > 1 ? term_coordinate(pool, axis) : term_integer(pool, range.low);
        lifter->block_number[axis] = term_quotient(pool, lifter->thread[axis], lifter->shape.block[axis]);
        lifter->place_in_block[axis] = term_remainder(pool, lifter->thread[axis], lifter->shape.block[axis]);
    }
}

void lift_threads(LiftedSequence *lifted, size_t number, const LiftRequest *request, LiftedLaunch *launch) {
    const RecordedLaunch *recorded = &lifted->sequence->launches[number];
    const PtxFunction *function = recorded->kernel->function;
    *launch = (LiftedLaunch){.box = request->threads};
    if (request->keeps_tail) {
        launch->tail = NEW(request->pool->arena, LaunchTail);
        launch->tail->shape = request->shape;
    }

    Arena scratch = {0};
    Lifter lifter = {&scratch,
                     lifted,
                     request->pool,
                     number,
                     recorded,
                     launch,
                     request->may_read_tables,
                     request->is_sample,
                     approximates(function),
                     request->shape,
                     request->threads};

    lifter.works_together = works_together(function);

    /* Among just two blocks, a block's number would be a test of the coordinate, in which tiles cannot be seen. */
    for (int axis = 0; axis < GRID_AXES && !request->is_sample; axis++)
        if (request->shape.grid[axis] == 2 && lifter.works_together)
            lifter.grid.axes[axis].high += request->shape.block[axis];

    name_threads(&lifter);
    lift_kernel(&lifter);
    launch->uses_tiles = lifter.tiles.stores.count > 0;
    if (launch->tail && !launch->obstacle)
        finish_tail(&lifter);
    if (!launch->obstacle)
        refuse_used_overruns(&lifter);
    arena_free(&scratch);
}
