/* A compiled program as `lathe inspect` shows it. */
#ifndef LATHE_REPORT_PROGRAM_H
#define LATHE_REPORT_PROGRAM_H

#include "base/json.h"
#include "compile/compile.h"

enum { PROGRAM_REPORT_FORMAT = 1 };

/* Occupancy is given for this launch shape, or where `block_threads` is 0, for the usual block sizes. */
typedef struct {
    unsigned block_threads;
    size_t dynamic_shared_bytes;
} OccupancyQuery;

json_t *program_to_json(Arena *arena, const Program *program, const DeviceInfo *device, OccupancyQuery query);
/* Takes what program_to_json made. */
const char *program_to_text(Arena *arena, const json_t *report);
/* The `args` of a case for a kernel, as YAML lines with a guess at each value and a comment with its type. */
const char *program_case_arguments(Arena *arena, const Program *program, const KernelInfo *kernel);

#endif
