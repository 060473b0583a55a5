/* SplitMix64, the one source of seeded randomness. Stored cases and searches depend on its values: they must never
 * change. Like float_bits.h, this is C, CUDA and OpenCL C at once. */
#ifndef LATHE_BASE_SCRAMBLE_H
#define LATHE_BASE_SCRAMBLE_H

#include "base/float_bits.h"

#define GOLDEN_STEP 0x9E3779B97F4A7C15UL

/* Every bit of the result depends on every bit of the input. */
PORTABLE Word scramble(Word x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9UL;
    x = (x ^ x >> 27) * 0x94D049BB133111EBUL;
    return x ^ x >> 31;
}

/* Any state will do as a seed. */
PORTABLE Word next_random(Word *state) {
    *state += GOLDEN_STEP;
    return scramble(*state);
}

#endif
