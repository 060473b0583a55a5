/* What the rows of a summary share. */
#ifndef LATHE_REPORT_ROWS_H
#define LATHE_REPORT_ROWS_H

#include "base/json.h"

/* With `colour`, in a terminal's style such as "1;31". */
const char *styled(Arena *arena, bool colour, const char *style, const char *text);
void start_row(Text *text, const char *label);
/* "16x16" from [16, 16, 1]; a buffer's shape keeps its ones. */
const char *format_axes(Arena *arena, const json_t *axes, const char *separator, bool drops_ones);

#endif
