/* The one copy of each term, the range of a term in the pool's box, and what a condition says about that box. */
#include <string.h>

#include "fuse/built/terms/term.h"

enum { MOST_NARROWING_ROUNDS = 4, MOST_NARROWING_STEPS = 2000 };

TermPool *term_pool_new(Arena *arena, Box box) {
    TermPool *pool = NEW(arena, TermPool);
    *pool = (TermPool){.arena = arena, .box = box, .stamp = 1};
    return pool;
}

void term_pool_set_box(TermPool *pool, Box box) {
    pool->stamp += memcmp(&pool->box, &box, sizeof box) != 0;
    pool->box = box;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 32;
}

static bool are_alike(const Term *a, const Term *b) {
    if (a->kind != b->kind || a->sort != b->sort || a->bits != b->bits || a->value != b->value)
        return false;
    if (a->operation != b->operation || a->count != b->count)
        return false;

    for (unsigned i = 0; i < a->count; i++)
        if (a->operands[i] != b->operands[i] || (a->factors && a->factors[i] != b->factors[i]))
            return false;
    return true;
}

static Term **find_slot(const TermPool *pool, const Term *term) {
    uint64_t hash = mix(mix(term->kind * 4 + term->sort, (uint64_t)term->value), (uintptr_t)term->operation);
    for (unsigned i = 0; i < term->count; i++)
        hash = mix(mix(hash, term->operands[i]->id), term->factors ? (uint64_t)term->factors[i] : 0);

    for (;; hash++) {
        Term **slot = &pool->table[hash & (pool->table_size - 1)];
        if (!*slot || are_alike(*slot, term))
            return slot;
    }
}

static void grow_table(TermPool *pool) {
    pool->table_size = MAX(1024, 4 * pool->table_size);
    pool->table = NEW_ARRAY(pool->arena, Term *, pool->table_size);
    LIST_EACH (term, pool->terms)
        *find_slot(pool, *term) = *term;
}

const Term *term_intern(TermPool *pool, Term wanted) {
    if (2 * pool->terms.count >= pool->table_size)
        grow_table(pool);
    Term **slot = find_slot(pool, &wanted);
    if (*slot)
        return *slot;

    Term *term = NEW(pool->arena, Term);
    *term = (Term){wanted.kind, wanted.sort, wanted.bits, wanted.value, wanted.operation, wanted.count};
    if (wanted.count)
        term->operands = arena_copy(pool->arena, wanted.operands, wanted.count * sizeof(Term *));
    if (wanted.factors)
        term->factors = arena_copy(pool->arena, wanted.factors, wanted.count * sizeof(int64_t));

    term->id = (unsigned)pool->terms.count;
    term->has_float = term->sort == SORT_F32 || term->sort == SORT_F64;
    term->has_pointer = term->kind == TERM_POINTER;
    term->has_load = term->kind == TERM_LOAD;
    term->has_result = term->kind == TERM_RESULT;
    bool is_unknown = term->has_pointer || term->has_load || term->has_result || term->kind == TERM_SCALAR;
    term->is_geometric = !term->has_float && !is_unknown;
    for (unsigned i = 0; i < term->count; i++) {
        term->is_geometric &= term->operands[i]->is_geometric;
        term->has_float |= term->operands[i]->has_float;
        term->has_pointer |= term->operands[i]->has_pointer;
        term->has_load |= term->operands[i]->has_load;
        term->has_result |= term->operands[i]->has_result;
    }

    LIST_PUSH(pool->arena, pool->terms, term);
    *slot = term;
    return term;
}

const Term *term_constant(TermPool *pool, Sort sort, int64_t value) {
    return term_intern(pool, (Term){TERM_CONSTANT, sort, .value = value});
}

const Term *term_coordinate(TermPool *pool, int axis) {
    return term_intern(pool, (Term){TERM_COORDINATE, SORT_INTEGER, .value = axis});
}

