/* The log of Cuda-Learn-By-Practice, which `gemm` and `reduce` print and whose plot scripts read it. */
#ifndef LATHE_BENCH_COMPAT_LADDER_LOG_H
#define LATHE_BENCH_COMPAT_LADDER_LOG_H

#include "bench/report.h"

void ladder_log_write_heading(Text *text, const json_t *report, const DeviceInfo *device);
void ladder_log_write_size(Text *text, const json_t *report, const json_t *entry, size_t number);
void ladder_log_write_rule(Text *text);
/* "m = 128, n = 64, k = 32". */
const char *ladder_log_dimensions(Arena *arena, const json_t *entry);

/* As much of a report as a log holds. `path` is for messages. */
json_t *ladder_log_parse(Arena *arena, const char *path, const char *log, Error *err);

#endif
