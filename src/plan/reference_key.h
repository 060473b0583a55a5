/* Tells whether two plans would ask their references the same question. */
#ifndef LATHE_PLAN_REFERENCE_KEY_H
#define LATHE_PLAN_REFERENCE_KEY_H

#include "plan/plan.h"

/* A hash of the reference's keys and of every value that it may take. The files that it reads are not in it. */
Hash plan_reference_key(const Plan *plan);

#endif