LinearForm term_linear_form(const Term *term) {
    LinearForm form;
    form.constant = 0;
    form.count = 0;
    if (term->kind == TERM_CONSTANT) {
        form.constant = term->value;
    } else if (term->kind == TERM_SUM) {
        form.constant = term->value;
        form.count = term->count;
        memcpy(form.addends, term->operands, term->count * sizeof(Term *));
        memcpy(form.factors, term->factors, term->count * sizeof(int64_t));
    } else {
        form.count = 1;
        form.addends[0] = term;
        form.factors[0] = 1;
    }
    return form;
}

/* Ranges */

static IntRange range_of_bit_or(IntRange a, IntRange b) {
    if (!range_is_bounded(a) || !range_is_bounded(b))
        return any_integer;

    int64_t power = 1;
    while (power <= MAX(a.high, b.high) || -power > MIN(a.low, b.low))
        power *= 2;
    return (IntRange){a.low >= 0 && b.low >= 0 ? 0 : -power, power - 1};
}

/* If the form holds k * (x - d * (x / d)), takes that out, and returns its range. Otherwise returns [0, 0]. */
static IntRange take_remainder(TermPool *pool, LinearForm *form, unsigned at) {
    const Term *quotient = form->addends[at];
    if (quotient->kind != TERM_QUOTIENT || !form->factors[at] || form->factors[at] % quotient->value)
        return (IntRange){0, 0};
    if (!range_is_bounded(term_range(pool, quotient->operands[0])))
        return (IntRange){0, 0};

    LinearForm dividend = term_linear_form(quotient->operands[0]), rest = *form;
    int64_t scale = -(form->factors[at] / quotient->value);
    unsigned found_count = 0;
    for (unsigned i = 0; i < dividend.count; i++)
        for (unsigned j = 0; j < rest.count; j++)
            if (rest.addends[j] == dividend.addends[i] && rest.factors[j] == (__int128)scale * dividend.factors[i]) {
                rest.factors[j] = 0;
                found_count++;
            }
    if (found_count < dividend.count)
        return (IntRange){0, 0};

    *form = rest;
    form->factors[at] = 0;
    return range_add_scaled((IntRange){0, 0}, scale,
                            (IntRange){-dividend.constant, quotient->value - 1 - dividend.constant});
}

static IntRange range_of_sum(TermPool *pool, const Term *term) {
    LinearForm form = term_linear_form(term);
    IntRange sum = range_add_scaled((IntRange){0, 0}, form.constant, (IntRange){1, 1});
    for (unsigned i = 0; i < form.count; i++)
        sum = range_add_scaled(sum, 1, take_remainder(pool, &form, i));

    for (unsigned i = 0; i < form.count; i++)
        if (form.factors[i])
            sum = range_add_scaled(sum, form.factors[i], term_range(pool, form.addends[i]));
    return sum;
}

static IntRange work_out_range(TermPool *pool, const Term *term) {
    switch (term->kind) {
    case TERM_CONSTANT:
        return range_add_scaled((IntRange){0, 0}, term->value, (IntRange){1, 1});
    case TERM_COORDINATE:
        return pool->box.axes[term->value];
    case TERM_POINTER:
        return term->bits ? (IntRange){1 << 24, 1 << 25} : (IntRange){1, INT64_C(1) << 57};
    case TERM_SUM:
        return range_of_sum(pool, term);
    case TERM_QUOTIENT: {
        IntRange dividend = term_range(pool, term->operands[0]);
        IntRange quotient = {floor_quotient(dividend.low, term->value), floor_quotient(dividend.high, term->value)};
        return range_add_scaled((IntRange){0, 0}, 1, quotient);
    }
    case TERM_WRAP:
        return range_of_width(term->bits, term->value);
    case TERM_BIT_OR:
        return range_of_bit_or(term_range(pool, term->operands[0]), term_range(pool, term->operands[1]));
    case TERM_SELECT: {
        IntRange a = term_range(pool, term->operands[1]), b = term_range(pool, term->operands[2]);
        return (IntRange){MIN(a.low, b.low), MAX(a.high, b.high)};
    }
    default:
        return range_of_width(term->bits, true);
    }
}

IntRange term_range(TermPool *pool, const Term *term) {
    Term *own = pool->terms.items[term->id];
    if (own->range_stamp != pool->stamp) {
        own->range = work_out_range(pool, term);
        own->range_stamp = pool->stamp;
    }
    return own->range;
}

