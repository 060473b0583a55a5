/* Rewrites a case without the pages that a search has dropped. */
#ifndef LATHE_CAPTURE_TRIM_CUT_H
#define LATHE_CAPTURE_TRIM_CUT_H

#include "capture/trim/replay.h"

/* Writes the new buffers' files beside the old ones. `settings` gets a reference to the new case, or NULL if nothing
 * would change or the launch does not agree with it. */
bool cut_case(Replay *replay, json_t **settings, Error *err);

#endif
