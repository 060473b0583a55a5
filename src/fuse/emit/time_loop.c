/* Writes a time loop's passes, and the description of the loop that support/batches.cuh runs them by. */
#include <string.h>

#include "fuse/emit/emit.h"

enum { MOST_BATCH_STEPS = 960 }; /* which twice the usual depths divide */

/* Kernels */

static void emit_steps_type(Text *out, const TimeLoop *loop, const char *data_fields) {
    Arena *arena = out->arena;
    Text members = {.arena = arena}, copies = {.arena = arena}, gathers = {.arena = arena};
    LIST_EACH (each, loop->region->inputs) {
        const char *name = (*each)->name;
        if (!time_loop_varies(loop, *each) || !strstr(data_fields, arena_format(arena, " %s;", name)))
            continue;

        text_format(&members, " %s;", plain_declarator(arena, (*each)->type, name));
        text_format(&gathers, "            memcpy((void *)&varying[step].%s, &data[step].%s, sizeof data->%s);\n", name,
                    name, name);
        if ((*each)->type->form == FORM_RECORD)
            text_format(&copies, "        memcpy((void *)&d.%s, &varying[step].%s, sizeof d.%s);\n", name, name, name);
        else
            text_format(&copies, "        d.%s = varying[step].%s;\n", name, name);
    }

    text_format(out,
                "/* The arguments of a pass: once those that stay the same, and the others for each step. */\n"
                "template <int DEPTH>\n"
                "struct LatheSteps {\n"
                "    LatheData steady;\n"
                "    struct {%s } varying[DEPTH];\n\n"
                "    void gather(const LatheData *data, int count) {\n"
                "        memcpy((void *)&steady, data, sizeof steady);\n"
                "        for (int step = 0; step < count && step < DEPTH; step++) {\n%s        }\n"
                "    }\n\n"
                "    __device__ __forceinline__ LatheData at(int step) const {\n"
                "        LatheData d = steady;\n%s"
                "        return d;\n"
                "    }\n"
                "};\n\n",
                text_string(&members), text_string(&gathers), text_string(&copies));
}

static void emit_resident_kernels(Text *out, const TimeLoop *loop) {
    for (size_t number = 0; number < loop->resident_forms.count; number++) {
        const DeepResidentForm *form = &loop->resident_forms.items[number];
        text_add(out, "/* For a grid that fits on the chip */\n\n");
        deep_write_resident(out, &loop->step, form, arena_format(out->arena, "resident_%zu", number));
        text_format(out,
                    "static __global__ void __launch_bounds__(%d, 1) resident_kernel_%zu(const LatheResidentCall<"
                    "LatheSteps<%d>, %zu> call) {\n"
                    "    resident_%zu(call.steps, call.fields.all, call.homes, call.tiling, call.rounds);\n"
                    "}\n\n",
                    32 * form->warps, number, MAX(1, loop->most_launch_steps), loop->fields.count, number);
    }
}

static void emit_passes(Text *out, const TimeLoop *loop) {
    deep_write_probe(out, &loop->step);
    LIST_EACH (form, loop->forms) {
        size_t number = (size_t)(form - loop->forms.items);
        text_format(out, "/* Form %zu: %d steps in a pass */\n\n", number, form->depth);
        deep_write_pass(out, &loop->step, form, arena_format(out->arena, "pass_%zu", number));
        text_format(out,
                    "static __global__ void __launch_bounds__(%d, %d) kernel_%zu(const LatheSteps<%d> steps, "
                    "const LatheFields<%zu> fields, const LatheTiling tiling) {\n"
                    "    pass_%zu(steps, fields.all, tiling);\n"
                    "}\n\n",
                    32 * form->warps, form->resident_blocks, number, form->depth, loop->fields.count, number);
    }
}

/* Reading a step */

static void add_line_once(Text *out, const char *line) {
    if (!strstr(text_string(out), line))
        text_add(out, line);
}

static const char *covering(Arena *arena, const char *box, const CoveredRange *range) {
    return arena_format(arena, "    %s.cover(%d, %s, %s);\n", box, range->axis,
                        extreme_of(arena, "greatest", range->firsts), extreme_of(arena, "least", range->ends));
}

static void emit_stage_boxes(Text *out, const TimeLoop *loop) {
    for (size_t number = 0; number < loop->boxes.count; number++) {
        const char *name = arena_format(out->arena, "grid.stage_boxes[%zu]", number);
        text_format(out, "    %s.clear();\n", name);
        for (size_t axis = 0; axis < loop->region->rank; axis++)
            text_add(out, covering(out->arena, name, &loop->boxes.items[number].ranges[axis]));
    }
}

