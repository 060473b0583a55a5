/* A meeting is a solution of inequalities: that the two ranges of bytes overlap, that the lanes differ, and that each
 * lane has passed the branches before its access. An atom is one unknown if both lanes have the same value of it, and
 * otherwise two. */
#include "translate/lockstep/meeting.h"

#include "translate/lockstep/facts.h"
#include "translate/lockstep/inequalities.h"

/* For loops that are followed one iteration at a time. */
enum { MAX_FOLLOWED_LOOPS = 3, MAX_ITERATIONS = 34, MAX_TRIALS = 256 };

typedef enum { EARLIER, LATER, BOTH } Side;

typedef struct {
    uint64_t key;
    Side side;
} Unknown;

typedef struct {
    unsigned generation; /* of the linearizer */
    Facts facts;
    uint64_t key;
} KnownFacts;

struct Prover {
    LockstepStudy *study;
    Linearizer *linearizer;
    KnownFacts *facts; /* by block */
    const AccessPair *pair;
    unsigned trials_left;

    Unknown unknowns[MAX_UNKNOWNS];
    Inequalities *system, *spare; /* made when they are first needed */
};

Prover *new_prover(LockstepStudy *study, Linearizer *linearizer) {
    Prover *prover = NEW(linearizer->arena, Prover);
    *prover = (Prover){study, linearizer, NEW_ARRAY(linearizer->arena, KnownFacts, study->blocks.count)};
    return prover;
}

static bool is_common(const AccessPair *pair, const Atom *atom) {
    return !atom->varies && !(pair->around && atom->loop >= pair->around);
}

static const KnownFacts *facts_of(Prover *prover, const Access *access) {
    KnownFacts *known = &prover->facts[access->block];
    if (known->generation == prover->linearizer->generation)
        return known;

    *known = (KnownFacts){prover->linearizer->generation, facts_at(prover->linearizer, prover->study, access->block)};
    LIST_EACH (fact, known->facts)
        known->key += combine_keys(terms_key(fact), fact->constant);
    return known;
}

/* Writing the inequalities */

static bool add_to_row(Prover *prover, Inequality *row, const Linear *form, Side side, int64_t factor);

/* Adds that the row is at least 0, and that it is at most `most`. */
static void add_bounds(Prover *prover, Inequality row, int64_t most) {
    add_inequality(prover->system, row);
    row.constant = most - row.constant;
    for (unsigned i = 0; i < MAX_UNKNOWNS; i++)
        row.factors[i] = -row.factors[i];
    add_inequality(prover->system, row);
}

static void define_division(Prover *prover, const Division *division, Side side) {
    Linear parts = {.count = 2, .terms = {{&division->quotient, division->divisor}, {&division->remainder, 1}}};
    Inequality row = {0};
    if (add_to_row(prover, &row, &parts, side, 1) && add_to_row(prover, &row, &division->dividend, side, -1))
        add_bounds(prover, row, 0);
}

/* False if there is no room for another unknown. */
static bool find_unknown(Prover *prover, const Atom *atom, Side side, unsigned *index) {
    Inequalities *system = prover->system;
    Unknown unknown = {atom->key, is_common(prover->pair, atom) ? BOTH : side};
    for (*index = 0; *index < system->unknown_count; ++*index)
        if (prover->unknowns[*index].key == unknown.key && prover->unknowns[*index].side == unknown.side)
            return true;
    if (system->unknown_count == MAX_UNKNOWNS)
        return false;

    prover->unknowns[system->unknown_count++] = unknown;
    for (int sign = -1; sign <= 1; sign += 2) {
        int64_t end = sign > 0 ? atom->range.low : atom->range.high;
        if (end == NO_LOWER_BOUND || end == NO_UPPER_BOUND)
            continue;

        Inequality bound = {-sign * end};
        bound.factors[*index] = sign;
        add_inequality(system, bound);
    }

    if (atom->division)
        define_division(prover, atom->division, side);
    return true;
}

/* A row takes two forms at most, so its sums cannot overflow. */
static bool add_to_row(Prover *prover, Inequality *row, const Linear *form, Side side, int64_t factor) {
    for (const Term *term = form->terms; term < form->terms + form->count; term++) {
        unsigned index;
        if (!find_unknown(prover, term->atom, side, &index))
            return false;
        row->factors[index] += factor * term->factor;
    }
    row->constant += factor * form->constant;
    return true;
}

