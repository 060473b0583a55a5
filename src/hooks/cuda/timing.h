/* Times launches by CUPTI's activity records, which arrive late and are tied to their calls by a correlation id. */
#ifndef LATHE_HOOKS_CUDA_TIMING_H
#define LATHE_HOOKS_CUDA_TIMING_H

#include "base/error.h"
#include "base/text.h"

bool cuda_start_timing(Error *err);
/* `number` is the launch's among its kernel's; for a graph, any but 0. A call with 0 does not count. */
void cuda_note_timed_call(uint32_t correlation, uint64_t number);

#endif
