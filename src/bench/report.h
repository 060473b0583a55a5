/* The forms of a suite's report. `entry` is one of the report's `sizes`, and a `run` one of an entry's `kernels`. */
#ifndef LATHE_BENCH_REPORT_H
#define LATHE_BENCH_REPORT_H

#include "base/json.h"
#include "device/device.h"

enum { REPORT_FORMAT = 1 };

bool report_counts_bytes(const json_t *report);
/* Operations or bytes a second, whichever the report counts; 0 where the run has none. Also reads the `peak`. */
double report_rate(const json_t *report, const json_t *run);
/* The error on the timed data set, or NaN. */
double run_error(const json_t *entry, const json_t *run);
/* The arithmetic, the library and whether it is tuned, joined by commas. */
const char *run_remarks(Arena *arena, const json_t *run);
/* "M = 128, N = 64, K = 32". */
const char *entry_dimensions(Arena *arena, const json_t *entry);

void table_write_heading(Text *text, const json_t *report);
void table_write_size(Text *text, const json_t *report, const json_t *entry, bool colour);
const char *report_csv(Arena *arena, const json_t *report);

/* Reads a report's JSON file, or a log. */
json_t *report_read(Arena *arena, const char *path, Error *err);
/* Draws speed against size at `path`. Where the report states both operations and bytes it also draws a roofline, at
 * NAME-roofline beside it. Adds the files that it wrote to `written`. */
bool report_plot(Arena *arena, const json_t *report, const char *path, Strings *written, Error *err);

#endif
