/* The blocks of a kernel's one-dimensional grid are shared out among the group's parts. A thread whose points all lie
 * in its part's interior runs code with no tests of coordinates, and the others run the general code point by point. */
#include "fuse/built/code/kernel.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/hash.h"
#include "fuse/built/code/statements.h"

enum {
    LEAST_POINTS_FOR_FORMS = 1 << 16,
    MOST_UNROLLED_TERMS = 3000,
    MOST_NAME_LETTERS = 24,
    MOST_NAMED_LAUNCHES = 12,
    MOST_RESIDENT_BLOCKS = 16
};

static const KernelStyle kernel_styles[] = {
    {.rows = 2, .block_width = 64, .resident_blocks = 2, .loads_first = true, .shortens_divisions = true},
    {.rows = 1, .block_width = 64, .resident_blocks = 4, .loads_first = true, .shortens_divisions = true},
    {.rows = 4, .block_width = 128, .resident_blocks = 2, .loads_first = true, .shortens_divisions = true},
    {.rows = 2, .block_width = 64, .resident_blocks = 3},
};

/* With few points, what counts is how long one thread takes. */
static const KernelStyle small_style = {
    .rows = 1, .block_width = 32, .resident_blocks = 1, .loads_first = true, .shortens_divisions = true};

const char *launch_names(Arena *arena, const LiftedSequence *lifted, Set launches) {
    Strings names = {0};
    Indices counts = {0};
    SET_EACH (launch, launches) {
        const char *name = launch_name(lifted, launch);
        const char *stem =
            set_count(launches) > MOST_NAMED_LAUNCHES ? arena_copy(arena, name, strcspn(name, "#")) : name;
        size_t at = 0;
        while (at < names.count && !equal(names.items[at], stem))
            at++;

        if (at == names.count) {
            LIST_PUSH(arena, names, stem);
            LIST_PUSH(arena, counts, 0);
        }
        counts.items[at]++;
    }

    for (size_t i = 0; i < names.count; i++)
        if (counts.items[i] > 1)
            names.items[i] = arena_format(arena, "%zu x %s", counts.items[i], names.items[i]);
    return strings_join(arena, names, ", ");
}

/* Threads */

typedef struct {
    int threads[GRID_AXES];
    int64_t block_counts[GRID_AXES];
    ThreadRows rows;
} PartLayout;

static int threads_in_block(const LaunchGroup *group) {
    return group->anchor ? block_threads(&group->anchor->tail->shape) : FUSED_BLOCK_THREADS;
}

static PartLayout lay_out(const GroupPart *part, KernelStyle style, int threads) {
    int width = part->rank > 1 ? style.block_width : threads;
    while (part->rank > 1 && (width / 2 >= range_size(part->box.axes[0]) || threads % width))
        width /= 2;

    /* In one dimension, a thread's points lie a block apart, so that each load stays contiguous over a warp. */
    PartLayout layout = {{width, threads / width, 1}, .rows = {style.rows, 1, 1}};
    if (part->rank <= 1)
        layout.rows = (ThreadRows){box_points(&part->box) >= LEAST_POINTS_FOR_FORMS ? style.rows : 1, 0, threads};

    for (int axis = 0; axis < GRID_AXES; axis++) {
        int64_t tile = (int64_t)layout.threads[axis] * (axis == layout.rows.axis ? layout.rows.count : 1);
        layout.block_counts[axis] = CEIL_DIV(range_size(part->box.axes[axis]), tile);
    }
    return layout;
}

