/* An explanation, whose form docs/explain.md gives, as text and as a page. */
#ifndef LATHE_REPORT_EXPLANATION_H
#define LATHE_REPORT_EXPLANATION_H

#include "base/json.h"

/* The result's `error` and the findings' messages are left to the caller. */
void explanation_write(Text *text, const json_t *explanation, bool colour);
/* One page that needs no other file. It quotes the sources that can be read. */
const char *explanation_page(Arena *arena, const json_t *explanation);
/* What differs from A to B, in sentences. */
Strings explanation_changes(Arena *arena, const json_t *a, const json_t *b);

/* The parts that the text and the page share. */
const char *explanation_title(Arena *arena, const json_t *explanation);
const char *explanation_check(Arena *arena, const json_t *explanation, bool colour);
const char *explanation_time(Arena *arena, const json_t *explanation);
const char *explanation_limit(Arena *arena, const json_t *explanation);
const char *explanation_conclusion(const json_t *explanation); /* NULL if there are causes to list */
const char *cause_heading(Arena *arena, const json_t *cause, bool is_first);
const char *fusion_text(Arena *arena, const json_t *explanation, const json_t *fusion);
const char *stalls_text(Arena *arena, const json_t *stalls);
/* "1.23 M". */
const char *format_count(Arena *arena, double count);

#endif
