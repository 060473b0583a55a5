#include "translate/lockstep/facts.h"

enum { MAX_GUARDS = 12, MAX_CONDITION_DEPTH = 6 };

typedef struct {
    Linearizer *linearizer;
    Facts facts;
    Facts nonzero; /* these are not 0 */
} Findings;

/* Adds that larger - smaller is at least `gap`. */
static void add_order(Findings *findings, const Linear *smaller, const Linear *larger, int64_t gap) {
    Linear fact = {.constant = -gap};
    if (add_linear(&fact, larger, 1) && add_linear(&fact, smaller, -1)) {
        fact.may_wrap = false;
        LIST_PUSH(findings->linearizer->arena, findings->facts, fact);
    }
}

static void add_difference(Findings *findings, const Linear *a, const Linear *b) {
    Linear difference = *a;
    if (!add_linear(&difference, b, -1))
        return;

    Range range = linear_range(&difference);
    if (range.low == 0)
        add_order(findings, b, a, 1);
    else if (range.high == 0)
        add_order(findings, a, b, 1);
    LIST_PUSH(findings->linearizer->arena, findings->nonzero, difference);
}

static void add_comparison(Findings *findings, const Expression *comparison, bool holds) {
    int64_t outcomes = holds ? comparison->number : ALL_OUTCOMES - comparison->number;
    bool is_swapped = outcomes & IF_GREATER;
    const Linear *smaller = linear_form(findings->linearizer, comparison->operands[is_swapped]);
    const Linear *larger = linear_form(findings->linearizer, comparison->operands[!is_swapped]);
    if (larger->may_wrap || (smaller->may_wrap && comparison->is_signed))
        return;

    if (outcomes == (IF_LESS | IF_GREATER)) {
        add_difference(findings, smaller, larger);
        return;
    }

    add_order(findings, smaller, larger, !(outcomes & IF_EQUAL));
    if (outcomes == IF_EQUAL)
        add_order(findings, larger, smaller, 0);

    /* As an unsigned number it would be the larger one, had it wrapped. */
    if (smaller->may_wrap)
        add_order(findings, &(Linear){0}, smaller, 0);
}

static void add_condition(Findings *findings, const Expression *condition, bool holds, unsigned depth) {
    const Linear *value = linear_form(findings->linearizer, condition);
    if (!value->count) {
        if ((value->constant != 0) != holds)
            add_order(findings, value, value, 1);
        return;
    }

    if (condition->kind == EXPRESSION_COMPARE)
        add_comparison(findings, condition, holds);
    if (condition->kind != EXPRESSION_AND && condition->kind != EXPRESSION_OR && condition->kind != EXPRESSION_XOR)
        return;

    /* One operand decides if the other is a constant, which then is the neutral one, or negates. */
    bool needs_both = condition->kind == (holds ? EXPRESSION_AND : EXPRESSION_OR);
    for (unsigned side = 0; side < 2 && depth; side++) {
        const Linear *other = linear_form(findings->linearizer, condition->operands[!side]);
        bool negates = condition->kind == EXPRESSION_XOR && other->constant;
        if (needs_both || !other->count)
            add_condition(findings, condition->operands[side], holds != negates, depth - 1);
    }
}

static bool loop_holds(const LockstepStudy *study, unsigned loop, unsigned block) {
    return !loop || (block >= loop && block < study->blocks.items[loop].loop_end);
}

/* Loops */

/* Whether the form is at least 0, by its range or by one of the facts. */
static bool is_implied(Facts facts, const Linear *form) {
    LIST_EACH (fact, facts) {
        Linear surplus = *form;
        if (add_linear(&surplus, fact, -1) && linear_range(&surplus).low >= 0)
            return true;
    }
    return linear_range(form).low >= 0;
}

/* What the form gains in each iteration, and its value in the first. The gain is 0 if it is not steady. */
static int64_t split_counter(const Linear *form, unsigned loop, Linear *first_value) {
    int64_t gain = 0;
    *first_value = (Linear){.constant = form->constant};
    for (const Term *term = form->terms; term < form->terms + form->count; term++) {
        if (term->atom->key == counter_key(loop))
            gain = term->factor;
        else if (term->atom->loop >= loop)
            return 0;
        else
            first_value->terms[first_value->count++] = *term;
    }
    return gain;
}

/* A loop's test comes at its end. So it held in the iteration before, and the first must be covered some other way. */
static void add_loop_order(Findings *findings, const Linear *test, unsigned loop) {
    Linear first_value, earlier_test = *test;
    int64_t gain = split_counter(test, loop, &first_value);
    const Linear step = {.constant = gain};
    if (gain < 0 && add_linear(&first_value, &step, -1) && is_implied(findings->facts, &first_value) &&
        add_linear(&earlier_test, &step, -1))
        LIST_PUSH(findings->linearizer->arena, findings->facts, earlier_test);
}

static bool is_multiple(const Linear *form, int64_t divisor) {
    for (unsigned i = 0; i < form->count; i++)
        if (form->terms[i].factor % divisor)
            return false;
    return form->constant % divisor == 0;
}

/* A loop that goes on while a distance is not 0 does not pass 0, if the distance starts above it and cannot skip it. */
static void add_loop_distance(Findings *findings, const Linear *test, unsigned loop) {
    Linear first_value, distance = {0};
    int64_t gain = split_counter(test, loop, &first_value);
    if (!gain || !add_linear(&distance, test, gain < 0 ? 1 : -1))
        return;

    split_counter(&distance, loop, &first_value);
    if (is_multiple(&first_value, gain) && is_implied(findings->facts, &first_value))
        LIST_PUSH(findings->linearizer->arena, findings->facts, distance);
}

/* Outer loops come first, since an inner one's first iteration may follow from their bounds. */
static void add_loop_bounds(Findings *findings, const LockstepStudy *study, unsigned loop) {
    if (!loop)
        return;
    add_loop_bounds(findings, study, study->blocks.items[loop].outer_loop);

    Findings tests = {findings->linearizer};
    const Guard *guard = study->blocks.items[loop].repeats;
    for (unsigned count = 0; guard && count < MAX_GUARDS; guard = guard->earlier, count++)
        if (guard->condition->loop == loop)
            add_condition(&tests, guard->condition, guard->holds, MAX_CONDITION_DEPTH);

    LIST_EACH (test, tests.facts)
        add_loop_order(findings, test, loop);
    LIST_EACH (test, tests.nonzero)
        add_loop_distance(findings, test, loop);
}

Facts facts_at(Linearizer *linearizer, const LockstepStudy *study, unsigned block) {
    Findings findings = {linearizer};
    const Guard *guard = study->blocks.items[block].guards;
    for (unsigned count = 0; guard && count < MAX_GUARDS; guard = guard->earlier, count++)
        if (loop_holds(study, guard->condition->loop, block))
            add_condition(&findings, guard->condition, guard->holds, MAX_CONDITION_DEPTH);

    add_loop_bounds(&findings, study, study->blocks.items[block].loop);
    return findings.facts;
}
