/* Writes one group: its members and versions as device functions, the kernel that runs them, and its box. */
#include <string.h>

#include "fuse/emit/emit.h"

enum { MOST_BLOCK_THREADS = 1024 };

static const Treatment *treatment_of(const FusedGroup *group, const Array *array) {
    return &group->treatments[array->number];
}

static bool is_cell(const FusedGroup *group, const Array *array) {
    return treatment_of(group, array)->keeping == KEPT_IN_CELLS;
}

static const char *element_name(Arena *arena, const Array *array) {
    return plain_declarator(arena, array->element, "");
}

static const char *own_index(Arena *arena, const Array *array) {
    Text index = {.arena = arena};
    text_add(&index, "p.x");
    for (size_t d = 1; d < array->rank; d++)
        text_format(&index, " + %s * p.%c", poly_format_operand(arena, array->strides[d], false), "xyz"[d]);
    return index.data;
}

/* The members that must run at a point for the version's cell to be right there. */
static Set producers_of(const FusedGroup *group, const Version *version) {
    Set producers = set_common(treatment_of(group, version->array)->writers, set_below(version->writer + 1));
    for (size_t number = version->writer + 1; number--;) {
        const FusionUnit *unit = group->region->units.items[number];
        Version *unused;
        for (size_t i = 0; set_has(producers, number) && i < unit->summary.accesses.count; i++) {
            const ArrayAccess *load = unit->summary.accesses.items[i];
            if (!load->is_store && read_kind(group, unit, load, &unused) == READ_CELL)
                producers =
                    set_union(producers, set_common(treatment_of(group, load->array)->writers, set_below(number)));
        }
    }
    return producers;
}

static void emit_calls(Text *out, const FusedGroup *group, Set units) {
    SET_EACH (number, units)
        text_format(out, "    %s<inside>(d, p);\n", member_name(out->arena, group->region->units.items[number]));
}

static void emit_tile(Text *out, const FusedGroup *group, const Version *version, const char *name) {
    Arena *arena = out->arena;
    const Array *array = version->array;
    int width = tile_extent(group, version, 0), height = tile_extent(group, version, 1);
    const char *type = element_name(arena, array);
    const char *left = arena_format(arena, "d.box.first[0] + (int)blockIdx.x * %d - %d", group->block[0],
                                    -version->reach.anywhere.low[0]);
    const char *top = arena_format(arena, "d.box.first[1] + (int)blockIdx.y * %d - %d",
                                   group->block[1] * group->style.rows, -version->reach.anywhere.low[1]);

    text_format(out,
                "/* %s at the block's points and their halo */\n"
                "static __shared__ %s %s_tile[%d][%d];\n"
                "static __shared__ bool %s_is_set[%d][%d];\n\n",
                array->name, type, name, height, width, name, height, width);

    text_format(out,
                "template <bool inside>\n"
                "__device__ __forceinline__ void %s_compute(const LatheData &d, LathePoint &p) {\n",
                name);
    emit_calls(out, group, producers_of(group, version));

    text_format(out,
                "}\n\n"
                "__device__ __forceinline__ void %s_fill(const LatheData &d, int z) {\n"
                "    const int left = %s;\n"
                "    const int top = %s;\n",
                name, left, top);
    text_format(out,
                "    const bool is_inside = d.box.is_inside(0, left, %d) && d.box.is_inside(1, top, %d) && "
                "d.box.is_inside(2, z, 1);\n"
                "    const int thread = threadIdx.y * %d + threadIdx.x;\n"
                "    if (is_inside) {\n"
                "#pragma unroll\n"
                "        for (int i = thread; i < thread + %d; i += %d) {\n"
                "            if (i >= %d)\n"
                "                break;\n"
                "            LathePoint p = {left + i %% %d, top + i / %d, z};\n"
                "            %s_compute<true>(d, p);\n"
                "            (&%s_tile[0][0])[i] = p.%s.value;\n"
                "            (&%s_is_set[0][0])[i] = p.%s.is_set;\n"
                "        }\n",
                width, height, group->block[0], width * height, BLOCK_THREADS, width * height, width, width, name, name,
                array->name, name, array->name);
    text_format(out,
                "    } else {\n"
                "        for (int i = thread; i < %d; i += %d) {\n"
                "            LathePoint p = {left + i %% %d, top + i / %d, z};\n"
                "            %s_compute<false>(d, p);\n"
                "            (&%s_tile[0][0])[i] = p.%s.value;\n"
                "            (&%s_is_set[0][0])[i] = p.%s.is_set;\n"
                "        }\n"
                "    }\n"
                "    __syncthreads();\n"
                "}\n\n",
                width * height, BLOCK_THREADS, width, width, name, name, array->name, name, array->name);

    text_format(out,
                "template <bool inside>\n"
                "__device__ __forceinline__ %s %s(const LatheData &d, int x, int y, int z) {\n"
                "    const LathePoint p = {x, y, z};\n"
                "    const int column = x - (%s), row = y - (%s);\n"
                "    if (%s%s_is_set[row][column])\n"
                "        return %s_tile[row][column];\n"
                "    return %s[%s];\n"
                "}\n\n",
                type, name, left, top, is_written_inside(group, array, version->writer + 1) ? "inside || " : "", name,
                name, array_address(arena, array), own_index(arena, array));
}

