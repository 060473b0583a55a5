/* Finds pages that a launch neither reads nor writes. Machine code does not say, so this asks by experiment: a page is
 * untouched if the launch gives the captured result whatever the page holds, and leaves the page as it is. */
#ifndef LATHE_CAPTURE_TRIM_SEARCH_H
#define LATHE_CAPTURE_TRIM_SEARCH_H

#include "capture/trim/replay.h"

enum {
    LEAST_TRIMMED_PAGES = 4,
    HOLE_PATTERN = 0xfb, /* one of those that a search confirms its result with */
};

/* Sets `replay->is_dropped`, outside the pieces named in `spared`. A launch on overwritten memory may fault or hang,
 * which ends this process, so `announce` is first told the name of the piece that is being tried. */
bool search_untouched(Replay *replay, Strings spared, void (*announce)(const char *name), Error *err);

#endif
