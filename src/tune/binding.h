/* A space's parameters against a case: the case of a configuration, and which parameters reach what. */
#ifndef LATHE_TUNE_BINDING_H
#define LATHE_TUNE_BINDING_H

#include "case/parameter.h"
#include "tune/space/space.h"

/* The case with a configuration's values in place. */
Case case_configured(Arena *arena, const Case *subject, const Space *space, Point point);

/* A checker is built with the case's macros, which can take seconds. In this copy, one that uses none of the parameters
 * has the other macros as its own, and so is built once. */
Case case_with_steady_checker(Arena *arena, const Case *subject, const Space *space);

/* Whether a parameter can change a run otherwise than through its code and its launch shapes. */
bool binding_reaches_values(const Case *subject, const char *name);
/* Of parameters that neither the case nor these source files mention, and of those that a file defines itself. */
Strings binding_warnings(Arena *arena, const Case *subject, const Space *space, Strings files);

#endif