static void emit_version(Text *out, const FusedGroup *group, const Version *version) {
    Arena *arena = out->arena;
    const Array *array = version->array;
    const char *name = version_name(arena, group, version), *type = element_name(arena, array);
    if (version->is_tiled) {
        emit_tile(out, group, version, name);
        return;
    }

    text_format(out,
                "/* %s at any point, computed again */\n"
                "template <bool inside>\n"
                "__device__ __forceinline__ %s %s(const LatheData &d, int x, int y, int z) {\n"
                "    LathePoint p = {x, y, z};\n",
                array->name, type, name);
    emit_calls(out, group, producers_of(group, version));
    text_format(out, "    return p.%s.get(&%s[%s]);\n}\n\n", array->name, array_address(arena, array),
                own_index(arena, array));

    if (!version->is_read_by_index)
        return;

    text_format(out,
                "__device__ __forceinline__ %s %s_at_index(const LatheData &d, long long index) {\n"
                "    int x = (int)index;\n",
                type, name);
    text_format(out, "    if (x != index)\n        return %s[index];\n", array_address(arena, array));

    for (size_t d = AXES - 1; d; d--)
        if (d < array->rank)
            text_format(out, "    const int %c = take_rows(x, %s);\n", "xyz"[d],
                        poly_format(arena, array->strides[d], false));
        else
            text_format(out, "    const int %c = 0;\n", "xyz"[d]);
    text_format(out, "    return %s<false>(d, x, y, z);\n}\n\n", name);
}

static const char *within_allocation(Arena *arena, const Array *array, size_t region_rank) {
    Text text = {.arena = arena};
    for (size_t d = 0; d < region_rank; d++) {
        text_format(&text, d < array->rank ? "p.%c >= 0 && " : "p.%c == 0 && ", "xyz"[d]);
        if (d + 1 < array->rank)
            text_format(&text, "p.%c < %s && ", "xyz"[d], poly_format(arena, array->extents[d], false));
    }
    text_format(&text, "%s < d.counts.%s", own_index(arena, array), array->name);
    return text.data;
}

static void emit_stores(Text *out, const FusedGroup *group) {
    Arena *arena = out->arena;
    text_add(out, "template <bool inside>\n"
                  "__device__ __forceinline__ void store(const LatheData &d, const LathePoint &p) {\n");

    LIST_EACH (each, group->region->arrays) {
        const Array *array = *each;
        const Treatment *treatment = treatment_of(group, array);
        if (!is_cell(group, array) || treatment->storing == STORED_NEVER)
            continue;

        const char *when = treatment->storing == STORED_IN_LAST_STEP ? "d.keep && " : "",
                   *index = own_index(arena, array);
        const char *address = array_address(arena, array);

        if (treatment->has_spare)
            text_format(out, "    if (%s(%s%s))\n        d.spares.%s[%s] = p.%s.get(&%s[%s]);\n", when,
                        is_written_inside(group, array, SET_CAPACITY) ? "inside || " : "",
                        arena_format(arena, "(%s)", within_allocation(arena, array, group->region->rank)), array->name,
                        index, array->name, address, index);
        else
            text_format(out, "    if (%sp.%s.is_set)\n        %s[%s] = p.%s.value;\n", when, array->name, address,
                        index, array->name);
    }
    text_add(out, "}\n\n");
}

