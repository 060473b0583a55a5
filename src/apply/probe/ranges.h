/* How far a covered scalar may move before the replacement differs from the original. A value that changes at every
 * launch cannot be checked each time, so it is trusted between two that have passed. Sizes are left out: the captured
 * buffers fit no larger one, and each is checked in the application. */
#ifndef LATHE_APPLY_PROBE_RANGES_H
#define LATHE_APPLY_PROBE_RANGES_H

#include "apply/probe/variation.h"

enum { MOST_RUNGS = 16 };

typedef struct {
    double values[MOST_RUNGS]; /* in order, with the captured one among them */
    size_t count, captured_at;
    size_t least_at, most_at; /* all from one to the other have passed */
    bool differs_below, differs_above;
} Ladder;

/* One for each covered scalar. */
Ladder *ranges_begin(Prober *prober);
/* Climbs from the captured value on the captured data. On other data it only tries the ends, and climbs back. */
void ranges_probe(Prober *prober, Ladder *ladders, const Variation *data);
json_t *ranges_describe(const Prober *prober, const Ladder *ladders);

#endif
