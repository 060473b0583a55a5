/* The part of a kernel that keeps the blocks of a launch with a tail. Each thread goes through the points that it had
 * in that launch, in the same order, so a sum is rounded as it was. It then takes the steps of the tail.
 *
 * The other members may store at points for which that launch had no thread. Those are numbered after its own, so the
 * first threads take them as one more iteration. */
#include <inttypes.h>

#include "fuse/built/code/statements.h"

/* Points, and the number that each has. */
typedef struct {
    Box box;
    AffineIndex numbers;
    int64_t last;
} PointRun;

typedef LIST(PointRun) PointRuns;

static void add_run(Arena *arena, PointRuns *runs, Box box) {
    if (!box_points(&box))
        return;

    PointRun run = {box, {runs->items[runs->count - 1].last + 1}};
    int64_t count = 1, first = run.numbers.base;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        run.numbers.strides[axis] = count;
        run.numbers.base -= count * box.axes[axis].low;
        count *= range_size(box.axes[axis]);
    }

    run.last = first + count - 1;
    LIST_PUSH(arena, *runs, run);
}

/* The anchor's own points, and then the slabs of the part's box that lie around them. */
static PointRuns number_points(Arena *arena, const LaunchGroup *group) {
    const LiftedStore *store = handing_store(group->anchor);
    PointRuns runs = {0};
    LIST_PUSH(arena, runs, (PointRun){store->box, store->affine, footprint_range(&store->footprint).high});

    Box rest = group->parts.items[0].box;
    for (int axis = BOX_AXES - 1; axis >= 0; axis--) {
        Box below = rest, above = rest;
        below.axes[axis].high = store->box.axes[axis].low - 1;
        above.axes[axis].low = store->box.axes[axis].high + 1;
        add_run(arena, &runs, below);
        add_run(arena, &runs, above);
        rest.axes[axis] = store->box.axes[axis];
    }
    return runs;
}

/* Sets the coordinates from `point`, which lies in this run or before it. */
static void write_point(KernelText *kernel, const PointRun *run, int64_t first, int depth) {
    Arena arena = {0};
    TermPool *pool = term_pool_new(&arena, (Box){{{first, run->last}}});
    const Term *number = term_coordinate(pool, 0), *coordinates[BOX_AXES];
    const Term *exists = affine_invert(pool, &run->numbers, &run->box, number, coordinates);

    StatementWriter *writer = statement_writer_new(&arena, kernel, pool);
    name_term(writer, number, "point");
    if (!term_is(exists, true)) {
        write_line(kernel, depth, "if (!(%s))", write_value(writer, exists, depth));
        write_line(kernel, depth + 1, "continue;");
    }

    for (int axis = 0; axis < MAX(kernel->group->parts.items[0].rank, 1); axis++)
        write_line(kernel, depth, "%s = %s;", axis_names[axis], write_value(writer, coordinates[axis], depth));
    arena_free(&arena);
}

static void write_head(Arena *arena, KernelText *kernel, const PartCode *interior, const PartCode *general) {
    const GroupPart *part = &kernel->group->parts.items[0];
    Box threads = threads_of(&kernel->group->anchor->tail->shape);
    int64_t stride = (int64_t)box_points(&threads);
    PointRuns runs = number_points(arena, kernel->group);
    int64_t last = runs.items[runs.count - 1].last;

    write_line(kernel, 0, "\n#pragma unroll %d", last >= 4 * stride ? kernel->style.rows : 1);
    write_line(kernel, 2,
               "for (%s point = thread_x + %" PRId64 " * (thread_y + %" PRId64 " * thread_z); point <= %" PRId64
               "; point += %" PRId64 ") {",
               last + stride > INT32_MAX ? "long long" : "int", range_size(threads.axes[0]),
               range_size(threads.axes[1]), last, stride);
    write_line(kernel, 3, "int %s;",
               strings_join(arena, (Strings){(const char **)axis_names, (size_t)MAX(part->rank, 1)}, ", "));
    LIST_EACH (run, runs) {
        write_line(kernel, 3, "%sif (point <= %" PRId64 ") {", run == runs.items ? "" : "} else ", run->last);
        write_point(kernel, run, run == runs.items ? 0 : run[-1].last + 1, 4);
    }
    write_line(kernel, 3, "}\n");

    bool is_all_interior = box_holds(&interior->pool->box, &part->box);
    if (has_interior(part, interior) && !is_all_interior) {
        write_line(kernel, 3, "if (%s) { // the interior", box_test(arena, part, &interior->pool->box));
        write_statements(kernel, interior, 4);
        write_line(kernel, 4, "continue;");
        write_line(kernel, 3, "}\n");
    }
    write_statements(kernel, is_all_interior ? interior : general, 3);
    write_line(kernel, 2, "}\n");
}