static void write_coordinates(KernelText *kernel, const GroupPart *part, const PartLayout *layout) {
    Arena *arena = kernel->body.arena;
    int64_t blocks_before = 1;
    for (int axis = 0; axis < MAX(part->rank, 1); axis++) {
        int rows = axis == layout->rows.axis ? layout->rows.count : 1;
        Text text = {.arena = arena};
        text_format(&text, "%" PRId64 " + (int)(block", part->box.axes[axis].low);
        if (blocks_before > 1)
            text_format(&text, " / %" PRId64, blocks_before);
        if (axis + 1 < part->rank)
            text_format(&text, " %% %" PRId64, layout->block_counts[axis]);

        if (axis == 0)
            text_format(&text, " * %d + threadIdx.x %% %d", layout->threads[0] * rows, layout->threads[0]);
        if (axis == 1)
            text_format(&text, " * %d + threadIdx.x / %d * %d", layout->threads[1] * rows, layout->threads[0], rows);
        write_line(kernel, 2, "int %s = %s);", axis_names[axis], text.data);
        blocks_before *= layout->block_counts[axis];
    }
}

/* Threads start at the low ends of the part's box, so those need no test. */
const char *box_test(Arena *arena, const GroupPart *part, const Box *box) {
    Strings tests = {0};
    for (int axis = 0; axis < MAX(part->rank, 1); axis++) {
        if (box->axes[axis].low > part->box.axes[axis].low)
            STRINGS_ADD(arena, &tests, arena_format(arena, "%s >= %" PRId64, axis_names[axis], box->axes[axis].low));
        STRINGS_ADD(arena, &tests, arena_format(arena, "%s <= %" PRId64, axis_names[axis], box->axes[axis].high));
    }
    return strings_join(arena, tests, " && ");
}

bool has_interior(const GroupPart *part, const PartCode *interior) {
    return 4 * box_points(&interior->pool->box) >= box_points(&part->box);
}

static size_t used_terms(const PartCode *code) {
    size_t count = 0;
    for (size_t id = 0; id < code->pool->terms.count; id++)
        count += code->is_used[id];
    return count;
}

static bool may_contract(const Term *term) {
    const char *opcode = term->operation ? term->operation->opcode : "";
    bool is_sum = starts_with(opcode, "add.") || starts_with(opcode, "sub.");
    return is_sum && ends_with(opcode, ".f32") && !strstr(opcode, ".r");
}

static bool leaves_contraction_open(const PartCode *code) {
    LIST_EACH (term, code->pool->terms)
        if (code->is_used[(*term)->id] && may_contract(*term))
            return true;
    return false;
}

static bool write_anchor(KernelText *kernel, const PartCode *general, size_t *block_count) {
    Arena scratch = {0};
    PartCode interior = part_interior_code(&scratch, kernel->group, 0, (ThreadRows){1});
    const LaunchShape *shape = &kernel->group->anchor->tail->shape;
    *block_count = (size_t)grid_blocks(shape);

    write_line(kernel, 1, "if (blockIdx.x < %zu) {", *block_count);
    write_anchored_part(kernel, &interior, general);
    write_line(kernel, 2, "return;");
    write_line(kernel, 1, "}");
    arena_free(&scratch);
    return !interior.is_too_large && grid_blocks(shape) * block_threads(shape) < INT32_MAX;
}

