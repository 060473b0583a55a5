/* A bound plan as JSON: its code, each step's shape and argument bytes, its buffers and its names. That is all that
 * another process needs to queue the same steps on other memory, as `lathe apply` does. */
#ifndef LATHE_PLAN_BINDING_H
#define LATHE_PLAN_BINDING_H

#include "plan/plan.h"

/* After plan_after_build. The caller takes the reference. */
json_t *plan_describe_binding(Plan *plan);

#endif
