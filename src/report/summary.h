/* A result as text for a terminal. */
#ifndef LATHE_REPORT_SUMMARY_H
#define LATHE_REPORT_SUMMARY_H

#include "base/json.h"

/* The kernel, its launches and buffers, the findings and the time. The result's `error` is left to the caller. */
void summary_write(Text *text, const json_t *result, bool colour);
/* "1.23 TFLOP/s" from (1.23e12, "FLOP/s"). */
const char *format_rate(Arena *arena, double per_second, const char *unit);

#endif
