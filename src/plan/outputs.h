/* Which buffers a run saves or prints, and whether their files may be written. */
#ifndef LATHE_PLAN_OUTPUTS_H
#define LATHE_PLAN_OUTPUTS_H

#include "plan/plan.h"

/* Fills in the plan's outputs and printed buffers. */
bool list_outputs(Plan *plan, Error *err);
/* Refuses an output that would replace an input, another output, or a file that is protected. */
bool plan_check_outputs(const Plan *plan, Error *err);

#endif
