/* A canvas on cairo. The picture is built in memory, so that its file appears whole or not at all. */
#include "report/plot_canvas.h"

#include <cairo/cairo-pdf.h>
#include <cairo/cairo-svg.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/json.h"
#include "base/library.h"

/* clang-format off */
#define EACH_CAIRO_FUNCTION(X) \
    X(close_path) X(create) X(destroy) X(fill) X(image_surface_create) X(line_to) X(move_to) X(new_path) X(paint) \
    X(pdf_surface_create_for_stream) X(rectangle) X(restore) X(rotate) X(save) X(scale) X(select_font_face) \
    X(set_dash) X(set_font_size) X(set_line_join) X(set_line_width) X(set_source_rgb) X(show_text) X(status) \
    X(status_to_string) X(stroke) X(surface_destroy) X(surface_finish) X(surface_status) \
    X(surface_write_to_png_stream) X(svg_surface_create_for_stream) X(text_extents) X(translate)
/* clang-format on */

#define AS_MEMBER(name) __typeof__(cairo_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define AS_SYMBOL(name) {"cairo_" #name, offsetof(Cairo, name)},

typedef struct {
    EACH_CAIRO_FUNCTION(AS_MEMBER)
} Cairo;

typedef enum { FORMAT_PNG, FORMAT_SVG, FORMAT_PDF, FORMAT_COUNT } PictureFormat;

enum { PIXELS_PER_POINT = 3 };

struct Canvas {
    Cairo cairo;
    PictureFormat format;
    const char *path;
    Text bytes;
    cairo_surface_t *surface;
    cairo_t *context;
};

static bool choose_format(Arena *arena, Canvas *canvas, const char *path, Error *err) {
    static const char *const extensions[FORMAT_COUNT] = {".png", ".svg", ".pdf"};
    static const LibrarySymbol symbols[] = {EACH_CAIRO_FUNCTION(AS_SYMBOL)};

    canvas->format = FORMAT_PNG;
    while (canvas->format < FORMAT_COUNT && strcasecmp(path_extension(path), extensions[canvas->format]) != 0)
        canvas->format++;
    if (canvas->format == FORMAT_COUNT)
        return fail(err, STATUS_BAD_INPUT, "cannot draw '%s': a plot's name ends in .png, .svg or .pdf", path);

    Strings candidates = {0};
    STRINGS_ADD(arena, &candidates, "libcairo.so.2");
    return library_load("cairo (which draws plots)", candidates, symbols, COUNT(symbols), &canvas->cairo, err);
}

bool plot_check_path(const char *path, Error *err) {
    Arena arena = {0};
    NewFile file;
    bool is_usable = choose_format(&arena, NEW(&arena, Canvas), path, err) && new_file_open(&file, path, err);
    if (is_usable)
        new_file_abandon(&file);
    arena_free(&arena);
    return is_usable;
}

static cairo_status_t collect_bytes(void *canvas, const unsigned char *bytes, unsigned size_bytes) {
    text_add_bytes(&((Canvas *)canvas)->bytes, bytes, size_bytes);
    return CAIRO_STATUS_SUCCESS;
}

static void close_canvas(void *object) {
    Canvas *canvas = object;
    canvas->cairo.destroy(canvas->context);
    canvas->cairo.surface_destroy(canvas->surface);
}

static void set_colour(Canvas *canvas, Colour colour) {
    canvas->cairo.set_source_rgb(canvas->context, (colour >> 16 & 255) / 255.0, (colour >> 8 & 255) / 255.0,
                                 (colour & 255) / 255.0);
}

Canvas *canvas_open(Arena *arena, const char *path, double width, double height, Error *err) {
    Canvas *canvas = NEW(arena, Canvas);
    if (!choose_format(arena, canvas, path, err))
        return NULL;

    const Cairo *cairo = &canvas->cairo;
    canvas->path = path;
    /* A surface may still write while it is destroyed, which happens before the arena's memory goes. */
    canvas->bytes = (Text){.arena = arena};
    if (canvas->format == FORMAT_PNG)
        canvas->surface = cairo->image_surface_create(CAIRO_FORMAT_RGB24, (int)(width * PIXELS_PER_POINT),
                                                      (int)(height * PIXELS_PER_POINT));
    else if (canvas->format == FORMAT_SVG)
        canvas->surface = cairo->svg_surface_create_for_stream(collect_bytes, canvas, width, height);
    else
        canvas->surface = cairo->pdf_surface_create_for_stream(collect_bytes, canvas, width, height);

    canvas->context = cairo->create(canvas->surface);
    arena_defer(arena, close_canvas, canvas);

    if (canvas->format == FORMAT_PNG)
        cairo->scale(canvas->context, PIXELS_PER_POINT, PIXELS_PER_POINT);
    cairo->set_line_join(canvas->context, CAIRO_LINE_JOIN_ROUND);
    set_colour(canvas, COLOUR_PAPER);
    cairo->paint(canvas->context);
    return canvas;
}

