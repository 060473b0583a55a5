#include "report/explanation_pictures.h"

#include <math.h>

#include "report/explanation.h"
#include "report/summary.h"

enum { LANES = 32, CELL = 26, MARGIN = 64, SECTOR_BYTES = 32, BANK_BYTES = 4, BANKS = 32 };

#define BLUE "#0077bb"
#define RED "#cc3311"
#define GREY "#dde2e7"

static void open_picture(Text *page, int width, int height, const char *label) {
    text_format(page, "<svg width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", width,
                height, width, height, label);
}

static void draw_box(Text *page, double x, double y, double width, double height, const char *colour) {
    text_format(page, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\"/>\n", x, y, width, height,
                colour);
}

static void draw_line(Text *page, double x1, double y1, double x2, double y2, const char *colour) {
    text_format(page, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\"/>\n", x1, y1, x2, y2, colour);
}

/* `anchor` is start, middle or end. */
static void draw_label(Text *page, double x, double y, const char *anchor, const char *colour, const char *label) {
    text_format(page, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">%s</text>\n", x, y, anchor, colour,
                label);
}

/* A warp */

static void draw_lane(Text *page, size_t lane, const char *colour) {
    double x = MARGIN + (double)lane * CELL;
    draw_box(page, x + 1, 6, CELL - 2, 18, colour);
    draw_label(page, x + CELL / 2.0, 19, "middle", equal(colour, GREY) ? "#555" : "#fff",
               arena_format(page->arena, "%zu", lane));
}

static void open_warp(Text *page, int height, const char *label) {
    open_picture(page, MARGIN + LANES * CELL, height, label);
    draw_label(page, 0, 19, "start", "#555", "lanes");
}

/* How many of the warp's different units, such as sectors, lie below this one and in its group. */
static unsigned units_below(const json_t *offsets, json_int_t unit, json_int_t unit_bytes, json_int_t groups) {
    unsigned count = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        const json_t *offset = json_array_get(offsets, lane);
        json_int_t other = json_integer_value(offset) / unit_bytes;
        bool is_new = json_is_integer(offset) && other < unit && other % groups == unit % groups;

        for (size_t earlier = 0; is_new && earlier < lane; earlier++)
            is_new = !json_is_integer(json_array_get(offsets, earlier)) ||
                     json_integer_value(json_array_get(offsets, earlier)) / unit_bytes != other;
        count += is_new;
    }
    return count;
}

static void draw_sectors(Text *page, const json_t *offsets, double size_bytes) {
    enum { TOP = 70, HEIGHT = 22 };
    unsigned count = units_below(offsets, INT64_MAX, SECTOR_BYTES, 1);
    double width = (double)LANES * CELL / MAX(count, 4), byte_width = (width - 2) / SECTOR_BYTES;

    open_warp(page, TOP + HEIGHT + 24, "The sectors that one warp touches");
    draw_label(page, 0, TOP + 15, "start", "#555", "sectors");
    for (unsigned i = 0; i < count; i++)
        draw_box(page, MARGIN + i * width + 1, TOP, width - 2, HEIGHT, GREY);

    for (size_t lane = 0; lane < LANES; lane++) {
        const json_t *offset = json_array_get(offsets, lane);
        draw_lane(page, lane, json_is_integer(offset) ? BLUE : GREY);
        if (!json_is_integer(offset))
            continue;

        json_int_t at = json_integer_value(offset);
        double x = MARGIN + units_below(offsets, at / SECTOR_BYTES, SECTOR_BYTES, 1) * width + 1 +
                   (double)(at % SECTOR_BYTES) * byte_width;
        draw_box(page, x, TOP, size_bytes * byte_width, HEIGHT, BLUE);
        draw_line(page, MARGIN + ((double)lane + 0.5) * CELL, 24, x + size_bytes * byte_width / 2, TOP, BLUE);
    }

    draw_label(
        page, MARGIN, TOP + HEIGHT + 17, "start", "#555",
        arena_format(page->arena,
                     "One access touches %u sector%s of 32 bytes. Blue bytes are used; grey ones move for nothing.",
                     count, count == 1 ? "" : "s"));
}

