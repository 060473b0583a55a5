/* Refuses names that a case gives and nothing takes, which are usually typos. */
#ifndef LATHE_PLAN_STRAY_NAMES_H
#define LATHE_PLAN_STRAY_NAMES_H

#include "plan/plan.h"

/* After every parameter and variable has been declared, and before any is packed: a typo would otherwise be reported
 * as the missing argument that it was meant to be. */
bool refuse_stray_names(Plan *plan, Error *err);

/* A parameter's name, or its position if it has none. */
const char *parameter_name(Arena *arena, const Launch *launch, size_t index);
/* Such as "saxpy(int n, float *y)". */
const char *launch_signature(Arena *arena, const Launch *launch);

#endif
