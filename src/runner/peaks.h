/* When a device's peak rates are measured again. Other work on the device can only lower a measurement, so the best
 * one is kept, and it is trusted for longer each time that a new one fails to beat it. */
#ifndef LATHE_RUNNER_PEAKS_H
#define LATHE_RUNNER_PEAKS_H

#include <stdbool.h>

/* Zeroed, it has never been measured. */
typedef struct {
    double bytes_per_second, flops_per_second;
    double measured_at_seconds, trusted_seconds;
} Peaks;

bool peaks_are_due(const Peaks *peaks, double now_seconds);
void peaks_add(Peaks *peaks, double bytes_per_second, double flops_per_second, double now_seconds);

#endif