static const char *corner_tests(Arena *arena, const TimeLoop *loop) {
    Text out = {.arena = arena};
    for (size_t number = 0; number < loop->boxes.count; number++)
        LIST_EACH (condition, loop->boxes.items[number].conditions)
            text_format(&out, "        LATHE_STEPS_NEED(box != %zu || %s);\n", number,
                        poly_format_fact(&loop->region->algebra, *condition));
    return text_string(&out);
}

static void emit_box(Text *out, const TimeLoop *loop) {
    Arena *arena = out->arena;
    const FusionRegion *region = loop->region;
    text_add(out, "    grid.box.clear();\n");
    LIST_EACH (interval, loop->covered)
        add_line_once(out, covering(arena, "grid.box", interval));
    if (region->rank == 2)
        text_add(out, "    grid.box.cover(2, 0, 1);\n");

    LIST_EACH (unit, region->units)
        for (const Bound *bound = (*unit)->summary.inside; bound; bound = bound->next)
            for (size_t axis = 0; axis < region->rank; axis++)
                if (bound->axis == region->point[axis])
                    add_line_once(out, arena_format(arena, "    grid.box.inside_%s(%zu, %s);\n",
                                                    bound->kind == AT_LEAST ? "from" : "to", axis,
                                                    poly_format(arena, bound->limit, true)));
}

static bool is_counted(const TimeLoop *loop, const Array *array) {
    LIST_EACH (load, loop->guarded_loads)
        if ((*load)->array == array)
            return true;
    return false;
}

/* The fields come first. */
static void emit_arrays(Text *out, const TimeLoop *loop, size_t *count) {
    Arena *arena = out->arena;
    *count = loop->fields.count;
    LIST_EACH (each, loop->region->arrays) {
        const Array *array = *each;
        int field = time_loop_field(loop, array);
        if (array->global)
            continue;

        text_format(out, "    arrays[%zu] = %s;\n", field < 0 ? (*count)++ : (size_t)field, array->origin);
        text_format(out, "    d.%s = (%s)current(%s);\n", array->name, plain_declarator(arena, array->element, "*"),
                    array->origin);
        if (is_counted(loop, array))
            text_format(out, "    d.counts.%s = elements_from(%s, sizeof *d.%s);\n", array->name, array->origin,
                        array->name);
        if (field < 0)
            continue;

        if (array->rank == 3)
            text_format(out, "    grid.rows[%d] = %s;\n", field, poly_format(arena, array->strides[1], true));
        text_format(out, "    grid.planes[%d] = %s;\n", field,
                    poly_format(arena, array->strides[array->rank - 1], true));
    }
}

static void emit_array_members(Text *out, const TimeLoop *loop) {
    Text counts = {.arena = out->arena};
    LIST_EACH (each, loop->region->arrays) {
        const Array *array = *each;
        const char *pointer = arena_format(out->arena, "*%s", array->name);
        if (!array->global)
            text_format(out, "    %s;\n", plain_declarator(out->arena, array->element, pointer));
        if (is_counted(loop, array))
            text_format(&counts, " long long %s;", array->name);
    }

    if (counts.length)
        text_format(out, "    struct {%s } counts;\n", counts.data);
}

static const char *step_reading(Arena *arena, const TimeLoop *loop, size_t *array_count) {
    FusionRegion *region = loop->region;
    Text out = {.arena = arena};
    LIST_EACH (check, region->checks)
        text_format(&out, "    LATHE_STEPS_NEED(%s);\n", *check);

    Polys facts = {0};
    add_group_facts(&loop->group, &facts);
    LIST_EACH (fact, facts)
        text_format(&out, "    LATHE_STEPS_NEED(%s);\n", poly_format_fact(&region->algebra, *fact));

    emit_box(&out, loop);
    emit_stage_boxes(&out, loop);
    emit_arrays(&out, loop, array_count);
    text_format(&out, "    grid.stream = %s_call->lathe_shape.stream;\n", region->launches.items[0]->name);
    text_add(&out, "    cudaGetDevice(&grid.device);\n");
    return out.data;
}

/* The loop's description */

