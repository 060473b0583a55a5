/* Which of two timed results is faster, and how surely. */
#ifndef LATHE_RESULT_COMPARISON_H
#define LATHE_RESULT_COMPARISON_H

#include "result/statistics.h"

enum { COMPARISON_FORMAT = 1 };

typedef struct {
    Estimate ratio; /* B's time over A's */
    bool is_significant;
    Strings warnings; /* the conditions in which the two runs differed */
} Comparison;

/* Both results must have samples. `paired` ones were taken in turn, in one run. */
Comparison compare_results(Arena *arena, const json_t *a, const json_t *b, bool paired);
/* Sets `ratio`, `interval`, `significant` and `faster`. */
void comparison_describe(const Comparison *comparison, json_t *into);

#endif