/* Assumptions */

typedef struct {
    TermPool *pool;
    unsigned steps_left; /* conditions share their parts, so walking one as a tree has to be limited */
} Narrowing;

static IntRange range_in(TermPool *pool, const Box *box, const Term *addend) {
    return addend->kind == TERM_COORDINATE ? box->axes[addend->value] : term_range(pool, addend);
}

/* To where sign * form + bias may be 0 or more. */
static bool narrow_to_nonnegative(TermPool *pool, Box *box, const LinearForm *form, int sign, int bias) {
    IntRange whole = range_add_scaled((IntRange){bias, bias}, form->constant, (IntRange){sign, sign});
    for (unsigned i = 0; i < form->count; i++) {
        if (form->factors[i] == INT64_MIN)
            return true;
        whole = range_add_scaled(whole, sign * form->factors[i], range_in(pool, box, form->addends[i]));
    }
    if (!range_is_bounded(whole) || whole.high < 0)
        return whole.high >= 0;

    for (unsigned i = 0; i < form->count; i++) {
        if (form->addends[i]->kind != TERM_COORDINATE)
            continue;

        IntRange *axis = &box->axes[form->addends[i]->value];
        int64_t factor = sign * form->factors[i];
        if (factor > 0)
            axis->low = MAX(axis->low, axis->high - whole.high / factor);
        else
            axis->high = MIN(axis->high, axis->low + whole.high / -factor);
    }
    return true;
}

/* Each half of the box is narrowed by itself, and `box` becomes the hull of those that are left. */
static bool keep_either(Box *box, const Box *first, bool has_first, const Box *second, bool has_second) {
    if (has_first && has_second)
        *box = box_hull(first, second);
    else
        *box = has_first ? *first : *second;
    return has_first || has_second;
}

static bool narrow(Narrowing *narrowing, Box *box, const Term *condition, bool truth) {
    if (!narrowing->steps_left)
        return true;
    narrowing->steps_left--;

    Box first = *box, second = *box;
    TermPool *pool = narrowing->pool;
    switch (condition->kind) {
    case TERM_CONSTANT:
        return condition->value == truth;
    case TERM_NOT:
        return narrow(narrowing, box, condition->operands[0], !truth);
    case TERM_AND: {
        if (truth)
            return narrow(narrowing, box, condition->operands[0], true) &&
                   narrow(narrowing, box, condition->operands[1], true);

        bool has_first = narrow(narrowing, &first, condition->operands[0], false);
        bool has_second = narrow(narrowing, &second, condition->operands[1], false);
        return keep_either(box, &first, has_first, &second, has_second);
    }
    case TERM_IS_NEGATIVE: {
        LinearForm form = term_linear_form(condition->operands[0]);
        return truth ? narrow_to_nonnegative(pool, box, &form, -1, -1) : narrow_to_nonnegative(pool, box, &form, 1, 0);
    }
    case TERM_IS_ZERO: {
        LinearForm form = term_linear_form(condition->operands[0]);
        if (truth)
            return narrow_to_nonnegative(pool, box, &form, 1, 0) && narrow_to_nonnegative(pool, box, &form, -1, 0);

        bool has_first = narrow_to_nonnegative(pool, &first, &form, 1, -1);
        bool has_second = narrow_to_nonnegative(pool, &second, &form, -1, -1);
        return keep_either(box, &first, has_first, &second, has_second);
    }
    default:
        return true;
    }
}

bool term_assume(TermPool *pool, const Term *condition, bool truth) {
    if (condition->kind == TERM_CONSTANT)
        return condition->value == truth;
    if (pool->centre)
        return true;

    Box box = pool->box;
    for (int round = 0; round < MOST_NARROWING_ROUNDS; round++) {
        Box before = box;
        if (!narrow(&(Narrowing){pool, MOST_NARROWING_STEPS}, &box, condition, truth))
            return false;
        if (box_holds(&box, &before))
            break;
    }

    term_pool_set_box(pool, box);
    return true;
}

void term_end_assumption(TermPool *pool, Box outer) {
    if (!pool->centre)
        term_pool_set_box(pool, outer);
}