/* The thread's point in row `row`. */
static const char *point_in_row(Arena *arena, const FusedGroup *group) {
    bool is_line = group->free_axes < 2;
    Strings coordinates = {0};
    for (int axis = 0; axis < AXES; axis++) {
        bool has_rows = group->style.rows > 1 && axis == group->axes[!is_line];
        const char *step = "";
        if (has_rows)
            step = is_line ? " + 256 * row" : " + row";
        STRINGS_ADD(arena, &coordinates, arena_format(arena, "%c%s", "xyz"[axis], step));
    }
    return strings_join(arena, coordinates, ", ");
}

static void emit_anchored_kernel(Text *out, const FusedGroup *group) {
    Arena *arena = out->arena;
    Algebra *algebra = (Algebra *)&group->region->algebra;

    /* Without a bound, the members together could take more registers than a block of this size can have. */
    const Poly *const *block = group->anchor->launch->block;
    int64_t threads = MOST_BLOCK_THREADS;
    poly_is_number(poly_multiply(algebra, poly_multiply(algebra, block[0], block[1]), block[2]), &threads);

    text_format(out, "static __global__ void __launch_bounds__(%lld) kernel(const LatheData d) {\n",
                (long long)threads);
    text_add(out, "    LathePoint p = {};\n");

    for (int axis = 0; axis < AXES; axis++) {
        text_format(out, "    p.%c = %s", "xyz"[axis], poly_format(arena, group->anchor->first[axis], false));
        for (int thread = 0; thread < AXES; thread++)
            if (poly_is_uniform(poly_subtract(algebra, group->anchor->threads[thread], group->region->point[axis])))
                text_format(out, " + (int)(blockIdx.%c * blockDim.%c + threadIdx.%c)", "xyz"[thread], "xyz"[thread],
                            "xyz"[thread]);
        text_add(out, ";\n");
    }

    text_add(out, "    compute<false>(d, p);\n    store<false>(d, p);\n}\n\n");
}

static void emit_kernel(Text *out, const FusedGroup *group) {
    Arena *arena = out->arena;
    const int *axes = group->axes, rows = group->style.rows;
    bool is_line = group->free_axes < 2;
    char across = "xyz"[axes[0]], down = "xyz"[axes[1]], deep = "xyz"[axes[2]];
    int width = group->block[0] * (is_line ? rows : 1), height = is_line ? 1 : rows;

    text_format(out, "static __global__ void __launch_bounds__(%d) kernel(const LatheData d) {\n", BLOCK_THREADS);
    text_format(out, "    const int %c = d.box.first[%d] + blockIdx.x * %d + threadIdx.x;\n", across, axes[0], width);
    text_format(out, "    const int %c = d.box.first[%d] + (blockIdx.y * %d + threadIdx.y) * %d;\n", down, axes[1],
                group->block[1], height);
    text_format(out, "    const int %c = d.box.first[%d] + blockIdx.z;\n", deep, axes[2]);

    SET_EACH (writer, group->units)
        LIST_EACH (version, group->versions)
            if ((*version)->is_tiled && (*version)->writer == writer)
                text_format(out, "    %s_fill(d, z);\n", version_name(arena, group, *version));

    text_format(out,
                "    if (d.box.is_inside(%d, %c, %d) && d.box.is_inside(%d, %c, %d) && d.box.is_inside(%d, %c, 1)) {\n",
                axes[0], across, width - group->block[0] + 1, axes[1], down, height, axes[2], deep);

    const char *point = point_in_row(arena, group);
    if (rows == 1) {
        text_format(out,
                    "        LathePoint p = {%s};\n"
                    "        compute<true>(d, p);\n"
                    "        store<true>(d, p);\n"
                    "    } else {\n"
                    "        LathePoint p = {%s};\n"
                    "        compute<false>(d, p);\n"
                    "        store<false>(d, p);\n"
                    "    }\n"
                    "}\n\n",
                    point, point);
        return;
    }

    text_format(out,
                "        LathePoint points[%d];\n"
                "#pragma unroll\n"
                "        for (int row = 0; row < %d; row++) {\n"
                "            points[row] = LathePoint{%s};\n"
                "            compute<true>(d, points[row]);\n"
                "        }\n"
                "#pragma unroll\n"
                "        for (int row = 0; row < %d; row++)\n"
                "            store<true>(d, points[row]);\n",
                rows, rows, point, rows);
    text_format(out,
                "    } else {\n"
                "#pragma unroll 1\n"
                "        for (int row = 0; row < %d; row++) {\n"
                "            LathePoint p = {%s};\n"
                "            compute<false>(d, p);\n"
                "            store<false>(d, p);\n"
                "        }\n"
                "    }\n"
                "}\n\n",
                rows, point);
}