static void draw_banks(Text *page, const json_t *offsets, json_int_t size_bytes) {
    enum { TOP = 70, STACK = 64 };
    unsigned depths[LANES] = {0}, deepest = 1;
    for (size_t lane = 0; lane < LANES; lane++) {
        json_int_t word = json_integer_value(json_array_get(offsets, lane)) / BANK_BYTES;
        depths[lane] = units_below(offsets, word, BANK_BYTES, BANKS);
        deepest = MAX(deepest, depths[lane] + 1);
    }

    /* Wide accesses take several cycles at best. */
    double height = fmin((double)STACK / deepest, 12), bottom = TOP + 18 + height * deepest;
    json_int_t words = CEIL_DIV(size_bytes, BANK_BYTES);
    open_warp(page, (int)bottom + 24, "The banks that one warp touches");
    draw_label(page, 0, TOP + 12, "start", "#555", "banks");
    for (unsigned bank = 0; bank < BANKS; bank++) {
        draw_box(page, MARGIN + bank * CELL + 1, TOP, CELL - 2, 16, GREY);
        draw_label(page, MARGIN + (bank + 0.5) * CELL, TOP + 12, "middle", "#555",
                   arena_format(page->arena, "%u", bank));
    }

    for (size_t lane = 0; lane < LANES; lane++) {
        const json_t *offset = json_array_get(offsets, lane);
        draw_lane(page, lane, json_is_integer(offset) ? BLUE : GREY);
        if (!json_is_integer(offset))
            continue;

        double x = MARGIN + (double)(json_integer_value(offset) / BANK_BYTES % BANKS * CELL);
        draw_line(page, MARGIN + ((double)lane + 0.5) * CELL, 24, x + CELL / 2.0, TOP, BLUE);
        draw_box(page, x + 1, TOP + 18 + depths[lane] * height, (double)(words * CELL - 2), height * 0.8,
                 depths[lane] < words ? BLUE : RED);
    }
    draw_label(page, MARGIN, bottom + 17, "start", "#555",
               "The different words that each bank must give, one in each cycle. Red ones are conflicts.");
}

static void draw_ways(Text *page, const json_t *ways) {
    open_warp(page, 48, "The ways that the lanes of one warp take");
    for (size_t lane = 0; lane < LANES; lane++) {
        const json_t *way = json_array_get(ways, lane);
        const char *colour = json_integer_value(way) ? BLUE : RED;
        draw_lane(page, lane, json_is_integer(way) ? colour : GREY);
    }
    draw_label(page, MARGIN, 42, "start", "#555", "Blue lanes go one way and red ones the other, in turn.");
}

void draw_cause(Text *page, const json_t *cause) {
    const json_t *access = json_object_get(cause, "access"), *offsets = json_object_get(access, "offsets");
    if (equal(json_get_string(access, "space"), "shared"))
        draw_banks(page, offsets, json_get_integer(access, "bytes"));
    else if (access)
        draw_sectors(page, offsets, json_get_number(access, "bytes"));
    else if (json_object_get(cause, "ways"))
        draw_ways(page, json_object_get(cause, "ways"));
    else
        return;
    text_add(page, "</svg>\n");
}

/* The launch */

/* A logarithmic axis, from one power of ten to another. */
typedef struct {
    double low, high;
    double start, end; /* in the picture */
} Axis;

static double position(const Axis *axis, double value) {
    return axis->start + (log10(value) - axis->low) / (axis->high - axis->low) * (axis->end - axis->start);
}

static void draw_grid(Text *page, const Axis *x, const Axis *y) {
    for (int power = (int)x->low; power <= (int)x->high; power++) {
        double at = position(x, pow(10, power));
        draw_line(page, at, y->start, at, y->end, GREY);
        draw_label(page, at, y->start + 16, "middle", "#555", arena_format(page->arena, "%g", pow(10, power)));
    }
    for (int power = (int)y->low; power <= (int)y->high; power++) {
        double at = position(y, pow(10, power));
        draw_line(page, x->start, at, x->end, at, GREY);
        draw_label(page, x->start - 6, at + 4, "end", "#555", format_count(page->arena, pow(10, power)));
    }
    draw_label(page, (x->start + x->end) / 2, y->start + 34, "middle", "#555", "FLOP for each byte");
}

