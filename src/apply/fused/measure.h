/* Chooses among the ways to run a pattern, inside the application. The runner checks and times them as live cases, on
 * the application's own data and with its own launches as the reference. */
#ifndef LATHE_APPLY_FUSED_MEASURE_H
#define LATHE_APPLY_FUSED_MEASURE_H

#include "apply/fused/pattern.h"

enum { GRAPH_SAMPLES = 15 };

typedef struct {
    json_t *findings; /* NULL until the stretches are measured */
    size_t instance_count, sample_count;
    double direct_seconds, graph_seconds; /* the least of whole instances: launch by launch, and as a graph */
    bool is_done;
} PatternMeasurement;

/* Runs one instance of a pattern that is bound and ready, leaving memory as its launches would. When that instance is
 * one to measure, it also writes the findings to `path`. */
bool measure_instance(PatternRun *run, PatternMeasurement *measurement, const char *path, Error *err);

#endif
