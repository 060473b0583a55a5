/* Adds launches, copies and fills to a recording, and saves the memory that each is the first to reach. */
#ifndef LATHE_CAPTURE_RECORD_STEPS_H
#define LATHE_CAPTURE_RECORD_STEPS_H

#include "capture/record/recording.h"

/* Before the step is queued. Bit i of `varying` says that argument i changes from one period to the next. */
bool recording_add_launch(Recording *recording, const AppLaunch *launch, uint64_t varying);
bool recording_add_transfer(Recording *recording, const AppTransfer *transfer);

#endif