/* Of limits that differ by a constant, only the one that `sign` prefers stays. */
static void add_limit(Algebra *algebra, Polys *limits, const Poly *limit, int sign) {
    int64_t difference;
    LIST_EACH (known, *limits)
        if (poly_differ_by_number(algebra, limit, *known, &difference)) {
            if (difference * sign > 0)
                *known = limit;
            return;
        }
    LIST_PUSH(algebra->arena, *limits, limit);
}

static void emit_axis(Text *out, const FusedGroup *group, int axis) {
    Arena *arena = out->arena;
    Algebra *algebra = (Algebra *)&group->region->algebra;
    Strings lines = {0};
    Polys from = {0}, to = {0};

    SET_EACH (number, group->units) {
        const FusionUnit *unit = group->region->units.items[number];
        const OffsetBox *reach = &group->reaches[number]->inside;
        const char *line =
            arena_format(arena, "    box.cover(%d, %s, %s);\n", axis, poly_format(arena, unit->first[axis], true),
                         poly_format(arena, unit->end[axis], true));
        if (!strings_contain(lines, line))
            STRINGS_ADD(arena, &lines, line);

        for (const Bound *bound = unit->summary.inside; bound; bound = bound->next)
            if (bound->axis == group->region->point[axis] && bound->kind == AT_LEAST)
                add_limit(algebra, &from, poly_plus(algebra, bound->limit, -reach->low[axis]), 1);
            else if (bound->axis == group->region->point[axis])
                add_limit(algebra, &to, poly_plus(algebra, bound->limit, -reach->high[axis]), -1);
    }

    text_add(out, strings_join(arena, lines, ""));
    LIST_EACH (limit, from)
        text_format(out, "    box.inside_from(%d, %s);\n", axis, poly_format(arena, *limit, true));
    LIST_EACH (limit, to)
        text_format(out, "    box.inside_to(%d, %s);\n", axis, poly_format(arena, *limit, true));
}

/* Every element goes to the second buffer, which pays only if the members were to visit most of them anyway. */
static void emit_spare_cover(Text *out, const Array *array) {
    Arena *arena = out->arena;
    text_format(out,
                "    if (d.counts.%s > 2 * box.volume() + 1e6)\n"
                "        return false;\n",
                array->name);

    for (int axis = 0; axis < AXES; axis++) {
        const char *end = "1";
        if ((size_t)axis + 1 < array->rank)
            end = poly_format(arena, array->extents[axis], true);
        else if ((size_t)axis < array->rank)
            end = arena_format(arena, "quotient(d.counts.%s - 1, %s) + 1", array->name,
                               poly_format(arena, array->strides[axis], true));
        text_format(out, "    box.cover(%d, 0, %s); /* all of %s */\n", axis, end, array->name);
    }
}