static void emit_step_type(const Emitter *emitter, Text *out, const RegionPlan *plan) {
    text_add(out, "struct LatheStep {\n    bool is_last;\n");
    LIST_EACH (launch, plan->time_loop->region->launches)
        text_format(out, "    LatheRecord<%s_arguments> %s_call;\n", site_of(emitter, (*launch)->event)->name,
                    (*launch)->name);
    text_add(out, "};\n\n");
}

static const char *axes_text(Arena *arena, const int *along) {
    return arena_format(arena, "{%d, %d, %d}", along[0], along[1], along[2]);
}

static const char *shape_text(Arena *arena, const LatheTileShape *shape) {
    return arena_format(arena, "{{%d, %d}, %s, %s, %d, %.1ff, %.2ff, %.4ff}", shape->useful[0], shape->useful[1],
                        axes_text(arena, shape->below), axes_text(arena, shape->above), shape->extra_planes,
                        (double)shape->latency_ns, (double)shape->issue_ns, (double)shape->memory_ns);
}

static const char *pass_shape_text(Arena *arena, const LathePassShape *shape) {
    return arena_format(arena, "{%s, %s, %d, %.1ff, %.6ff}", shape_text(arena, &shape->interior),
                        shape_text(arena, &shape->edge), shape->resident_blocks, (double)shape->start_ns,
                        (double)shape->point_ns);
}

static void emit_forms(Text *out, const TimeLoop *loop) {
    Arena *arena = out->arena;
    text_add(out, "    static const LatheForm &form(int number) {\n        static const LatheForm all[] = {\n");
    LIST_EACH (form, loop->forms)
        text_format(out, "            {(const void *)kernel_%td, %d, %d, %s, %s},\n", form - loop->forms.items,
                    form->depth, form->warps, form->is_tuned ? "true" : "false", pass_shape_text(arena, &form->shape));
    text_add(out, "        };\n        return all[number];\n    }\n\n");

    text_add(out, "    static void launch(int form, const Data *data, const LatheFields<FIELDS> &fields, "
                  "const LatheTiling &tiling, cudaStream_t stream) {\n");
    LIST_EACH (form, loop->forms)
        text_format(out,
                    "        if (form == %td) {\n"
                    "            LatheRecord<LatheSteps<%d> > steps;\n"
                    "            steps->gather(data, LatheLoop::form(form).depth);\n"
                    "            kernel_%td<<<tiling.block_count, %d, 0, stream>>>(*steps, fields, tiling);\n"
                    "        }\n",
                    form - loop->forms.items, form->depth, form - loop->forms.items, 32 * form->warps);
    text_add(out, "    }\n\n");
}

static void emit_resident_forms(Text *out, const TimeLoop *loop) {
    text_format(out,
                "    enum { MOST_LAUNCH_STEPS = %d };\n"
                "    typedef LatheResidentCall<LatheSteps<%d>, FIELDS> ResidentCall;\n\n"
                "    /* The last has no kernel. */\n"
                "    static const LatheResidentForm<ResidentCall> *resident_forms() {\n"
                "        static const LatheResidentForm<ResidentCall> all[] = {\n",
                loop->most_launch_steps ? loop->most_launch_steps : MOST_BATCH_STEPS, MAX(1, loop->most_launch_steps));
    LIST_EACH (form, loop->resident_forms)
        text_format(out, "            {resident_kernel_%td, %d, %s, %s, %s, %.1ff, %.1ff},\n",
                    form - loop->resident_forms.items, form->warps, axes_text(out->arena, form->size),
                    axes_text(out->arena, form->below), axes_text(out->arena, form->above), form->step_ns,
                    form->round_ns);
    text_add(out, "            {},\n        };\n        return all;\n    }\n\n");
}

static void emit_roles(Text *out, const DeepStep *step) {
    text_add(out, "    static const LatheRole &role(int field) {\n        static const LatheRole all[] = {\n");
    for (size_t number = 0; number < step->fields.count; number++) {
        const DeepField *field = &step->fields.items[number];
        text_format(out, "            {%d, %zu, %s}, /* %s */\n", field->element_bytes, field->next_role,
                    deep_field_changes(step, number) ? "true" : "false", field->name);
    }
    text_add(out, "        };\n        return all[field];\n    }\n\n");

    text_format(out,
                "    static const int *reach() {\n        static const int along[] = {%d, %d, %d};\n"
                "        return along;\n    }\n\n"
                "    static const int *wraps() {\n        static const int along[] = {%d, %d, %d};\n"
                "        return along;\n    }\n\n",
                deep_reach(step, 0), deep_reach(step, 1), deep_reach(step, 2), step->wraps[0], step->wraps[1],
                step->wraps[2]);
}

