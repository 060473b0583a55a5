/* Writes the passes of a stepped sequence as kernels with their tiling built in, and as steps of a choice. Their
 * parameters go by role, so that one kernel serves wherever the arrays have turned to. */
#include "base/hash.h"
#include "fuse/built/passes/passes.h"
#include "fuse/deep/support/layout.h"

typedef struct {
    Arena *arena;
    const SteppedSequence *stepped;
    const char *support;
    DeepForm form;
    LatheTiling tiling;
} PassWriter;

static const char *scalar_type(const SteppedSequence *stepped, size_t number) {
    const ChangingScalar *scalar = &stepped->lifted->scalars.items[stepped->steps.items[0].scalars.items[number]];
    return c_type_name(scalar->sort, 8 * (unsigned)scalar->size_bytes);
}

static const char *table_declaration(Arena *arena, const SteppedSequence *stepped, size_t array) {
    const LiftedArray *table = &stepped->lifted->arrays.items[array];
    return arena_format(arena, "const %s *%s", c_type_name(table->sort, 8 * table->element_bytes), table->name);
}

static void write_types(Text *out, const PassWriter *writer) {
    const SteppedSequence *stepped = writer->stepped;
    const StepArguments *first = stepped->steps.items;
    text_add(out, "struct LatheData {\n");
    LIST_EACH (table, first->tables)
        text_format(out, "    %s;\n", table_declaration(out->arena, stepped, *table));
    for (size_t i = 0; i < first->scalars.count; i++)
        text_format(out, "    %s s%zu;\n", scalar_type(stepped, i), i);

    text_add(out, "};\n\n#define LATHE_TABLES");
    LIST_EACH (table, first->tables)
        text_format(out, " %s = d.%s;", table_declaration(out->arena, stepped, *table),
                    stepped->lifted->arrays.items[*table].name);

    text_format(out,
                "\n\nstruct LatheSteps {\n"
                "    LatheData each[%d];\n"
                "    __device__ __forceinline__ const LatheData &at(int step) const { return each[step]; }\n"
                "};\n\n",
                writer->form.depth);
}

static const char *bounds_text(Arena *arena, const LatheBounds *box) {
    return arena_format(arena, "{{%d, %d, %d}, {%d, %d, %d}}", box->first[0], box->first[1], box->first[2], box->end[0],
                        box->end[1], box->end[2]);
}

static void write_tiling(Text *out, const PassWriter *writer) {
    Arena *arena = out->arena;
    const LatheTiling *tiling = &writer->tiling;
    text_format(out, "    const LatheTiling tiling = {\n        %s,\n        %s,\n        {\n",
                bounds_text(arena, &tiling->domain), bounds_text(arena, &tiling->inside));
    for (size_t box = 0; box < writer->stepped->step.box_count; box++)
        text_format(out, "            %s,\n", bounds_text(arena, &tiling->boxes[box]));

    text_add(out, "        },\n        {\n");
    for (const LathePart *part = tiling->parts; part < tiling->parts + LATHE_PARTS; part++)
        text_format(out, "            {%s, {%d, %d}, %d, %d},\n", bounds_text(arena, &part->box), part->across[0],
                    part->across[1], part->length, part->first_block);
    text_format(out, "        },\n        %d,\n        %d};\n", tiling->block_count, tiling->is_last);
}

static void write_fields(Text *out, const SteppedSequence *stepped, Strings *parameters) {
    text_add(out, "    const LatheField fields[] = {\n");
    for (size_t number = 0; number < stepped->step.fields.count; number++) {
        const DeepField *field = &stepped->step.fields.items[number];
        const LatheField *shape = &stepped->shapes[number];
        const char *next =
            deep_field_changes(&stepped->step, number) ? arena_format(out->arena, "%s_next", field->name) : NULL;
        STRINGS_ADD(out->arena, parameters, arena_format(out->arena, "const %s *%s", field->type, field->name));
        if (next)
            STRINGS_ADD(out->arena, parameters, arena_format(out->arena, "%s *%s", field->type, next));
        text_format(out, "        {%s, %s, %d, %d, %d, %d, %d},\n", field->name, next ? next : "0", shape->width,
                    shape->height, shape->row, shape->plane, shape->count);
    }
    text_add(out, "    };\n");
}

static void write_arguments(Text *out, const PassWriter *writer, Strings *parameters) {
    Arena *arena = out->arena;
    const SteppedSequence *stepped = writer->stepped;
    const StepArguments *first = stepped->steps.items;
    Strings tables = {0};
    LIST_EACH (table, first->tables) {
        STRINGS_ADD(arena, parameters, table_declaration(arena, stepped, *table));
        STRINGS_ADD(arena, &tables, stepped->lifted->arrays.items[*table].name);
    }

    text_add(out, "    const LatheSteps steps = {{\n");
    for (int step = 0; step < writer->form.depth; step++) {
        Strings members = {0};
        strings_add_all(arena, &members, tables);
        for (size_t i = 0; i < first->scalars.count; i++) {
            STRINGS_ADD(arena, parameters, arena_format(arena, "%s s%zu_%d", scalar_type(stepped, i), i, step));
            STRINGS_ADD(arena, &members, arena_format(arena, "s%zu_%d", i, step));
        }
        text_format(out, "        {%s},\n", strings_join(arena, members, ", "));
    }
    text_add(out, "    }};\n");
}