/* Tails */

typedef struct {
    Arena *arena;
    KernelText *kernel;
    const LaunchTail *tail;
    StatementWriter *values;
    bool has_loaded, has_stored; /* shared memory, since the warp last met */
} TailWriter;

static const char *term_text(TailWriter *writer, const TailStep *step, int position) {
    return write_value(writer->values, step->terms[position], 2);
}

/* Sets the sort of its array. */
static const char *element_text(TailWriter *writer, const TailStep *step, Sort *sort) {
    const char *index = term_text(writer, step, TAIL_INDEX);
    if (step->is_shared) {
        *sort = writer->tail->shared.items[step->array].sort;
        return arena_format(writer->arena, "shared%zu[%s]", step->array, index);
    }

    const LiftedArray *array = &writer->kernel->group->stretch->lifted->arrays.items[step->array];
    writer->kernel->uses_array[step->array] = true;
    *sort = array->sort;
    return arena_format(writer->arena, "%s[%s]", array->name, index);
}

static void write_guarded(TailWriter *writer, const TailStep *step, const char *statement) {
    bool is_guarded = !term_is(step->terms[TAIL_CONDITION], true);
    if (is_guarded)
        write_line(writer->kernel, 2, "if (%s)", term_text(writer, step, TAIL_CONDITION));
    write_line(writer->kernel, 2 + is_guarded, "%s", statement);
}

/* Returns the name of a new variable for a step's result. */
static const char *declare_result(TailWriter *writer, const Term *result) {
    const char *name = arena_format(writer->arena, "r%" PRId64, result->value);
    const char *type = result->sort == SORT_TRUTH ? "int" : c_type_name(result->sort, result->bits);
    write_line(writer->kernel, 2, "%s %s = 0;", type, name);
    name_term(writer->values, result, name);
    return name;
}

static const char *atomic_text(TailWriter *writer, const TailStep *step, const char *element) {
    static const char *const constraints[][2] = {
        [SORT_INTEGER] = {"r", "l"}, [SORT_F32] = {"f"}, [SORT_F64] = {"", "d"}};
    Sort sort = step->terms[TAIL_VALUE]->sort;
    bool is_wide = ends_with(step->operation, "64");
    return arena_format(writer->arena,
                        "asm volatile(\"red.%s [%%0], %%1;\" : : \"l\"(&%s), \"%s\"((%s)(%s)) : \"memory\");",
                        step->operation, element, constraints[sort][is_wide], c_type_name(sort, is_wide ? 64 : 32),
                        term_text(writer, step, TAIL_VALUE));
}

static void write_access(TailWriter *writer, const TailStep *step) {
    Arena *arena = writer->arena;
    Sort sort;
    const char *element = element_text(writer, step, &sort), *statement;
    if (step->kind == TAIL_LOAD) {
        statement = arena_format(arena, "%s = %s;", declare_result(writer, step->results[0]),
                                 bits_as(arena, element, sort, step->results[0]->sort));
    } else if (step->kind == TAIL_STORE) {
        const char *value = term_text(writer, step, TAIL_VALUE);
        statement =
            arena_format(arena, "%s = %s;", element, bits_as(arena, value, step->terms[TAIL_VALUE]->sort, sort));
    } else {
        statement = atomic_text(writer, step, element);
    }
    write_guarded(writer, step, statement);
}