static void emit_likeness(Text *out, const TimeLoop *loop, const char *data_fields) {
    text_add(out, "    static bool is_alike(const Data &a, const Data &b) {\n        bool is_same = true;\n");
    LIST_EACH (input, loop->region->inputs)
        if (!time_loop_varies(loop, *input) && strstr(data_fields, arena_format(out->arena, " %s;", (*input)->name)))
            text_format(out, "        is_same &= same_bits(a.%s, b.%s);\n", (*input)->name, (*input)->name);
    text_add(out, "        return is_same;\n    }\n\n");
}

/* How steps run without passes. The region's other kernels may ask whether a step is the loop's last. */
static void emit_other_ways(Text *out, const RegionPlan *plan) {
    Arena *arena = out->arena;
    const FusionRegion *region = plan->time_loop->region;
    text_add(out, "    static void launch_originals(Step &step) {\n");
    LIST_EACH (launch, region->launches)
        text_format(out, "        launch_original(*step.%s_call);\n", (*launch)->name);
    text_add(out, "    }\n\n");

    const char *is_last = keeps_last_step(plan) ? arena_format(arena, "is_last_step_%zu()", region->number) : NULL;
    text_format(out, "    static void note_progress(Step &step) { step.is_last = %s; }\n\n",
                is_last ? is_last : "true");
    text_add(out, "    static void pass_on(Step &step, int launches) {\n");
    if (is_last)
        text_format(out, "        const bool is_last_now = %s;\n        %s = step.is_last;\n", is_last, is_last);
    LIST_EACH (launch, region->launches)
        text_format(out, "        if (launches > %zu)\n            record_or_launch(*step.%s_call);\n",
                    (*launch)->number, (*launch)->name);
    if (is_last)
        text_format(out, "        %s = is_last_now;\n", is_last);
    text_add(out, "    }\n\n");

    const char *settling = has_catch_up(plan) ? arena_format(arena, " catch_up_%zu(); ", region->number) : "";
    text_format(out, "    static void settle() {%s}\n\n", settling);
    text_format(out, "    static float kernels_time() { return %.3ff; }\n\n",
                plan->is_changed ? plan->fused_us / plan->unfused_us : 1.0);
}

/* Under `lathe fuse --verify`: see probe.cuh. */
static void emit_watch(Text *out, const TimeLoop *loop) {
    text_format(out,
                "#ifdef LATHE_COMPARES\n"
                "    static const char *number() { return \"%zu\"; }\n\n"
                "    static void watch(lathe_probe::Comparison &comparison, Step &step) {\n"
                "        static thread_local Step *first;\n"
                "        first = &step;\n",
                loop->number);
    for (size_t field = 0; field < loop->fields.count; field++)
        if (deep_field_changes(&loop->step, field))
            text_format(
                out,
                "        comparison.watch<%s>(\"%s\", [] { return (const void *)current(first->%s); }, true, false);\n",
                loop->step.fields.items[field].type, loop->fields.items[field]->name,
                loop->fields.items[field]->origin);
    text_add(out, "    }\n#endif\n");
}

static void emit_description(Text *out, const RegionPlan *plan, size_t array_count, const char *data_fields) {
    const TimeLoop *loop = plan->time_loop;
    const DeepStep *step = &loop->step;
    text_format(out,
                "struct LatheLoop {\n"
                "    typedef LatheStep Step;\n"
                "    typedef LatheData Data;\n"
                "    enum { RANK = %d, LAUNCHES = %zu, FIELDS = %zu, ARRAYS = %zu, FORMS = %zu };\n"
                "    enum { BOXES = %zu, HAS_PICKERS = %d, POINT_BYTES = %d, MOST_STEPS = %d };\n"
                "    enum { REGION = %zu, SHARES_WITH_HOST = %d, SHARES_WITH_STREAMS = %d };\n\n"
                "    static bool read(Step &step, Data &d, LatheGrid<FIELDS, BOXES> &grid, const void **arrays) {\n"
                "        return read_step(step, d, grid, arrays);\n"
                "    }\n\n"
                "    static __device__ bool misses(const Data &d, const LatheField *fields, const LatheTiling &tiling, "
                "int x, int y, int z) {\n"
                "        return HAS_PICKERS && loop_%zu::misses(d, fields, tiling, x, y, z);\n"
                "    }\n\n",
                step->rank, loop->region->launches.count, loop->fields.count, array_count, loop->forms.count,
                step->box_count, deep_has_pickers(step), deep_point_bytes(step), MOST_BATCH_STEPS, loop->region->number,
                loop->shares_with_host, loop->shares_with_streams, loop->region->number);

    text_format(out,
                "    /* What the stages take for granted throughout their boxes. */\n"
                "    static bool holds_at_corner(const Data &d, int box, LatheCorner p) {\n%s"
                "        return true;\n"
                "    }\n\n",
                corner_tests(out->arena, loop));
    emit_forms(out, loop);
    emit_resident_forms(out, loop);
    emit_roles(out, step);
    emit_likeness(out, loop, data_fields);
    emit_other_ways(out, plan);
    emit_watch(out, loop);
    text_add(out, "};\n\nstatic thread_local LatheBatch<LatheLoop> batch;\n\n");
}

