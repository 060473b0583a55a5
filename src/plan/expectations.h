/* The keys that say what is right: references, expected values, checkers, tolerances, and which elements count. */
#ifndef LATHE_PLAN_EXPECTATIONS_H
#define LATHE_PLAN_EXPECTATIONS_H

#include "plan/plan.h"

/* What can be refused before the build. */
bool check_stated_expectations(Names *constants, Error *err);
/* Python takes about as long to start as a GPU's driver does, so this lets the two overlap. */
void plan_start_python_reference(Plan *plan);
/* Fills in the plan's expectations, and each buffer's stated tolerance and condition. */
bool read_expectations(Plan *plan, Error *err);

/* Whether the case states anything to compare with. */
static inline bool plan_has_answers(const Plan *plan) {
    const Expectations *expectations = &plan->expectations;
    return expectations->has_reference || expectations->has_checker || expectations->expected.count;
}

#endif
