/* Once the application has ended: chooses among the recordings, trims them, and gives each its folder. */
#ifndef LATHE_CAPTURE_PUBLISH_H
#define LATHE_CAPTURE_PUBLISH_H

#include "capture/capture.h"

/* Adds to the outcome's cases, warnings and failures. */
void publish_cases(Arena *arena, const char *into, CaptureOutcome *outcome);

#endif
