/* The constructors of integer and logical terms. */
#include <stdlib.h>

#include "base/divisor.h"
#include "fuse/built/terms/term.h"

static const Term *intern_unary(TermPool *pool, TermKind kind, Sort sort, const Term *operand, int64_t value) {
    return term_intern(pool, (Term){kind, sort, .value = value, .count = 1, .operands = &operand});
}

/* Sums. They wrap around as 64-bit registers do. */

static int64_t wrapping_add_product(int64_t sum, int64_t a, int64_t b) {
    return (int64_t)((uint64_t)sum + (uint64_t)a * (uint64_t)b);
}

/* The form must have room. Its addends stay in the order of their ids. */
static void add_addend(LinearForm *form, int64_t factor, const Term *addend) {
    unsigned at = 0;
    while (at < form->count && form->addends[at]->id < addend->id)
        at++;
    if (at < form->count && form->addends[at] == addend) {
        form->factors[at] = wrapping_add_product(form->factors[at], factor, 1);
        return;
    }

    for (unsigned i = form->count++; i > at; i--) {
        form->addends[i] = form->addends[i - 1];
        form->factors[i] = form->factors[i - 1];
    }
    form->addends[at] = addend;
    form->factors[at] = factor;
}

const Term *term_sum(TermPool *pool, const LinearForm *form) {
    LinearForm kept;
    kept.count = 0;
    for (unsigned i = 0; i < form->count; i++)
        if (form->factors[i])
            add_addend(&kept, form->factors[i], form->addends[i]);

    if (!kept.count)
        return term_integer(pool, form->constant);
    if (kept.count == 1 && kept.factors[0] == 1 && !form->constant)
        return kept.addends[0];
    return term_intern(pool, (Term){TERM_SUM, SORT_INTEGER, .value = form->constant, .count = kept.count,
                                    .operands = kept.addends, .factors = kept.factors});
}

const Term *term_add_scaled(TermPool *pool, const Term *a, int64_t factor, const Term *b) {
    LinearForm sum = term_linear_form(a), more = term_linear_form(b);
    if (sum.count + more.count > MOST_ADDENDS) {
        sum = (LinearForm){0, 1, {a}, {1}};
        more = (LinearForm){0, 1, {b}, {1}};
    }

    sum.constant = wrapping_add_product(sum.constant, factor, more.constant);
    for (unsigned i = 0; i < more.count; i++)
        add_addend(&sum, wrapping_add_product(0, factor, more.factors[i]), more.addends[i]);
    return term_sum(pool, &sum);
}

const Term *term_plus(TermPool *pool, const Term *a, int64_t constant) {
    LinearForm sum = term_linear_form(a);
    sum.constant = wrapping_add_product(sum.constant, constant, 1);
    return term_sum(pool, &sum);
}

const Term *term_scaled(TermPool *pool, int64_t factor, const Term *a) {
    return term_add_scaled(pool, term_integer(pool, 0), factor, a);
}

/* Division */

/* term = divisor * whole + rest, where no factor of the rest is a multiple of the divisor. */
static void split_multiples(TermPool *pool, const Term *term, int64_t divisor, const Term **whole, const Term **rest) {
    LinearForm multiples = term_linear_form(term), others = multiples;
    multiples.constant = 0;
    for (unsigned i = 0; i < others.count; i++) {
        bool is_multiple = others.factors[i] % divisor == 0;
        multiples.factors[i] = is_multiple ? others.factors[i] / divisor : 0;
        others.factors[i] = is_multiple ? 0 : others.factors[i];
    }

    *whole = term_sum(pool, &multiples);
    *rest = term_sum(pool, &others);
}

/* (x + w * y) / (w * h) is y / h, if x lies in one row. */
static const Term *divide_in_two_steps(TermPool *pool, const Term *dividend, int64_t divisor) {
    LinearForm form = term_linear_form(dividend);
    for (unsigned i = 0; i < form.count; i++) {
        int64_t row = greatest_common_divisor(divisor, form.factors[i] % divisor);
        if (row == 1 || row == divisor)
            continue;

        const Term *whole, *rest;
        split_multiples(pool, dividend, row, &whole, &rest);
        IntRange range = term_range(pool, rest);
        if (range_is_bounded(range) && floor_quotient(range.low, row) == floor_quotient(range.high, row))
            return term_quotient(pool, term_plus(pool, whole, floor_quotient(range.low, row)), divisor / row);
    }
    return NULL;
}

