/* Finds the steps of a sequence, the shape of its grid, and the roles that its arrays take in turn. Each step is
 * written out with the roles' names, and the steps are equal if their texts are. */
#include <string.h>

#include "fuse/built/passes/passes.h"
#include "fuse/deep/support/layout.h"

enum { MOST_STEP_LAUNCHES = 12, LEAST_WIDTH = 2 * MOST_DEEP_OFFSET + 1, MOST_ELEMENTS = 1 << 30 };

int field_of_array(const StepArguments *arguments, size_t array) {
    for (size_t field = 0; field < arguments->fields.count; field++)
        if (arguments->fields.items[field] == array)
            return (int)field;
    return -1;
}

/* Steps and roles */

static bool repeats_every(const LaunchSequence *sequence, size_t period) {
    for (size_t i = period; i < sequence->count; i++) {
        const RecordedLaunch *a = &sequence->launches[i - period], *b = &sequence->launches[i];
        if (a->kernel != b->kernel || a->pointers.count != b->pointers.count ||
            memcmp(a->shape.grid, b->shape.grid, sizeof a->shape.grid) != 0)
            return false;
    }
    return sequence->count % period == 0;
}

static size_t array_of(const LiftedSequence *lifted, const RecordedAllocation *allocation) {
    size_t array = 0;
    while (array < lifted->arrays.count && lifted->arrays.items[array].allocation != allocation)
        array++;
    return array;
}

/* The array that a step is given where the first step is given `array`. */
static size_t array_in_step(const SteppedSequence *stepped, size_t array, size_t step) {
    const LiftedSequence *lifted = stepped->lifted;
    for (size_t i = 0; i < stepped->step_launches; i++) {
        const RecordedLaunch *first = &lifted->sequence->launches[i], *later = first + step * stepped->step_launches;
        for (size_t at = 0; at < first->pointers.count; at++)
            if (first->pointers.items[at].allocation == lifted->arrays.items[array].allocation)
                return array_of(lifted, later->pointers.items[at].allocation);
    }
    return array;
}

static bool is_used_by_first_step(const SteppedSequence *stepped, size_t array) {
    for (size_t i = 0; i < stepped->step_launches; i++)
        if (launch_uses_array(&stepped->lifted->launches[i], array))
            return true;
    return false;
}

static bool has_rotation(const SteppedSequence *stepped) {
    const StepArguments *steps = stepped->steps.items;
    for (size_t number = 1; number < stepped->steps.count; number++)
        for (size_t field = 0; field < stepped->step.fields.count; field++) {
            size_t next = stepped->step.fields.items[field].next_role;
            if (next >= stepped->step.fields.count ||
                steps[number].fields.items[next] != steps[number - 1].fields.items[field])
                return false;
        }
    return true;
}

static const char *find_roles(Arena *arena, SteppedSequence *stepped, const bool *is_table) {
    const LiftedSequence *lifted = stepped->lifted;
    for (size_t number = 0; number < lifted->sequence->count / stepped->step_launches; number++) {
        StepArguments arguments = {0};
        for (size_t array = 0; array < lifted->arrays.count; array++)
            if (!is_table[array] && is_used_by_first_step(stepped, array))
                LIST_PUSH(arena, arguments.fields, array_in_step(stepped, array, number));
        LIST_PUSH(arena, stepped->steps, arguments);
    }

    const StepArguments *first = &stepped->steps.items[0];
    if (first->fields.count > MOST_DEEP_FIELDS)
        return "it has too many arrays";
    for (size_t array = 0; array < lifted->arrays.count; array++)
        if (lifted->arrays.items[array].is_written && field_of_array(first, array) < 0)
            return "its arrays do not take turns in a fixed order";

    LIST_EACH (number, first->fields) {
        const LiftedArray *array = &lifted->arrays.items[*number];
        LIST_PUSH(arena, stepped->step.fields,
                  (DeepField){arena_format(arena, "f%zu", stepped->step.fields.count),
                              c_type_name(array->sort, 8 * array->element_bytes), (int)array->element_bytes,
                              (size_t)field_of_array(first + 1, *number)});
    }
    return has_rotation(stepped) ? NULL : "its arrays do not take turns in a fixed order";
}

/* The grid */

typedef struct {
    int64_t row, plane; /* strides; `plane` is 0 in two dimensions */
    double points;
} GridStrides;

