/* Finds a launch of the steady state in one run. Nothing says beforehand which launches are an autotuner's trials or a
 * warm-up, so each variant of a kernel (its code, block and grid) is recorded early and again a little later. When the
 * application has ended, the command takes the code and block that were launched last, and their commonest grid.
 * The caller holds the watch's lock. */
#ifndef LATHE_CAPTURE_VARIANTS_H
#define LATHE_CAPTURE_VARIANTS_H

#include "capture/app.h"

enum { LAST_RECORDED_LAUNCH = 10 };

typedef struct Variant {
    Candidate *candidate;
    uint32_t grid[3];
    uint64_t next_recorded; /* which of its launches is recorded next */
    struct Variant *next;
} Variant;

/* Counts the launch. Returns its variant if it is to be recorded, and else NULL. */
Variant *variant_to_record(const AppLaunch *launch, uint64_t number);
/* A recording that took long is not made again. */
void variant_note_cost(Variant *variant, double seconds);
void variants_forget(void);

/* In the command: the chosen variant of a kernel, or NULL. */
const Candidate *steady_variant(const Ledger *ledger, uint32_t kernel);

#endif
