/* A device's peak rates, measured by cases of Lathe's own and kept on disk. */
#ifndef LATHE_RUNNER_PEAKS_H
#define LATHE_RUNNER_PEAKS_H

#include "runner/runner.h"

/* Gives a timed result whose case states its work the peaks that apply to it, as `peak`: the bandwidth of memory or of
 * the cache that its buffers fit in, and the rate of the arithmetic that its code uses. */
bool runner_add_peaks(Runner *runner, json_t *result, Error *err);
/* The peaks of memory and of FP32, in the same form; or NULL. */
json_t *runner_plain_peaks(Arena *arena, Runner *runner, Language language, Error *err);

/* Other work on the device can only lower a measurement, so the best one is kept, and it is trusted for longer each
 * time that a new one fails to beat it. Zeroed, it has never been measured. */
typedef struct {
    double per_second;
    double measured_at_seconds, trusted_seconds;
} Peak;

/* `seen_per_second` is a rate that some kernel has just reached, which casts doubt on a lower peak. */
bool peak_is_due(const Peak *peak, double seen_per_second, double now_seconds);
void peak_add(Peak *peak, double per_second, double now_seconds);

#endif
