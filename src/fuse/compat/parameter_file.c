/* The search's parameters as a table, and the reader of logga's parameter files. */
#include "fuse/compat/logga.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/file.h"

typedef struct {
    const char *name, *type, *preset; /* the type is "long", "int" or "char" for a whole number, "float" or "char*" */
    size_t offset;
    double least, most;
    const char *description;
} ParameterRow;

#define FIELD(name) offsetof(LoggaParameters, name)

static const ParameterRow rows[] = {
    {"populationSize", "long", "1200", FIELD(genetic.population_size), 2, 50000, "Individuals in the population"},
    {"offspringPercentage", "float", "50", FIELD(genetic.offspring_percentage), 0, 100,
     "Children each generation (% of the population)"},
    {"fitnessFunction", "int", "2", FIELD(fitness_function), 0, FITNESS_FUNCTION_COUNT - 1,
     "Model: 0 Roofline, 1 simple, 2 complex, 3 Lathe's"},
    {"problemSize", "int", "30", FIELD(problem_size), 1, SET_CAPACITY, "Kernels in the generated problem"},
    {"tournamentSize", "int", "4", FIELD(genetic.tournament_size), 1, 1000, "Contestants in each selection"},
    {"maxNumberOfGenerations", "long", "200", FIELD(genetic.generation_limit), -1e18, 1e18,
     "Limit of generations (negative: none)"},
    {"maxFitnessCalls", "long", "-1", FIELD(genetic.evaluation_limit), -1e18, 1e18,
     "Limit of fitness evaluations (-1: none)"},
    {"epsilon", "float", "0.01", FIELD(genetic.epsilon), -1, 1,
     "Stop when all frequencies are this near 0 or 1 (-1: off)"},
    {"stopWhenFoundOptimum", "char", "0", FIELD(genetic.stops_at_optimum), 0, 1,
     "Stop when the best individual is optimal"},
    {"maxOptimal", "float", "-1", FIELD(genetic.optimal_percentage_limit), -1, 100,
     "Stop when this % of individuals is optimal (-1: off)"},
    {"maxIncoming", "int", "20", FIELD(max_incoming), -1e9, 1e9, "No effect; accepted for older files"},
    {"allowMerge", "char", "0", FIELD(allow_merge), 0, 1, "No effect; accepted for older files"},
    {"pause", "char", "0", FIELD(pauses), 0, 1, "Wait for Enter after each generation"},
    {"outputFile", "char*", NULL, FIELD(output_stem), 0, 0, "Stem of the .log, .fitness and .model files"},
    {"guidanceThreshold", "float", "0.3", FIELD(genetic.guidance_threshold), 0, 0.5,
     "Threshold of the population bias line"},
    {"randSeed", "long", "time", FIELD(genetic.seed), -1e18, 1e18, "Seed of the random generator"},
    {"crossoverRate", "float", "0.15", FIELD(genetic.crossover_rate), 0, 1, "Chance that a child has two parents"},
    {"mutationRateStart", "float", "0.1", FIELD(genetic.first_mutation_rate), 0, 1,
     "Chance of a split, and of a merge, at the start"},
    {"mutationRateEnd", "float", "0.3", FIELD(genetic.last_mutation_rate), 0, 1, "The same in the last generation"},
    {"stageDirectory", "char*", NULL, FIELD(stage_directory), 0, 0,
     "Folder from `lathe fuse --until graphs` to search"},
};

static bool set_value(const ParameterRow *row, const char *text, LoggaParameters *parameters, Error *err) {
    void *field = (char *)parameters + row->offset;
    if (equal(row->type, "char*")) {
        *(const char **)field = text;
        return true;
    }

    char *end;
    bool is_clock = equal(row->name, "randSeed") && equal(text, "time"), is_real = equal(row->type, "float");
    double number = strtod(text, &end);
    bool is_valid = end != text && !*end && isfinite(number) && (is_real || number == floor(number));
    if (!is_clock && !is_valid)
        return fail(err, STATUS_BAD_INPUT, "%s must be %s, not '%s'", row->name,
                    is_real ? "a number" : "a whole number", text);
    if (number < row->least || number > row->most)
        return fail(err, STATUS_BAD_INPUT, "%s must be from %g to %g, not %s (%s)", row->name, row->least, row->most,
                    text, row->description);

    if (is_real)
        *(double *)field = number;
    else if (is_clock)
        *(int64_t *)field = (int64_t)time(NULL);
    else if (strpbrk(text, ".eExX"))
        *(int64_t *)field = (int64_t)number;
    else /* a seed may have more digits than a double holds */
        *(int64_t *)field = strtoll(text, NULL, 10);
    return true;
}

