/* A result as text for a terminal. */
#ifndef LATHE_REPORT_SUMMARY_H
#define LATHE_REPORT_SUMMARY_H

#include "base/json.h"

/* The kernel, its launches and buffers, the verdict and the time. The result's `error` and the findings' messages are
 * left to the caller. */
void summary_write(Text *text, const json_t *result, bool colour);
/* Only the lines with the time and the rates, and only the values of `print`. */
void summary_write_time(Text *text, const json_t *result, bool colour);
void summary_write_values(Text *text, const json_t *result);
/* A finding's message, with its further lines indented, and its picture. */
const char *finding_text(Arena *arena, const json_t *finding);
/* "1.23 TFLOP/s" from (1.23e12, "FLOP/s"). */
const char *format_rate(Arena *arena, double per_second, const char *unit);

#endif