static void emit_box(Text *out, const FusedGroup *group) {
    Arena *arena = out->arena;
    bool is_line = group->free_axes < 2;
    text_add(out,
             "/* Sets the box and the grid. Returns false if they are too large for int indexes, or for a launch. */\n"
             "static bool measure(const LatheData &d, LatheBox &box, dim3 &grid) {\n"
             "    box.clear();\n");

    for (int axis = 0; axis < AXES; axis++)
        emit_axis(out, group, axis);
    LIST_EACH (array, group->region->arrays)
        if (treatment_of(group, *array)->has_spare)
            emit_spare_cover(out, *array);

    if (group->axes[0] == 0)
        text_add(out, "    box.first[0] &= ~31; /* so that warps are aligned */\n");

    text_format(out, "    const long long blocks[] = {box.blocks(%d, %d), box.blocks(%d, %d), box.blocks(%d, 1)};\n",
                group->axes[0], group->block[0] * (is_line ? group->style.rows : 1), group->axes[1],
                is_line ? 1 : group->block[1] * group->style.rows, group->axes[2]);
    text_add(out,
             "    grid = dim3((unsigned)blocks[0], (unsigned)blocks[1], (unsigned)blocks[2]);\n"
             "    return blocks[1] <= 65535 && blocks[2] <= 65535 && fits_int(box.first[0]) && fits_int(box.end[0])");

    Strings seen = {0};
    LIST_EACH (array, group->region->arrays) {
        size_t top = (*array)->rank - 1;
        if (!is_cell(group, *array) || !top)
            continue;
        const char *size = arena_format(arena, "(box.end[%zu] + 32.0) * %s", top,
                                        poly_format_operand(arena, (*array)->strides[top], true));
        if (!strings_contain(seen, size)) {
            STRINGS_ADD(arena, &seen, size);
            text_format(out, " && fits_int(%s)", size);
        }
    }

    text_add(out, ";\n}\n\n");
}

void emit_group(Text *out, const FusedGroup *group) {
    Arena *arena = out->arena;
    const FusionRegion *region = group->region;
    text_format(out, "/* %s", unit_names(arena, region, group->units));
    Strings features = group_features(arena, group);
    LIST_EACH (feature, features)
        text_format(out, "\n *   %s", *feature);

    text_format(out, " */\nnamespace fused_%zu {\n\nstruct LathePoint {\n    int x, y, z;\n", group->number);
    LIST_EACH (array, region->arrays)
        if (is_cell(group, *array))
            text_format(out, "    LatheCell<%s> %s;\n", element_name(arena, *array), (*array)->name);
    text_add(out, "};\n\n");

    SET_EACH (number, group->units) {
        print_member(out, group, region->units.items[number]);
        LIST_EACH (version, group->versions)
            if ((*version)->writer == number && (*version)->has_neighbour_reads)
                emit_version(out, group, *version);
    }

    text_add(out, "template <bool inside>\n"
                  "__device__ __forceinline__ void compute(const LatheData &d, LathePoint &p) {\n");
    emit_calls(out, group, group->units);
    text_add(out, "}\n\n");

    emit_stores(out, group);
    if (group->anchor)
        emit_anchored_kernel(out, group);
    else
        emit_kernel(out, group);
    emit_box(out, group);
    text_format(out, "} // namespace fused_%zu\n\n", group->number);
}

void add_group_facts(const FusedGroup *group, Polys *facts) {
    const FusionRegion *region = group->region;
    Algebra *algebra = (Algebra *)&region->algebra;
    SET_EACH (number, group->units) {
        const FusionUnit *unit = region->units.items[number];
        add_facts(algebra, facts, unit->summary.facts);
        LIST_EACH (size, unit->sizes)
            add_fact(algebra, facts, poly_subtract(algebra, poly_number(algebra, 2000000000), *size));

        if (group->anchor)
            lies_within_anchor(group, unit, facts);

        LIST_EACH (each, unit->summary.accesses) {
            const ArrayAccess *access = *each;
            const Array *array = access->array;
            const Treatment *treatment = treatment_of(group, array);

            if (!set_is_empty(treatment->writers) && access->is_in_range)
                add_facts(algebra, facts, access->facts);
            if (access->is_store && treatment->storing != STORED_ALWAYS)
                add_facts(algebra, facts, lifetime_of(region, number, array)->facts);

            /* A second buffer is written point by point, so no element may lie between the planes. */
            for (size_t d = 0; treatment->has_spare && d + 1 < array->rank; d++)
                add_fact(algebra, facts,
                         poly_subtract(algebra, poly_multiply(algebra, array->extents[d], array->strides[d]),
                                       array->strides[d + 1]));
        }
    }
}
