/* Writes a launch as a function of a point of the grid, in which each load of a field is a neighbour's value. The
 * terms' axes are those of deep/: a grid of two dimensions has its rows along the third. */
#include <inttypes.h>
#include <stdlib.h>

#include "fuse/built/passes/passes.h"

enum { MOST_SPLITS = 8, MOST_REWRITING_STEPS = 200000 };

static const Term *element_of(TermPool *pool, const LatheField *shape) {
    const Term *in_plane = term_add_scaled(pool, term_coordinate(pool, 0), shape->row, term_coordinate(pool, 1));
    return term_add_scaled(pool, in_plane, shape->plane, term_coordinate(pool, 2));
}

static Box box_of_field(const LatheField *shape) {
    return (Box){{{0, shape->width - 1}, {0, shape->height - 1}, {0, (shape->count - 1) / shape->plane}}};
}

/* The thread that stores the point's element. Returns the condition that there is one. */
static const Term *find_thread(TermPool *pool, const LatheField *shape, const LiftedStore *store, ThreadOf *thread) {
    Box outer = pool->box, whole = box_of_field(shape);
    ThreadOf point = thread_at_point(pool, 0);
    const Term *has_element = thread_is_in_box(pool, &point, &whole);
    if (!term_assume(pool, has_element, true))
        return term_truth(pool, false);

    const Term *exists = affine_invert(pool, &store->affine, &store->box, element_of(pool, shape), thread->coordinates);
    term_end_assumption(pool, outer);
    return term_and(pool, has_element, exists);
}

/* Narrows the pool's box to where the store happens, as far as a box can say. */
static const Term *assume_stored(Rewriter *rewriter, const LatheField *shape, const LiftedStore *store,
                                 ThreadOf *thread) {
    TermPool *pool = rewriter->pool;
    Box outer = pool->box;
    const Term *exists = find_thread(pool, shape, store, thread);
    if (!term_assume(pool, exists, true))
        return term_truth(pool, false);

    const Term *condition = term_rewrite(rewriter, thread, store->condition);
    term_end_assumption(pool, outer);

    const Term *is_stored = term_and(pool, exists, condition);
    return term_assume(pool, is_stored, true) ? is_stored : term_truth(pool, false);
}

Box store_points(Arena *arena, const SteppedSequence *stepped, size_t field, const LiftedStore *store) {
    const LatheField *shape = &stepped->shapes[field];
    TermPool *pool = term_pool_new(arena, box_of_field(shape));
    Rewriter rewriter = {pool, term_keep_load, .steps_left = MOST_REWRITING_STEPS};
    assume_stored(&rewriter, shape, store, &(ThreadOf){0});
    return rewriter.steps_left < 0 ? box_of_field(shape) : pool->box;
}

/* Neighbours */

/* Whether the load is at one offset throughout the box, perhaps around the end of an axis. `distance` is its index less
 * that of the point. */
static bool find_offset(TermPool *pool, const LatheField *shape, const Term *distance, DeepOffset *offset,
                        bool *wraps) {
    IntRange range = term_range(pool, distance);
    if (range.low != range.high)
        return false;

    Box whole = box_of_field(shape);
    const int64_t strides[] = {1, shape->row, shape->plane};
    int64_t element = range.low;
    for (int axis = 0; axis < DEEP_AXES; axis++)
        element += strides[axis] * pool->box.axes[axis].low;

    for (int axis = DEEP_AXES - 1; axis >= 0; axis--) {
        IntRange points = pool->box.axes[axis];
        int64_t moved = (strides[axis] ? floor_quotient(element, strides[axis]) : 0) - points.low;
        element -= strides[axis] * (moved + points.low);
        if (!range_holds(whole.axes[axis], (IntRange){points.low + moved, points.high + moved}))
            return false;

        int64_t period = range_size(whole.axes[axis]), around = moved > 0 ? moved - period : moved + period;
        wraps[axis] = llabs(moved) > MOST_DEEP_OFFSET;
        offset->along[axis] = (int)(wraps[axis] ? around : moved);
        if (abs(offset->along[axis]) > MOST_DEEP_OFFSET)
            return false;
    }
    return true;
}

