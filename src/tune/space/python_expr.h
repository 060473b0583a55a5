/* The little Python that T1 files and Kernel Tuner's users write: conditions, sizes and lists of values. */
#ifndef LATHE_TUNE_SPACE_PYTHON_EXPR_H
#define LATHE_TUNE_SPACE_PYTHON_EXPR_H

#include "base/json.h"

/* The same expression in C. `lists`, or NULL, maps names to arrays of texts, for `name[0]` and `max(name)`.
 * `is_chained`, or NULL, is set if it holds a comparison such as `a < b < c`, which C would read otherwise. */
const char *python_to_c(Arena *arena, const char *text, const json_t *lists, bool *is_chained, Error *err);
/* The items of a list built from displays, ranges, comprehensions and `+`. */
bool python_list(Arena *arena, const char *text, Strings *values, Error *err);

#endif