/* (x / a + y) / b is (x + a * y) / (a * b). */
static const Term *divide_once(TermPool *pool, const Term *dividend, int64_t divisor) {
    LinearForm form = term_linear_form(dividend);
    for (unsigned i = 0; i < form.count; i++) {
        const Term *inner = form.addends[i];
        if (inner->kind != TERM_QUOTIENT || form.factors[i] != 1 || inner->value > (INT64_C(1) << 60) / divisor)
            continue;

        const Term *others = term_add_scaled(pool, dividend, -1, inner);
        IntRange range = range_add_scaled(term_range(pool, inner->operands[0]), inner->value, term_range(pool, others));
        if (range_is_bounded(range))
            return term_quotient(pool, term_add_scaled(pool, inner->operands[0], inner->value, others),
                                 inner->value * divisor);
    }
    return NULL;
}

/* Compilers divide by a constant d by multiplying with a little more than 2^n / d, and shifting. */
static const Term *undo_magic_number(TermPool *pool, const Term *dividend, int64_t divisor) {
    LinearForm form = term_linear_form(dividend);
    int64_t magic = form.constant;
    for (unsigned i = 0; i < form.count; i++)
        magic = greatest_common_divisor(magic, form.factors[i]);
    if (magic <= 1 || magic >= divisor)
        return NULL;

    IntRange range = term_range(pool, dividend);
    int64_t plain_divisor = CEIL_DIV(divisor, magic), excess = plain_divisor * magic - divisor;
    if (range.low < 0 || (__int128)excess * (range.high / magic) >= divisor)
        return NULL;

    form.constant /= magic;
    for (unsigned i = 0; i < form.count; i++)
        form.factors[i] /= magic;
    return term_quotient(pool, term_sum(pool, &form), plain_divisor);
}

static const Term *divide_rest(TermPool *pool, const Term *rest, int64_t divisor) {
    IntRange range = term_range(pool, rest);
    int64_t low = floor_quotient(range.low, divisor), high = floor_quotient(range.high, divisor);
    if (low == high)
        return term_integer(pool, low);

    const Term *quotient = divide_in_two_steps(pool, rest, divisor);
    if (!quotient)
        quotient = divide_once(pool, rest, divisor);
    if (!quotient)
        quotient = undo_magic_number(pool, rest, divisor);
    if (quotient)
        return quotient;

    /* An index that wraps around at a boundary. As a choice, it is decided in the interior. */
    if (rest->is_geometric && high - low <= 2 && range_size(range) <= 2 * divisor) {
        quotient = term_integer(pool, high);
        for (int64_t step = high; step > low; step--) {
            const Term *is_below = term_is_negative(pool, term_plus(pool, rest, -step * divisor));
            quotient = term_select(pool, is_below, term_integer(pool, step - 1), quotient);
        }
        return quotient;
    }
    return intern_unary(pool, TERM_QUOTIENT, SORT_INTEGER, rest, divisor);
}

const Term *term_quotient(TermPool *pool, const Term *dividend, int64_t divisor) {
    if (divisor == 1)
        return dividend;
    if (dividend->kind == TERM_CONSTANT)
        return term_integer(pool, floor_quotient(dividend->value, divisor));

    const Term *whole, *rest;
    split_multiples(pool, dividend, divisor, &whole, &rest);
    if (!range_is_bounded(term_range(pool, dividend)) || !range_is_bounded(term_range(pool, rest)))
        return intern_unary(pool, TERM_QUOTIENT, SORT_INTEGER, dividend, divisor);
    return term_add_scaled(pool, whole, 1, divide_rest(pool, rest, divisor));
}

const Term *term_remainder(TermPool *pool, const Term *dividend, int64_t divisor) {
    return term_add_scaled(pool, dividend, -divisor, term_quotient(pool, dividend, divisor));
}

/* Bits */

const Term *term_wrap(TermPool *pool, const Term *term, unsigned bits, bool is_signed) {
    IntRange wanted = range_of_width(bits, is_signed), range = term_range(pool, term);
    if (bits >= 64 || range_holds(wanted, range))
        return term;

    int64_t period = INT64_C(1) << bits;
    if (term->kind == TERM_CONSTANT)
        return term_integer(pool,
                            floor_remainder(wrapping_add_product(term->value, -1, wanted.low), period) + wanted.low);
    if (term->kind == TERM_WRAP && term->bits >= bits)
        return term_wrap(pool, term->operands[0], bits, is_signed);

    if (term->is_geometric && range_is_bounded(range) && range_size(range) <= period)
        return term_add_scaled(pool, term, -period, term_quotient(pool, term_plus(pool, term, -wanted.low), period));
    return term_intern(pool, (Term){TERM_WRAP, SORT_INTEGER, bits, is_signed, .count = 1, .operands = &term});
}