LoggaParameters default_parameters(void) {
    LoggaParameters parameters = {0};
    Error unused;
    for (size_t i = 0; i < COUNT(rows); i++)
        set_value(&rows[i], rows[i].preset, &parameters, &unused);

    return parameters;
}

LoggaParameters fusion_parameters(void) {
    LoggaParameters parameters = default_parameters();
    parameters.fitness_function = FITNESS_FUNCTION_COUNT - 1;
    parameters.genetic = usual_genetic_settings;
    return parameters;
}

typedef struct {
    const char *at;
    SourceLoc where;
} ParameterReader;

static void skip_space(ParameterReader *reader) {
    for (; isspace((unsigned char)*reader->at) || *reader->at == '#'; reader->at++) {
        if (*reader->at == '#')
            reader->at += strcspn(reader->at, "\r\n") - 1;
        reader->where.line += *reader->at == '\n';
    }
}

static const char *read_word(Arena *arena, ParameterReader *reader) {
    skip_space(reader);
    bool is_quoted = *reader->at == '"';
    const char *start = reader->at + is_quoted;
    size_t length = strcspn(start, is_quoted ? "\"\n" : " \t\r\n=#");
    reader->at = start + length + (is_quoted && start[length] == '"');
    return arena_copy(arena, start, length);
}

bool parameters_parse(Arena *arena, const char *path, const char *text, LoggaParameters *parameters, Error *err) {
    ParameterReader reader = {text, {path, 1, 0}};
    Strings names = {0}, seen = {0};
    for (size_t i = 0; i < COUNT(rows); i++)
        STRINGS_ADD(arena, &names, rows[i].name);

    for (skip_space(&reader); *reader.at; skip_space(&reader)) {
        const char *name = read_word(arena, &reader);
        SourceLoc where = reader.where;

        size_t index = 0;
        while (index < COUNT(rows) && !equal(rows[index].name, name))
            index++;
        if (index == COUNT(rows))
            return fail_at(err, STATUS_BAD_INPUT, where, "'%s' is not a parameter%s", name,
                           suggestion(arena, name, names));

        if (strings_contain(seen, name))
            return fail_at(err, STATUS_BAD_INPUT, where, "%s is set twice", name);
        STRINGS_ADD(arena, &seen, name);

        skip_space(&reader);
        if (*reader.at != '=')
            return fail_at(err, STATUS_BAD_INPUT, where, "'=' is missing after %s", name);
        reader.at++;

        const char *value = read_word(arena, &reader);
        if (!*value)
            return fail_at(err, STATUS_BAD_INPUT, where, "%s has no value", name);
        if (!set_value(&rows[index], value, parameters, err))
            return error_locate(err, where);
    }

    const GeneticSettings *genetic = &parameters->genetic;
    bool has_limit = genetic->generation_limit >= 0 || genetic->evaluation_limit >= 0;
    bool has_goal = genetic->epsilon >= 0 || genetic->stops_at_optimum || genetic->optimal_percentage_limit >= 0;
    if (!has_limit && !has_goal)
        return fail(err, STATUS_BAD_INPUT,
                    "%s: every way to stop is turned off; set maxNumberOfGenerations or maxFitnessCalls", path);
    return true;
}

bool parameters_read(Arena *arena, const char *path, LoggaParameters *parameters, Error *err) {
    const char *text = file_read_text(arena, path, 1 << 20, err);
    return text && parameters_parse(arena, path, text, parameters, err);
}

static const char *format_value(Arena *arena, const ParameterRow *row, const LoggaParameters *values) {
    const void *field = (const char *)values + row->offset;
    if (equal(row->type, "char*"))
        return *(const char *const *)field;
    if (equal(row->type, "float"))
        return arena_format(arena, "%g", *(const double *)field);
    return arena_format(arena, "%lld", (long long)*(const int64_t *)field);
}

void parameters_describe(Text *text, const LoggaParameters *values) {
    text_format(text, "%-58s %-23s %-6s %s\n", "Description", "Identifier", "Type", values ? "Value" : "Default");
    for (const ParameterRow *row = rows; row < rows + COUNT(rows); row++) {
        const char *value = values ? format_value(text->arena, row, values) : row->preset;
        text_format(text, "%-58s %-23s %-6s %s\n", row->description, row->name, row->type, value ? value : "(none)");
    }
}
