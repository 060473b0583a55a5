/* The rows of a summary that say what was checked, and how that went. */
#ifndef LATHE_REPORT_VERDICT_H
#define LATHE_REPORT_VERDICT_H

#include "base/json.h"

void summary_write_verdict(Text *text, const json_t *result, bool colour);
void summary_write_notes(Text *text, const json_t *result);

#endif