static void add_stride(GridStrides *strides, int64_t stride) {
    if (stride < LEAST_WIDTH || stride == strides->row || stride == strides->plane)
        return;
    if (!strides->row || stride < strides->row) {
        strides->plane = strides->row;
        strides->row = stride;
    } else if (!strides->plane) {
        strides->plane = stride;
    }
}

/* Of the largest store to the array, or with NO_ARRAY to any. */
static GridStrides stored_strides(const SteppedSequence *stepped, int array) {
    GridStrides best = {0};
    for (size_t i = 0; i < stepped->lifted->sequence->count; i++)
        LIST_EACH (store, stepped->lifted->launches[i].stores) {
            GridStrides strides = {.points = box_points(&store->box)};
            bool spans_rows = false;
            for (int axis = 0; axis < BOX_AXES; axis++)
                if (range_size(store->box.axes[axis]) > 1) {
                    add_stride(&strides, store->affine.strides[axis]);
                    spans_rows |= store->affine.strides[axis] == 1;
                }

            bool is_wanted = array == NO_ARRAY || store->array == (size_t)array;
            if (is_wanted && spans_rows && strides.row && strides.points > best.points)
                best = strides;
        }
    return best;
}

/* A kernel with a flat index divides it into rows, and perhaps those into planes. */
static GridStrides divided_strides(const LiftedSequence *lifted) {
    GridStrides strides = {0};
    LIST_EACH (term, lifted->pool->terms) {
        if ((*term)->kind != TERM_QUOTIENT || !(*term)->is_geometric)
            continue;

        const Term *dividend = (*term)->operands[0];
        add_stride(&strides, (*term)->value * (dividend->kind == TERM_QUOTIENT ? dividend->value : 1));
    }
    return strides;
}

/* Returns the array that has no such shape, or NO_ARRAY. */
static int find_shapes(SteppedSequence *stepped) {
    GridStrides usual = stored_strides(stepped, NO_ARRAY);
    if (!usual.row)
        usual = divided_strides(stepped->lifted);
    stepped->step.rank = usual.plane ? 3 : 2;

    const Indices *arrays = &stepped->steps.items[0].fields;
    for (size_t field = 0; field < arrays->count; field++) {
        const LiftedArray *array = &stepped->lifted->arrays.items[arrays->items[field]];
        GridStrides own = stored_strides(stepped, (int)arrays->items[field]);
        if (!own.row || !own.plane != !usual.plane)
            own = usual;

        int64_t count = array_elements(array), plane = own.plane ? own.plane : own.row;
        bool is_whole = array->allocation->size_bytes % array->element_bytes == 0 && count <= MOST_ELEMENTS;
        if (!own.row || plane % own.row || count < 2 * plane || !is_whole)
            return (int)arrays->items[field];
        stepped->shapes[field] = (LatheField){
            .width = (int)own.row, (int)(plane / own.row), own.plane ? (int)own.row : 0, (int)plane, (int)count};
    }
    return NO_ARRAY;
}

static LatheBounds bounds_of(const Box *box) {
    LatheBounds bounds;
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        bounds.first[axis] = (int)box->axes[axis].low;
        bounds.end[axis] = (int)box->axes[axis].high + 1;
    }
    return bounds;
}

static Box box_of(const LatheBounds *bounds) {
    Box box = {0};
    for (int axis = 0; axis < DEEP_AXES; axis++)
        box.axes[axis] = (IntRange){bounds->first[axis], bounds->end[axis] - 1};
    return box;
}

/* A pass fills its second buffers whole, so the domain holds every element of every field that changes. */
static void find_domain(SteppedSequence *stepped) {
    LatheBounds *domain = &stepped->bounds.domain, *inside = &stepped->bounds.inside;
    *inside = (LatheBounds){{0, 0, 0}, {INT32_MAX, INT32_MAX, INT32_MAX}};
    for (size_t field = 0; field < stepped->step.fields.count; field++) {
        const LatheField *shape = &stepped->shapes[field];
        const int whole[] = {shape->width, shape->height, shape->count / shape->plane};
        for (int axis = 0; axis < DEEP_AXES; axis++) {
            domain->end[axis] = MAX(domain->end[axis], whole[axis] + (axis == 2 && shape->count % shape->plane));
            lathe_clip(inside, axis, 0, whole[axis]);
        }
    }
}