static size_t note_read(StageWriter *writer, size_t field, DeepOffset offset) {
    DeepStage *stage = writer->stage;
    size_t number = 0;
    while (number < stage->reads.count && (stage->reads.items[number].field != field ||
                                           !deep_offsets_equal(stage->reads.items[number].inside, offset)))
        number++;

    if (number == stage->reads.count)
        LIST_PUSH(writer->arena, stage->reads, (DeepRead){field, .inside = offset});
    if (writer->is_inside)
        stage->reads.items[number].happens_inside = true;
    else
        deep_offsets_add(writer->arena, &stage->reads.items[number].at_edges, offset);
    return number;
}

/* The greatest range around the middle of an axis in which the load has one offset, with the other axes at their
 * middles. */
static IntRange range_of_one_offset(TermPool *pool, const LatheField *shape, const Term *distance, int axis) {
    Box outer = pool->box, line = outer;
    for (int other = 0; other < DEEP_AXES; other++)
        line.axes[other] = range_of(outer.axes[other].low + (range_size(outer.axes[other]) - 1) / 2);

    for (int side = -1; side <= 1; side += 2) {
        int64_t *end = side < 0 ? &line.axes[axis].low : &line.axes[axis].high;
        for (int64_t step = INT64_C(1) << 31; step; step /= 2) {
            *end += side * step;
            bool fits = range_holds(outer.axes[axis], line.axes[axis]);
            if (fits)
                term_pool_set_box(pool, line);
            if (!fits || !find_offset(pool, shape, distance, &(DeepOffset){{0}}, (bool[DEEP_AXES]){0}))
                *end -= side * step;
        }
    }

    term_pool_set_box(pool, outer);
    return line.axes[axis];
}

/* A load whose index is the number of one of the stage's reads, or a selection among such; NULL if there is none. */
static const Term *as_neighbour(StageWriter *writer, TermPool *pool, const Term *load, const Term *index, int splits) {
    size_t field = (size_t)field_of_array(writer->arguments, (size_t)load->value);
    const LatheField *shape = &writer->stepped->shapes[field];
    IntRange elements = term_range(pool, index);
    if (elements.high < 0 || elements.low >= shape->count) /* so its value is not used */
        return term_constant(pool, load->sort, 0);

    DeepOffset offset;
    bool wraps[DEEP_AXES];
    const Term *distance = term_add_scaled(pool, index, -1, element_of(pool, shape));
    if (find_offset(pool, shape, distance, &offset, wraps)) {
        for (int axis = 0; axis < DEEP_AXES; axis++)
            writer->stepped->step.wraps[axis] |= wraps[axis];
        return term_load_like(pool, load, term_integer(pool, (int64_t)note_read(writer, field, offset)));
    }

    Box outer = pool->box;
    for (int axis = 0; splits < MOST_SPLITS && axis < DEEP_AXES; axis++) {
        IntRange same = range_of_one_offset(pool, shape, distance, axis), all = outer.axes[axis];
        if (range_holds(same, all))
            continue;

        int64_t cut = same.low > all.low ? same.low : same.high + 1;
        const Term *sides[2];
        for (int side = 0; side < 2; side++) {
            Box half = outer;
            half.axes[axis] = side ? (IntRange){cut, all.high} : (IntRange){all.low, cut - 1};
            term_pool_set_box(pool, half);
            sides[side] = as_neighbour(writer, pool, load, index, splits + 1);
            term_pool_set_box(pool, outer);
            if (!sides[side])
                return NULL;
        }
        return term_select(pool, term_is_negative(pool, term_plus(pool, term_coordinate(pool, axis), -cut)), sides[0],
                           sides[1]);
    }
    return NULL;
}

static const Term *on_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index) {
    StageWriter *writer = rewriter->context;
    if (field_of_array(writer->arguments, (size_t)load->value) < 0)
        return term_keep_load(rewriter, launch, load, index);

    const Term *neighbour = index->is_geometric ? as_neighbour(writer, rewriter->pool, load, index, 0) : NULL;
    if (neighbour)
        return neighbour;
    writer->unplaced_array = (int)load->value;
    return term_constant(rewriter->pool, load->sort, 0);
}

/* Statements */

static size_t number_among(Arena *arena, Indices *known, size_t wanted) {
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i] == wanted)
            return i;
    LIST_PUSH(arena, *known, wanted);
    return known->count - 1;
}

