/* The explanation of a case of several steps, from those of its launches. */
#ifndef LATHE_EXPLAIN_STEPS_H
#define LATHE_EXPLAIN_STEPS_H

#include "base/json.h"
#include "explain/causes/profile.h"

typedef struct {
    json_t *explanation; /* has at least `name` and `time_ns`, and `gap_ns` if that is known */
    unsigned queue;

    /* Of a launch that was counted. The regions are the case's buffers, in one order for all steps. */
    Regions regions;
    LaunchShape shape;
    size_t followed_blocks; /* those that the regions know one by one */
    bool threads_cooperate; /* by barriers, shuffles or atomics */
} ExplainedStep;

/* Keeps what is needed of a launch's counts, which may then be freed. */
void step_keep_counts(Arena *arena, ExplainedStep *step, const Counts *counts, size_t buffer_count);
/* The caller owns the result. */
json_t *explain_steps(Arena *arena, const Gpu *gpu, const ExplainedStep *steps, size_t count);

#endif