/* Keeps the inside clear of a store's end that lies near an end of the domain, or of a thin store that does. */
static void keep_inside_clear(LatheTiling *bounds, const Box *stored) {
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        const int64_t ends[] = {stored->axes[axis].low, stored->axes[axis].high + 1};
        for (size_t i = 0; i < COUNT(ends) && bounds->domain.end[axis] > 1; i++)
            if (ends[i] <= MOST_DEEP_OFFSET)
                lathe_clip(&bounds->inside, axis, ends[i], INT32_MAX);
            else if (ends[i] >= bounds->domain.end[axis] - MOST_DEEP_OFFSET)
                lathe_clip(&bounds->inside, axis, 0, ends[i]);
    }
}

static void find_boxes(Arena *arena, SteppedSequence *stepped) {
    for (size_t launch = 0; launch < stepped->step_launches; launch++) {
        Box hull = {0};
        LIST_EACH (store, stepped->lifted->launches[launch].stores) {
            Box points =
                store_points(arena, stepped, (size_t)field_of_array(stepped->steps.items, store->array), store);
            hull = store == stepped->lifted->launches[launch].stores.items ? points : box_hull(&hull, &points);
            keep_inside_clear(&stepped->bounds, &points);
        }
        stepped->bounds.boxes[launch] = bounds_of(&hull);
    }
    stepped->step.box_count = stepped->step_launches;
}

/* Stages */

/* The tables get the names that the statements know them by, which are the same in every step. */
static void write_stage(StageWriter *writer, size_t launch, size_t number, bool has_inside) {
    KernelText *kernel = writer->kernel;
    const SteppedSequence *stepped = writer->stepped;
    write_line(kernel, 0, "// %s", launch_name(stepped->lifted, launch));
    write_line(kernel, 0,
               "template <bool inside>\n__device__ __forceinline__ void %s(const LatheData &d, LathePoint &p) {",
               writer->stage->function);
    write_line(kernel, 1,
               stepped->step.rank == 2 ? "const int x = p.x, y = 0, z = p.y;" : "const int x = p.x, y = p.y, z = p.z;");
    write_line(kernel, 1, "LATHE_TABLES");

    write_line(kernel, 1, "if (inside) {");
    writer->is_inside = true;
    if (has_inside)
        write_stage_body(writer, launch, box_of(&stepped->bounds.inside));

    write_line(kernel, 1, "} else {");
    writer->is_inside = false;
    write_stage_body(writer, launch, box_of(&stepped->bounds.boxes[number]));
    write_line(kernel, 1, "}\n}\n");
}

/* Returns the text. Sets `*unplaced_array` if some array cannot be a field. */
static const char *write_step(Arena *arena, SteppedSequence *stepped, size_t step, bool has_inside,
                              int *unplaced_array) {
    const LiftedSequence *lifted = stepped->lifted;
    LaunchGroup group = {&(LiftedStretch){lifted}};
    KernelText kernel = {&group, .body.arena = arena, .helpers.arena = arena,
                         .uses_array = NEW_ARRAY(arena, bool, lifted->arrays.count + 1),
                         .uses_scalar = NEW_ARRAY(arena, bool, lifted->scalars.count + 1)};
    StepArguments *arguments = &stepped->steps.items[step];
    arguments->tables.count = arguments->scalars.count = stepped->step.stages.count = 0;

    for (size_t number = 0; number < stepped->step_launches; number++) {
        DeepStage stage = {arena_format(arena, "stage_%zu", number + 1), .box = number};
        StageWriter writer = {arena, stepped, arguments, &kernel, &stage, .unplaced_array = NO_ARRAY};
        write_stage(&writer, step * stepped->step_launches + number, number, has_inside);
        LIST_PUSH(arena, stepped->step.stages, stage);
        if (writer.unplaced_array != NO_ARRAY)
            *unplaced_array = writer.unplaced_array;
    }

    stepped->helpers = text_string(&kernel.helpers);
    return kernel.body.data;
}

/* A stage takes its box for granted, so two steps could have one text and yet store in other places. */
static bool stores_within_boxes(Arena *arena, const SteppedSequence *stepped, size_t step) {
    for (size_t number = 0; number < stepped->step_launches; number++)
        LIST_EACH (store, stepped->lifted->launches[step * stepped->step_launches + number].stores) {
            size_t field = (size_t)field_of_array(stepped->steps.items + step, store->array);
            Box box = box_of(&stepped->bounds.boxes[number]), points = store_points(arena, stepped, field, store);
            if (!box_holds(&box, &points))
                return false;
        }
    return true;
}

