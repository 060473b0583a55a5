/* Line plots and bar charts, as PNG, SVG or PDF by the file's extension. Cairo is loaded when first needed. */
#ifndef LATHE_REPORT_PLOT_H
#define LATHE_REPORT_PLOT_H

#include "base/text.h"

typedef struct {
    double x, y;
} PlotPoint;

typedef enum {
    SERIES_PLAIN,     /* coloured, with a marker at each point */
    SERIES_REFERENCE, /* black and dashed: what the others are measured against */
    SERIES_LIMIT,     /* grey and without markers, such as a roof */
} SeriesStyle;

/* Points that are not finite, or not positive on a logarithmic axis, are left out. */
typedef struct {
    const char *name; /* or NULL */
    SeriesStyle style;
    LIST(PlotPoint) points;
} PlotSeries;

typedef struct {
    double value;
    const char *label;
} PlotTick;

/* A linear axis includes 0. */
typedef struct {
    const char *label;
    bool logarithmic;
    LIST(PlotTick) ticks; /* in rising order; with none, round numbers */
} PlotAxis;

typedef struct {
    const char *title, *subtitle; /* either may be NULL */
    PlotAxis x, y;
    LIST(PlotSeries) series;
} LinePlot;

typedef struct {
    const char *name;
    double value;     /* from 0 up */
    const char *note; /* written after the bar; NULL for the value */
} PlotBar;

/* Bars lie on their side, the first at the top. */
typedef struct {
    const char *title, *subtitle, *value_label;
    LIST(PlotBar) bars;
} BarChart;

/* Whether a plot can be written here, so that a long job can refuse before it starts. */
bool plot_check_path(const char *path, Error *err);
bool plot_lines(const LinePlot *plot, const char *path, Error *err);
bool plot_bars(const BarChart *chart, const char *path, Error *err);

#endif
