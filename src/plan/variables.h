/* The __device__ and __constant__ variables of a plan's modules, as buffers. */
#ifndef LATHE_PLAN_VARIABLES_H
#define LATHE_PLAN_VARIABLES_H

#include "plan/plan.h"

bool bind_variables(Plan *plan, VariableFinder finder, Error *err);

#endif
