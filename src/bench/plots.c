/* A report's two pictures: speed against size, and the roofline. The report may come from a file, so any of its
 * members may be missing. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "bench/report.h"
#include "report/plot.h"
#include "report/summary.h"

typedef struct {
    const json_t *run;
    double place; /* on the axis of sizes */
} TrackPoint;

/* One kernel's timed runs. */
typedef struct {
    const char *label;
    SeriesStyle style;
    LIST(TrackPoint) points;
} Track;

typedef struct {
    Arena *arena;
    const json_t *report;
    PlotAxis sizes;
    LIST(Track *) tracks;
    double fastest_flops, fastest_rate;
} PlotData;

static const char *text_or(const json_t *object, const char *key, const char *otherwise) {
    const char *text = json_get_string(object, key);
    return text ? text : otherwise;
}

/* The extent that all of a size's dimensions share, or 0. */
static double cube_side(const json_t *entry) {
    double side = 0;
    const char *name;
    json_t *extent;
    json_object_foreach (json_object_get(entry, "size"), name, extent) {
        if (side != 0 && json_number_value(extent) != side)
            return 0;
        side = json_number_value(extent);
    }
    return side;
}

static int by_place(const void *a, const void *b) {
    double first = ((const TrackPoint *)a)->place, second = ((const TrackPoint *)b)->place;
    return (first > second) - (first < second);
}

static int by_value(const void *a, const void *b) {
    double first = ((const PlotTick *)a)->value, second = ((const PlotTick *)b)->value;
    return (first > second) - (first < second);
}

static void add_point(PlotData *data, Map *by_name, const json_t *run, double place) {
    Arena *arena = data->arena;
    const char *name = json_get_string(run, "name");
    if (!name || !(json_get_number(run, "median_ns") > 0))
        return;

    Track *track = map_get(by_name, name);
    if (!track) {
        Text label = {.arena = arena};
        if (json_object_get(run, "index"))
            text_format(&label, "%lld  ", json_get_integer(run, "index"));
        text_add(&label, name);
        if (json_get_string(run, "arithmetic"))
            text_format(&label, " (%s)", json_get_string(run, "arithmetic"));

        track = NEW(arena, Track);
        track->label = text_string(&label);
        track->style = equal(name, json_get_string(data->report, "baseline")) ? SERIES_REFERENCE : SERIES_PLAIN;
        map_put(arena, by_name, name, track);
        LIST_PUSH(arena, data->tracks, track);
    }

    LIST_PUSH(arena, track->points, (TrackPoint){run, place});
    data->fastest_flops = fmax(data->fastest_flops, json_get_number(run, "flops_per_second"));
    data->fastest_rate = fmax(data->fastest_rate, report_rate(data->report, run));
}

/* Cubes lie on a logarithmic axis. Other shapes have no order, so they stand evenly apart, as they were given. */
static void collect(PlotData *data) {
    const json_t *entries = json_object_get(data->report, "sizes"), *entry, *run;
    bool all_cubes = true;
    size_t i, j;
    json_array_foreach (entries, i, entry)
        all_cubes &= cube_side(entry) > 0;

    Strings names = {0};
    const char *name;
    json_t *extent;
    json_object_foreach (json_object_get(json_array_get(entries, 0), "size"), name, extent)
        LIST_PUSH(data->arena, names, name);
    data->sizes = (PlotAxis){strings_join(data->arena, names, all_cubes ? " = " : " × "), true};

    Map by_name = {0};
    json_array_foreach (entries, i, entry) {
        double place = all_cubes ? cube_side(entry) : pow(1000, (double)i / (double)json_array_size(entries));
        LIST_PUSH(data->arena, data->sizes.ticks, (PlotTick){place, text_or(entry, "label", "")});
        json_array_foreach (json_object_get(entry, "kernels"), j, run)
            add_point(data, &by_name, run, place);
    }

    LIST_EACH (track, data->tracks)
        qsort((*track)->points.items, (*track)->points.count, sizeof(TrackPoint), by_place);
    if (data->sizes.ticks.count)
        qsort(data->sizes.ticks.items, data->sizes.ticks.count, sizeof(PlotTick), by_value);
}

/* The device, and what the baseline says of itself, such as its library. */
static const char *make_subtitle(const PlotData *data) {
    const json_t *device = json_object_get(data->report, "device"), *time = NULL;
    Strings parts = json_to_strings(data->arena, json_object_get(device, "name"));
    if (equal(json_get_string(device, "route"), "translated"))
        LIST_PUSH(data->arena, parts, "CUDA translated to OpenCL");

    LIST_EACH (track, data->tracks) {
        const json_t *run = (*track)->points.items[0].run;
        time = json_object_get(json_object_get(run, "result"), "time");
        if ((*track)->style == SERIES_REFERENCE)
            strings_add_all(data->arena, &parts, json_to_strings(data->arena, json_object_get(run, "notes")));
    }

    if (json_get_string(time, "cache"))
        LIST_PUSH(data->arena, parts, arena_format(data->arena, "%s cache, medians", text_or(time, "cache", "")));
    return strings_join(data->arena, parts, "  ·  ");
}

