/* The layout of plots. A line is named where it ends, at the right, rather than in a key that the eye must search. */
#include "report/plot.h"

#include <math.h>
#include <stdlib.h>

#include "report/plot_canvas.h"

enum { WIDTH = 680, MARGIN = 14, HEADING = 54, FOOTING = 44, NAME_SPACING = 12, BAR_SPACING = 20, MOST_ROWS = 400 };

static const Lettering small_text = {.size = 9, .colour = COLOUR_INK, .most_width = 220};
static const Lettering axis_text = {.size = 10, .colour = COLOUR_INK, .align = 0.5};
static const Pen grid_pen = {COLOUR_GRID, 0.6}, axis_pen = {COLOUR_INK, 0.8};

/* Paul Tol's muted and vibrant sets, which stay apart for colour-blind readers. */
static const Colour palette[] = {0x0077bb, 0x999933, 0x882255, 0x44aa99, 0xcc6677, 0x332288, 0xee7733,
                                 0x117733, 0xaa4499, 0x33bbee, 0xcc3311, 0xddaa33, 0x777777};

typedef struct {
    PlotAxis axis;
    double low, high;  /* values */
    double start, end; /* where they lie on the canvas */
} Scale;

static double scale_place(const Scale *scale, double value) {
    double fraction = scale->axis.logarithmic ? log(value / scale->low) / log(scale->high / scale->low)
                                              : (value - scale->low) / (scale->high - scale->low);
    return scale->start + fraction * (scale->end - scale->start);
}

static bool can_show(const PlotAxis *axis, double value) {
    return fabs(value) < 1e100 && (!axis->logarithmic || value > 1e-100);
}

static void add_tick(Arena *arena, Scale *scale, double value) {
    if (value >= scale->low && value <= scale->high * (1 + 1e-9))
        LIST_PUSH(arena, scale->axis.ticks, (PlotTick){value, arena_format(arena, "%g", value)});
}

static Scale logarithmic_scale(Arena *arena, PlotAxis axis, double low, double high) {
    double slack = MAX(pow(high / low, 0.035), high > 2 * low ? 1.0 : 1.5);
    Scale scale = {axis, low / slack, high * slack};
    if (axis.ticks.count)
        return scale;

    bool is_narrow = scale.high / scale.low < 5000;
    for (int power = (int)floor(log10(scale.low)); power <= (int)log10(scale.high); power++) {
        add_tick(arena, &scale, pow(10, power));
        if (is_narrow) {
            add_tick(arena, &scale, 2 * pow(10, power));
            add_tick(arena, &scale, 5 * pow(10, power));
        }
    }
    return scale;
}

/* The smallest of 1, 2 and 5 times a power of ten that is at least `rough`. */
static double round_step(double rough) {
    static const double multiples[] = {1, 2, 5};
    double unit = pow(10, floor(log10(rough)));
    for (size_t i = 0; i < COUNT(multiples); i++)
        if (rough <= multiples[i] * unit)
            return multiples[i] * unit;
    return 10 * unit;
}

static Scale linear_scale(Arena *arena, PlotAxis axis, double low, double high) {
    low = MIN(low, 0);
    high = high - low > 1e-100 ? MAX(high, 0) * 1.03 : low + 1;
    double step = round_step((high - low) / 7);

    Scale scale = {axis, low, high};
    for (int i = (int)ceil(low / step); !axis.ticks.count && i <= (int)(high / step); i++)
        add_tick(arena, &scale, i * step);
    return scale;
}

/* With no value to show, `low` is above `high`. */
static Scale make_scale(Arena *arena, PlotAxis axis, double low, double high) {
    if (low > high)
        low = high = 1;
    if (axis.logarithmic)
        return logarithmic_scale(arena, axis, low, high);
    return linear_scale(arena, axis, low, high);
}

static bool scale_holds(const Scale *scale, double value) {
    return value >= scale->low && value <= scale->high * (1 + 1e-9);
}

static void draw_heading(Canvas *canvas, const char *title, const char *subtitle) {
    double room = WIDTH - 2 * MARGIN;
    canvas_text(canvas, (PlotPoint){MARGIN, 18}, title,
                (Lettering){.size = 12.5, .colour = COLOUR_INK, .most_width = room, .bold = true});
    canvas_text(canvas, (PlotPoint){MARGIN, 35}, subtitle,
                (Lettering){.size = 9, .colour = COLOUR_MUTED, .most_width = room});
}

