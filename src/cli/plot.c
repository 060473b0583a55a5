/* `lathe plot`: draws a suite's result, or a log of `gemm` or `reduce`. */
#include <stdio.h>

#include "bench/report.h"
#include "cli/command.h"
#include "cli/destination.h"

enum { OPTION_OUTPUT };

static const Option options[] = {
    {OPTION_OUTPUT, 'o', "output plot", "FILE", "a .png, .svg or .pdf file to draw; may be repeated"},
};
static const OptionTable table = {"Options", options, COUNT(options)};

static bool draw(Arena *arena, const CommandLine *line, Error *err) {
    if (line->words.count != 1)
        return fail(err, STATUS_BAD_INPUT,
                    "name one result: the JSON of `lathe bench`, or a log of `gemm` or `reduce`");

    const char *source = line->words.items[0], *stem = path_stem(arena, source);
    const json_t *report = report_read(arena, source, err);
    if (!report)
        return false;

    Strings paths = option_values(arena, line, OPTION_OUTPUT), written = {0};
    stem = path_join(arena, path_directory(arena, source), stem);
    if (!paths.count)
        STRINGS_ADD(arena, &paths, arena_format(arena, "%s.png", stem), arena_format(arena, "%s.svg", stem));

    LIST_EACH (path, paths) {
        if (!destination_spares(*path, line->words, err) || !report_plot(arena, report, *path, &written, err))
            return false;
    }

    puts(strings_join(arena, written, "\n"));
    return true;
}

static int run_plot(Arena *arena, const CommandLine *line, Error *err) {
    return draw(arena, line, err) ? STATUS_OK : (int)err->status;
}

const CliCommand plot_command = {
    .name = "plot",
    .usage = "RESULT [-o FILE]...",
    .summary = "Draw a suite's result: speed against size, and a roofline",
    .details =
        "RESULT is the JSON of `lathe bench`, or a log of `gemm` or `reduce`. Without -o, a PNG and an SVG file\n"
        "appear beside it. The roofline of speed.png is speed-roofline.png.",
    .tables = (const OptionTable *const[]){&table, NULL},
    .run = run_plot,
};