static KernelSource write_kernel(const PassWriter *writer) {
    Arena *arena = writer->arena;
    const SteppedSequence *stepped = writer->stepped;
    Text head = {.arena = arena}, body = {.arena = arena};
    text_format(
        &head,
        "// Written by lathe fuse, for the recorded sizes and constants: %d time steps in one pass.\n"
        "// It gives the same bits only if compiled with -fmad=false.\n\n%s\nusing namespace lathe_fused;\n\n%s",
        writer->form.depth, writer->support, stepped->helpers);
    write_types(&head, writer);
    deep_write_point(&head, &stepped->step);
    text_add(&head, stepped->stages);
    deep_write_pass(&head, &stepped->step, &writer->form, "pass");

    Strings parameters = {0};
    write_fields(&body, stepped, &parameters);
    write_arguments(&body, writer, &parameters);
    write_tiling(&body, writer);

    Hash hash = {0};
    hash_add_string(&hash, head.data);
    hash_add_string(&hash, body.data);
    const char *name = arena_format(arena, "fused_%d_steps_%.10s", writer->form.depth, hash_hex(arena, hash));
    text_format(&head,
                "extern \"C\" __global__ void __launch_bounds__(%d, %d) %s(\n    %s) {\n%s    pass(steps, fields, "
                "tiling);\n}\n",
                32 * writer->form.warps, writer->form.resident_blocks, name, strings_join(arena, parameters, ",\n    "),
                body.data);
    return (KernelSource){name, head.data};
}

/* In the order of write_fields and write_arguments. */
static void list_parameters(const PassWriter *writer, size_t first_step, FusedStep *pass) {
    Arena *arena = writer->arena;
    const SteppedSequence *stepped = writer->stepped;
    const StepArguments *steps = stepped->steps.items + first_step;
    size_t count = stepped->step.fields.count, array_after[MOST_DEEP_FIELDS];
    for (size_t field = 0; field < count; field++) {
        size_t role = field;
        for (int step = 0; step < writer->form.depth; step++)
            role = stepped->step.fields.items[role].next_role;
        array_after[role] = steps->fields.items[field];
    }

    for (size_t field = 0; field < count; field++) {
        LIST_PUSH(arena, pass->parameters, (StepParameter){PASS_ARRAY, steps->fields.items[field]});
        if (deep_field_changes(&stepped->step, field))
            LIST_PUSH(arena, pass->parameters, (StepParameter){PASS_SPARE, array_after[field]});
    }
    LIST_EACH (table, steps->tables)
        LIST_PUSH(arena, pass->parameters, (StepParameter){PASS_ARRAY, *table});

    for (int step = 0; step < writer->form.depth; step++)
        LIST_EACH (number, steps[step].scalars) {
            const ChangingScalar *scalar = &stepped->lifted->scalars.items[*number];
            LIST_PUSH(arena, pass->parameters,
                      (StepParameter){PASS_SCALAR, 0, scalar->launch, scalar->argument, scalar->at_bytes,
                                      scalar->size_bytes});
        }
}

static bool has_overwritten_field(const DeepStep *step) {
    for (size_t field = 0; field < step->fields.count; field++)
        if (deep_field_is_overwritten(step, field))
            return true;
    return false;
}

static StretchChoice write_choice(PassWriter *writer, KernelSources *sources) {
    Arena *arena = writer->arena;
    const SteppedSequence *stepped = writer->stepped;
    size_t depth = (size_t)writer->form.depth;
    StretchChoice choice = {0};
    for (size_t first = 0; first < stepped->steps.count; first += depth) {
        writer->tiling.is_last = first + depth == stepped->steps.count && has_overwritten_field(&stepped->step);
        if (!first || writer->tiling.is_last)
            LIST_PUSH(arena, *sources, write_kernel(writer));

        FusedStep pass = {.pass_bytes = (double)deep_point_bytes(&stepped->step) * stepped->shapes[0].count};
        for (size_t i = 0; i < depth * stepped->step_launches; i++)
            LIST_PUSH(arena, pass.launches, first * stepped->step_launches + i);
        LIST_PUSH(arena, pass.forms,
                  (StepForm){sources->items[sources->count - 1].name, (size_t)writer->tiling.block_count,
                             32 * (size_t)writer->form.warps});
        list_parameters(writer, first, &pass);
        LIST_PUSH(arena, choice.steps, pass);
    }
    return choice;
}

static const char *read_support(Arena *arena) {
    Error ignored; /* with a broken installation, the other kernels are still made */
    Text text = {.arena = arena};
    static const char *const names[] = {"share/lathe/passes/tiling.h", "share/lathe/passes/rounding.cuh",
                                        "share/lathe/passes/tiles.cuh"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *part = file_read_text(arena, install_path(arena, names[i]), 1 << 20, &ignored);
        if (!part)
            return NULL;
        text_format(&text, "%s\n", part);
    }
    return text.data;
}

void add_pass_choice(Arena *arena, const SteppedSequence *stepped, const DeviceInfo *device, const DeepForm *form,
                     Stretch *stretch, KernelSources *sources) {
    PassWriter writer = {arena, stepped, read_support(arena), *form, stepped->bounds};
    if (!writer.support)
        return;

    lathe_tile(&writer.tiling, &form->shape, (int)MAX(1, device->multiprocessors));
    LIST_PUSH(arena, stretch->choices, write_choice(&writer, sources));
}
