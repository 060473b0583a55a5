#include "cli/tune_options.h"

#include <stdlib.h>
#include <string.h>

#include "tune/formats/t1.h"
#include "tune/tuning.h"

static const Option search_options[] = {
    {TUNE_PARAM, 'P', "param", "NAME=VALUES",
     "a parameter, such as TILE=16,8,32 or 1..8 or 32..512:*2; the first is the default"},
    {TUNE_RESTRICT, 'R', "restrict", "CONDITION", "try only configurations for which this holds"},
    {TUNE_METRIC, 0, "metric", "NAME=FORMULA", "a figure to show, such as tflops=flops/time/1e12"},
    {TUNE_MINIMIZE, 0, "minimize minimise", "FORMULA", "the goal (default: time)"},
    {TUNE_MAXIMIZE, 0, "maximize maximise", "FORMULA", "the goal, where more is better"},
    {TUNE_STRATEGY, 0, "strategy", "guided|random|exhaustive", "how to choose what to try (default: guided)"},
    {TUNE_EVALUATIONS, 0, "evaluations", "COUNT", "stop after this many configurations"},
    {TUNE_SECONDS, 0, "seconds", "SECONDS", "stop after this long"},
    {TUNE_TARGET, 0, "target", "VALUE", "stop once the goal reaches this; times are in seconds"},
    {TUNE_SEED, 0, "search-seed", "NUMBER", "of the strategy's random choices (default: 0)"},
};

static const Option place_options[] = {
    {TUNE_JOBS, 'j', "jobs", "COUNT", "compile this many at once (default: one a core)"},
    {TUNE_DEVICES, 0, "devices", "LIST", "share the search among these devices, such as 0,1 or all"},
    {TUNE_LOG, 0, "log", "FILE", "the log to resume from and add to (default: one in .lathe-tune/)"},
    {TUNE_FRESH, 0, "fresh", NULL, "drop the results that the log holds"},
    {TUNE_SLURM, 0, "slurm", "JOBS", "search as a Slurm array of this many jobs, and wait for it"},
    {TUNE_SBATCH, 0, "sbatch", "OPTION", "pass this to sbatch, such as --gpus=1"},
    {TUNE_SHARD, 0, "shard", "I/N", "search only part I of N, for a run without this flag to merge"},
    {TUNE_REPLAY, 0, "replay", "FILE", "search a space that a T4 file has recorded, with no device"},
};

static const Option output_options[] = {
    {TUNE_JSON, 0, "json", "FILE", "the best and every result; - is standard output"},
    {TUNE_SAVE_CASE, 0, "save-case", "FILE", "the best as a case file"},
    {TUNE_HEADER, 0, "header", "FILE", "the best as a header of macros"},
    {TUNE_CSV, 0, "csv", "FILE", "every result as a table; - is standard output"},
    {TUNE_PLOT, 0, "plot", "FILE", "how much each parameter matters, as PNG, SVG or PDF"},
    {TUNE_T4, 0, "t4", "FILE", "every result in the T4 format"},
};

const OptionTable *const tune_tables[] = {
    &(const OptionTable){"The search", search_options, COUNT(search_options)},
    &(const OptionTable){"Where it runs", place_options, COUNT(place_options)},
    &(const OptionTable){"Output", output_options, COUNT(output_options)},
    CASE_OPTION_TABLES,
    NULL,
};

static const char *const places[] = {
    [TUNE_PARAM] = "tune/params",
    [TUNE_METRIC] = "tune/metrics",
    [TUNE_MINIMIZE] = "tune/minimize",
    [TUNE_MAXIMIZE] = "tune/maximize",
    [TUNE_STRATEGY] = "tune/strategy",
    [TUNE_SECONDS] = "tune/seconds",
    [TUNE_EVALUATIONS] = "tune/evaluations",
    [TUNE_TARGET] = "tune/target",
    [TUNE_SEED] = "tune/seed",
};

static bool apply_flag(Arena *arena, const GivenOption *given, Case *into, Error *err) {
    int id = given->option->id;
    if (id == TUNE_RESTRICT) {
        case_append(into, "tune/restrict", given->value);
    } else if (id == TUNE_PARAM || id == TUNE_METRIC) {
        const char *equals = strchr(given->value, '=');
        if (!equals || equals == given->value)
            return fail(err, STATUS_BAD_INPUT, "%s takes %s, not '%s'", option_name(arena, given->option),
                        given->option->value, given->value);
        case_set_entry(into, places[id], trimmed(arena, given->value, (size_t)(equals - given->value)), equals + 1);
    } else if (id <= TUNE_SEED) {
        if (id == TUNE_MINIMIZE || id == TUNE_MAXIMIZE)
            case_set(into, places[id == TUNE_MINIMIZE ? TUNE_MAXIMIZE : TUNE_MINIMIZE], NULL);
        case_set(into, places[id], given->value);
    }
    return true;
}

