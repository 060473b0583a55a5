/* For the host's loops over every element of a buffer. */
#ifndef LATHE_MEMORY_HOST_LOOP_H
#define LATHE_MEMORY_HOST_LOOP_H

#include <string.h>

#include "memory/kernels/lane.h"

/* Inlines all that a function calls, so that a lane given as a constant folds away. Plain x86-64 has no instruction for
 * fma, so there the loader picks between two builds; clang cannot do both. */
#if defined(__x86_64__) && !defined(__clang__)
#define HOST_LOOP __attribute__((flatten, target_clones("fma", "default")))
#else
#define HOST_LOOP __attribute__((flatten))
#endif

/* The lanes of plain buffers, which are worth a loop of their own. */
#define PLAIN_F32_LANE ((Lane){.stride = 4, .size = 4, .exponent_bits = 8, .fraction_bits = 23, .is_signed = 1})
#define PLAIN_F64_LANE ((Lane){.stride = 8, .size = 8, .exponent_bits = 11, .fraction_bits = 52, .is_signed = 1})

static inline int lanes_equal(Lane a, Lane b) {
    return !memcmp(&a, &b, sizeof a);
}

#endif