static void draw_x_axis(Canvas *canvas, const Scale *x, double top, double bottom) {
    Lettering centred = small_text;
    centred.align = 0.5;

    double free_from = 0;
    LIST_EACH (tick, x->axis.ticks) {
        if (!scale_holds(x, tick->value))
            continue;
        double place = scale_place(x, tick->value), half = canvas_text_width(canvas, tick->label, centred) / 2;
        canvas_segment(canvas, (PlotPoint){place, top}, (PlotPoint){place, bottom}, grid_pen);
        canvas_segment(canvas, (PlotPoint){place, bottom}, (PlotPoint){place, bottom + 3}, axis_pen);

        if (place - half < free_from)
            continue;
        canvas_text(canvas, (PlotPoint){place, bottom + 11}, tick->label, centred);
        free_from = place + half + 4;
    }

    canvas_segment(canvas, (PlotPoint){x->start, bottom}, (PlotPoint){x->end, bottom}, axis_pen);
    canvas_text(canvas, (PlotPoint){(x->start + x->end) / 2, bottom + 28}, x->axis.label, axis_text);
}

static void draw_y_axis(Canvas *canvas, const Scale *y, double left, double right) {
    Lettering flush_right = small_text, upright = axis_text;
    flush_right.align = 1;
    upright.upright = true;

    LIST_EACH (tick, y->axis.ticks) {
        if (!scale_holds(y, tick->value))
            continue;
        double place = scale_place(y, tick->value);
        canvas_segment(canvas, (PlotPoint){left, place}, (PlotPoint){right, place}, grid_pen);
        canvas_segment(canvas, (PlotPoint){left - 3, place}, (PlotPoint){left, place}, axis_pen);
        canvas_text(canvas, (PlotPoint){left - 6, place}, tick->label, flush_right);
    }

    canvas_segment(canvas, (PlotPoint){left, y->start}, (PlotPoint){left, y->end}, axis_pen);
    canvas_text(canvas, (PlotPoint){MARGIN + 4, (y->start + y->end) / 2}, y->axis.label, upright);
}

/* A series as it is drawn. */
typedef struct {
    const PlotSeries *series;
    Pen pen;
    size_t shape;
    LIST(PlotPoint) points;
    double name_y;
} Curve;

typedef LIST(Curve) Curves;

static Curves make_curves(Arena *arena, const LinePlot *plot) {
    Curves curves = {0};
    size_t coloured = 0;
    LIST_EACH (series, plot->series) {
        Curve curve = {series, {0x8c8c8c, 1.6}};
        if (series->style == SERIES_REFERENCE)
            curve.pen = (Pen){COLOUR_INK, 1.3, true};
        if (series->style == SERIES_PLAIN) {
            curve.pen = (Pen){palette[coloured % COUNT(palette)], 1.4};
            curve.shape = ++coloured;
        }

        LIST_EACH (point, series->points)
            if (can_show(&plot->x, point->x) && can_show(&plot->y, point->y))
                LIST_PUSH(arena, curve.points, *point);
        if (curve.points.count)
            LIST_PUSH(arena, curves, curve);
    }
    return curves;
}

static int by_name_height(const void *a, const void *b) {
    double first = ((const Curve *)a)->name_y, second = ((const Curve *)b)->name_y;
    return (first > second) - (first < second);
}

/* Moves names as little as possible so that none overlap: those that collide are centred on their mean height. */
static void spread_names(Curves *curves, double top, double bottom) {
    if (!curves->count)
        return;

    Curve *all = curves->items;
    qsort(all, curves->count, sizeof *all, by_name_height);
    for (size_t i = 0; i < curves->count; i++)
        all[i].name_y -= (double)i * NAME_SPACING;

    for (size_t last = 1; last < curves->count; last++) {
        size_t first = last;
        double sum = all[last].name_y;
        while (first > 0 && all[first - 1].name_y > sum / (double)(last - first + 1))
            sum += all[--first].name_y;
        for (size_t i = first; i <= last; i++)
            all[i].name_y = sum / (double)(last - first + 1);
    }

    double lowest_start = bottom - (double)(curves->count - 1) * NAME_SPACING;
    for (size_t i = 0; i < curves->count; i++)
        all[i].name_y = MAX(top, MIN(all[i].name_y, lowest_start)) + (double)i * NAME_SPACING;
}

static void draw_curve(Canvas *canvas, const Curve *curve) {
    canvas_line(canvas, curve->points.items, curve->points.count, curve->pen);
    LIST_EACH (point, curve->points)
        if (curve->series->style != SERIES_LIMIT)
            canvas_marker(canvas, *point, curve->shape, curve->pen.colour);
}

static void draw_name(Canvas *canvas, const Curve *curve, double left) {
    if (!curve->series->name)
        return;

    canvas_segment(canvas, (PlotPoint){left + 6, curve->name_y}, (PlotPoint){left + 24, curve->name_y}, curve->pen);
    if (curve->series->style != SERIES_LIMIT)
        canvas_marker(canvas, (PlotPoint){left + 15, curve->name_y}, curve->shape, curve->pen.colour);
    canvas_text(canvas, (PlotPoint){left + 28, curve->name_y}, curve->series->name, small_text);
}

