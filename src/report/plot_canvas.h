/* The few things that plots are drawn from. Lengths are in points, from the top left corner. */
#ifndef LATHE_REPORT_PLOT_CANVAS_H
#define LATHE_REPORT_PLOT_CANVAS_H

#include "report/plot.h"

typedef struct Canvas Canvas;
typedef uint32_t Colour; /* 0xRRGGBB */

enum { COLOUR_INK = 0x1a1a1a, COLOUR_MUTED = 0x666666, COLOUR_GRID = 0xe4e4e4, COLOUR_PAPER = 0xffffff };

typedef struct {
    Colour colour;
    double width;
    bool dashed;
} Pen;

typedef struct {
    double size;
    Colour colour;
    double align;      /* how much of the text lies before its place: 0, 0.5 or 1 */
    double most_width; /* a longer text is cut short; 0: no limit */
    bool bold, upright;
} Lettering;

/* It lives in the arena. Nothing is written until it is saved. */
Canvas *canvas_open(Arena *arena, const char *path, double width, double height, Error *err);
bool canvas_save(Canvas *canvas, Error *err);

void canvas_line(Canvas *canvas, const PlotPoint *points, size_t count, Pen pen);
void canvas_segment(Canvas *canvas, PlotPoint from, PlotPoint to, Pen pen);
void canvas_box(Canvas *canvas, PlotPoint corner, PlotPoint size, Colour colour);
/* Successive shapes differ, so that lines can be told apart without colour. */
void canvas_marker(Canvas *canvas, PlotPoint centre, size_t shape, Colour colour);
/* The place is at half the height of a digit. A text of NULL is empty. */
void canvas_text(Canvas *canvas, PlotPoint place, const char *text, Lettering lettering);
double canvas_text_width(Canvas *canvas, const char *text, Lettering lettering);

#endif
