/* The rows of a summary that say what was launched, copied and filled. */
#ifndef LATHE_REPORT_STEPS_H
#define LATHE_REPORT_STEPS_H

#include "base/json.h"

/* A long list is summed by kernel, longest first, so that it fits a screen. */
void summary_write_steps(Text *text, const json_t *result);

#endif