bool tune_case_from_line(Arena *arena, const CommandLine *line, Case *into, Error *err) {
    const char *file = line->words.count ? line->words.items[0] : NULL;
    bool is_t1 = file && has_extension(file, ".json");
    if (line->words.count > 1)
        return fail(err, STATUS_BAD_INPUT, "expected one file, but '%s' is a second", line->words.items[1]);

    *into = case_new(arena);
    if (is_t1) {
        if (!t1_read(arena, file, into, err) || !case_add_flags(arena, line, into, err))
            return false;
    } else if (!option_value(line, TUNE_REPLAY) && !case_from_line(arena, line, file, into, err)) {
        return false;
    }

    LIST_EACH (given, line->options)
        if (!apply_flag(arena, given, into, err))
            return false;
    return case_takes_flags(line, into, err);
}

/* The list holds indices within the chosen platform, or ids as `lathe devices` shows them. */
static bool choice_in_list(const char *item, DeviceChoice *choice, Error *err) {
    char *end;
    long index = strtol(item, &end, 10);
    if (end == item || *end || index < 0 || index >= MOST_TUNE_DEVICES)
        return device_choice_parse(item, choice, err) || error_context(err, "--devices");
    choice->index = (int)index;
    return true;
}

static bool read_devices(Arena *arena, const CommandLine *line, TuneSettings *settings, Error *err) {
    DeviceChoice chosen = ANY_DEVICE;
    if (!device_from_line(line, &chosen, err))
        return false;

    const char *list = option_value(line, TUNE_DEVICES);
    settings->takes_all_devices = equal(list, "all");
    if (!list || settings->takes_all_devices) {
        LIST_PUSH(arena, settings->devices, chosen);
        return true;
    }

    Strings items = split(arena, list, ',');
    LIST_EACH (item, items) {
        DeviceChoice choice = chosen;
        if (!choice_in_list(trimmed(arena, *item, strlen(*item)), &choice, err))
            return false;
        LIST_PUSH(arena, settings->devices, choice);
    }
    return true;
}

static bool read_shard(Arena *arena, const CommandLine *line, Shard *shard, Error *err) {
    const char *text = option_value(line, TUNE_SHARD);
    if (!text)
        return true;

    Strings parts = split(arena, text, '/');
    uint64_t number = 0, count = 0;
    bool is_pair = parts.count == 2 && expr_count(parts.items[0], NULL, &number, err) &&
                   expr_count(parts.items[1], NULL, &count, err);
    if (!is_pair || number < 1 || number > count || count > MOST_TUNE_JOBS)
        return fail(err, STATUS_BAD_INPUT, "--shard takes I/N, from 1/N to N/N with N up to %d, not '%s'",
                    MOST_TUNE_JOBS, text);

    *shard = (Shard){(unsigned)number - 1, (unsigned)count};
    return true;
}

bool tune_job_count(const CommandLine *line, int id, const char *name, unsigned *count, Error *err) {
    if (!option_value(line, id))
        return true;

    uint64_t given = 0;
    if (!option_count(line, id, &given, err))
        return false;
    if (given < 1 || given > MOST_TUNE_JOBS)
        return fail(err, STATUS_BAD_INPUT, "%s takes 1 to %d", name, MOST_TUNE_JOBS);
    *count = (unsigned)given;
    return true;
}

bool tune_settings_from_line(Arena *arena, const CommandLine *line, TuneSettings *settings, Error *err) {
    *settings = (TuneSettings){.log_path = option_value(line, TUNE_LOG), .fresh = option_is_on(line, TUNE_FRESH)};
    if (!read_shard(arena, line, &settings->shard, err) || !read_devices(arena, line, settings, err))
        return false;
    return tune_job_count(line, TUNE_JOBS, "--jobs", &settings->compile_threads, err);
}

Strings tune_job_argv(Arena *arena, const CommandLine *line) {
    Strings argv = {0};
    STRINGS_ADD(arena, &argv, install_path(arena, "bin/lathe"), "tune");
    LIST_EACH (given, line->options) {
        int id = given->option->id;
        if (id != TUNE_SLURM && id != TUNE_SBATCH && id != TUNE_FRESH)
            LIST_PUSH(arena, argv, arena_format(arena, "%s=%s", option_name(arena, given->option), given->value));
    }

    LIST_PUSH(arena, argv, "--");
    strings_add_all(arena, &argv, line->words);
    return argv;
}
