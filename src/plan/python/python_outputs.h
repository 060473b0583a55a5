/* Gives what a case wrote to the Python interpreter that asked for it. */
#ifndef LATHE_PLAN_PYTHON_PYTHON_OUTPUTS_H
#define LATHE_PLAN_PYTHON_PYTHON_OUTPUTS_H

#include "plan/plan.h"

/* To the plan's receiver. */
bool python_deliver(const Plan *plan, MemorySpan (*contents_of)(const Buffer *buffer), Error *err);

#endif