static void add_facts(Prover *prover, const Access *access, Side side) {
    LIST_EACH (fact, facts_of(prover, access)->facts) {
        Inequality row = {0};
        if (add_to_row(prover, &row, fact, side, 1))
            add_inequality(prover->system, row);
    }
}

/* Solving them */

/* The two addresses, without what they have in common, and with only the later one's constant. */
typedef struct {
    Linear earlier, later;
} Addresses;

static bool find_addresses(Prover *prover, Addresses *addresses) {
    const AccessPair *pair = prover->pair;
    const Linear *earlier = linear_form(prover->linearizer, pair->earlier->address);
    Linear common = {.constant = earlier->constant};
    addresses->earlier = (Linear){0};
    for (const Term *term = earlier->terms; term < earlier->terms + earlier->count; term++) {
        Linear *part = is_common(pair, term->atom) ? &common : &addresses->earlier;
        part->terms[part->count++] = *term;
    }

    addresses->later = *linear_form(prover->linearizer, pair->later->address);
    return add_linear(&addresses->later, &common, -1);
}

static bool has_solution(Prover *prover, const Addresses *addresses, Side higher_lane, bool uses_facts) {
    const AccessPair *pair = prover->pair;
    clear_inequalities(prover->system);

    const Linear lane = {.count = 1, .terms = {{prover->linearizer->lane, 1}}};
    Inequality order = {-1}, distance = {pair->later->size_bytes - 1};
    add_to_row(prover, &order, &lane, higher_lane, 1);
    add_to_row(prover, &order, &lane, higher_lane == LATER ? EARLIER : LATER, -1);
    add_inequality(prover->system, order);

    if (!add_to_row(prover, &distance, &addresses->later, LATER, 1) ||
        !add_to_row(prover, &distance, &addresses->earlier, EARLIER, -1))
        return true;
    add_bounds(prover, distance, pair->earlier->size_bytes + pair->later->size_bytes - 2);

    if (uses_facts) {
        add_facts(prover, pair->later, LATER);
        add_facts(prover, pair->earlier, EARLIER);
    }
    return !find_contradiction(prover->system, prover->spare);
}

/* Unrolled code has many pairs that pose the same problem, and so has the next launch. */
static bool may_overlap(Prover *prover, const Addresses *addresses, bool uses_facts) {
    const AccessPair *pair = prover->pair;
    uint64_t key = combine_keys(terms_key(&addresses->earlier), terms_key(&addresses->later));
    key = combine_keys(combine_keys(key, addresses->later.constant), pair->around);
    key = combine_keys(combine_keys(key, pair->earlier->size_bytes), pair->later->size_bytes);
    if (uses_facts)
        key = combine_keys(combine_keys(key, facts_of(prover, pair->earlier)->key), facts_of(prover, pair->later)->key);

    uint64_t *verdict = &prover->study->verdicts[key / 2 % VERDICT_CELLS];
    if (*verdict / 2 == key / 2)
        return *verdict % 2;

    if (!prover->system) {
        prover->system = NEW(prover->linearizer->arena, Inequalities);
        prover->spare = NEW(prover->linearizer->arena, Inequalities);
    }
    bool overlaps =
        has_solution(prover, addresses, EARLIER, uses_facts) || has_solution(prover, addresses, LATER, uses_facts);
    *verdict = key / 2 * 2 + overlaps;
    return overlaps;
}

static bool may_meet_as_bound(Prover *prover) {
    Addresses addresses;
    if (!find_addresses(prover, &addresses))
        return true;
    return may_overlap(prover, &addresses, false) && may_overlap(prover, &addresses, true);
}

/* Following loops
 *
 * The indices of a sort or a scan are not linear in the loop's variable, but they are in each of its few iterations. */

static bool is_number(Prover *prover, const Expression *expression, int64_t *number) {
    const Linear *form = linear_form(prover->linearizer, expression);
    *number = form->constant;
    return !form->count;
}

static bool loop_may_repeat(Prover *prover, unsigned loop) {
    const Guard *guard = prover->study->blocks.items[loop].repeats;
    for (; guard && guard != prover->study->blocks.items[loop].guards; guard = guard->earlier) {
        int64_t outcome;
        if (is_number(prover, guard->condition, &outcome) && (outcome != 0) != guard->holds)
            return false;
    }
    return true;
}

/* Replaces the bindings from `first` on by those of the given iteration. A variable whose value is not known gets none.
 */
