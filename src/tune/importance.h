/* How much each parameter matters to the goal. */
#ifndef LATHE_TUNE_IMPORTANCE_H
#define LATHE_TUNE_IMPORTANCE_H

#include "tune/study.h"

typedef struct {
    const Parameter *parameter;
    double share; /* of the goal's variation, from 0 to 1 */
} Importance;

typedef LIST(Importance) Importances;

/* For each parameter with a choice, the weightiest first. None if fewer than two configurations worked. */
Importances study_importances(Arena *arena, const Study *study);

#endif