/* Whether `low` has only bits below all of those that `high` can have. */
static bool fills_low_bits(TermPool *pool, const Term *high, const Term *low) {
    LinearForm form = term_linear_form(high);
    uint64_t bits = (uint64_t)form.constant;
    for (unsigned i = 0; i < form.count; i++)
        bits |= (uint64_t)form.factors[i];

    IntRange range = term_range(pool, low);
    return !bits || (range.low >= 0 && (uint64_t)range.high < (bits & -bits));
}

const Term *term_bit_or(TermPool *pool, const Term *a, const Term *b) {
    if (a->kind == TERM_CONSTANT && b->kind == TERM_CONSTANT)
        return term_integer(pool, a->value | b->value);
    if (fills_low_bits(pool, a, b) || fills_low_bits(pool, b, a))
        return term_add_scaled(pool, a, 1, b);
    return term_intern(pool, (Term){TERM_BIT_OR, SORT_INTEGER, .count = 2, .operands = (const Term *[]){a, b}});
}

const Term *term_as(TermPool *pool, const Term *term, Sort sort) {
    if (term->sort == sort)
        return term;
    if (term->kind == TERM_BIT_CAST && term->operands[0]->sort == sort)
        return term->operands[0];

    unsigned bits = term->sort == SORT_F32 || sort == SORT_F32 ? 32 : 64;
    if (term->kind == TERM_CONSTANT)
        return term_constant(pool, sort, bits == 32 ? (int32_t)term->value : term->value);
    return term_intern(pool, (Term){TERM_BIT_CAST, sort, bits, .count = 1, .operands = &term});
}

/* Choices */

const Term *term_open_choice(const Term *sum) {
    if (sum->kind == TERM_SELECT)
        return sum->operands[0];

    for (unsigned i = 0; sum->kind == TERM_SUM && i < sum->count; i++)
        if (sum->operands[i]->kind == TERM_SELECT)
            return sum->operands[i]->operands[0];
    return NULL;
}

const Term *term_decide_choice(TermPool *pool, const Term *sum, const Term *condition, bool truth) {
    LinearForm form = term_linear_form(sum);
    const Term *decided = term_integer(pool, form.constant);
    for (unsigned i = 0; i < form.count; i++) {
        const Term *addend = form.addends[i];
        if (addend->kind == TERM_SELECT && addend->operands[0] == condition)
            addend = addend->operands[truth ? 1 : 2];
        decided = term_add_scaled(pool, decided, form.factors[i], addend);
    }
    return decided;
}

/* What both sums have in common stays outside the selection, so that an address keeps its array and coordinates. */
static const Term *select_integer(TermPool *pool, const Term *condition, const Term *if_true, const Term *if_false) {
    LinearForm common = term_linear_form(if_true), other = term_linear_form(if_false);
    common.constant = 0;
    for (unsigned i = 0; i < common.count; i++) {
        bool is_shared = false;
        for (unsigned j = 0; j < other.count; j++)
            is_shared |= other.addends[j] == common.addends[i] && other.factors[j] == common.factors[i];
        if (!is_shared)
            common.factors[i] = 0;
    }

    const Term *shared = term_sum(pool, &common);
    const Term *operands[] = {condition, term_add_scaled(pool, if_true, -1, shared),
                              term_add_scaled(pool, if_false, -1, shared)};
    return term_add_scaled(pool, shared, 1,
                           term_intern(pool, (Term){TERM_SELECT, SORT_INTEGER, .count = 3, .operands = operands}));
}

const Term *term_select(TermPool *pool, const Term *condition, const Term *if_true, const Term *if_false) {
    if (condition->kind == TERM_CONSTANT)
        return condition->value ? if_true : if_false;
    if (condition->kind == TERM_NOT)
        return term_select(pool, condition->operands[0], if_false, if_true);
    if (if_true == if_false)
        return if_true;

    /* One register may hold a float on one path and its bits on the other. */
    Sort sort = if_true->sort == SORT_INTEGER ? if_false->sort : if_true->sort;
    if (sort == SORT_INTEGER)
        return select_integer(pool, condition, if_true, if_false);
    if (sort == SORT_TRUTH)
        return term_or(pool, term_and(pool, condition, if_true), term_and(pool, term_not(pool, condition), if_false));

    const Term *operands[] = {condition, term_as(pool, if_true, sort), term_as(pool, if_false, sort)};
    return term_intern(pool, (Term){TERM_SELECT, sort, .count = 3, .operands = operands});
}

