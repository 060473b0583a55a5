/* The sources of a case, and the requests that build them. */
#ifndef LATHE_PLAN_CODE_H
#define LATHE_PLAN_CODE_H

#include "plan/plan.h"

/* The file of a scope, or of its first launch. `preferred` picks among a pair of sources. */
bool code_origin(Arena *arena, const Case *subject, const char *scope, Language preferred, Origin *origin, Error *err);
/* Gives LANGUAGE_CUDA or LANGUAGE_OPENCL, which is what chooses a device. */
Language origin_language(Origin origin, Language otherwise);

/* Adds the launch for the plan's next step, and its unit if that is new. `place` is that of its own keys, or NULL. */
bool add_launch(Plan *plan, Names *untyped, const char *place, Error *err);
Hash plan_code_hash(const Plan *plan);
/* Once the names have their types: that the macros which the code was built with still have those values. */
bool check_derived_macros(Plan *plan, Error *err);

#endif
