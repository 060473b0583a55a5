/* The parts of describing a buffer, each for one kind of value. They fill in its count, shape and source. */
#ifndef LATHE_PLAN_RESOLVE_BUFFER_H
#define LATHE_PLAN_RESOLVE_BUFFER_H

#include "plan/array_values.h"
#include "plan/scope.h"

/* generators.c */
bool describe_shape(Names *names, Strings axes, Buffer *buffer, Error *err);
bool describe_generated(Names *names, const Value *value, Buffer *buffer, Error *err);

/* data_files.c. The path may end in the name of an array. With `is_raw` no format is recognised. */
bool describe_file(Names *names, const char *path, bool is_raw, TypeRule rule, Buffer *buffer, Error *err);

#endif