/* Comparisons */

/* Shrinks the box along one axis until sign * sum + bias is nowhere negative, if the centre can stay inside. */
static bool shrink_to_nonnegative(TermPool *pool, const LinearForm *form, IntRange range, int sign, int bias) {
    unsigned steepest = 0;
    for (unsigned i = 0; i < form->count; i++) {
        if (form->addends[i]->kind != TERM_COORDINATE)
            return false;
        if (llabs(form->factors[i]) > llabs(form->factors[steepest]))
            steepest = i;
    }

    Box box = pool->box;
    int64_t axis = form->addends[steepest]->value, factor = sign * form->factors[steepest];
    int64_t least = (sign > 0 ? range.low : -range.high) + bias, steps = CEIL_DIV(-least, llabs(factor));
    if (factor > 0)
        box.axes[axis].low += steps;
    else
        box.axes[axis].high -= steps;

    if (!range_holds(box.axes[axis], (IntRange){pool->centre[axis], pool->centre[axis]}))
        return false;
    term_pool_set_box(pool, box);
    return true;
}

typedef const Term *IntegerTest(TermPool *pool, const Term *term);

/* A test of a sum with a choice in it, as a choice between two tests. NULL if that would say no more. */
static const Term *test_each_choice(TermPool *pool, const Term *sum, IntegerTest *test) {
    LinearForm form = term_linear_form(sum);
    const Term *condition = term_open_choice(sum);
    unsigned choice_count = 0;
    for (unsigned i = 0; i < form.count; i++)
        choice_count += form.addends[i]->kind == TERM_SELECT;

    bool chooses_constants =
        choice_count == 1 && form.count == 1 && form.addends[0]->operands[1]->kind == TERM_CONSTANT;
    if (!condition || choice_count > 2 || !(sum->is_geometric || chooses_constants))
        return NULL;

    const Term *if_true = test(pool, term_decide_choice(pool, sum, condition, true));
    return term_select(pool, condition, if_true, test(pool, term_decide_choice(pool, sum, condition, false)));
}

const Term *term_is_negative(TermPool *pool, const Term *term) {
    if (term->kind == TERM_CONSTANT)
        return term_truth(pool, term->value < 0);

    IntRange range = term_range(pool, term);
    if (range.high < 0 || range.low >= 0)
        return term_truth(pool, range.high < 0);
    if (term->kind == TERM_BIT_OR)
        return term_or(pool, term_is_negative(pool, term->operands[0]), term_is_negative(pool, term->operands[1]));

    const Term *chosen = test_each_choice(pool, term, term_is_negative);
    if (chosen)
        return chosen;

    LinearForm form = term_linear_form(term);
    bool is_bounded = range_is_bounded(term_range(pool, term));
    if (pool->centre && is_bounded && shrink_to_nonnegative(pool, &form, range, 1, 0))
        return term_truth(pool, false);
    if (pool->centre && is_bounded && shrink_to_nonnegative(pool, &form, range, -1, -1))
        return term_truth(pool, true);

    /* A test and its opposite share one term. */
    if (is_bounded && form.factors[0] < 0) {
        const Term *opposite = term_add_scaled(pool, term_integer(pool, -1), -1, term);
        return term_not(pool, intern_unary(pool, TERM_IS_NEGATIVE, SORT_TRUTH, opposite, 0));
    }
    return intern_unary(pool, TERM_IS_NEGATIVE, SORT_TRUTH, term, 0);
}

