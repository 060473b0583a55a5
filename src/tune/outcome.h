/* What a search found, in each of the forms that people and programs take it in. */
#ifndef LATHE_TUNE_OUTCOME_H
#define LATHE_TUNE_OUTCOME_H

#include "tune/importance.h"

enum { TUNE_RESULT_FORMAT = 1 };

typedef struct {
    const Study *study;       /* NULL if the search did not start */
    const DeviceInfo *device; /* NULL after a replay */
    const char *log_path;     /* NULL after a replay, or where none was kept */
    Importances importances;
} TuneOutcome;

/* The goal's value, such as "1.23 ms". */
const char *format_aim(Arena *arena, const Study *study, const Evaluation *evaluation);
/* "1,234 of about 83,000 configurations". */
const char *format_tried(Arena *arena, const Study *study);

const char *outcome_table(Arena *arena, const TuneOutcome *outcome);
const char *outcome_csv(Arena *arena, const TuneOutcome *outcome);
/* `failure`, or NULL, is why the command fails. */
json_t *outcome_json(Arena *arena, const TuneOutcome *outcome, const Error *failure);

/* How a header from outcome_header begins. */
#define HEADER_MARK "// Written by lathe tune"

/* With no winner, this fails as the default configuration did. */
bool outcome_check_winner(Arena *arena, const TuneOutcome *outcome, Error *err);

/* These need a winner. */
Case outcome_best_case(Arena *arena, const TuneOutcome *outcome);
json_t *outcome_best_values(Arena *arena, const TuneOutcome *outcome); /* as text, by the parameters' names */
const char *outcome_header(Arena *arena, const TuneOutcome *outcome);
bool outcome_plot(Arena *arena, const TuneOutcome *outcome, const char *path, Error *err);

#endif