static void bind_iteration(Prover *prover, unsigned loop, size_t first, unsigned iteration) {
    Linearizer *linearizer = prover->linearizer;
    LIST(Binding) next = {0};
    LIST_PUSH(linearizer->arena, next, (Binding){NULL, loop, iteration});
    LIST_EACH (variable, prover->study->expressions->recurrences) {
        int64_t number;
        if ((*variable)->loop == loop &&
            is_number(prover, iteration ? (*variable)->next : (*variable)->operands[0], &number))
            LIST_PUSH(linearizer->arena, next, (Binding){*variable, loop, number});
    }

    linearizer->bindings.count = first;
    LIST_EACH (binding, next)
        LIST_PUSH(linearizer->arena, linearizer->bindings, *binding);
    forget_linear_forms(linearizer);
}

/* `loops` are the outermost first. */
static bool may_meet_in_loops(Prover *prover, const unsigned *loops, unsigned count) {
    if (!count)
        return !prover->trials_left-- || may_meet_as_bound(prover);

    size_t first = prover->linearizer->bindings.count;
    bool may_meet = true;
    for (unsigned iteration = 0; iteration < MAX_ITERATIONS && may_meet; iteration++) {
        bind_iteration(prover, loops[0], first, iteration);
        if (may_meet_in_loops(prover, loops + 1, count - 1))
            break;
        may_meet = loop_may_repeat(prover, loops[0]);
    }

    prover->linearizer->bindings.count = first;
    forget_linear_forms(prover->linearizer);
    return may_meet;
}

static bool may_meet_in_some_iteration(Prover *prover) {
    const AccessPair *pair = prover->pair;
    const StudiedBlock *blocks = prover->study->blocks.items;
    unsigned loops[MAX_FOLLOWED_LOOPS], count = 0;

    for (unsigned loop = blocks[pair->later->block].loop; loop && count < COUNT(loops);
         loop = blocks[loop].outer_loop) {
        bool holds_both = pair->earlier->block >= loop && pair->earlier->block < blocks[loop].loop_end;
        if (!holds_both || (pair->around && loop >= pair->around))
            continue;

        loops[COUNT(loops) - ++count] = loop;
        prover->trials_left = MAX_TRIALS;
        if (!may_meet_in_loops(prover, loops + COUNT(loops) - count, count))
            return false;
    }
    return true;
}

/* Pairs whose order makes no difference */

static bool is_same_for_both(Prover *prover, const Expression *earlier, const Expression *later) {
    const Linear *form = linear_form(prover->linearizer, earlier);
    for (unsigned i = 0; i < form->count; i++)
        if (!is_common(prover->pair, form->terms[i].atom))
            return false;
    return is_same_form(form, linear_form(prover->linearizer, later));
}

/* A load that gives a compare-and-swap loop its first guess. */
static bool is_first_look(Prover *prover, const Access *load, const Access *atomic) {
    if (load->kind != ACCESS_LOAD || !atomic->is_retried || load->block >= atomic->block)
        return false;
    return is_same_form(linear_form(prover->linearizer, load->address),
                        linear_form(prover->linearizer, atomic->address));
}

static bool may_swap(Prover *prover, const Access *earlier, const Access *later) {
    if (earlier->stored && later->stored && earlier->size_bytes == later->size_bytes)
        return is_same_for_both(prover, earlier->stored, later->stored);
    if (!earlier->atomic_operation || !later->atomic_operation)
        return is_first_look(prover, earlier, later) || is_first_look(prover, later, earlier);
    if (!equal(earlier->atomic_operation, later->atomic_operation))
        return false;

    /* CUDA gives the threads that run one atomic instruction no order. */
    bool are_retried = earlier->is_retried && later->is_retried;
    bool only_accumulate = !earlier->is_result_used && !later->is_result_used && !equal(later->atomic_operation, "cas");
    return earlier == later || are_retried || only_accumulate;
}

/* A compiler reorders or merges two accesses only if it can work out their distance. */
static bool has_known_distance(Prover *prover) {
    Addresses addresses;
    if (!find_addresses(prover, &addresses))
        return false;

    bool is_exact = true;
    for (unsigned i = 0; i < addresses.earlier.count; i++)
        is_exact &= addresses.earlier.terms[i].atom->is_exact;
    for (unsigned i = 0; i < addresses.later.count; i++)
        is_exact &= addresses.later.terms[i].atom->is_exact;
    return is_exact;
}

bool lanes_may_meet(Prover *prover, const AccessPair *pair) {
    prover->pair = pair;
    if (may_swap(prover, pair->earlier, pair->later))
        return false;
    if (prover->study->has_lockstep && !has_known_distance(prover))
        return false;
    return may_meet_as_bound(prover) && may_meet_in_some_iteration(prover);
}
