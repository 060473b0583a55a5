/* Python functions as values and as references. The files that a function reads join the dependencies. */
#ifndef LATHE_PLAN_PYTHON_PYTHON_CALL_H
#define LATHE_PLAN_PYTHON_PYTHON_CALL_H

#include "plan/array_values.h"
#include "plan/scope.h"

/* Describes the buffer by the array that the function returns. The function gets the case's scalars. */
bool python_value(Names *names, const char *path, const char *function, TypeRule rule, Buffer *buffer, Error *err);

/* The function also gets the buffers as they start, and the reference's own arguments; with `in_double`, all their
 * floats are FP64. `function` may be NULL. Each answer has the name of one of the case's buffers and the type that the
 * function gave it, is ready for buffer_load, and lives in `arena`. */
bool python_answer(Names *names, const char *path, const char *function, bool in_double, Arena *arena, Buffers *answers,
                   Error *err);

/* Sends a request that has a `folder` for its arrays, and reads the one array of the reply. `type` gets the name of the
 * scalar whose bits the array holds, or NULL. */
bool python_fetch(Arena *arena, json_t *request, Bytes *content, const char **type, Error *err);

#endif
