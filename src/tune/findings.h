/* What a search found, in each of the forms that people and programs take it in. */
#ifndef LATHE_TUNE_FINDINGS_H
#define LATHE_TUNE_FINDINGS_H

#include "tune/importance.h"

enum { FINDINGS_FORMAT = 1 };

typedef struct {
    const Study *study;
    const DeviceInfo *device; /* NULL after a replay */
    const char *log_path;     /* NULL after a replay */
    Importances importances;
} Findings;

/* The goal's value, such as "1.23 ms". */
const char *format_aim(Arena *arena, const Study *study, const Evaluation *evaluation);
/* "1,234 of about 83,000 configurations". */
const char *format_tried(Arena *arena, const Study *study);

const char *findings_table(Arena *arena, const Findings *findings);
const char *findings_csv(Arena *arena, const Findings *findings);
/* `failure`, or NULL, is why the command fails. */
json_t *findings_json(Arena *arena, const Findings *findings, const Error *failure);

/* How a header from findings_header begins. */
#define HEADER_MARK "// Written by lathe tune"

/* These need a winner. */
const char *findings_header(Arena *arena, const Findings *findings);
bool findings_plot(Arena *arena, const Findings *findings, const char *path, Error *err);

#endif
