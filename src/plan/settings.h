/* The keys that say how a case is launched and timed. */
#ifndef LATHE_PLAN_SETTINGS_H
#define LATHE_PLAN_SETTINGS_H

#include "plan/plan.h"

/* Fills in the plan's settings. With names that see only constants, a value that uses a name keeps its default. */
bool read_settings(Plan *plan, Names *names, Error *err);

#endif
