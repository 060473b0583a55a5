#include "translate/lockstep/linear.h"

#include <stdlib.h>

#include "base/divisor.h"
#include "base/scramble.h"

enum { MAX_DEPTH = 400, MAX_MASK_RUNS = 4 };
/* These keep the keys of atoms apart, together with the kinds of expression. */
enum { KEY_COUNTER = 100, KEY_WARP, KEY_ALLOCATION, KEY_QUOTIENT, KEY_REMAINDER };
/* Factors stay below this, so that their negatives exist. */
static const int64_t largest_factor = (int64_t)1 << 62;
static const Range any_number = {NO_LOWER_BOUND, NO_UPPER_BOUND};

typedef struct KnownForm {
    unsigned generation;
    const Linear *form;
} KnownForm;

/* Arithmetic */

uint64_t combine_keys(uint64_t first, uint64_t second) {
    return scramble(scramble(first + GOLDEN_STEP) + second);
}

int64_t divide_down(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

static bool add_product(int64_t *sum, int64_t a, int64_t b) {
    __int128 result = *sum + (__int128)a * b;
    *sum = (int64_t)result;
    return result > -largest_factor && result < largest_factor;
}

static bool add_term(Linear *sum, Term term, int64_t factor) {
    unsigned place = 0;
    while (place < sum->count && sum->terms[place].atom->key != term.atom->key)
        place++;
    if (place == MAX_TERMS)
        return false;
    if (place == sum->count)
        sum->terms[sum->count++] = (Term){term.atom};

    if (!add_product(&sum->terms[place].factor, term.factor, factor))
        return false;
    if (!sum->terms[place].factor)
        sum->terms[place] = sum->terms[--sum->count];
    return true;
}

bool add_linear(Linear *sum, const Linear *other, int64_t factor) {
    sum->may_wrap |= other->may_wrap;
    for (unsigned i = 0; i < other->count; i++)
        if (!add_term(sum, other->terms[i], factor))
            return false;
    return add_product(&sum->constant, other->constant, factor);
}

static bool is_bound(int64_t end) {
    return end != NO_LOWER_BOUND && end != NO_UPPER_BOUND;
}

Range linear_range(const Linear *form) {
    Range range = {form->constant, form->constant};
    for (const Term *term = form->terms; term < form->terms + form->count; term++) {
        Range own = term->atom->range;
        int64_t low = term->factor > 0 ? own.low : own.high, high = term->factor > 0 ? own.high : own.low;
        if (!is_bound(range.low) || !is_bound(low) || !add_product(&range.low, term->factor, low))
            range.low = NO_LOWER_BOUND;
        if (!is_bound(range.high) || !is_bound(high) || !add_product(&range.high, term->factor, high))
            range.high = NO_UPPER_BOUND;
    }
    return range;
}

uint64_t terms_key(const Linear *form) {
    uint64_t key = 0;
    for (unsigned i = 0; i < form->count; i++)
        key += combine_keys(form->terms[i].atom->key, form->terms[i].factor);
    return key;
}

bool is_same_form(const Linear *a, const Linear *b) {
    return a->constant == b->constant && terms_key(a) == terms_key(b);
}

/* Atoms */

static Linear number_form(int64_t number) {
    return (Linear){.constant = number};
}

static Linear form_of_atom(const Atom *atom) {
    if (atom->range.low == atom->range.high)
        return number_form(atom->range.low);
    return (Linear){.count = 1, .terms = {{atom, 1}}};
}

/* The key comes to cover all that is known of the atom, so that verdicts can be kept by keys from launch to launch. */
static Atom sealed(Atom atom) {
    atom.key = combine_keys(combine_keys(atom.key, atom.range.low), atom.range.high);
    atom.key = combine_keys(atom.key, 2ULL * atom.loop + atom.varies);
    return atom;
}

static const Atom *new_atom(Linearizer *linearizer, Atom draft) {
    draft = sealed(draft);
    return arena_copy(linearizer->arena, &draft, sizeof draft);
}

static void depend_on(Atom *atom, const Linear *form) {
    atom->key = combine_keys(combine_keys(atom->key, terms_key(form)), form->constant);
    for (unsigned i = 0; i < form->count; i++) {
        atom->varies |= form->terms[i].atom->varies;
        atom->is_exact &= form->terms[i].atom->is_exact;
        atom->loop = MAX(atom->loop, form->terms[i].atom->loop);
    }
}

static Atom counter_of(unsigned loop) {
    return (Atom){KEY_COUNTER, {0, NO_UPPER_BOUND}, .is_exact = true, .loop = loop};
}

uint64_t counter_key(unsigned loop) {
    return sealed(counter_of(loop)).key;
}

static Range range_of_type(unsigned bits, bool is_signed) {
    if (bits >= 64)
        return (Range){is_signed ? NO_LOWER_BOUND : 0, NO_UPPER_BOUND};

    int64_t count = (int64_t)1 << bits;
    return is_signed ? (Range){-count / 2, count / 2 - 1} : (Range){0, count - 1};
}

/* An atom that is some function of the expression's operands. */
static Linear opaque_form(Linearizer *linearizer, const Expression *expression, Range range) {
    Atom atom = {combine_keys(expression->kind, expression->number), range};
    atom.key = combine_keys(atom.key, 2 * expression->bits + expression->is_signed);
    for (size_t i = 0; i < COUNT(expression->operands) && expression->operands[i]; i++)
        depend_on(&atom, linear_form(linearizer, expression->operands[i]));

    if (expression->kind == EXPRESSION_LOAD && expression->number > 0)
        atom.loop = expression->loop;
    return form_of_atom(new_atom(linearizer, atom));
}

static Linear unknown_form(Linearizer *linearizer, const Expression *expression, bool varies) {
    bool is_named = expression->kind == EXPRESSION_UNKNOWN && expression->number;
    uint64_t key = is_named ? combine_keys(1, expression->number) : combine_keys(2, expression->id);
    return form_of_atom(new_atom(linearizer, (Atom){key, any_number, varies, .loop = expression->loop}));
}

/* Division by a positive number */

typedef struct {
    Linear quotient, remainder;
} Parts;

/* Takes the form apart into `divisor` times a quotient, and the terms that are no multiples of the divisor. */
static Parts split_multiples(const Linear *form, int64_t divisor) {
    int64_t whole = divide_down(form->constant, divisor);
    Parts parts = {number_form(whole), number_form((int64_t)(form->constant - (__int128)whole * divisor))};

    for (const Term *term = form->terms; term < form->terms + form->count; term++) {
        if (term->factor % divisor)
            parts.remainder.terms[parts.remainder.count++] = *term;
        else
            parts.quotient.terms[parts.quotient.count++] = (Term){term->atom, term->factor / divisor};
    }
    return parts;
}

/* Whether those terms stay between two multiples, so that the parts are, or can be made, the true ones. */
static bool settle_remainder(Parts *parts, int64_t divisor) {
    Range range = linear_range(&parts->remainder);
    int64_t whole = divide_down(range.low, divisor);
    if (!is_bound(range.low) || !is_bound(range.high) || whole != divide_down(range.high, divisor))
        return false;
    return add_product(&parts->quotient.constant, whole, 1) && add_product(&parts->remainder.constant, -whole, divisor);
}

static Parts divide_into_atoms(Linearizer *linearizer, const Linear *dividend, int64_t divisor) {
    Atom atom = {divisor, linear_range(dividend), .is_exact = true};
    depend_on(&atom, dividend);
    if (is_bound(atom.range.low))
        atom.range.low = divide_down(atom.range.low, divisor);
    if (is_bound(atom.range.high))
        atom.range.high = divide_down(atom.range.high, divisor);

    Division *division = NEW(linearizer->arena, Division);
    atom.division = division;
    *division = (Division){*dividend, divisor, atom, atom};
    division->quotient.key = combine_keys(KEY_QUOTIENT, atom.key);
    division->remainder.key = combine_keys(KEY_REMAINDER, atom.key);
    division->remainder.range = (Range){0, divisor - 1};
    return (Parts){form_of_atom(&division->quotient), form_of_atom(&division->remainder)};
}

static bool divide(Linearizer *linearizer, const Linear *form, int64_t divisor, Parts *result) {
    *result = split_multiples(form, divisor);
    if (settle_remainder(result, divisor))
        return true;

    /* With low in [0, unit), (unit * high + low) / divisor needs only high. So all lanes agree on threadIdx.x / 64. */
    Linear rest = result->remainder;
    for (unsigned i = 0; i < rest.count; i++) {
        int64_t unit = greatest_common_divisor(rest.terms[i].factor, divisor);
        Parts digits = split_multiples(&rest, unit), high;
        if (unit == 1 || !settle_remainder(&digits, unit))
            continue;

        result->remainder = digits.remainder;
        return divide(linearizer, &digits.quotient, divisor / unit, &high) &&
               add_linear(&result->quotient, &high.quotient, 1) &&
               add_linear(&result->remainder, &high.remainder, unit);
    }

    Parts atoms = divide_into_atoms(linearizer, &rest, divisor);
    result->remainder = atoms.remainder;
    return add_linear(&result->quotient, &atoms.quotient, 1);
}

/* Bits */

/* The bits from `first` on, `count` of them or with 0 all, added to `sum` in their place. */
static bool add_bit_run(Linearizer *linearizer, Linear *sum, const Linear *form, unsigned first, unsigned count) {
    Parts shifted, cut;
    if (first + count >= 62 || !divide(linearizer, form, (int64_t)1 << first, &shifted))
        return false;
    if (!count)
        return add_linear(sum, &shifted.quotient, (int64_t)1 << first);
    return divide(linearizer, &shifted.quotient, (int64_t)1 << count, &cut) &&
           add_linear(sum, &cut.remainder, (int64_t)1 << first);
}

static bool mask_form(Linearizer *linearizer, const Linear *form, uint64_t mask, Linear *result) {
    *result = (Linear){.may_wrap = form->may_wrap && mask > UINT32_MAX};
    for (int run = 0; run < MAX_MASK_RUNS && mask; run++) {
        unsigned first = __builtin_ctzll(mask);
        uint64_t carried = mask + (1ULL << first);
        if (!add_bit_run(linearizer, result, form, first, carried ? __builtin_ctzll(carried) - first : 0))
            return false;
        mask &= carried;
    }
    return !mask;
}

/* A mask that covers all the bits that the form may have. */
static uint64_t possible_bits(const Linear *form) {
    Range range = linear_range(form);
    uint64_t factors = form->constant;
    for (unsigned i = 0; i < form->count; i++)
        factors |= form->terms[i].factor;

    uint64_t from_lowest = factors | -factors;
    if (range.low < 0 || !is_bound(range.high) || form->may_wrap)
        return from_lowest;
    return from_lowest & UINT64_MAX >> __builtin_clzll(range.high | 1);
}

static bool and_forms(Linearizer *linearizer, const Linear *a, const Linear *b, Linear *result) {
    if (!a->count || !b->count)
        return b->count ? mask_form(linearizer, b, a->constant, result) : mask_form(linearizer, a, b->constant, result);

    /* Compilers write a sum as `or` where its operands have no bits in common. */
    if (mask_form(linearizer, a, possible_bits(b), result) && !result->count && !result->constant)
        return true;
    return mask_form(linearizer, b, possible_bits(a), result) && !result->count && !result->constant;
}

/* `or` and `xor`. If one operand is a constant, that is `b`. */
static bool merge_bits(Linearizer *linearizer, ExpressionKind kind, const Linear *a, const Linear *b, Linear *result) {
    Linear common;
    if (!and_forms(linearizer, a, b, &common))
        return false;

    /* Masking gives a tighter range than taking the common bits away would. */
    *result = *a;
    if ((common.count || common.constant) && !mask_form(linearizer, a, ~b->constant, result))
        return false;
    return add_linear(result, b, 1) && (kind == EXPRESSION_OR || add_linear(result, &common, -1));
}

static int64_t extended_number(uint64_t number, unsigned bits, bool is_signed) {
    uint64_t top = number << (64 - bits);
    return is_signed ? (int64_t)top >> (64 - bits) : (int64_t)(top >> (64 - bits));
}

/* A sum of 32 or 64 bits is taken to overflow only if its range shows that it can. */
static bool extend_form(Linearizer *linearizer, const Linear *form, unsigned bits, bool is_signed, Linear *result) {
    Range range = linear_range(form), allowed = range_of_type(bits, is_signed);
    *result = *form;
    if (!form->count) {
        *result = number_form(extended_number(form->constant, bits, is_signed));
        result->may_wrap = result->constant < 0 && !is_signed;
        return true;
    }
    if (range.low >= allowed.low && range.high <= allowed.high)
        return true;

    if (bits < 32) {
        Parts parts;
        if (!add_product(&result->constant, allowed.low, -1) || !divide(linearizer, result, (int64_t)1 << bits, &parts))
            return false;
        *result = parts.remainder;
        return add_product(&result->constant, allowed.low, 1);
    }

    result->may_wrap |= range.low < 0 && !is_signed;
    bool is_too_low = is_bound(range.low) && range.low < range_of_type(bits, true).low;
    return !is_too_low && !(is_bound(range.high) && range.high > allowed.high);
}

/* Operations */

static bool fold_numbers(const Expression *expression, int64_t a, int64_t b, int64_t *result) {
    bool can_divide = b && (a != INT64_MIN || b != -1);
    switch (expression->kind) {
    case EXPRESSION_DIVIDE:
        *result = can_divide ? a / b : 0;
        return can_divide;
    case EXPRESSION_REMAINDER:
        *result = can_divide ? a % b : 0;
        return can_divide;
    case EXPRESSION_AND:
        *result = a & b;
        return true;
    case EXPRESSION_OR:
        *result = a | b;
        return true;
    case EXPRESSION_XOR:
        *result = a ^ b;
        return true;
    default:
        return false;
    }
}

/* The outcomes that comparing the two may have. */
static unsigned possible_outcomes(const Linear *a, const Linear *b) {
    Linear difference = *a;
    if (!add_linear(&difference, b, -1) || difference.may_wrap)
        return ALL_OUTCOMES;

    Range range = linear_range(&difference);
    bool may_be_equal = range.low <= 0 && range.high >= 0;
    return (range.low < 0) * IF_LESS | may_be_equal * IF_EQUAL | (range.high > 0) * IF_GREATER;
}

static bool multiply(const Linear *a, const Linear *b, Linear *result) {
    *result = number_form(0);
    if (a->count && b->count)
        return false;
    return b->count ? add_linear(result, b, a->constant) : add_linear(result, a, b->constant);
}

static bool divide_forms(Linearizer *linearizer, ExpressionKind kind, const Linear *a, const Linear *b,
                         Linear *result) {
    if (a->may_wrap || b->count || b->constant < 0)
        return false;

    /* A shift rounds down, and a division towards zero. */
    int64_t divisor = kind == EXPRESSION_SHIFT_RIGHT ? (int64_t)1 << MIN(b->constant, 62) : b->constant;
    bool rounds_down = kind == EXPRESSION_SHIFT_RIGHT || linear_range(a).low >= 0;
    Parts parts;
    if (!divisor || divisor >= largest_factor || !rounds_down || !divide(linearizer, a, divisor, &parts))
        return false;

    *result = kind == EXPRESSION_REMAINDER ? parts.remainder : parts.quotient;
    return true;
}

/* False if the result is no sum. */
static bool apply_binary(Linearizer *linearizer, const Expression *expression, const Linear *a, const Linear *b,
                         Linear *result) {
    bool has_numbers = !a->count && !b->count && !a->may_wrap && !b->may_wrap;
    *result = number_form(0);
    if (has_numbers && fold_numbers(expression, a->constant, b->constant, &result->constant))
        return true;

    *result = *a;
    switch (expression->kind) {
    case EXPRESSION_ADD:
        return add_linear(result, b, 1);
    case EXPRESSION_SUBTRACT:
        return add_linear(result, b, -1);
    case EXPRESSION_MULTIPLY:
        return multiply(a, b, result);
    case EXPRESSION_SHIFT_LEFT:
        *result = number_form(0);
        return !b->count && b->constant < 62 && add_linear(result, a, (int64_t)1 << b->constant);
    case EXPRESSION_DIVIDE:
    case EXPRESSION_REMAINDER:
    case EXPRESSION_SHIFT_RIGHT:
        return divide_forms(linearizer, expression->kind, a, b, result);
    case EXPRESSION_AND:
        /* That is how compilers widen an unsigned number that is in a wide register already. */
        if (!b->count && b->constant == UINT32_MAX && extend_form(linearizer, a, 32, false, result))
            return true;
        return and_forms(linearizer, a, b, result);
    case EXPRESSION_OR:
    case EXPRESSION_XOR:
        if (!a->count)
            return merge_bits(linearizer, expression->kind, b, a, result);
        return merge_bits(linearizer, expression->kind, a, b, result);
    case EXPRESSION_MINIMUM:
    case EXPRESSION_MAXIMUM: {
        unsigned outcomes = possible_outcomes(a, b) & ~IF_EQUAL;
        if (outcomes == (expression->kind == EXPRESSION_MINIMUM ? IF_GREATER : IF_LESS))
            *result = *b;
        return outcomes != (IF_LESS | IF_GREATER);
    }
    case EXPRESSION_COMPARE: {
        unsigned outcomes = possible_outcomes(a, b);
        *result = number_form((outcomes & expression->number) != 0);
        return !result->constant || !(outcomes & ~expression->number);
    }
    default:
        return false;
    }
}

/* Leaves */

static Linear thread_form(Linearizer *linearizer, unsigned axis) {
    const uint32_t *block = linearizer->block;
    Parts parts = {form_of_atom(linearizer->lane)};
    Linear warp = form_of_atom(linearizer->warp);
    add_linear(&parts.quotient, &warp, WARP_LANES);

    /* The last axis that is longer than 1 needs no remainder. */
    for (unsigned each = 0; each <= axis; each++) {
        Linear number = parts.quotient;
        bool is_last = each == 2 || (block[2] == 1 && (each == 1 || block[1] == 1));
        if (is_last)
            return each == axis ? number : number_form(0);
        divide(linearizer, &number, block[each], &parts);
    }
    return parts.remainder;
}

static Linear parameter_form(Linearizer *linearizer, const Expression *expression) {
    ParameterValue value = linearizer->parameters ? linearizer->parameters[expression->id] : (ParameterValue){0};
    if (!value.is_known)
        return opaque_form(linearizer, expression, any_number);
    if (!value.allocation)
        return number_form(extended_number(value.number, expression->bits, expression->is_signed));

    Linear form =
        form_of_atom(new_atom(linearizer, (Atom){combine_keys(KEY_ALLOCATION, value.allocation), any_number}));
    form.constant = value.number;
    return form;
}

static Linear grid_form(Linearizer *linearizer, const Expression *expression) {
    const uint32_t *grid = linearizer->grid;
    if (expression->kind == EXPRESSION_GRID && grid)
        return number_form(grid[expression->number]);
    if (expression->kind == EXPRESSION_GRID)
        return opaque_form(linearizer, expression, (Range){1, NO_UPPER_BOUND});

    Range range = {0, grid ? (int64_t)grid[expression->number] - 1 : NO_UPPER_BOUND};
    uint64_t key = combine_keys(EXPRESSION_BLOCK, expression->number);
    return form_of_atom(new_atom(linearizer, (Atom){key, range, .is_exact = true}));
}

static bool find_binding(const Linearizer *linearizer, const Expression *variable, unsigned loop, Linear *result) {
    LIST_EACH (binding, linearizer->bindings)
        if (binding->variable == variable && binding->loop == loop) {
            *result = number_form(binding->number);
            return true;
        }
    return false;
}

static Linear induction_form(Linearizer *linearizer, const Expression *expression) {
    Linear counter, result;
    if (!find_binding(linearizer, NULL, expression->loop, &counter))
        counter = form_of_atom(new_atom(linearizer, counter_of(expression->loop)));

    const Linear *step = linear_form(linearizer, expression->operands[1]);
    if (!multiply(step, &counter, &result)) {
        Atom distance = {EXPRESSION_INDUCTION, any_number};
        depend_on(&distance, step);
        depend_on(&distance, &counter);
        if (linear_range(step).low >= 0)
            distance.range.low = 0;
        result = form_of_atom(new_atom(linearizer, distance));
    }

    if (!add_linear(&result, linear_form(linearizer, expression->operands[0]), 1))
        return unknown_form(linearizer, expression, true);
    return result;
}

static Linear joined_form(Linearizer *linearizer, const Expression *join) {
    Linear result = *linear_form(linearizer, join->operands[0]);
    for (size_t i = 1; i < COUNT(join->operands) && join->operands[i]; i++) {
        const Linear *other = linear_form(linearizer, join->operands[i]);
        if (!is_same_form(other, &result))
            return unknown_form(linearizer, join, join->varies);
        result.may_wrap |= other->may_wrap;
    }
    return result;
}

static Linear make_form(Linearizer *linearizer, const Expression *expression) {
    const Expression *const *operands = expression->operands;
    Range narrow_range = expression->bits < 32 ? range_of_type(expression->bits, expression->is_signed) : any_number;
    Linear result;

    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return number_form(expression->number);
    case EXPRESSION_PARAMETER:
        return parameter_form(linearizer, expression);
    case EXPRESSION_VARIABLE:
        return opaque_form(linearizer, expression, any_number);
    case EXPRESSION_THREAD:
        return thread_form(linearizer, expression->number);
    case EXPRESSION_BLOCK:
    case EXPRESSION_GRID:
        return grid_form(linearizer, expression);
    case EXPRESSION_LANE:
        return form_of_atom(linearizer->lane);
    case EXPRESSION_RECURRENCE:
    case EXPRESSION_UNKNOWN:
        if (find_binding(linearizer, expression, expression->loop, &result))
            return result;
        return unknown_form(linearizer, expression, expression->varies);
    case EXPRESSION_JOIN:
        return joined_form(linearizer, expression);
    case EXPRESSION_LOAD:
        return opaque_form(linearizer, expression, narrow_range);
    case EXPRESSION_INDUCTION:
        return induction_form(linearizer, expression);
    case EXPRESSION_EXTEND:
        if (extend_form(linearizer, linear_form(linearizer, operands[0]), expression->bits, expression->is_signed,
                        &result))
            return result;
        return opaque_form(linearizer, expression, range_of_type(expression->bits, expression->is_signed));
    case EXPRESSION_SELECT: {
        const Linear *condition = linear_form(linearizer, operands[2]);
        if (!condition->count)
            return *linear_form(linearizer, operands[!condition->constant]);
        return opaque_form(linearizer, expression, any_number);
    }
    default:
        if (apply_binary(linearizer, expression, linear_form(linearizer, operands[0]),
                         linear_form(linearizer, operands[1]), &result))
            return result;
        return opaque_form(linearizer, expression, expression->kind == EXPRESSION_COMPARE ? (Range){0, 1} : any_number);
    }
}

const Linear *linear_form(Linearizer *linearizer, const Expression *expression) {
    KnownForm *known = &linearizer->known[expression->id];
    if (known->generation == linearizer->generation)
        return known->form;

    linearizer->depth++;
    Linear form =
        linearizer->depth < MAX_DEPTH ? make_form(linearizer, expression) : unknown_form(linearizer, expression, true);
    linearizer->depth--;

    *known = (KnownForm){linearizer->generation, arena_copy(linearizer->arena, &form, sizeof form)};
    return known->form;
}

void forget_linear_forms(Linearizer *linearizer) {
    linearizer->generation++;
}

void start_linearizer(Linearizer *linearizer, unsigned expression_count) {
    const uint32_t *block = linearizer->block;
    int64_t threads = (int64_t)block[0] * block[1] * block[2];
    linearizer->lane = new_atom(linearizer, (Atom){EXPRESSION_LANE, {0, MIN(threads, WARP_LANES) - 1}, true, true});
    linearizer->warp = new_atom(linearizer, (Atom){KEY_WARP, {0, (threads - 1) / WARP_LANES}, .is_exact = true});
    linearizer->known = NEW_ARRAY(linearizer->arena, KnownForm, expression_count);
    linearizer->generation = 1;
}
