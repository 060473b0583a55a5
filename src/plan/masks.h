/* Which elements of a buffer count, from a condition on their indices. */
#ifndef LATHE_PLAN_MASKS_H
#define LATHE_PLAN_MASKS_H

#include "plan/plan.h"

/* Sets one byte of `mask` for each element of a buffer that has a condition. */
bool plan_fill_mask(Plan *plan, const Buffer *buffer, char *mask, Error *err);

#endif
