/* The explanation of one launch, as the JSON that docs/explain.md describes. */
#ifndef LATHE_EXPLAIN_LAUNCH_H
#define LATHE_EXPLAIN_LAUNCH_H

#include "base/json.h"
#include "explain/causes/profile.h"

/* The caller owns the result. */
json_t *explain_launch(Arena *arena, const Subject *subject);
/* Adds a sentence to an explanation's `missing`, unless it is there. */
void explanation_lacks(json_t *explanation, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
