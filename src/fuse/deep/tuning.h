/* Searches the depths and tile shapes of a step's passes with the tuner's strategy. Both routes time kernels inside a
 * run of the application, so forms are proposed a round at a time, and their times come back together. */
#ifndef LATHE_FUSE_DEEP_TUNING_H
#define LATHE_FUSE_DEEP_TUNING_H

#include "fuse/deep/step.h"

typedef struct DeepTuner DeepTuner;

/* There must be a candidate, and the most promising comes first. */
DeepTuner *deep_tuner_new(Arena *arena, DeepForms candidates);
/* At most `count` that are neither timed nor proposed; none once all are. The first round has the most promising of
 * several depths, and later ones follow the times. */
DeepForms deep_tuner_propose(DeepTuner *tuner, size_t count);
/* The time is infinite for a form that failed. One that is no candidate is ignored. */
void deep_tuner_observe(DeepTuner *tuner, const DeepForm *form, double step_us);

#endif
