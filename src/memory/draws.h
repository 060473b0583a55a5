/* Other inputs for a case, each made to show a kind of fault that one draw of uniform data hides. All but `beyond` stay
 * inside the range that the case states for a buffer; for normal values that is three deviations from the mean. */
#ifndef LATHE_MEMORY_DRAWS_H
#define LATHE_MEMORY_DRAWS_H

#include "memory/buffer.h"

/* In the order in which they are tried, so the most productive come first. Saved cases name them, and a kind's number
 * seeds its values, so new ones go at the end. */
typedef enum {
    DRAW_STATED,
    DRAW_ENDS,
    DRAW_SMALL,
    DRAW_LOW,
    DRAW_TIES,
    DRAW_LOW_BITS,
    DRAW_SPARSE,
    DRAW_EXTREMES,
    DRAW_HIGH,
    DRAW_SMALL_STATE,
    DRAW_TINY,
    DRAW_FRESH,
    DRAW_BEYOND,
    DRAW_THRESHOLDS,
    DRAW_SHUFFLED,
    DRAW_RESAMPLED,
    DRAW_KIND_COUNT
} DrawKind;

typedef struct {
    const char *name;
    const char *description; /* completes "on ..." */
    bool repeats_values;     /* terms of a sum may be nearly equal, so that its rounding errors add up */
} DrawInfo;

extern const DrawInfo draw_kinds[DRAW_KIND_COUNT];

/* A small change to the case's own inputs, to see whether the results follow it. */
typedef enum {
    PROBE_NONE,
    PROBE_LOW_BITS,      /* of one buffer: a bit that the next narrower type drops, whichever way it rounds */
    PROBE_ALL_BITS,      /* of one buffer: a nudge that the narrower type keeps */
    PROBE_NEARLY_NARROW, /* all floats lose the highest of the bits that the next narrower type drops */
    PROBE_NEITHER_END,   /* the first and the last random float of each buffer are low */
    PROBE_FIRST_VALUE,   /* the same, but the first is high */
    PROBE_LAST_VALUE,
} ProbeKind;

typedef LIST(double) Thresholds;

/* A longer number, such as 0.1, is another one to a reference in a wider type. */
enum { THRESHOLD_BITS = 12 };
bool can_be_threshold(double value);

typedef struct {
    DrawKind kind;
    unsigned round;       /* picks the random values */
    unsigned nudge_round; /* unless 0, every float then moves a little, in a way that this picks */
    double nudge;         /* by up to this share of itself */
    uint64_t most_values; /* of any input; those with far fewer are weights, which DRAW_SMALL leaves alone */
    bool fills_outputs;   /* outputs that only have a size start as ones, not as zeros */
    double shift;         /* random floats of a wide range move by this share of it */
    unsigned shift_round; /* unless 0, by a part of that which differs from value to value */
    ProbeKind probe;
    const Buffer *probed;
    Thresholds thresholds; /* for DRAW_THRESHOLDS */
} Draw;

/* Whether many of its floats are exactly equal. */
static inline bool draw_has_ties(DrawKind kind) {
    return kind == DRAW_TIES || kind == DRAW_ENDS || kind == DRAW_SPARSE || kind == DRAW_THRESHOLDS;
}

/* Whether it rearranges given whole numbers. The floats then stay, in case a kernel keeps its answer for them. */
static inline bool draw_is_shuffle(DrawKind kind) {
    return kind == DRAW_SHUFFLED || kind == DRAW_RESAMPLED;
}

bool draw_kind_from_name(Arena *arena, const char *name, DrawKind *kind, Error *err);
/* Whether the buffer has random values with a known range. */
bool buffer_can_be_drawn(const Buffer *buffer);
/* Whether it is an input with floats. */
bool buffer_can_be_nudged(const Buffer *buffer);
/* Whether its floats are zero between the values that stand out, in the draws that have such. */
bool buffer_rests_at_zero(const Buffer *buffer);
/* Whether the draw does more to this buffer than give it other random values. */
bool draw_is_special_for(Draw draw, const Buffer *buffer);
/* How to make the buffer's values in a draw. */
DrawnValues draw_values(Arena *arena, Draw draw, const Buffer *buffer);
/* The least share by which a float of this lane can move, and still move by several ulps. */
double least_nudge(Lane lane);

#endif
