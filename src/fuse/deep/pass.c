/* Writes a pass: a function for the tiles of the interior, one for those at the edges, and the choice between them.
 *
 * Tiles overlap by their halos, which they compute again, so blocks never wait for each other. A thread holds a few
 * columns of a few rows. It gets its neighbours along x by shuffles, and those along y through shared memory. */
#include "fuse/deep/calls.h"

/* An edge tile need not load or store the inside of a field that the next step overwrites. */
static const char *is_overwritten(const TileWriter *writer, size_t field) {
    return deep_field_is_overwritten(writer->step, field) ? "true" : "false";
}

static void write_load(const TileWriter *writer, const DeepValue *value, const char *slot, const char *plane) {
    text_format(writer->out, "tile.load(%s_ahead[%s], %s_port, %s - %d, %s);\n", window_name(writer, value), slot,
                field_of(writer, value)->name, plane, value->lag, is_overwritten(writer, value->field));
}

/* What the tile knows of each field and box, and need not work out again for every plane. */
static void write_constants(const TileWriter *writer) {
    const DeepStep *step = writer->step;
    for (size_t field = 0; field < step->fields.count; field++)
        text_format(writer->out, "    const auto %s_port = tile.port(fields[%zu]);\n", step->fields.items[field].name,
                    field);
    for (size_t box = 0; !writer->schedule->is_interior && box < step->box_count; box++)
        text_format(writer->out, "    auto box_%zu = tile.template box<%d>(tiling.boxes[%zu], start);\n", box,
                    writer->schedule->trail, box);
}

static void write_windows(const TileWriter *writer) {
    Text *out = writer->out;
    int prefetch = deep_prefetch(writer->step);
    LIST_EACH (each, writer->schedule->values) {
        const DeepValue *value = *each;
        const char *type = field_of(writer, value)->type, *name = window_name(writer, value);
        if (!value->is_needed)
            continue;

        text_format(out, "    %s %s[%d][ROWS][COLUMNS] = {};\n", type, name, value->oldest_age + 1);
        if (!value->is_loaded)
            continue;

        text_format(out, "    %s %s_ahead[%d][ROWS][COLUMNS];\n", type, name, prefetch);
        for (int slot = 0; slot < prefetch; slot++) {
            text_add(out, "    ");
            write_load(writer, value, arena_format(writer->arena, "%d", slot),
                       arena_format(writer->arena, "start + %d", slot));
        }
    }
}

static void write_exchanges(const TileWriter *writer) {
    Text *out = writer->out;
    if (!writer->schedule->exchanges.count)
        return;

    write_buffer_choice(writer, "z");
    LIST_EACH (exchange, writer->schedule->exchanges)
        text_format(out, "            %s.publish(%s[%d]);\n", exchange_name(writer, exchange->value, exchange->age),
                    window_name(writer, exchange->value), exchange->age);
    text_add(out, "            __syncthreads();\n");
}

static void write_arrivals(const TileWriter *writer) {
    Text *out = writer->out;
    LIST_EACH (value, writer->schedule->values)
        if ((*value)->oldest_age)
            text_format(out, "            grow_older(%s);\n", window_name(writer, *value));

    for (size_t box = 0; !writer->schedule->is_interior && box < writer->step->box_count; box++)
        text_format(out, "            box_%zu.advance(tile.plane(z));\n", box);

    int prefetch = deep_prefetch(writer->step);
    const char *slot = arena_format(writer->arena, "phase %% %d", prefetch);
    LIST_EACH (value, writer->schedule->values) {
        if (!(*value)->is_loaded || !(*value)->is_needed)
            continue;

        const char *name = window_name(writer, *value);
        text_format(out, "            copy_plane(%s[0], %s_ahead[%s]);\n            ", name, name, slot);
        write_load(writer, *value, slot, arena_format(writer->arena, "z + %d", prefetch));
    }
}

static void write_call(const TileWriter *writer, const DeepCall *call) {
    text_format(writer->out, "            {\n                const int plane = tile.plane(z - %d);\n", call->lag);
    if (!writer->schedule->is_interior)
        text_format(writer->out, "                const unsigned active = box_%zu.points_at(%d);\n", call->stage->box,
                    call->lag);
    write_stage_call(writer, call, arena_format(writer->arena, "%d", call->step));
    text_add(writer->out, "            }\n");
}

