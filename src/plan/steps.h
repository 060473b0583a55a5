/* The steps of a case: their kinds and order before the build, and the buffers of copies and fills after it. */
#ifndef LATHE_PLAN_STEPS_H
#define LATHE_PLAN_STEPS_H

#include "plan/plan.h"

/* Fills in the plan's steps, launches and units. */
bool list_steps(Plan *plan, Names *untyped, Error *err);
/* Marks the names that copies and fills use, so that they do not count as typos. */
void declare_transfer_names(Plan *plan);
bool bind_transfers(Plan *plan, Error *err);

#endif
