/* Fourier-Motzkin elimination. Each row is divided by its common factor and its constant rounded down, which brings in
 * that the unknowns are whole numbers. As in Pugh's Omega test, unknowns whose elimination loses nothing go first. */
#include "translate/lockstep/inequalities.h"

#include "base/divisor.h"
#include "translate/lockstep/linear.h"

void clear_inequalities(Inequalities *system) {
    system->unknown_count = system->count = 0;
    system->is_contradictory = false;
}

/* 0 if the row has no unknown. */
static int64_t common_factor(const Inequality *row, unsigned unknown_count) {
    /* Most rows have a factor of 1, and divisions are slow. */
    for (unsigned i = 0; i < unknown_count; i++)
        if (row->factors[i] == 1 || row->factors[i] == -1)
            return 1;

    int64_t divisor = 0;
    for (unsigned i = 0; i < unknown_count; i++)
        if (row->factors[i])
            divisor = greatest_common_divisor(row->factors[i], divisor);
    return divisor;
}

static bool has_same_factors(const Inequality *a, const Inequality *b, int64_t sign, unsigned unknown_count) {
    for (unsigned i = 0; i < unknown_count; i++)
        if (a->factors[i] != sign * b->factors[i])
            return false;
    return true;
}

void add_inequality(Inequalities *system, Inequality row) {
    unsigned unknown_count = system->unknown_count;
    int64_t divisor = common_factor(&row, unknown_count);
    if (!divisor) {
        system->is_contradictory |= row.constant < 0;
        return;
    }

    if (divisor > 1) {
        row.constant = divide_down(row.constant, divisor);
        for (unsigned i = 0; i < unknown_count; i++)
            row.factors[i] /= divisor;
    }

    /* The key of a row's negative is the negative of its key. */
    uint64_t key = 0, weight = 1;
    for (unsigned i = 0; i < unknown_count; i++)
        key += row.factors[i] * (weight *= 0x9E3779B97F4A7C15);

    unsigned place = system->count;
    row.is_equation = false;
    for (unsigned r = 0; r < system->count; r++) {
        Inequality *other = &system->rows[r];
        if (system->keys[r] == key && has_same_factors(other, &row, 1, unknown_count)) {
            if (other->constant <= row.constant)
                return;
            place = r;
        } else if (system->keys[r] == -key && has_same_factors(other, &row, -1, unknown_count)) {
            system->is_contradictory |= other->constant < -row.constant;
            row.is_equation = other->constant == -row.constant;
        }
    }

    if (place < MAX_INEQUALITIES) {
        system->keys[place] = key;
        system->rows[place] = row;
        system->count += place == system->count;
    }
}

/* One that gives an unknown in whole multiples of the others, or NULL. */
static const Inequality *find_equation(const Inequalities *system, unsigned *unknown) {
    for (const Inequality *row = system->rows; row < system->rows + system->count; row++)
        for (unsigned i = 0; i < system->unknown_count && row->is_equation; i++)
            if (row->factors[i] == 1 || row->factors[i] == -1) {
                *unknown = i;
                return row;
            }
    return NULL;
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
static void add_combination(Inequalities *system, const Inequality *a, int64_t a_weight, const Inequality *b,
                            int64_t b_weight) {
    Inequality sum = {0};
    bool fits = weighted_sum(a->constant, a_weight, b->constant, b_weight, &sum.constant);
    for (unsigned i = 0; i < system->unknown_count; i++)
        if (a->factors[i] | b->factors[i])
            fits &= weighted_sum(a->factors[i], a_weight, b->factors[i], b_weight, &sum.factors[i]);
    if (fits)
        add_inequality(system, sum);
}

/* Moves the rows that have the unknown to `taken`. */
static void take_rows(Inequalities *system, unsigned unknown, Inequalities *taken) {
    taken->count = 0;
    for (unsigned r = system->count; r-- > 0;) {
        if (!system->rows[r].factors[unknown])
            continue;

        taken->rows[taken->count++] = system->rows[r];
        system->rows[r] = system->rows[--system->count];
        system->keys[r] = system->keys[system->count];
    }
}

static void substitute(Inequalities *system, unsigned unknown, Inequality equation, Inequalities *taken) {
    take_rows(system, unknown, taken);
    for (const Inequality *row = taken->rows; row < taken->rows + taken->count; row++)
        add_combination(system, row, 1, &equation, -row->factors[unknown] * equation.factors[unknown]);
}

static void eliminate(Inequalities *system, unsigned unknown, Inequalities *taken) {
    take_rows(system, unknown, taken);
    const Inequality *rows = taken->rows, *end = rows + taken->count;
    for (const Inequality *lower = rows; lower < end && !system->is_contradictory; lower++)
        for (const Inequality *upper = rows; upper < end && lower->factors[unknown] > 0; upper++)
            if (upper->factors[unknown] < 0)
                add_combination(system, lower, -upper->factors[unknown], upper, lower->factors[unknown]);
}

bool find_contradiction(Inequalities *system, Inequalities *spare) {
    while (!system->is_contradictory) {
        unsigned unknown = 0;
        const Inequality *equation = find_equation(system, &unknown);
        if (equation)
            substitute(system, unknown, *equation, spare);
        else if (choose_unknown(system, &unknown))
            eliminate(system, unknown, spare);
        else
            return false;
    }
    return true;
}
