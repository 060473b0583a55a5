/* The pattern and the new steps as two cases, changed alike and compared. */
#ifndef LATHE_APPLY_PROBE_VARIATION_H
#define LATHE_APPLY_PROBE_VARIATION_H

#include "apply/probe/probe.h"

typedef struct {
    Case original, edited;
    const char *data; /* what the buffers hold, in words; NULL for the captured data */
    bool has_mixed_signs, has_nans;
    bool is_only_compared; /* variables, structs and scalars are not varied on these data */
    bool forgives_strays;  /* a few floats may differ */
} Variation;

typedef enum {
    AGREES,
    DIFFERS,      /* or the replacement faulted */
    NO_ANSWER,    /* the original faulted, or does not repeat its own result */
    NOT_ACCEPTED, /* the edited case refuses these values, as by `require` */
} Agreement;

typedef struct {
    Arena *arena;
    Runner *runner;
    const Replacement *replacement;
    const json_t *binding;
    Variation captured;
    bool is_quick; /* the user vouches for other data */
    bool assumes_no_nans;
    double deadline_seconds;
    bool was_cut_short;
    char difference[REASON_BYTES]; /* of the latest comparison that did not agree */
    int64_t differing_index;       /* of its first wrong value, or -1 */
} Prober;

void prober_open(Arena *arena, Runner *runner, const ProbeSubject *subject, Prober *prober);
/* Notes that some probe is left out, if it is. */
bool prober_is_out_of_time(Prober *prober);

Variation variation_copy(Arena *arena, const Variation *from);
Agreement variation_compare(Prober *prober, const Variation *variation);
/* The same for a caller that need not know why they do not agree, which takes less. */
bool variation_agrees(Prober *prober, const Variation *variation);
/* Runs the original alone. False only if it gives something else than its case expects. */
bool variation_meets_expectations(Prober *prober, const Variation *variation);

/* The bytes that a buffer or a variable had before the captured launch. */
char *captured_contents(Arena *arena, const Prober *prober, const CapturedBuffer *buffer, Error *err);
/* Gives a buffer or a variable these bytes in both cases, through a file that lasts as long as the arena. */
bool variation_set_contents(Arena *arena, const Prober *prober, Variation *variation, const CapturedBuffer *buffer,
                            const char *bytes, Error *err);
/* Gives an argument of the pattern these bytes, and so each argument of a new step that was written as it is. */
void variation_set_argument(Arena *arena, const Prober *prober, Variation *variation, size_t launch, size_t index,
                            const char *bytes);

#endif
