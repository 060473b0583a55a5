/* Which launches a replacement covers besides the captured one. A scalar may differ only if the case speaks of it, in
 * `require` or in a launch shape, or if the capture saw it change from period to period. */
#ifndef LATHE_APPLY_COVERAGE_H
#define LATHE_APPLY_COVERAGE_H

#include "apply/replacement.h"

/* Fills in the names, the covered scalars and the conditions. */
bool coverage_read(Arena *arena, const json_t *description, Replacement *replacement, Error *err);
bool coverage_read_shape(Arena *arena, Replacement *replacement, const json_t *texts, NewStep *step, Error *err);
/* Notes that a new step takes this name's value, and with it those of the covered scalars that it depends on. */
void coverage_take(Arena *arena, Replacement *replacement, const CaseName *name);
/* Whether a value such as "scratch:2*n" mentions a name that varies. */
bool coverage_mentions_varying(const Replacement *replacement, const json_t *names, const char *text);

#endif
