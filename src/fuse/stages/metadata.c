/* Stage 1: metadata.yaml. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "fuse/region/flow.h"
#include "fuse/stages/stages.h"

static const char comment[] = "# You may edit: the device, a region's steps (1, or 2 to fuse two steps of its loop), "
                              "and a launch's fuse, time_us\n"
                              "# (0: not measured), points and registers (0: not known). The rest only describes.\n";

enum { MULTIPROCESSORS, CLOCK_MHZ, BANDWIDTH_GBS, L2_BYTES, REGISTERS, SHARED_BYTES, LAUNCH_US, FIGURE_COUNT };

static const struct {
    const char *key;
    double least, most;
} gpu_figures[FIGURE_COUNT] = {
    {"multiprocessors", 1, 1e9}, {"clock_mhz", 1, 1e9},     {"bandwidth_gbs", 0.01, 1e15}, {"l2_bytes", 0, 1e15},
    {"registers", 1, 1e9},       {"shared_bytes", 0, 1e15}, {"launch_us", 0.01, 1e15},
};

static void get_figures(const Gpu *gpu, double *figures) {
    figures[MULTIPROCESSORS] = gpu->device.multiprocessors;
    figures[CLOCK_MHZ] = gpu->device.clock_mhz;
    figures[BANDWIDTH_GBS] = gpu->device.memory_bytes_per_second / 1e9;
    figures[L2_BYTES] = (double)gpu->device.l2_bytes;
    figures[REGISTERS] = gpu->device.multiprocessor_registers;
    figures[SHARED_BYTES] = (double)gpu->device.multiprocessor_shared_bytes;
    figures[LAUNCH_US] = gpu->launch_us;
}

static void set_figures(Gpu *gpu, const double *figures) {
    gpu->device.multiprocessors = (unsigned)figures[MULTIPROCESSORS];
    gpu->device.clock_mhz = (unsigned)figures[CLOCK_MHZ];
    gpu->device.memory_bytes_per_second = figures[BANDWIDTH_GBS] * 1e9;
    gpu->device.l2_bytes = (uint64_t)figures[L2_BYTES];
    gpu->device.multiprocessor_registers = (unsigned)figures[REGISTERS];
    gpu->device.multiprocessor_shared_bytes = (uint64_t)figures[SHARED_BYTES];
    gpu->launch_us = figures[LAUNCH_US];
}

static json_t *figure(double number) {
    return number == floor(number) || number > 1000 ? json_integer((json_int_t)number)
                                                    : json_real(round(number * 8) / 8);
}

double launch_points(const FusionRegion *region, const RegionLaunch *launch) {
    double points = 1;
    SET_EACH (number, launch->units)
        points = fmax(points, region->units.items[number]->points);
    return points;
}

static json_t *describe_unit(Arena *arena, const FusionRegion *region, const FusionUnit *unit) {
    json_t *entry = json_pack("{s:s, s:o, s:o}", "name", unit->name, "flops", figure(unit->summary.flops),
                              "instructions", figure(round(unit->summary.operations)));
    LIST_EACH (array, region->arrays)
        for (int stores = 0; stores < 2; stores++)
            if (set_has(stores ? (*array)->writers : (*array)->readers, unit->number))
                json_object_set_new(json_ensure_object(entry, stores ? "writes" : "reads"), (*array)->name,
                                    json_text(describe_offsets(arena, unit, *array, stores)));
    if (unit->fixed.code)
        json_object_set_new(entry, "limit", json_text(unit->fixed.reason));
    return entry;
}

static json_t *describe_shape(Arena *arena, const Poly *const *extents) {
    Strings parts = {0};
    for (int axis = 0; axis < AXES; axis++)
        STRINGS_ADD(arena, &parts,
                    arena_format(arena, "%s%.0f", poly_is_number(extents[axis], &(int64_t){0}) ? "" : "~",
                                 extents[axis]->estimate));
    return json_text(strings_join(arena, parts, " x "));
}

static json_t *describe_region(const Fusion *fusion, const FusionRegion *region) {
    static const char *const fates[] = {"needed afterwards", "needed after the last step", "scratch"};
    Arena *arena = fusion->arena;
    Pricer pricer = pricer_new(arena, region, &fusion->gpu, lathe_model);
    json_t *entry = json_pack("{s:i, s:i}", "region", (int)region->number, "steps", (int)region->steps);

    LIST_EACH (array, region->arrays)
        json_object_set_new(json_ensure_object(entry, "arrays"), (*array)->name,
                            json_text(arena_format(
                                arena, "%zu-D %s, %s", (*array)->rank, plain_declarator(arena, (*array)->element, ""),
                                set_is_empty((*array)->writers) ? "read only" : fates[(*array)->fate])));

    LIST_EACH (each, region->launches) {
        const RegionLaunch *launch = *each;
        if (launch->is_lookahead)
            continue;

        const Workload *workload = &pricer.launch_workloads[launch->number];
        json_t *item = json_pack("{s:s, s:o, s:b, s:o, s:o, s:i, s:o, s:o, s:o, s:o, s:o}", "name", launch->name, "at",
                                 json_text(span_place(arena, launch->event->node->span)), "fuse", !launch->is_excluded,
                                 "time_us", figure(launch->measured_us), "points",
                                 figure(round(launch_points(region, launch) * launch->scale)), "registers",
                                 launch->registers, "projected_us", figure(pricer.launch_us[launch->number]), "bytes",
                                 figure(workload->bytes), "shared_bytes", figure(workload->shared_bytes), "grid",
                                 describe_shape(arena, launch->grid), "block", describe_shape(arena, launch->block));

        SET_EACH (number, launch->units)
            json_array_append_new(json_ensure_array(item, "parts"),
                                  describe_unit(arena, region, region->units.items[number]));
        json_array_append_new(json_ensure_array(entry, "launches"), item);
    }
    return entry;
}

bool metadata_write(const Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    json_t *root = stage_file_new(fusion);

    Strings paths = {0}, flags = {0};
    LIST_EACH (path, fusion->program.paths)
        STRINGS_ADD(arena, &paths, path_relative(arena, *path, fusion->directory));
    LIST_EACH (flag, fusion->program.flags)
        STRINGS_ADD(arena, &flags,
                    starts_with(*flag, "-I")
                        ? arena_format(arena, "-I%s", path_relative(arena, *flag + 2, fusion->directory))
                        : *flag);

    json_object_set_new(root, "sources", json_strings(paths));
    json_object_set_new(root, "flags", json_strings(flags));

    json_t *device = json_ensure_object(root, "device");
    json_object_set_new(device, "name", json_text(fusion->gpu.device.name));
    double figures[FIGURE_COUNT];
    get_figures(&fusion->gpu, figures);
    for (size_t i = 0; i < COUNT(gpu_figures); i++)
        json_object_set_new(device, gpu_figures[i].key, figure(figures[i]));

    json_ensure_array(root, "regions");
    LIST_EACH (region, fusion->application.regions)
        json_array_append_new(json_ensure_array(root, "regions"), describe_region(fusion, *region));
    return stage_file_write(fusion, "metadata.yaml", comment, root, err);
}

static bool is_parser_flag(const char *flag) {
    static const char *const prefixes[] = {"-I", "-D", "-U", "-std=", "--include=", "-isystem"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(flag, prefixes[i]))
            return true;
    return false;
}

bool metadata_read_program(Fusion *fusion, Error *err) {
    Arena *arena = fusion->arena;
    Document document;
    if (!stage_file_read(fusion, "metadata.yaml", &document, err))
        return false;

    Strings paths = json_to_strings(arena, json_object_get(document.root, "sources")),
            flags = json_to_strings(arena, json_object_get(document.root, "flags"));
    LIST_EACH (path, paths)
        STRINGS_ADD(arena, &fusion->program.paths, path_join(arena, fusion->directory, *path));

    LIST_EACH (flag, flags) {
        if (!is_parser_flag(*flag))
            return fail_at(err, STATUS_BAD_INPUT, document_locate(&document, "/flags"),
                           "'%s' is not an option of lathe fuse", *flag);

        STRINGS_ADD(arena, &fusion->program.flags,
                    starts_with(*flag, "-I")
                        ? arena_format(arena, "-I%s", path_join(arena, fusion->directory, *flag + 2))
                        : *flag);
    }
    return paths.count || fail(err, STATUS_BAD_INPUT, "%s names no sources", document.path);
}

static bool read_launch(Fusion *fusion, const Document *document, const char *place, const json_t *item,
                        FusionRegion *region, Error *err) {
    Set units;
    const char *name = json_get_string(item, "name");
    if (!find_units(fusion->arena, region, name ? name : "", &units, err))
        return error_locate(err, document_locate(document, place));

    RegionLaunch *launch = region->units.items[set_next(units, 0)]->launch;
    double points = launch_points(region, launch), registers = 0;
    bool is_wanted = true;
    if (!stage_switch(document, place, item, "fuse", &is_wanted, err) ||
        !stage_number(document, place, item, "time_us", 0, 1e12, &launch->measured_us, err) ||
        !stage_number(document, place, item, "points", 1, 1e18, &points, err) ||
        !stage_number(document, place, item, "registers", 0, 255, &registers, err))
        return false;

    /* The file need not list the second step of a pair. */
    size_t step_length = region->steps > 1 ? region->launches.count / 3 : region->launches.count;
    for (size_t i = launch->number; i < region->launches.count; i += step_length) {
        RegionLaunch *each = region->launches.items[i];
        each->is_excluded |= !is_wanted;
        each->measured_us = launch->measured_us;
        each->scale = points / launch_points(region, launch);
        each->registers = (int)registers;
    }

    fusion->is_measured |= launch->measured_us > 0;
    return true;
}

