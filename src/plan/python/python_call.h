/* Python functions as values and as references. Each runs in a subprocess ($LATHE_PYTHON, or python3) over .npy files,
 * and its answers are cached on disk until a file that it read changes. Those files join the dependencies. */
#ifndef LATHE_PLAN_PYTHON_PYTHON_CALL_H
#define LATHE_PLAN_PYTHON_PYTHON_CALL_H

#include "plan/scope.h"

typedef struct {
    const char *name;
    Bytes npy;
} PythonArray;

typedef LIST(PythonArray) PythonArrays;

/* The function gets the case's scalars, and returns one array. */
bool python_make(Names *names, const char *path, const char *function, Bytes *npy, Error *err);
/* The function also gets the buffers as they start, and the reference's own arguments. `function` may be NULL. */
bool python_answer(Names *names, const char *path, const char *function, PythonArrays *answers, Error *err);

#endif
