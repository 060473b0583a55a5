/* Binds the parameters of a plan's launches, and its modules' variables, to the case's names. */
#ifndef LATHE_PLAN_BIND_H
#define LATHE_PLAN_BIND_H

#include "plan/plan.h"

/* Fills in each launch's values and shape, each copy and fill, and the plan's buffers and swaps. */
bool bind_plan(Plan *plan, VariableFinder variables, Error *err);
/* The buffer that a name in a key such as `print` means. `place` is that key's, for the error. */
Buffer *plan_buffer(Plan *plan, const char *name, const char *place, Error *err);

#endif