/* An offset around an axis is taken around the domain, and a buffer keeps its shape through all its roles. */
static bool have_fitting_shapes(const SteppedSequence *stepped) {
    const DeepStep *step = &stepped->step;
    for (size_t field = 0; field < step->fields.count; field++) {
        const LatheField *shape = &stepped->shapes[field],
                         *next = &stepped->shapes[step->fields.items[field].next_role];
        const int extents[] = {shape->width, shape->height, CEIL_DIV(shape->count, shape->plane)};
        if (shape->width != next->width || shape->plane != next->plane || shape->count != next->count)
            return false;
        if (!equal(step->fields.items[field].type, step->fields.items[step->fields.items[field].next_role].type))
            return false;

        for (int axis = 0; axis < DEEP_AXES; axis++)
            if (step->wraps[axis] && extents[axis] != stepped->bounds.domain.end[axis])
                return false;
    }
    return true;
}

static const char *write_steps(Arena *arena, SteppedSequence *stepped, int *unplaced_array) {
    /* The edges show how far loads reach, and so where the inside must end. */
    write_step(arena, stepped, 0, false, unplaced_array);
    for (int axis = 0; axis < DEEP_AXES; axis++) {
        int reach = deep_reach(&stepped->step, axis);
        lathe_clip(&stepped->bounds.inside, axis, reach, stepped->bounds.domain.end[axis] - reach);
    }
    if (lathe_is_empty(&stepped->bounds.inside))
        return "its grid has no inside";

    for (size_t step = 0; step < stepped->steps.count && *unplaced_array == NO_ARRAY; step++) {
        const char *text =
            stores_within_boxes(arena, stepped, step) ? write_step(arena, stepped, step, true, unplaced_array) : "";
        if (step && !equal(text, stepped->stages))
            return "its steps are not all alike";
        stepped->stages = text;
    }
    return have_fitting_shapes(stepped) ? NULL : "its arrays have shapes that do not fit each other";
}

static const char *try_fields(Arena *arena, SteppedSequence *stepped, const bool *is_table, int *unplaced_array) {
    const char *obstacle = find_roles(arena, stepped, is_table);
    if (obstacle)
        return obstacle;

    *unplaced_array = find_shapes(stepped);
    if (*unplaced_array != NO_ARRAY)
        return NULL;

    find_domain(stepped);
    find_boxes(arena, stepped);
    return write_steps(arena, stepped, unplaced_array);
}

/* An array that is only read, and not as a field is, becomes a table. */
static const char *try_step_length(Arena *arena, const LiftedSequence *lifted, size_t launches,
                                   SteppedSequence *stepped) {
    bool *is_table = NEW_ARRAY(arena, bool, lifted->arrays.count + 1);
    for (;;) {
        int unplaced = NO_ARRAY;
        *stepped = (SteppedSequence){lifted, launches};
        const char *obstacle = try_fields(arena, stepped, is_table, &unplaced);
        if (unplaced == NO_ARRAY)
            return obstacle;

        if (lifted->arrays.items[unplaced].is_written || is_table[unplaced])
            return arena_format(arena, "%s is not used as a grid of two or three dimensions, at offsets of at most %d",
                                lifted->arrays.items[unplaced].name, MOST_DEEP_OFFSET);
        is_table[unplaced] = true;
    }
}

const char *describe_steps(Arena *arena, const LiftedSequence *lifted, SteppedSequence *stepped) {
    const LaunchSequence *sequence = lifted->sequence;
    for (size_t i = 0; i < sequence->count; i++) {
        const LiftedLaunch *launch = &lifted->launches[i];
        if (launch->obstacle || launch->tail || !launch->stores.count)
            return "one of its kernels is no stencil";
        if (!sequence->launches[i].is_on_only_queue)
            return "the program has several streams";
    }

    const char *obstacle = "it does not repeat a step of at most 12 launches";
    for (size_t launches = 1; obstacle && launches <= MIN(MOST_STEP_LAUNCHES, sequence->count / 2); launches++)
        if (repeats_every(sequence, launches))
            obstacle = try_step_length(arena, lifted, launches, stepped);
    return obstacle;
}