static void write_stores(const TileWriter *writer) {
    for (size_t field = 0; field < writer->step->fields.count; field++) {
        const DeepValue *value = writer->schedule->outputs[field];
        if (value)
            text_format(writer->out, "            tile.store(%s[0], %s_port, z - %d, %s);\n",
                        window_name(writer, value), writer->step->fields.items[field].name, value->lag,
                        is_overwritten(writer, field));
    }
}

/* On an H100, asking L2 ahead gains a tenth with one field, loses a quarter with three, and does nothing in a volume.
 */
static bool gains_by_prefetch(const DeepStep *step) {
    size_t loaded = 0;
    for (size_t field = 0; field < step->fields.count; field++)
        loaded += !deep_field_is_overwritten(step, field);
    return step->rank == 2 && loaded == 1;
}

static void write_tile(const TileWriter *writer, const LatheTileShape *shape, const char *name) {
    Text *out = writer->out;
    const DeepSchedule *schedule = writer->schedule;
    const bool *wraps = writer->step->wraps;
    write_exchange_type(writer, name);
    text_format(out,
                "template <class Steps>\n"
                "__device__ __forceinline__ void %s(const Steps &steps, const LatheField *fields, "
                "const LatheTiling &tiling, %s_exchanges &exchanges) {\n"
                "    enum { COLUMNS = %d, ROWS = %d };\n",
                name, name, writer->share.columns, writer->share.rows);

    const char *type = "LatheInteriorTile<COLUMNS, ROWS, ";
    if (!schedule->is_interior)
        type = arena_format(writer->arena, "LatheEdgeTile<%d, %d, %d, COLUMNS, ROWS, ", wraps[0], wraps[1], wraps[2]);
    text_format(out,
                "    const %s%d, %s> tile(tiling, %d, %d, %d, %d);\n"
                "    const int start = tile.first_iteration(%d), end = tile.results.end[2] + %d;\n",
                type, writer->warps, gains_by_prefetch(writer->step) ? "true" : "false", shape->below[0],
                shape->useful[0], shape->below[1], shape->useful[1], schedule->lead, schedule->trail);
    text_add(out, "    const LatheBounds &domain = tiling.domain;\n");
    write_constants(writer);
    write_windows(writer);

    int unrolling = deep_unrolling(writer->step);
    text_format(out,
                "#pragma unroll 1\n"
                "    for (int next = start; next < end; next += %d) {\n"
                "        LATHE_UNROLL_ITERATIONS\n"
                "        for (int phase = 0; phase < %d; phase++) {\n"
                "            const int z = next + phase;\n",
                unrolling, unrolling);
    write_arrivals(writer);
    write_exchanges(writer);
    LIST_EACH (call, schedule->calls)
        if (call->is_needed)
            write_call(writer, call);
    write_stores(writer);
    text_add(out, "        }\n    }\n}\n\n");
}

static void write_kind_of_tile(Text *out, const DeepStep *step, const DeepForm *form, bool is_interior,
                               const char *name) {
    DeepSchedule schedule = deep_schedule(out->arena, step, form->depth, is_interior ? TILE_INTERIOR : TILE_EDGE);
    TileWriter writer = tile_writer(out, &schedule, is_interior ? form->interior : form->edge, form->warps);
    write_tile(&writer, is_interior ? &form->shape.interior : &form->shape.edge, name);
}

void deep_write_pass(Text *out, const DeepStep *step, const DeepForm *form, const char *name) {
    write_kind_of_tile(out, step, form, true, arena_format(out->arena, "%s_interior", name));
    write_kind_of_tile(out, step, form, false, arena_format(out->arena, "%s_edge", name));
    text_format(out,
                "template <class Steps>\n"
                "__device__ __forceinline__ void %s(const Steps &steps, const LatheField *fields, "
                "const LatheTiling &tiling) {\n"
                "    __shared__ LatheEither<%s_interior_exchanges, %s_edge_exchanges> exchanges;\n"
                "    if (is_interior_block(tiling))\n"
                "        %s_interior(steps, fields, tiling, exchanges.first);\n"
                "    else\n"
                "        %s_edge(steps, fields, tiling, exchanges.second);\n"
                "}\n\n",
                name, name, name, name, name);
}
