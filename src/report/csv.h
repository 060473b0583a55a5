/* Rows of comma-separated values, as RFC 4180 quotes them. */
#ifndef LATHE_REPORT_CSV_H
#define LATHE_REPORT_CSV_H

#include "base/text.h"

/* These add one cell. Text that a spreadsheet would take for a formula gets an apostrophe in front. NULL and NaN
 * leave the cell empty. */
void csv_add_text(Text *csv, const char *text);
void csv_add_number(Text *csv, double value);
/* Ends a row of one cell or more. */
void csv_end_row(Text *csv);

#endif