/* Returns false if the code is too large for the style. */
static bool write_part(KernelText *kernel, size_t number, const PartCode *general, size_t *block_count) {
    if (kernel->group->anchor && number == 0)
        return write_anchor(kernel, general, block_count);

    Arena scratch = {0};
    const GroupPart *part = &kernel->group->parts.items[number];
    PartLayout layout = lay_out(part, kernel->style, threads_in_block(kernel->group));
    PartCode interior = part_interior_code(&scratch, kernel->group, number, layout.rows);

    size_t first_block = *block_count;
    *block_count += (size_t)(layout.block_counts[0] * layout.block_counts[1] * layout.block_counts[2]);
    write_line(kernel, 1, "if (blockIdx.x < %zu) {", *block_count);
    write_line(kernel, 2,
               first_block ? "const unsigned block = blockIdx.x - %zu;" : "const unsigned block = blockIdx.x;",
               first_block);
    write_coordinates(kernel, part, &layout);

    bool is_all_interior = layout.rows.count == 1 && box_holds(&interior.pool->box, &part->box);
    if (has_interior(part, &interior)) {
        write_line(kernel, 0, "%s", "");
        write_line(kernel, 2, "if (%s) { // the interior", box_test(&scratch, part, &interior.pool->box));
        write_statements(kernel, &interior, 3);
        write_line(kernel, 3, "return;");
        write_line(kernel, 2, "}");
    }

    if (!is_all_interior) {
        write_line(kernel, 0, "\n#pragma unroll 1");
        write_line(kernel, 2, "for (int row = 0; row < %d && %s; row++, %s += %" PRId64 ") {", layout.rows.count,
                   box_test(&scratch, part, &part->box), axis_names[layout.rows.axis], layout.rows.step);
        write_statements(kernel, general, 3);
        write_line(kernel, 2, "}");
    }
    write_line(kernel, 2, "return;");
    write_line(kernel, 1, "}");

    bool fits = !interior.is_too_large && (layout.rows.count == 1 || used_terms(&interior) <= MOST_UNROLLED_TERMS);
    arena_free(&scratch);
    return fits && *block_count < INT32_MAX;
}

/* Parameters and files */

static bool is_stored(const LaunchGroup *group, size_t array) {
    LIST_EACH (store, group->stores)
        if (store->array == array)
            return true;
    return group->anchor && tail_writes(group->anchor->tail, array);
}

static const char *list_parameters(Arena *arena, const KernelText *kernel, size_t first_launch, FusedStep *step) {
    const LiftedSequence *lifted = kernel->group->stretch->lifted;
    Strings declarations = {0};
    for (size_t i = 0; i < lifted->arrays.count; i++) {
        const LiftedArray *array = &lifted->arrays.items[i];
        if (!kernel->uses_array[i])
            continue;

        bool has_spare = kernel->group->has_spare[i];
        const char *type = c_type_name(array->sort, 8 * array->element_bytes),
                   *qualifier = has_spare || !is_stored(kernel->group, i) ? "const " : "";
        STRINGS_ADD(arena, &declarations, arena_format(arena, "%s%s *__restrict__ %s", qualifier, type, array->name));
        LIST_PUSH(arena, step->parameters, (StepParameter){PASS_ARRAY, i});
        if (has_spare) {
            STRINGS_ADD(arena, &declarations, arena_format(arena, "%s *__restrict__ %s_next", type, array->name));
            LIST_PUSH(arena, step->parameters, (StepParameter){PASS_SPARE, i});
        }
    }

    for (size_t i = 0; i < lifted->scalars.count; i++) {
        const ChangingScalar *scalar = &lifted->scalars.items[i];
        if (!kernel->uses_scalar[i])
            continue;

        STRINGS_ADD(arena, &declarations,
                    arena_format(arena, "%s s%zu", c_type_name(scalar->sort, 8 * (unsigned)scalar->size_bytes), i));
        LIST_PUSH(arena, step->parameters,
                  (StepParameter){PASS_SCALAR, 0, scalar->launch - first_launch, scalar->argument, scalar->at_bytes,
                                  scalar->size_bytes});
    }
    return strings_join(arena, declarations, ",\n    ");
}

