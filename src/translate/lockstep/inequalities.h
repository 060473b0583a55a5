/* Whether linear inequalities over the integers contradict each other. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_INEQUALITIES_H
#define LATHE_TRANSLATE_LOCKSTEP_INEQUALITIES_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_UNKNOWNS = 32, MAX_INEQUALITIES = 192 };

/* The sum of the constant and the multiples of the unknowns is at least 0. */
typedef struct {
    int64_t constant, factors[MAX_UNKNOWNS];
    bool is_equation; /* found by the system, which has its negative too */
} Inequality;

typedef struct {
    unsigned unknown_count, count;
    bool is_contradictory;
    uint64_t keys[MAX_INEQUALITIES]; /* of the factors */
    Inequality rows[MAX_INEQUALITIES];
} Inequalities;

void clear_inequalities(Inequalities *system);
/* Leaves out one that there is no room for, which can only hide a contradiction. */
void add_inequality(Inequalities *system, Inequality row);
/* True is certain, and false is not. This uses up the system, and `spare` is scratch. */
bool find_contradiction(Inequalities *system, Inequalities *spare);

#endif