const Term *term_is_zero(TermPool *pool, const Term *term) {
    if (term->kind == TERM_CONSTANT)
        return term_truth(pool, !term->value);

    IntRange range = term_range(pool, term);
    if (range.low > 0 || range.high < 0 || range.low == range.high)
        return term_truth(pool, range.low == 0 && range.high == 0);
    if (term->kind == TERM_BIT_OR)
        return term_and(pool, term_is_zero(pool, term->operands[0]), term_is_zero(pool, term->operands[1]));

    const Term *chosen = test_each_choice(pool, term, term_is_zero);
    if (chosen)
        return chosen;
    if (!range_is_bounded(range))
        return intern_unary(pool, TERM_IS_ZERO, SORT_TRUTH, term, 0);

    LinearForm form = term_linear_form(term);
    int64_t step = 0;
    for (unsigned i = 0; i < form.count; i++)
        step = greatest_common_divisor(step, form.factors[i]);
    if (form.constant % step)
        return term_truth(pool, false);

    if (pool->centre &&
        (shrink_to_nonnegative(pool, &form, range, 1, -1) || shrink_to_nonnegative(pool, &form, range, -1, -1)))
        return term_truth(pool, false);

    /* The centre itself may be the one place where it is zero. */
    if (pool->centre && form.count == 1 && form.addends[0]->kind == TERM_COORDINATE)
        return term_is_within(pool, term, (IntRange){0, 0});
    return intern_unary(pool, TERM_IS_ZERO, SORT_TRUTH, term, 0);
}

const Term *term_is_within(TermPool *pool, const Term *term, IntRange range) {
    const Term *is_below = term_is_negative(pool, term_plus(pool, term, -range.low));
    if (term_is(is_below, true))
        return term_truth(pool, false);
    return term_and(pool, term_not(pool, is_below), term_is_negative(pool, term_plus(pool, term, -range.high - 1)));
}

/* Logic */

const Term *term_not(TermPool *pool, const Term *condition) {
    if (condition->kind == TERM_CONSTANT)
        return term_truth(pool, !condition->value);
    if (condition->kind == TERM_NOT)
        return condition->operands[0];
    return intern_unary(pool, TERM_NOT, SORT_TRUTH, condition, 0);
}

enum { TABLE_INPUTS = 6, MOST_TABLE_STEPS = 64 };

/* A truth table of up to six inputs is one word. */
typedef struct {
    const Term *inputs[TABLE_INPUTS];
    unsigned count, steps;
} TruthTable;

static const uint64_t input_columns[TABLE_INPUTS] = {0xAAAAAAAAAAAAAAAA, 0xCCCCCCCCCCCCCCCC, 0xF0F0F0F0F0F0F0F0,
                                                     0xFF00FF00FF00FF00, 0xFFFF0000FFFF0000, 0xFFFFFFFF00000000};

/* Means nothing once the table has taken more than MOST_TABLE_STEPS. */
static uint64_t truth_column(TruthTable *table, const Term *condition) {
    if (++table->steps > MOST_TABLE_STEPS)
        return 0;
    if (condition->kind == TERM_NOT)
        return ~truth_column(table, condition->operands[0]);
    if (condition->kind == TERM_AND) {
        uint64_t first = truth_column(table, condition->operands[0]);
        return first & truth_column(table, condition->operands[1]);
    }

    for (unsigned i = 0; i < table->count; i++)
        if (table->inputs[i] == condition)
            return input_columns[i];
    if (table->count == TABLE_INPUTS) {
        table->steps = MOST_TABLE_STEPS + 1;
        return 0;
    }

    table->inputs[table->count] = condition;
    return input_columns[table->count++];
}

/* Where branches meet again, their conditions add up to a much simpler one. NULL if these do not. */
static const Term *simpler_conjunction(TermPool *pool, const Term *a, const Term *b) {
    TruthTable table = {0};
    uint64_t first = truth_column(&table, a), second = truth_column(&table, b), both = first & second;
    if (table.steps > MOST_TABLE_STEPS)
        return NULL;
    if (!both)
        return term_truth(pool, false);
    if (both == first || both == second)
        return both == first ? a : b;

    for (unsigned i = 0; i < table.count; i++)
        if (both == input_columns[i] || both == ~input_columns[i])
            return both == input_columns[i] ? table.inputs[i] : term_not(pool, table.inputs[i]);
    return NULL;
}

const Term *term_and(TermPool *pool, const Term *a, const Term *b) {
    if (a->kind == TERM_CONSTANT)
        return a->value ? b : a;
    if (b->kind == TERM_CONSTANT)
        return b->value ? a : b;
    if (a == b)
        return a;
    if ((a->kind == TERM_NOT && a->operands[0] == b) || (b->kind == TERM_NOT && b->operands[0] == a))
        return term_truth(pool, false);

    const Term *simpler = simpler_conjunction(pool, a, b);
    if (simpler)
        return simpler;
    return term_intern(pool, (Term){TERM_AND, SORT_TRUTH, .count = 2, .operands = (const Term *[]){a, b}});
}

const Term *term_or(TermPool *pool, const Term *a, const Term *b) {
    return term_not(pool, term_and(pool, term_not(pool, a), term_not(pool, b)));
}