static const char *kernel_name(Arena *arena, const LaunchGroup *group, Hash hash) {
    const char *last = launch_name(group->stretch->lifted, set_last(group->members));
    char *stem = arena_copy(arena, last, MIN(strcspn(last, "<#"), MOST_NAME_LETTERS));
    for (char *letter = stem; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
    return arena_format(arena, "fused_%s_%.10s", stem, hash_hex(arena, hash));
}

static KernelSource assemble(Arena *arena, const KernelText *kernel, const char *parameters) {
    const char *names = launch_names(arena, kernel->group->stretch->lifted, kernel->group->members);
    int threads = threads_in_block(kernel->group);
    int resident_blocks =
        MIN(MAX(kernel->style.resident_blocks * FUSED_BLOCK_THREADS / threads, 1), MOST_RESIDENT_BLOCKS);
    const char *head =
        arena_format(arena,
                     "// Written by lathe fuse, for the recorded sizes and constants, in place of:\n// %s\n// %s\n\n%s"
                     "extern \"C\" __global__ void __launch_bounds__(%d, %d)",
                     names,
                     kernel->spells_out_rounding ? "Each rounding is spelled out."
                                                 : "It gives the same bits only if compiled with -fmad=false.",
                     text_string(&kernel->helpers), threads, resident_blocks);
    Hash hash = {0};
    hash_add_string(&hash, head);
    hash_add_string(&hash, parameters);
    hash_add_string(&hash, kernel->body.data);

    const char *name = kernel_name(arena, kernel->group, hash);
    return (KernelSource){name,
                          arena_format(arena, "%s %s(\n    %s) {\n%s}\n", head, name, parameters, kernel->body.data),
                          kernel->spells_out_rounding};
}

FusedStep write_group_kernels(Arena *arena, const LaunchGroup *group, size_t first_launch, bool wants_one_form,
                              KernelSources *sources) {
    FusedStep step = {0};
    SET_EACH (launch, group->members)
        LIST_PUSH(arena, step.launches, launch - first_launch);
    if (!group->obstacle && !group->stores.count)
        LIST_PUSH(arena, step.forms, (StepForm){NULL});
    if (group->obstacle || !group->stores.count)
        return step;

    Arena scratch = {0};
    const LiftedSequence *lifted = group->stretch->lifted;
    KernelText blank = {group, .body.arena = &scratch, .helpers.arena = &scratch,
                        .uses_array = NEW_ARRAY(&scratch, bool, lifted->arrays.count + 1),
                        .uses_scalar = NEW_ARRAY(&scratch, bool, lifted->scalars.count + 1)};
    PartCode *general = NEW_ARRAY(&scratch, PartCode, group->parts.count);
    double points = 0;
    for (size_t part = 0; part < group->parts.count; part++) {
        general[part] = part_general_code(&scratch, group, part);
        blank.spells_out_rounding |= leaves_contraction_open(&general[part]);
        points += box_points(&group->parts.items[part].box);
    }

    /* A tail's sums are not among those terms. */
    for (size_t id = 0; group->anchor && id < lifted->pool->terms.count; id++)
        blank.spells_out_rounding |=
            lifted->pool->terms.items[id]->has_result && may_contract(lifted->pool->terms.items[id]);

    /* The first style has several points for each thread, so a forced plan of any size takes that way too. */
    KernelText kernels[COUNT(kernel_styles) + 1];
    bool is_small = points < LEAST_POINTS_FOR_FORMS;
    for (size_t i = is_small && !wants_one_form ? COUNT(kernel_styles) : 0; i < COUNT(kernels); i++) {
        KernelText *kernel = &kernels[step.forms.count];
        *kernel = blank;
        kernel->style = i < COUNT(kernel_styles) ? kernel_styles[i] : small_style;

        bool fits = true;
        StepForm form = {.block_threads = (size_t)threads_in_block(group)};
        for (size_t part = 0; part < group->parts.count; part++)
            fits &= !general[part].is_too_large && write_part(kernel, part, &general[part], &form.block_count);
        if (fits)
            LIST_PUSH(arena, step.forms, form);
        if ((fits && wants_one_form) || (i + 1 == COUNT(kernel_styles) && points >= 16 * LEAST_POINTS_FOR_FORMS))
            break;
    }

    const char *parameters = list_parameters(arena, &blank, first_launch, &step);
    for (size_t i = 0; i < step.forms.count; i++) {
        LIST_PUSH(arena, *sources, assemble(arena, &kernels[i], parameters));
        step.forms.items[i].kernel = sources->items[sources->count - 1].name;
    }
    arena_free(&scratch);
    return step;
}