/* Names each input as it is in any step, and counts the work. */
static void name_inputs(StageWriter *writer, StatementWriter *statements, const Term *term, bool *is_seen) {
    Arena *arena = writer->arena;
    const DeepStep *step = &writer->stepped->step;
    if (is_seen[term->id])
        return;
    is_seen[term->id] = true;

    if (term->kind == TERM_LOAD && field_of_array(writer->arguments, (size_t)term->value) >= 0) {
        const DeepRead *read = &writer->stage->reads.items[term->operands[0]->value];
        const char *value = arena_format(arena, "%s.value", deep_element_text(arena, step, read->field, read->inside));
        name_term(statements, term,
                  bits_as(arena, value, writer->stepped->lifted->arrays.items[term->value].sort, term->sort));
        return;
    }

    if (term->kind == TERM_SCALAR)
        name_term(statements, term,
                  arena_format(arena, "d.s%zu", number_among(arena, &writer->arguments->scalars, (size_t)term->value)));
    if (term->kind == TERM_LOAD) {
        number_among(arena, &writer->arguments->tables, (size_t)term->value);
        writer->stage->reads_memory = true;
    }

    *(writer->is_inside ? &writer->stage->slots : &writer->stage->edge_slots) += term_slots(term);
    for (unsigned i = 0; i < term->count; i++)
        name_inputs(writer, statements, term->operands[i], is_seen);
}

static void note_write(StageWriter *writer, size_t field, const Term *condition) {
    DeepWrite *found = NULL;
    LIST_EACH (write, writer->stage->writes)
        if (write->field == field)
            found = write;
    if (!found) {
        LIST_PUSH(writer->arena, writer->stage->writes, (DeepWrite){field});
        found = &writer->stage->writes.items[writer->stage->writes.count - 1];
    }

    found->happens_inside |= writer->is_inside;
    found->always_happens_inside |= writer->is_inside && term_is(condition, true);
}

static PointStore rewrite_store(StageWriter *writer, TermPool *pool, const LiftedStore *store) {
    size_t field = (size_t)field_of_array(writer->arguments, store->array);
    Box outer = pool->box;
    Rewriter rewriter = {pool, on_load, writer, MOST_REWRITING_STEPS};
    ThreadOf thread = {0};
    PointStore rewritten = {store->array,
                            .condition = assume_stored(&rewriter, &writer->stepped->shapes[field], store, &thread)};
    if (!term_is(rewritten.condition, false)) {
        rewritten.value = term_rewrite(&rewriter, &thread, store->value);
        note_write(writer, field, rewritten.condition);
    }

    if (rewriter.steps_left < 0)
        writer->unplaced_array = (int)store->array;
    term_end_assumption(pool, outer);
    return rewritten;
}

void write_stage_body(StageWriter *writer, size_t launch, Box box) {
    Arena *arena = writer->arena;
    const LiftedSequence *lifted = writer->stepped->lifted;
    TermPool *pool = term_pool_new(arena, box);
    LIST(PointStore) stores = {0};
    LIST_EACH (store, lifted->launches[launch].stores) {
        PointStore rewritten = rewrite_store(writer, pool, store);
        if (rewritten.value)
            LIST_PUSH(arena, stores, rewritten);
    }

    /* All loads see the fields as they were before the launch. */
    StatementWriter *statements = statement_writer_new(arena, writer->kernel, pool);
    bool *is_seen = NEW_ARRAY(arena, bool, pool->terms.count + 1);
    for (size_t i = 0; i < stores.count; i++) {
        const PointStore *store = &stores.items[i];
        name_inputs(writer, statements, store->condition, is_seen);
        name_inputs(writer, statements, store->value, is_seen);

        const char *condition = write_value(statements, store->condition, 2),
                   *value = write_value(statements, store->value, 2);
        write_line(writer->kernel, 2, "const bool stores%zu = %s;", i, condition);
        write_line(writer->kernel, 2, "const auto value%zu = %s;", i,
                   bits_as(arena, value, store->value->sort, lifted->arrays.items[store->array].sort));
    }

    for (size_t i = 0; i < stores.count; i++) {
        int field = field_of_array(writer->arguments, stores.items[i].array);
        write_line(writer->kernel, 2, "if (stores%zu)", i);
        write_line(writer->kernel, 3, "p.%s.set(value%zu);", writer->stepped->step.fields.items[field].name, i);
    }
}
