/* The size of a buffer whose value does not give one, and the sizes that a case states for its inputs. */
#ifndef LATHE_PLAN_SIZES_H
#define LATHE_PLAN_SIZES_H

#include "plan/scope.h"

/* Makes the buffer an output or a workspace, of its stated size or else with as many elements as the inputs have. */
bool describe_output(Names *names, Buffer *buffer, Error *err);
/* Holds inputs against the sizes that the case states. */
bool names_check_sizes(Names *names, Error *err);

#endif