static bool draw_lines(Arena *arena, const LinePlot *plot, const char *path, Error *err) {
    Curves curves = make_curves(arena, plot);
    if (curves.count > MOST_ROWS)
        return fail(err, STATUS_BAD_INPUT, "cannot draw %zu lines; the limit is %d", curves.count, MOST_ROWS);

    double bottom = HEADING + MAX(300, (double)curves.count * NAME_SPACING);
    Canvas *canvas = canvas_open(arena, path, WIDTH, bottom + FOOTING, err);
    if (!canvas)
        return false;

    PlotPoint low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    double name_width = 0, tick_width = 0;
    LIST_EACH (curve, curves) {
        name_width = fmax(name_width, canvas_text_width(canvas, curve->series->name, small_text));
        LIST_EACH (point, curve->points) {
            low = (PlotPoint){MIN(low.x, point->x), MIN(low.y, point->y)};
            high = (PlotPoint){MAX(high.x, point->x), MAX(high.y, point->y)};
        }
    }

    Scale x = make_scale(arena, plot->x, low.x, high.x), y = make_scale(arena, plot->y, low.y, high.y);
    LIST_EACH (tick, y.axis.ticks)
        tick_width = fmax(tick_width, canvas_text_width(canvas, tick->label, small_text));
    x.start = MARGIN + 22 + tick_width;
    x.end = WIDTH - MARGIN - (name_width > 0 ? 28 + name_width : 0);
    y.start = bottom;
    y.end = HEADING;

    draw_heading(canvas, plot->title, plot->subtitle);
    draw_y_axis(canvas, &y, x.start, x.end);
    draw_x_axis(canvas, &x, y.end, y.start);
    LIST_EACH (curve, curves) {
        LIST_EACH (point, curve->points)
            *point = (PlotPoint){scale_place(&x, point->x), scale_place(&y, point->y)};
        curve->name_y = curve->points.items[curve->points.count - 1].y;
        draw_curve(canvas, curve);
    }
    spread_names(&curves, y.end, y.start);
    LIST_EACH (curve, curves)
        draw_name(canvas, curve, x.end);
    return canvas_save(canvas, err);
}

static const char *bar_note(Arena *arena, const PlotBar *bar) {
    return bar->note ? bar->note : arena_format(arena, "%.3g", bar->value);
}

static bool draw_bars(Arena *arena, const BarChart *chart, const char *path, Error *err) {
    if (chart->bars.count > MOST_ROWS)
        return fail(err, STATUS_BAD_INPUT, "cannot draw %zu bars; the limit is %d", chart->bars.count, MOST_ROWS);

    double bottom = HEADING + (double)chart->bars.count * BAR_SPACING + 4;
    Canvas *canvas = canvas_open(arena, path, WIDTH, bottom + FOOTING, err);
    if (!canvas)
        return false;

    PlotAxis axis = {chart->value_label};
    double name_width = 0, note_width = 0, longest = 0;
    LIST_EACH (bar, chart->bars) {
        name_width = fmax(name_width, canvas_text_width(canvas, bar->name, small_text));
        note_width = fmax(note_width, canvas_text_width(canvas, bar_note(arena, bar), small_text));
        if (can_show(&axis, bar->value))
            longest = MAX(longest, bar->value);
    }

    Scale x = make_scale(arena, axis, 0, longest);
    x.start = MARGIN + name_width + 8;
    x.end = WIDTH - MARGIN - note_width;

    draw_heading(canvas, chart->title, chart->subtitle);
    draw_x_axis(canvas, &x, HEADING, bottom);

    Lettering flush_right = small_text;
    flush_right.align = 1;
    double middle = HEADING + BAR_SPACING / 2.0;
    LIST_EACH (bar, chart->bars) {
        double end = scale_place(&x, can_show(&axis, bar->value) ? MAX(bar->value, 0) : 0);
        canvas_box(canvas, (PlotPoint){x.start, middle - 6.5}, (PlotPoint){end - x.start, 13}, palette[0]);
        canvas_text(canvas, (PlotPoint){x.start - 6, middle}, bar->name, flush_right);
        canvas_text(canvas, (PlotPoint){end + 5, middle}, bar_note(arena, bar), small_text);
        middle += BAR_SPACING;
    }

    canvas_segment(canvas, (PlotPoint){x.start, HEADING}, (PlotPoint){x.start, bottom}, axis_pen);
    return canvas_save(canvas, err);
}

bool plot_lines(const LinePlot *plot, const char *path, Error *err) {
    Arena arena = {0};
    bool drawn = draw_lines(&arena, plot, path, err);
    arena_free(&arena);
    return drawn;
}

bool plot_bars(const BarChart *chart, const char *path, Error *err) {
    Arena arena = {0};
    bool drawn = draw_bars(&arena, chart, path, err);
    arena_free(&arena);
    return drawn;
}
