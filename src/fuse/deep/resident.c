/* Writes the kernel for a grid of two dimensions that fits on the chip. A block holds its whole tile in registers, so a
 * step takes one barrier and no memory. When the halo is used up, the blocks trade their results through the cache,
 * wait for each other, and go on with the next round. */
#include "fuse/deep/calls.h"

static void write_setup(const TileWriter *writer) {
    Text *out = writer->out;
    const DeepStep *step = writer->step;
    text_format(out,
                "    const LatheEdgeTile<%d, %d, false, COLUMNS, ROWS, %d> tile(tiling, rounds.left, rounds.columns, "
                "rounds.below, rounds.rows);\n"
                "    const LatheBounds domain = lathe_transposed(tiling.domain);\n",
                step->wraps[0], step->wraps[2], writer->warps);

    for (size_t field = 0; field < step->fields.count; field++) {
        const char *name = step->fields.items[field].name;
        text_format(out, "    LatheField %s_plane = as_one_plane(fields[%zu]);\n", name, field);
        text_format(out, "    const auto %s_port = tile.port(%s_plane);\n", name, name);
    }
    for (size_t box = 0; box < step->box_count; box++)
        text_format(out, "    const unsigned box_%zu = tile.points_in(tiling.boxes[%zu]);\n", box, box);

    LIST_EACH (value, writer->schedule->values)
        text_format(out, "    %s %s[1][ROWS][COLUMNS];\n", field_of(writer, *value)->type, window_name(writer, *value));
}

/* The first values are the fields as a step finds them. */
static const char *field_window(const TileWriter *writer, size_t field) {
    return window_name(writer, writer->schedule->values.items[field]);
}

static void write_loads(const TileWriter *writer, bool changing, const char *indent) {
    for (size_t field = 0; field < writer->step->fields.count; field++) {
        const char *name = writer->step->fields.items[field].name;
        if (deep_field_changes(writer->step, field) != changing)
            continue;

        if (changing)
            text_format(writer->out, "%sdirect(%s_plane, fields[%zu], homes[%zu], rounds, round);\n", indent, name,
                        field, field);
        text_format(writer->out, "%stile.load(%s[0], %s_port, 0, false);\n", indent, field_window(writer, field), name);
    }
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
    text_add(out, "            const int buffer = step & 1;\n");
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
    DeepSchedule schedule = deep_schedule(out->arena, step, 1, TILE_RESIDENT);
    TileWriter writer = {out, out->arena, step, &schedule, form->share, form->warps, .exchange_buffers = 2};
    write_exchange_type(&writer, name);
    text_format(out,
                "template <class Steps>\n"
                "__device__ __forceinline__ void %s(const Steps &steps, const LatheField *fields, void *const *homes, "
                "const LatheTiling &tiling, const LatheRounds &rounds) {\n"
                "    enum { COLUMNS = %d, ROWS = %d };\n"
                "    __shared__ %s_exchanges exchanges;\n",
                name, form->share.columns, form->share.rows, name);
    write_setup(&writer);
    write_loads(&writer, false, "    ");

    text_add(out, "    for (int round = rounds.first; round < rounds.end; round++) {\n"
                  "        if (round > rounds.first)\n"
                  "            wait_for_all_blocks();\n");
    write_loads(&writer, true, "        ");
    text_add(out, "#pragma unroll 2\n"
                  "        for (int step = first_step(rounds, round), end = first_step(rounds, round + 1); step < end; "
                  "step++) {\n");
    write_step(&writer);
    text_add(out, "        }\n");

    for (size_t field = 0; field < step->fields.count; field++)
        if (schedule.outputs[field])
            text_format(out, "        tile.store(%s[0], %s_port, 0, false);\n", field_window(&writer, field),
                        step->fields.items[field].name);
    text_add(out, "    }\n}\n\n");
}