static void write_shuffle(TailWriter *writer, const TailStep *step) {
    Arena *arena = writer->arena;
    Strings inputs = {0};
    for (int i = TAIL_VALUE; i <= TAIL_CLAMP; i++)
        STRINGS_ADD(arena, &inputs, arena_format(arena, "\"r\"((int)(%s))", term_text(writer, step, i)));

    const char *value = declare_result(writer, step->results[0]), *operands = strings_join(arena, inputs, ", ");
    if (!step->results[1]) {
        write_line(writer->kernel, 2, "asm volatile(\"shfl.sync.%s.b32 %%0, %%1, %%2, %%3, -1;\" : \"=r\"(%s) : %s);",
                   step->operation, value, operands);
        return;
    }

    const char *exists = declare_result(writer, step->results[1]);
    write_line(writer->kernel, 2,
               "asm volatile(\"{ .reg .pred p; shfl.sync.%s.b32 %%0|p, %%2, %%3, %%4, -1; selp.u32 %%1, 1, 0, p; }\" "
               ": \"=r\"(%s), \"=r\"(%s) : %s);",
               step->operation, value, exists, operands);
}

static void write_barrier(TailWriter *writer, const char *function) {
    write_line(writer->kernel, 2, "%s();\n", function);
    writer->has_loaded = writer->has_stored = false;
}

/* The original may rely on a warp's lanes running in step, which the compiler is not bound to keep. */
static void keep_lanes_in_step(TailWriter *writer, const TailStep *step) {
    bool loads = step->kind == TAIL_LOAD;
    if (writer->has_stored || (writer->has_loaded && !loads))
        write_barrier(writer, "__syncwarp");
    *(loads ? &writer->has_loaded : &writer->has_stored) = true;
}

static void write_step(TailWriter *writer, const TailStep *step) {
    if (step->is_shared)
        keep_lanes_in_step(writer, step);

    if (step->kind == TAIL_BARRIER)
        write_barrier(writer, "__syncthreads");
    else if (step->kind == TAIL_WARP_BARRIER)
        write_barrier(writer, "__syncwarp");
    else if (step->kind == TAIL_SHUFFLE)
        write_shuffle(writer, step);
    else
        write_access(writer, step);
}

static void write_thread(TailWriter *writer, TermPool *pool, const Term *const *coordinates) {
    const LaunchShape *shape = &writer->tail->shape;
    uint32_t blocks_before = 1, threads_before = 1;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        const char *name = arena_format(writer->arena, "thread_%s", axis_names[axis]);
        if (range_size(pool->box.axes[axis]) == 1)
            write_line(writer->kernel, 2, "const int %s = 0;", name);
        else
            write_line(writer->kernel, 2, "const int %s = blockIdx.x / %u %% %u * %u + threadIdx.x / %u %% %u;", name,
                       blocks_before, shape->grid[axis], shape->block[axis], threads_before, shape->block[axis]);

        name_term(writer->values, coordinates[axis], name);
        blocks_before *= shape->grid[axis];
        threads_before *= shape->block[axis];
    }
}

static void write_declarations(TailWriter *writer) {
    const LiftedSequence *lifted = writer->kernel->group->stretch->lifted;
    LIST_EACH (array, writer->tail->shared)
        if (array->element_bytes)
            write_line(writer->kernel, 2, "__shared__ %s shared%td[%zu];",
                       c_type_name(array->sort, 8 * array->element_bytes), array - writer->tail->shared.items,
                       MAX(array->size_bytes / array->element_bytes, 1));

    LIST_EACH (handed, writer->tail->values) {
        const char *name = lifted->arrays.items[handed->array].name;
        const char *initial = handed->initial ? write_value(writer->values, handed->initial, 2) : "0";
        write_line(writer->kernel, 2, "%s %s = %s;", type_of(writer->values, handed->term), name, initial);
        name_term(writer->values, handed->term, name);
    }
}

void write_anchored_part(KernelText *kernel, const PartCode *interior, const PartCode *general) {
    Arena arena = {0};
    const LaunchTail *tail = kernel->group->anchor->tail;
    TermPool *pool = kernel->group->stretch->lifted->pool;
    term_pool_set_box(pool, threads_of(&tail->shape));
    const Term *coordinates[] = {term_coordinate(pool, 0), term_coordinate(pool, 1), term_coordinate(pool, 2)};

    TailWriter writer = {&arena, kernel, tail, statement_writer_new(&arena, kernel, pool)};
    write_thread(&writer, pool, coordinates);
    write_declarations(&writer);
    write_head(&arena, kernel, interior, general);
    LIST_EACH (step, tail->steps)
        write_step(&writer, step);
    arena_free(&arena);
}
