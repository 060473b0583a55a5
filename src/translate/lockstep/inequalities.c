/* Fourier-Motzkin elimination. Each row is divided by its common factor and its constant rounded down, which brings in
 * that the unknowns are whole numbers. As in Pugh's Omega test, unknowns whose elimination loses nothing go first. */
#include "translate/lockstep/inequalities.h"

#include <string.h>

#include "translate/lockstep/linear.h"

void clear_inequalities(Inequalities *system) {
    system->unknown_count = system->count = 0;
    system->is_contradictory = false;
}

void add_inequality(Inequalities *system, Inequality row) {
    int64_t divisor = 0;
    for (unsigned i = 0; i < system->unknown_count && divisor != 1; i++)
        divisor = greatest_common_divisor(row.factors[i], divisor);
    if (!divisor) {
        system->is_contradictory |= row.constant < 0;
        return;
    }

    if (divisor > 1) {
        row.constant = divide_down(row.constant, divisor);
        for (unsigned i = 0; i < system->unknown_count; i++)
            row.factors[i] /= divisor;
    }

    uint64_t key = 0, weight = 1;
    for (unsigned i = 0; i < system->unknown_count; i++)
        key += row.factors[i] * (weight *= 0x9E3779B97F4A7C15);

    for (unsigned r = 0; r < system->count; r++) {
        Inequality *other = &system->rows[r];
        if (system->keys[r] == key && !memcmp(other->factors, row.factors, sizeof row.factors)) {
            other->constant = MIN(other->constant, row.constant);
            return;
        }
    }

    if (system->count < MAX_INEQUALITIES) {
        system->keys[system->count] = key;
        system->rows[system->count++] = row;
    }
}

/* Returns false if no unknown is left. */
static bool choose_unknown(const Inequalities *system, unsigned *chosen) {
    enum { COST_OF_LOSS = MAX_INEQUALITIES * MAX_INEQUALITIES };
    unsigned least_cost = UINT32_MAX;

    for (unsigned i = 0; i < system->unknown_count && least_cost; i++) {
        unsigned bounds[2] = {0}, scaled_bounds[2] = {0};
        for (unsigned r = 0; r < system->count; r++) {
            int64_t factor = system->rows[r].factors[i];
            bounds[factor < 0] += factor != 0;
            scaled_bounds[factor < 0] += factor > 1 || factor < -1;
        }

        unsigned cost = bounds[0] * bounds[1] + (scaled_bounds[0] && scaled_bounds[1] ? COST_OF_LOSS : 0);
        if (bounds[0] + bounds[1] && cost < least_cost) {
            least_cost = cost;
            *chosen = i;
        }
    }
    return least_cost != UINT32_MAX;
}

static bool weighted_sum(int64_t a, int64_t a_weight, int64_t b, int64_t b_weight, int64_t *result) {
    __int128 sum = (__int128)a * a_weight + (__int128)b * b_weight;
    *result = (int64_t)sum;
    return sum > INT64_MIN && sum <= INT64_MAX;
}

/* A sum that overflows is left out. */
static void add_combination(Inequalities *system, const Inequality *lower, const Inequality *upper, unsigned unknown) {
    int64_t divisor = greatest_common_divisor(lower->factors[unknown], upper->factors[unknown]);
    int64_t lower_weight = -upper->factors[unknown] / divisor, upper_weight = lower->factors[unknown] / divisor;

    Inequality sum = {0};
    bool fits = weighted_sum(lower->constant, lower_weight, upper->constant, upper_weight, &sum.constant);
    for (unsigned i = 0; i < system->unknown_count; i++)
        fits &= weighted_sum(lower->factors[i], lower_weight, upper->factors[i], upper_weight, &sum.factors[i]);
    if (fits)
        add_inequality(system, sum);
}

static void eliminate(const Inequalities *system, unsigned unknown, Inequalities *result) {
    const Inequality *rows = system->rows, *end = rows + system->count;
    clear_inequalities(result);
    result->unknown_count = system->unknown_count;
    for (unsigned r = 0; r < system->count; r++)
        if (!rows[r].factors[unknown]) {
            result->keys[result->count] = system->keys[r];
            result->rows[result->count++] = rows[r];
        }

    for (const Inequality *lower = rows; lower < end; lower++)
        for (const Inequality *upper = rows; upper < end && lower->factors[unknown] > 0; upper++)
            if (upper->factors[unknown] < 0)
                add_combination(result, lower, upper, unknown);
}

bool find_contradiction(Inequalities *system, Inequalities *spare) {
    unsigned unknown = 0;
    while (!system->is_contradictory && choose_unknown(system, &unknown)) {
        eliminate(system, unknown, spare);
        Inequalities *used = system;
        system = spare;
        spare = used;
    }
    return system->is_contradictory;
}
