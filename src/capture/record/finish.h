/* Saves what a recording's steps left in memory, and writes its case. */
#ifndef LATHE_CAPTURE_RECORD_FINISH_H
#define LATHE_CAPTURE_RECORD_FINISH_H

#include "capture/record/recording.h"

/* Once the last step is queued. The case takes the place of the candidate's earlier one. */
void recording_finish(Recording *recording);

#endif