static bool read_region(Fusion *fusion, const Document *document, size_t index, Error *err) {
    FusionRegion **region = &fusion->application.regions.items[index], **other = &fusion->alternatives.items[index],
                 *first = *region;
    const char *place;
    const json_t *entry = stage_region(fusion->arena, document, first->number, &place);
    double steps = (double)first->steps;
    if (!entry)
        return true;
    if (!stage_number(document, place, entry, "steps", 1, 2, &steps, err))
        return false;

    if ((size_t)steps != first->steps && (size_t)steps != (*other)->steps)
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, place),
                       "two steps of region %zu cannot be fused: it is not all that its loop does with the device",
                       first->number);

    if ((size_t)steps != first->steps) {
        *region = *other;
        *other = first;
    }

    size_t number;
    json_t *item;
    json_array_foreach (json_object_get(entry, "launches"), number, item) {
        /* A file that was written for two steps, and then changed to one, still lists the second step's launches. */
        bool is_left_over = number >= (*region)->launches.count && (*region)->steps == 1 && (*other)->steps > 1;
        const char *item_place = arena_format(fusion->arena, "%s/launches/%zu", place, number);
        if (!is_left_over && !read_launch(fusion, document, item_place, item, *region, err))
            return false;
    }
    return true;
}

bool metadata_read(Fusion *fusion, Error *err) {
    Document document;
    if (!stage_file_read(fusion, "metadata.yaml", &document, err))
        return false;

    const json_t *device = json_object_get(document.root, "device");
    if (json_get_string(device, "name"))
        snprintf(fusion->gpu.device.name, sizeof fusion->gpu.device.name, "%s", json_get_string(device, "name"));

    double figures[FIGURE_COUNT];
    get_figures(&fusion->gpu, figures);
    for (size_t i = 0; i < COUNT(gpu_figures); i++)
        if (!stage_number(&document, "/device", device, gpu_figures[i].key, gpu_figures[i].least, gpu_figures[i].most,
                          &figures[i], err))
            return false;
    set_figures(&fusion->gpu, figures);

    for (size_t i = 0; i < fusion->application.regions.count; i++)
        if (!read_region(fusion, &document, i, err))
            return false;
    return true;
}
