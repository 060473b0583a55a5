/* What one access of a warp costs, by the rules of NVIDIA's GPUs from Volta on. */
#ifndef LATHE_EXPLAIN_COUNT_PATTERNS_H
#define LATHE_EXPLAIN_COUNT_PATTERNS_H

#include "explain/code/kernel.h"

/* The addresses of the lanes that take part, in ascending order. Returns their count. */
unsigned sorted_addresses(const Pattern *pattern, uint64_t sorted[LANES]);
/* The most lanes that have one address. */
unsigned most_repeats(const uint64_t *sorted, unsigned count);

typedef struct {
    unsigned cycles, least_cycles; /* the difference is what ncu calls bank conflicts */
} BankCycles;

/* A bank gives one word in a cycle, to all lanes that want it; but atomics on one word take turns too. */
BankCycles bank_cycles(const Pattern *pattern, Opcode opcode);

#endif