bool canvas_save(Canvas *canvas, Error *err) {
    const Cairo *cairo = &canvas->cairo;
    cairo_status_t status = cairo->status(canvas->context);
    if (!status && canvas->format == FORMAT_PNG)
        status = cairo->surface_write_to_png_stream(canvas->surface, collect_bytes, canvas);

    cairo->surface_finish(canvas->surface);
    if (!status)
        status = cairo->surface_status(canvas->surface);

    if (status)
        return fail(err, STATUS_BAD_INPUT, "cannot draw '%s': %s", canvas->path, cairo->status_to_string(status));
    return file_write(canvas->path, canvas->bytes.data, canvas->bytes.length, err);
}

static void set_path(Canvas *canvas, const PlotPoint *points, size_t count) {
    canvas->cairo.new_path(canvas->context);
    for (size_t i = 0; i < count; i++)
        canvas->cairo.line_to(canvas->context, points[i].x, points[i].y);
}

static void stroke(Canvas *canvas, Pen pen) {
    static const double dashes[] = {4.5, 2.5};
    set_colour(canvas, pen.colour);
    canvas->cairo.set_line_width(canvas->context, pen.width);
    canvas->cairo.set_dash(canvas->context, dashes, pen.dashed ? (int)COUNT(dashes) : 0, 0);
    canvas->cairo.stroke(canvas->context);
}

void canvas_line(Canvas *canvas, const PlotPoint *points, size_t count, Pen pen) {
    set_path(canvas, points, count);
    stroke(canvas, pen);
}

void canvas_segment(Canvas *canvas, PlotPoint from, PlotPoint to, Pen pen) {
    canvas_line(canvas, (PlotPoint[]){from, to}, 2, pen);
}

void canvas_box(Canvas *canvas, PlotPoint corner, PlotPoint size, Colour colour) {
    canvas->cairo.new_path(canvas->context);
    canvas->cairo.rectangle(canvas->context, corner.x, corner.y, size.x, size.y);
    set_colour(canvas, colour);
    canvas->cairo.fill(canvas->context);
}

void canvas_marker(Canvas *canvas, PlotPoint centre, size_t shape, Colour colour) {
    enum { MOST_CORNERS = 16 };
    static const struct {
        size_t corners;
        double radius, turn;
    } shapes[] = {{MOST_CORNERS, 2.5, 0}, {4, 3.1, 0.125}, {3, 3.4, 0.75}, {4, 3.2, 0}, {3, 3.4, 0.25}};

    size_t which = shape % COUNT(shapes), count = shapes[which].corners;
    PlotPoint corners[MOST_CORNERS];
    for (size_t i = 0; i < count; i++) {
        double angle = 2 * M_PI * (shapes[which].turn + (double)i / (double)count), radius = shapes[which].radius;
        corners[i] = (PlotPoint){centre.x + radius * cos(angle), centre.y + radius * sin(angle)};
    }

    bool is_hollow = shape / COUNT(shapes) % 2;
    set_path(canvas, corners, count);
    set_colour(canvas, is_hollow ? COLOUR_PAPER : colour);
    canvas->cairo.fill(canvas->context);

    set_path(canvas, corners, count);
    canvas->cairo.close_path(canvas->context);
    stroke(canvas, is_hollow ? (Pen){colour, 1} : (Pen){COLOUR_PAPER, 0.4});
}

static double width_as_drawn(Canvas *canvas, const char *text) {
    cairo_text_extents_t extents = {0};
    canvas->cairo.text_extents(canvas->context, text, &extents);
    return extents.x_advance;
}

/* Sets the font, and returns the text as it will be drawn: valid UTF-8, which cairo insists on, and short enough. */
static const char *fit_text(Canvas *canvas, const char *text, Lettering lettering) {
    enum { MOST_BYTES = 400 };
    Arena *arena = canvas->bytes.arena;
    canvas->cairo.select_font_face(canvas->context, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                                   lettering.bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    canvas->cairo.set_font_size(canvas->context, lettering.size);

    const char *whole = json_string_value(json_keep(arena, json_text(text ? text : ""))), *shown = whole;
    size_t length = MIN(strlen(whole), MOST_BYTES);
    while (length > 0 && lettering.most_width > 0 && width_as_drawn(canvas, shown) > lettering.most_width) {
        do
            length--;
        while (length > 0 && (whole[length] & 0xc0) == 0x80);
        shown = arena_format(arena, "%.*s…", (int)length, whole);
    }
    return shown;
}

double canvas_text_width(Canvas *canvas, const char *text, Lettering lettering) {
    return width_as_drawn(canvas, fit_text(canvas, text, lettering));
}

void canvas_text(Canvas *canvas, PlotPoint place, const char *text, Lettering lettering) {
    const Cairo *cairo = &canvas->cairo;
    const char *shown = fit_text(canvas, text, lettering);
    double width = width_as_drawn(canvas, shown);

    cairo->save(canvas->context);
    cairo->translate(canvas->context, place.x, place.y);
    cairo->rotate(canvas->context, lettering.upright ? -M_PI / 2 : 0);
    cairo->move_to(canvas->context, -lettering.align * width, 0.36 * lettering.size);
    set_colour(canvas, lettering.colour);
    cairo->show_text(canvas->context, shown);
    cairo->restore(canvas->context);
}