static LinePlot start_plot(const PlotData *data, const char *otherwise) {
    const char *subject = otherwise ? otherwise : text_or(data->report, "description", "speed against size");
    return (LinePlot){arena_format(data->arena, "%s: %s", text_or(data->report, "suite", ""), subject),
                      make_subtitle(data)};
}

/* Returns what one step of the axis stands for. */
static double choose_unit(Arena *arena, double fastest, const char *unit, PlotAxis *axis) {
    bool is_tera = fastest >= 5e12;
    axis->label = arena_format(arena, "%s%s", is_tera ? "T" : "G", unit);
    return is_tera ? 1e12 : 1e9;
}

/* A suite that states no work has no rates, and its times are drawn instead. */
static bool draw_speeds(const PlotData *data, const char *path, Error *err) {
    Arena *arena = data->arena;
    LinePlot plot = start_plot(data, NULL);
    bool has_rates = data->fastest_rate > 0;
    double unit = choose_unit(arena, data->fastest_rate, report_counts_bytes(data->report) ? "B/s" : "FLOP/s", &plot.y);
    plot.x = data->sizes;
    if (!has_rates)
        plot.y = (PlotAxis){"time (µs)", true};

    LIST_EACH (track, data->tracks) {
        PlotSeries series = {(*track)->label, (*track)->style};
        LIST_EACH (point, (*track)->points)
            LIST_PUSH(arena, series.points,
                      (PlotPoint){point->place, has_rates ? report_rate(data->report, point->run) / unit
                                                          : json_get_number(point->run, "median_ns") / 1e3});
        LIST_PUSH(arena, plot.series, series);
    }
    return plot_lines(&plot, path, err);
}

/* The roof reaches past the data on both sides, and past its own ridge. */
static void add_roof(const PlotData *data, LinePlot *plot, double low, double high, double unit) {
    Arena *arena = data->arena;
    const json_t *peak = json_object_get(data->report, "peak");
    double flops = json_get_number(peak, "flops_per_second"), bytes = json_get_number(peak, "bytes_per_second");
    if (!(flops > 0 && bytes > 0))
        return;

    double ridge = flops / bytes, left = fmin(low, ridge) / 2, right = fmax(high, 2 * ridge);
    PlotSeries roof = {
        arena_format(arena, "FP32 roof: %s, %s", format_rate(arena, flops, "FLOP/s"), format_rate(arena, bytes, "B/s")),
        SERIES_LIMIT};
    LIST_PUSH(arena, roof.points, (PlotPoint){left, left * bytes / unit});
    LIST_PUSH(arena, roof.points, (PlotPoint){ridge, flops / unit});
    LIST_PUSH(arena, roof.points, (PlotPoint){right, flops / unit});
    LIST_PUSH(arena, plot->series, roof);
}

/* Sizes of one intensity would pile up on a vertical line, so only the fastest of them is kept. */
static void add_roofline_point(Arena *arena, PlotSeries *series, PlotPoint point) {
    LIST_EACH (earlier, series->points)
        if (fabs(earlier->x / point.x - 1) < 0.01) {
            earlier->y = fmax(earlier->y, point.y);
            return;
        }
    LIST_PUSH(arena, series->points, point);
}

static bool draw_roofline(const PlotData *data, const char *path, Strings *written, Error *err) {
    Arena *arena = data->arena;
    LinePlot plot = start_plot(data, "roofline, over the sizes");
    plot.x = (PlotAxis){"FLOP for each byte that must be moved", true};
    plot.y.logarithmic = true;
    double unit = choose_unit(arena, data->fastest_flops, "FLOP/s", &plot.y), low = INFINITY, high = 0;

    LIST_EACH (track, data->tracks) {
        PlotSeries series = {(*track)->label, (*track)->style};
        LIST_EACH (point, (*track)->points) {
            double flops = json_get_number(point->run, "flops_per_second");
            double bytes = json_get_number(point->run, "bytes_per_second");
            if (!(flops > 0 && bytes > 0))
                continue;
            add_roofline_point(arena, &series, (PlotPoint){flops / bytes, flops / unit});
            low = fmin(low, flops / bytes);
            high = fmax(high, flops / bytes);
        }
        LIST_PUSH(arena, plot.series, series);
    }

    if (high == 0)
        return true;
    add_roof(data, &plot, low, high, unit);

    const char *extension = path_extension(path);
    path = arena_format(arena, "%.*s-roofline%s", (int)(strlen(path) - strlen(extension)), path, extension);
    LIST_PUSH(arena, *written, path);
    return plot_lines(&plot, path, err);
}

bool report_plot(Arena *arena, const json_t *report, const char *path, Strings *written, Error *err) {
    PlotData data = {arena, report};
    collect(&data);
    if (!data.tracks.count)
        return fail(err, STATUS_BAD_INPUT, "cannot draw '%s': no kernel has a time", path);

    LIST_PUSH(arena, *written, path);
    return draw_speeds(&data, path, err) && draw_roofline(&data, path, written, err);
}
