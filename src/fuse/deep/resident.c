/* Writes the kernel for a grid that fits on the chip. A block holds its whole tile in registers, so a step
 * takes one barrier and no memory. When the halo is used up, the blocks trade their results through the cache,
 * wait for each other, and go on with the next round. */
#include "fuse/deep/calls.h"

static void write_setup(const TileWriter *writer) {
    Text *out = writer->out;
    const DeepStep *step = writer->step;
    text_format(out,
                "    const LatheResidentTile<%d, %d, %d, %d, COLUMNS, ROWS> tile(tiling, rounds);\n"
                "    const LatheBounds &domain = tiling.domain;\n",
                step->rank, step->wraps[0], step->wraps[1], step->wraps[2]);

    for (size_t field = 0; field < step->fields.count; field++)
        text_format(out, "    const unsigned %s_points = tile.points_of(fields[%zu]);\n",
                    step->fields.items[field].name, field);
    for (size_t box = 0; box < step->box_count; box++)
        text_format(out, "    const unsigned box_%zu = tile.points_in(tiling.boxes[%zu]);\n", box, box);

    LIST_EACH (value, writer->schedule->values)
        text_format(out, "    %s %s[1][ROWS][COLUMNS];\n", field_of(writer, *value)->type, window_name(writer, *value));
}

/* The first values are the fields as a step finds them. */
static const char *field_window(const TileWriter *writer, size_t field) {
    return window_name(writer, writer->schedule->values.items[field]);
}

static void write_loads(const TileWriter *writer, bool changing, const char *round, const char *indent) {
    for (size_t field = 0; field < writer->step->fields.count; field++)
        if (deep_field_changes(writer->step, field) == changing)
            text_format(writer->out, "%stile.load(%s[0], fields[%zu], %s_points, round_source(fields[%zu], %s));\n",
                        indent, field_window(writer, field), field, writer->step->fields.items[field].name, field,
                        round);
}

static bool needs_exchange(const DeepCall *call, const DeepExchange *exchange) {
    LIST_EACH (use, call->uses)
        if (use->value == exchange->value && use->offset.along[1])
            return true;
    return false;
}

static void write_exchanges(const TileWriter *writer, const DeepCall *call, bool *is_published) {
    bool has_published = false;
    LIST_EACH (exchange, writer->schedule->exchanges) {
        if (is_published[exchange->value->number] || !needs_exchange(call, exchange))
            continue;
        text_format(writer->out, "            %s.publish(%s[0]);\n", exchange_name(writer, exchange->value, 0),
                    window_name(writer, exchange->value));
        has_published = is_published[exchange->value->number] = true;
    }

    if (has_published)
        text_add(writer->out, "            __syncthreads();\n");
}

static void write_step(const TileWriter *writer) {
    Text *out = writer->out;
    const DeepSchedule *schedule = writer->schedule;
    bool *is_published = NEW_ARRAY(writer->arena, bool, schedule->values.count);
    write_buffer_choice(writer, "step");
    LIST_EACH (call, schedule->calls) {
        if (!call->is_needed)
            continue;

        write_exchanges(writer, call, is_published);
        text_format(out, "            {\n                const unsigned active = box_%zu;\n", call->stage->box);
        write_stage_call(writer, call, "step");
        text_add(out, "            }\n");
    }

    for (size_t field = 0; field < writer->step->fields.count; field++) {
        const DeepField *role = &writer->step->fields.items[field];
        if (schedule->outputs[field])
            text_format(out, "            %s %s_next[ROWS][COLUMNS];\n            copy_plane(%s_next, %s[0]);\n",
                        role->type, role->name, role->name, window_name(writer, schedule->outputs[field]));
    }
    for (size_t field = 0; field < writer->step->fields.count; field++)
        if (schedule->outputs[field])
            text_format(out, "            copy_plane(%s[0], %s_next);\n", field_window(writer, field),
                        writer->step->fields.items[field].name);
}

void deep_write_resident(Text *out, const DeepStep *step, const DeepResidentForm *form, const char *name) {
    DeepSchedule schedule = deep_resident_schedule(out->arena, step, form->share);
    TileWriter writer = tile_writer(out, &schedule, form->share, form->warps);
    write_exchange_type(&writer, name);
    text_format(out,
                "template <class Steps>\n"
                "__device__ __forceinline__ void %s(const Steps &steps, const LatheField *fields, void *const *homes, "
                "const LatheTiling &tiling, const LatheRounds &rounds) {\n"
                "    enum { COLUMNS = %d, ROWS = %d };\n"
                "    __shared__ %s_exchanges exchanges;\n",
                name, form->share.columns, form->share.rows, name);
    write_setup(&writer);
    write_loads(&writer, false, "0", "    ");

    text_add(out, "    for (int round = rounds.first; round < rounds.end; round++) {\n"
                  "        if (round > rounds.first)\n"
                  "            wait_for_all_blocks();\n");
    write_loads(&writer, true, "round", "        ");
    text_add(out, "#pragma unroll 2\n"
                  "        for (int step = first_step(rounds, round), end = first_step(rounds, round + 1); step < end; "
                  "step++) {\n");
    write_step(&writer);
    text_add(out, "        }\n");

    for (size_t field = 0; field < step->fields.count; field++)
        if (schedule.outputs[field])
            text_format(
                out,
                "        tile.store(%s[0], fields[%zu], %s_points, round_target(fields[%zu], homes[%zu], rounds, "
                "round));\n",
                field_window(&writer, field), field, step->fields.items[field].name, field, field);
    text_add(out, "    }\n}\n\n");
}