static void emit_read_step(Text *out, const TimeLoop *loop, const char *settings, const char *reading) {
    text_format(
        out,
        "/* Returns false unless all holds that the proof assumed of one step. */\n"
        "static bool read_step(LatheStep &step, LatheData &d, LatheGrid<%zu, %zu> &grid, const void **arrays) {\n",
        loop->fields.count, loop->boxes.count);
    LIST_EACH (launch, loop->region->launches)
        text_format(out, "    auto &%s_call = step.%s_call;\n", (*launch)->name, (*launch)->name);
    text_format(out, "    memset(&grid, 0, sizeof grid);\n%s%s    return true;\n}\n\n", settings, reading);
}

static void emit_catch_up(Text *out, const TimeLoop *loop) {
    size_t number = loop->region->number;
    text_format(out, "bool run_steps_%zu(bool has_loop_ended) {\n#if LATHE_FUSED_%zu\n", number, loop->number);
    if (loop->paired->has_wait)
        text_format(out, "    if (loop_%zu::batch.catch_up(has_loop_ended))\n    %s", number, stand_in_for_waits);
    else
        text_format(out, "    loop_%zu::batch.catch_up(has_loop_ended);\n", number);
    text_add(out, "#endif\n    return false;\n}\n\n");

    text_format(out,
                "bool skips_wait_%zu() {\n#if LATHE_FUSED_%zu\n    return loop_%zu::batch.skips_wait();\n"
                "#else\n    return false;\n#endif\n}\n\n",
                number, loop->number, number);
}

/* All that uses LatheData. Every steady input is in it, even one that the stages see only as a member of a structure:
 * the probe's verdict holds only while those stay the same. */
static const char *code_to_serve(Arena *arena, const TimeLoop *loop, const char *stages, const char *reading) {
    Text code = {.arena = arena};
    text_format(&code, "%s%s%s", stages, reading, corner_tests(arena, loop));
    LIST_EACH (input, loop->region->inputs)
        if (!time_loop_varies(loop, *input))
            text_format(&code, " d.%s ", (*input)->name);
    return code.data;
}

void emit_time_loop(const Emitter *emitter, Text *out, const RegionPlan *plan) {
    Arena *arena = emitter->arena;
    const TimeLoop *loop = plan->time_loop;
    const FusionRegion *region = loop->region;
    Text stages = {.arena = arena}, fields = {.arena = arena}, settings = {.arena = arena};
    deep_write_point(&stages, &loop->step);
    LIST_EACH (unit, region->units)
        print_stage(&stages, loop, *unit);

    size_t array_count;
    const char *reading = step_reading(arena, loop, &array_count);
    emit_array_members(&fields, loop);
    emit_inputs(&fields, region, code_to_serve(arena, loop, stages.data, reading), "LATHE_STEPS_NEED", &settings);

    text_format(out, "#if LATHE_FUSED_%zu\n/* Many steps in one pass: %s */\nnamespace loop_%zu {\n\n", loop->number,
                unit_names(arena, region, loop->group.units), region->number);
    text_format(out, "struct LatheData {\n%s};\n\n%s", fields.data, stages.data);
    emit_steps_type(out, loop, fields.data);
    emit_passes(out, loop);
    emit_resident_kernels(out, loop);

    emit_step_type(emitter, out, plan);
    emit_read_step(out, loop, text_string(&settings), reading);
    emit_description(out, plan, array_count, fields.data);
    text_format(out, "} // namespace loop_%zu\n#endif\n\n", region->number);
    emit_catch_up(out, loop);
}
