/* Writes one call of a stage for all of a thread's points, with the values that it needs from other threads. */
#include "fuse/deep/calls.h"

TileWriter tile_writer(Text *out, const DeepSchedule *schedule, DeepShare share, int warps) {
    bool has_room_for_two = 2 * deep_exchange_bytes(schedule, share, warps) <= MOST_SHARED_BYTES;
    return (TileWriter){out, out->arena, schedule->step, schedule, share, warps, has_room_for_two ? 2 : 1};
}

const DeepField *field_of(const TileWriter *writer, const DeepValue *value) {
    return &writer->step->fields.items[value->field];
}

const char *window_name(const TileWriter *writer, const DeepValue *value) {
    return arena_format(writer->arena, "%s_v%zu", field_of(writer, value)->name, value->number);
}

const char *exchange_name(const TileWriter *writer, const DeepValue *value, int age) {
    return arena_format(writer->arena, "exchanges.%s_%d[buffer]", window_name(writer, value), age);
}

void write_exchange_type(const TileWriter *writer, const char *name) {
    text_format(writer->out, "struct %s_exchanges {\n", name);
    LIST_EACH (exchange, writer->schedule->exchanges)
        text_format(writer->out, "    LatheExchange<%s, %d, %d, %d, %d, %d> %s_%d[%d];\n",
                    field_of(writer, exchange->value)->type, writer->share.columns, writer->share.rows, writer->warps,
                    exchange->below, exchange->above, window_name(writer, exchange->value), exchange->age,
                    writer->exchange_buffers);
    text_add(writer->out, "};\n\n");
}

/* With two buffers, a warp that runs ahead does not overwrite what another has yet to read. */
void write_buffer_choice(const TileWriter *writer, const char *counter) {
    if (writer->exchange_buffers == 2)
        text_format(writer->out, "            const int buffer = %s & 1;\n", counter);
    else
        text_add(writer->out, "            const int buffer = 0;\n            __syncthreads();\n");
}

/* The part of one plane that a call reads, around the thread's own share. */
typedef struct {
    const char *name;
    int left, right, below, above;
} Patch;

static bool is_same_plane(const DeepUse *a, const DeepUse *b) {
    return a->value == b->value && a->age == b->age;
}

static Patch patch_of(const TileWriter *writer, const DeepCall *call, const DeepUse *use) {
    Patch patch = {arena_format(writer->arena, "%s_%d", window_name(writer, use->value), use->age)};
    LIST_EACH (other, call->uses) {
        if (!is_same_plane(use, other))
            continue;
        patch.left = MAX(patch.left, -other->offset.along[0]);
        patch.right = MAX(patch.right, other->offset.along[0]);
        patch.below = MAX(patch.below, -other->offset.along[1]);
        patch.above = MAX(patch.above, other->offset.along[1]);
    }
    return patch;
}

/* Compilers keep every shuffle, so a row gets only those that some point needs. */
static void write_patch_row(const TileWriter *writer, const DeepCall *call, const DeepUse *use, int row) {
    Patch patch = patch_of(writer, call, use);
    int left = 0, right = 0;
    bool is_read = false;
    LIST_EACH (other, call->uses) {
        int reader = row - other->offset.along[1];
        if (!is_same_plane(use, other) || reader < 0 || reader >= writer->share.rows)
            continue;
        is_read = true;
        left = MAX(left, -other->offset.along[0]);
        right = MAX(right, other->offset.along[0]);
    }
    if (!is_read)
        return;

    const char *source = arena_format(writer->arena, "%s[%d][%d]", window_name(writer, use->value), use->age, row);
    if (row < 0 || row >= writer->share.rows)
        source = arena_format(writer->arena, "%s.row<%d>().at", exchange_name(writer, use->value, use->age), row);
    text_format(writer->out, "                widen<%d, %d, %d>(%s[%d], %s);\n", patch.left, left, right, patch.name,
                patch.below + row, source);
}

static void write_patches(const TileWriter *writer, const DeepCall *call) {
    LIST_EACH (use, call->uses) {
        const DeepUse *first = call->uses.items;
        while (!is_same_plane(first, use))
            first++;
        if (first != use)
            continue;

        Patch patch = patch_of(writer, call, use);
        text_format(writer->out, "                %s %s[ROWS + %d][COLUMNS + %d];\n",
                    field_of(writer, use->value)->type, patch.name, patch.below + patch.above,
                    patch.left + patch.right);
        for (int row = -patch.below; row < writer->share.rows + patch.above; row++)
            write_patch_row(writer, call, use, row);
    }
}

static const char *other_coordinates(const TileWriter *writer) {
    if (writer->schedule->kind == TILE_RESIDENT)
        return writer->step->rank == 2 ? "tile.z[row], 0" : "tile.y, tile.z[row]";
    return writer->step->rank == 2 ? "plane, 0" : "tile.y[row], plane";
}

static void write_point(const TileWriter *writer, const DeepCall *call) {
    static const char indent[] = "                    ";
    Text *out = writer->out;
    Arena *arena = writer->arena;
    const DeepStep *step = writer->step;
    text_format(out, "%sLathePoint p = {tile.x[column], %s, fields, &domain};\n", indent, other_coordinates(writer));

    LIST_EACH (use, call->uses) {
        Patch patch = patch_of(writer, call, use);
        const char *value = arena_format(arena, "%s[row + %d][column + %d]", patch.name,
                                         patch.below + use->offset.along[1], patch.left + use->offset.along[0]);
        text_format(out, "%s%s.value = as_if_loaded(%s);\n", indent,
                    deep_element_text(arena, step, use->field, use->read_offset), value);
    }

    bool is_interior = writer->schedule->is_interior;
    bool is_guarded = !is_interior && call->stage->reads_memory;
    if (!is_interior && !is_guarded)
        text_format(out, "%sconst LathePoint before = p;\n", indent);
    text_format(out, "%s%s%s<%s>(arguments, p);\n", indent, is_guarded ? "if (active >> i & 1) " : "",
                call->stage->function, is_interior ? "true" : "false");

    /* A selection keeps the loop free of branches. */
    LIST_EACH (result, call->results) {
        const char *name = field_of(writer, *result)->name, *value = arena_format(arena, "p.%s.value", name);
        if (!is_interior && !is_guarded)
            value = arena_format(arena, "active >> i & 1 ? %s : before.%s.value", value, name);
        if ((*result)->is_needed)
            text_format(out, "%s%s[0][row][column] = %s;\n", indent, window_name(writer, *result), value);
    }
}

void write_stage_call(const TileWriter *writer, const DeepCall *call, const char *step_number) {
    /* Ahead of the fields, as in the original kernel: nvcc picks the product to contract by the order of the loads. */
    text_format(writer->out, "                const LatheData &arguments = steps.at(%s);\n", step_number);
    write_patches(writer, call);
    text_add(writer->out, "#pragma unroll\n"
                          "                for (int i = 0; i < ROWS * COLUMNS; i++) {\n"
                          "                    const int row = i / COLUMNS, column = i % COLUMNS;\n");
    write_point(writer, call);
    text_add(writer->out, "                }\n");
}