void draw_roofline(Text *page, const json_t *launch) {
    Arena *arena = page->arena;
    const json_t *work = json_object_get(launch, "work"), *peak = json_object_get(launch, "peak");
    double flops = json_get_number(work, "flops"), bytes = fmax(json_get_number(work, "bytes"), 1);
    double seconds = fmax(json_get_number(launch, "time_ns"), 1) * 1e-9;
    double bandwidth = json_get_number(peak, "bytes_per_second"), top = json_get_number(peak, "flops_per_second");

    /* A kernel with no arithmetic lies off the left edge, and is drawn there at its share of the bandwidth. */
    double ridge = top / bandwidth, intensity = flops ? flops / bytes : 0.01, rate = intensity * bytes / seconds;
    Axis x = {floor(log10(fmin(intensity, ridge / 10))), ceil(log10(fmax(intensity, ridge * 3))), 56, 500};
    Axis y = {floor(log10(fmin(rate, pow(10, x.low) * bandwidth))), ceil(log10(fmax(rate, top) * 1.5)), 270, 34};

    open_picture(page, 530, 312, "The roofline");
    draw_label(page, 0, 18, "start", "#000",
               arena_format(arena, "Roofline, in FLOP/s: %s, and %s (%s)", format_rate(arena, bandwidth, "B/s"),
                            format_rate(arena, top, "FLOP/s"), json_get_string(work, "arithmetic")));
    draw_grid(page, &x, &y);
    text_format(page, "<path d=\"M%.1f %.1fL%.1f %.1fH%.1f\" fill=\"none\" stroke=\"" BLUE "\" stroke-width=\"2\"/>\n",
                x.start, position(&y, pow(10, x.low) * bandwidth), position(&x, ridge), position(&y, top), x.end);

    double across = position(&x, intensity), up = position(&y, rate);
    bool is_right = across > (x.start + x.end) / 2;
    const char *label = flops
                            ? format_rate(arena, rate, "FLOP/s")
                            : arena_format(arena, "%s, with no arithmetic", format_rate(arena, bytes / seconds, "B/s"));
    text_format(page, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"5\" fill=\"" RED "\"/>\n", across, up);
    draw_label(page, across + (is_right ? -9 : 9), up + 13, is_right ? "end" : "start", RED, label);
    text_add(page, "</svg>\n");
}

static void draw_bar(Text *page, size_t row, const char *name, double time_ns, double longest_ns, const char *colour) {
    enum { LEFT = 210, WIDTH = 250, ROW = 22 };
    double y = 32 + (double)row * ROW, width = WIDTH * time_ns / longest_ns;
    draw_label(page, LEFT - 8, y + 12, "end", "#555", name);
    draw_box(page, LEFT, y, fmax(width, 1), ROW - 6, colour);
    draw_label(page, LEFT + width + 6, y + 12, "start", "#555", format_duration(page->arena, time_ns));
}

void draw_resources(Text *page, const json_t *launch) {
    json_t *resources = json_object_get(launch, "resources_ns"), *time;
    double own_ns = json_get_number(launch, "time_ns"), longest_ns = fmax(own_ns, 1);
    const char *name;
    json_object_foreach (resources, name, time)
        longest_ns = fmax(longest_ns, json_number_value(time));

    open_picture(page, 540, 60 + 22 * (int)json_object_size(resources), "The time that each resource needs");
    draw_label(page, 0, 18, "start", "#000", "The time that each resource needs by itself");
    size_t row = 0;
    draw_bar(page, row++, "the launch", own_ns, longest_ns, RED);
    json_object_foreach (resources, name, time)
        draw_bar(page, row++, name, json_number_value(time), longest_ns, BLUE);
    text_add(page, "</svg>\n");
}
