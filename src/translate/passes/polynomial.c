#include "translate/passes/polynomial.h"

#include <string.h>

#include "base/scramble.h"
#include "translate/passes/warp_model.h"

enum { MAX_DEPTH = 200, MAX_STEPS_IN_UPDATE = 16, MAX_BOUND_DEPTH = 7 };
enum { DATA_TRAITS = VARIES_BY_LANE | IS_UNKNOWN | IS_DATA };
/* Keeps the keys of different kinds of symbol apart. */
enum { KEY_REGISTER = 1, KEY_COUNTER, KEY_CHOICE, KEY_SHARED, KEY_VARIABLE };

struct Polynomials {
    const Translation *t;
    const bool *was_reached;
    unsigned *traits;   /* by register */
    Polynomial *values; /* by register */
    bool *has_value;
    Polynomial **results; /* by instruction, where a register has other writers too */
    unsigned depth;
};

/* Algebra */

static uint64_t combine_keys(uint64_t first, uint64_t second) {
    return scramble(scramble(first) + second);
}

static uint64_t text_key(const char *text) {
    uint64_t key = 0;
    for (; *text; text++)
        key = combine_keys(key, *text);
    return key;
}

static uint64_t factors_key(const Term *term) {
    uint64_t key = 0;
    for (unsigned i = 0; i < term->count; i++)
        key += term->factors[i]->key;
    return key;
}

uint64_t polynomial_key(Polynomial polynomial) {
    uint64_t key = 0;
    LIST_EACH (term, polynomial)
        key += combine_keys(factors_key(term), term->coefficient);
    return key;
}

unsigned term_traits(const Term *term) {
    unsigned traits = 0;
    for (unsigned i = 0; i < term->count; i++)
        traits |= term->factors[i]->traits;
    return traits;
}

void polynomial_add_term(Arena *arena, Polynomial *sum, Term term, uint64_t scale) {
    term.coefficient *= scale;
    LIST_EACH (like, *sum)
        if (factors_key(like) == factors_key(&term)) {
            like->coefficient += term.coefficient;
            if (!like->coefficient)
                *like = sum->items[--sum->count];
            return;
        }

    if (term.coefficient)
        LIST_PUSH(arena, *sum, term);
}

static Polynomial constant(Polynomials *all, uint64_t value) {
    Polynomial result = {0};
    polynomial_add_term(all->t->arena, &result, (Term){1}, value);
    return result;
}

static Polynomial symbol(Polynomials *all, uint64_t key, unsigned traits, unsigned block) {
    Symbol *made = NEW(all->t->arena, Symbol);
    *made = (Symbol){key, traits, block};

    Polynomial result = {0};
    polynomial_add_term(all->t->arena, &result, (Term){1, 1, {made}}, 1);
    return result;
}

/* a + scale * b */
static Polynomial add(Polynomials *all, Polynomial a, Polynomial b, uint64_t scale) {
    Polynomial sum = {0};
    LIST_EACH (term, a)
        polynomial_add_term(all->t->arena, &sum, *term, 1);
    LIST_EACH (term, b)
        polynomial_add_term(all->t->arena, &sum, *term, scale);
    return sum;
}

/* Adds a * b to `sum`. False if a term would have too many factors. */
static bool add_product(Polynomials *all, Polynomial *sum, Polynomial a, Polynomial b) {
    *sum = add(all, *sum, (Polynomial){0}, 0);
    LIST_EACH (left, a)
        LIST_EACH (right, b) {
            if (left->count + right->count > MAX_FACTORS)
                return false;

            Term product = *left;
            for (unsigned i = 0; i < right->count; i++)
                product.factors[product.count++] = right->factors[i];
            polynomial_add_term(all->t->arena, sum, product, right->coefficient);
        }
    return true;
}

/* How many of its lowest bits are known to be 0. */
static unsigned zero_bits(Polynomial polynomial) {
    uint64_t bits = 1ULL << 62;
    LIST_EACH (term, polynomial)
        bits |= term->coefficient;
    return __builtin_ctzll(bits);
}

unsigned polynomial_last_block(Polynomial polynomial) {
    unsigned block = 0;
    LIST_EACH (term, polynomial)
        for (unsigned i = 0; i < term->count; i++)
            block = MAX(block, term->factors[i]->block);
    return block;
}

/* Traits */

static unsigned operand_traits(const Polynomials *all, const PtxOperand *operand) {
    if (operand->kind == PTX_REGISTER)
        return all->traits[operand->index];
    if (operand->kind == PTX_SPECIAL) {
        bool warps_lie_in_rows = all->t->target->block[0] % WARP_LANES == 0;
        if (warps_lie_in_rows && (equal(operand->name, "%tid.y") || equal(operand->name, "%tid.z")))
            return IS_INDEX;
        if (starts_with(operand->name, "%tid.") || starts_with(operand->name, "%lane"))
            return VARIES_BY_LANE;
        return starts_with(operand->name, "%ntid.") ? 0 : IS_UNKNOWN;
    }

    unsigned traits = 0;
    for (unsigned i = 0; (ptx_is_compound(operand) || operand->kind == PTX_ADDRESS) && i < operand->count; i++)
        traits |= operand_traits(all, &operand->items[i]);
    return traits;
}

static bool update_traits(void *polynomials, unsigned index, unsigned reg) {
    Polynomials *all = polynomials;
    const Translation *t = all->t;
    const PtxInstruction *instruction = &t->code.items[index];
    unsigned traits = warp_model_computes(instruction) ? 0 : IS_UNKNOWN;
    for (unsigned i = 1; i < instruction->count; i++)
        traits |= operand_traits(all, &instruction->operands[i]);

    bool is_own_load =
        ptx_address(instruction) && (traits & VARIES_BY_LANE || accessed_spaces(t, instruction) & IN_LOCAL);
    if (is_own_load || is_atomic_access(instruction) || collective_kind(instruction))
        traits |= DATA_TRAITS;
    if (t->registers.items[reg].writers.count > 1 && !all->was_reached[t->effects[index].block])
        traits |= IS_UNKNOWN;

    unsigned before = all->traits[reg];
    all->traits[reg] |= traits & ~IS_INDEX;
    return all->traits[reg] != before;
}

Polynomials *polynomials_new(const Translation *t, const bool *was_reached) {
    Polynomials *all = NEW(t->arena, Polynomials);
    all->t = t;
    all->was_reached = was_reached;
    all->traits = NEW_ARRAY(t->arena, unsigned, t->registers.count);
    all->values = NEW_ARRAY(t->arena, Polynomial, t->registers.count);
    all->has_value = NEW_ARRAY(t->arena, bool, t->registers.count);
    all->results = NEW_ARRAY(t->arena, Polynomial *, t->code.count);
    ptx_propagate(t->arena, &t->flow, update_traits, all);
    return all;
}

/* Instructions */

static Polynomial written_value(Polynomials *all, unsigned index, unsigned reg);

/* Whether the reader can see only the first of several writes, as when a loop's variable is read before its loop. */
static bool sees_first_write(const Translation *t, const PtxInstruction *reader, PtxIndices writers) {
    unsigned index = reader - t->code.items, block = t->effects[index].block;
    if (writers.count < 2 || block_holding(t, reader)->loop_end || t->effects[writers.items[1]].block <= block)
        return false;

    unsigned first = writers.items[0];
    return t->effects[first].block < block || (t->effects[first].block == block && first < index);
}

static Polynomial first_value(Polynomials *all, unsigned reg) {
    unsigned writer = all->t->registers.items[reg].writers.items[0];
    if (!all->results[writer]) {
        all->depth++;
        Polynomial value = written_value(all, writer, reg);
        all->depth--;
        all->results[writer] = NEW(all->t->arena, Polynomial);
        *all->results[writer] = value;
    }
    return *all->results[writer];
}

static Polynomial source(Polynomials *all, const PtxInstruction *instruction, unsigned index) {
    const PtxOperand *operand = ptx_operand(instruction, index);
    bool may_recurse = operand->kind == PTX_REGISTER && all->depth < MAX_DEPTH;
    if (may_recurse && sees_first_write(all->t, instruction, all->t->registers.items[operand->index].writers))
        return first_value(all, operand->index);

    bool is_wide_addend = index == 3 && ptx_has(instruction, "wide");
    if (operand->kind == PTX_INTEGER && ptx_types[instruction->opcode->types[0]].bits == 32 && !is_wide_addend)
        return constant(all, (int32_t)operand->value);
    return polynomial_of(all, operand);
}

static bool copies_integer(const PtxInstruction *instruction) {
    const PtxType *types = instruction->opcode->types;
    if (ptx_is(instruction, "cvt"))
        return !ptx_is_real(types[1]) && ptx_types[types[1]].bits >= 32;
    if (ptx_is(instruction, "and"))
        return ptx_operand(instruction, 2)->kind == PTX_INTEGER && instruction->operands[2].value == UINT32_MAX;
    return ptx_is(instruction, "cvta") || (ptx_is(instruction, "mov") && !ptx_is_compound(ptx_operand(instruction, 1)));
}

/* No smaller than the operand as an unsigned number; UINT32_MAX or more if nothing is known. */
static uint64_t upper_bound(const Translation *t, const PtxOperand *operand, unsigned depth) {
    if (operand->kind == PTX_INTEGER)
        return MIN(operand->value, UINT32_MAX);
    if (operand->kind == PTX_SPECIAL && starts_with(operand->name, "%tid."))
        return t->threads - 1;
    if (operand->kind != PTX_REGISTER || !depth || t->registers.items[operand->index].writers.count != 1)
        return UINT32_MAX;

    const PtxInstruction *writer = &t->code.items[t->registers.items[operand->index].writers.items[0]];
    uint64_t a = upper_bound(t, ptx_operand(writer, 1), depth - 1),
             b = upper_bound(t, ptx_operand(writer, 2), depth - 1);
    if (ptx_is(writer, "and"))
        return MIN(a, b);
    if (ptx_is(writer, "or") || ptx_is(writer, "add"))
        return MIN(a + b, UINT32_MAX);
    if (ptx_is(writer, "shl") && b < 32)
        return MIN(a << b, UINT32_MAX);
    return copies_integer(writer) || ptx_is(writer, "shr") ? a : UINT32_MAX;
}

/* Whether an `or` only fills the low bits that one of its operands leaves 0. */
static bool or_adds(Polynomials *all, const PtxInstruction *instruction) {
    for (unsigned side = 1; side <= 2; side++) {
        uint64_t bound = upper_bound(all->t, ptx_operand(instruction, side), MAX_BOUND_DEPTH);
        if (bound < UINT32_MAX && !(bound >> zero_bits(source(all, instruction, 3 - side))))
            return true;
    }
    return false;
}

/* Compilers write some products and exact quotients as shifts. */
static bool expand_shift(Polynomials *all, const PtxInstruction *instruction, Polynomial *result) {
    if (ptx_operand(instruction, 2)->kind != PTX_INTEGER)
        return false;

    Polynomial a = source(all, instruction, 1);
    uint64_t number = instruction->operands[2].value;
    if (ptx_is(instruction, "shl") && number < 64) {
        *result = add(all, (Polynomial){0}, a, 1ULL << number);
    } else if (ptx_is(instruction, "shr") && number <= zero_bits(a)) {
        *result = add(all, a, (Polynomial){0}, 0);
        LIST_EACH (term, *result)
            term->coefficient = (int64_t)term->coefficient >> number;
    } else {
        return false;
    }
    return true;
}

/* False if the result is no polynomial of the sources. */
static bool expand(Polynomials *all, const PtxInstruction *instruction, Polynomial *result) {
    PtxType type = instruction->opcode->types[0];
    if (ptx_is_real(type) || ptx_types[type].bits < 32 || ptx_has(instruction, "hi"))
        return false;

    if (copies_integer(instruction)) {
        *result = source(all, instruction, 1);
    } else if (ptx_is(instruction, "add") || ptx_is(instruction, "sub")) {
        *result =
            add(all, source(all, instruction, 1), source(all, instruction, 2), ptx_is(instruction, "add") ? 1 : -1);
    } else if (ptx_is(instruction, "or") && or_adds(all, instruction)) {
        *result = add(all, source(all, instruction, 1), source(all, instruction, 2), 1);
    } else if (ptx_is(instruction, "neg") || ptx_is(instruction, "not")) {
        *result = add(all, constant(all, ptx_is(instruction, "not") ? -1 : 0), source(all, instruction, 1), -1);
    } else if (starts_with(instruction->opcode->text, "mul") || starts_with(instruction->opcode->text, "mad")) {
        *result = instruction->count > 3 ? source(all, instruction, 3) : (Polynomial){0};
        return add_product(all, result, source(all, instruction, 1), source(all, instruction, 2));
    } else {
        return expand_shift(all, instruction, result);
    }
    return true;
}

/* The lowest bits that `and` and `or` leave 0. They become a coefficient, so that a later `or` is seen to be a sum. */
static unsigned result_zero_bits(Polynomials *all, const PtxInstruction *instruction) {
    if (!ptx_is(instruction, "and") && !ptx_is(instruction, "or"))
        return 0;

    unsigned a = zero_bits(source(all, instruction, 1)), b = zero_bits(source(all, instruction, 2));
    return ptx_is(instruction, "and") ? MAX(a, b) : MIN(a, b);
}

/* A size or a pointer that all lanes load from one place in global memory is taken to stay the same. */
static Polynomial result_symbol(Polynomials *all, unsigned index, unsigned reg) {
    const Translation *t = all->t;
    const PtxInstruction *instruction = &t->code.items[index];
    uint64_t key = text_key(instruction->opcode->text);
    unsigned block = 0;
    for (unsigned i = 1; i < instruction->count; i++) {
        Polynomial operand = polynomial_of(all, &instruction->operands[i]);
        key = combine_keys(key, polynomial_key(operand));
        block = MAX(block, polynomial_last_block(operand));
    }

    bool loads_shared = ptx_address(instruction) && accessed_spaces(t, instruction) == IN_SHARED;
    if (loads_shared || all->traits[reg] & IS_DATA)
        block = t->effects[index].block;
    if (loads_shared || instruction->operands[0].kind != PTX_REGISTER)
        key = combine_keys(KEY_REGISTER, reg);
    Polynomial value = symbol(all, key, all->traits[reg], block);
    value.items[0].coefficient <<= result_zero_bits(all, instruction);
    return value;
}

static Polynomial written_value(Polynomials *all, unsigned index, unsigned reg) {
    const PtxInstruction *instruction = &all->t->code.items[index];
    Polynomial value;
    if (instruction->operands[0].kind == PTX_REGISTER && expand(all, instruction, &value) && value.count <= MAX_TERMS)
        return value;
    return result_symbol(all, index, reg);
}

/* Registers with several writers */

/* Whether the instruction writes what `reg` held plus a step, by way of copies and sums. */
static bool find_step(Polynomials *all, unsigned index, unsigned reg, int steps_left, Polynomial *step) {
    const PtxInstruction *instruction = &all->t->code.items[index];
    bool is_sum = ptx_is(instruction, "add"), is_difference = ptx_is(instruction, "sub");
    if (steps_left <= 0 || !(is_sum || is_difference || copies_integer(instruction)))
        return false;

    for (unsigned side = 1; side <= 1U + is_sum; side++) {
        const PtxOperand *operand = ptx_operand(instruction, side);
        if (operand->kind != PTX_REGISTER)
            continue;

        /* Second operands get few steps, or the search would be exponential. */
        PtxIndices writers = all->t->registers.items[operand->index].writers;
        int steps = side == 1 ? steps_left - 1 : steps_left / 4;
        if (operand->index == reg || (writers.count == 1 && find_step(all, writers.items[0], reg, steps, step))) {
            if (is_sum || is_difference)
                *step = add(all, *step, source(all, instruction, 3 - side), is_sum ? 1 : -1);
            return true;
        }
    }
    return false;
}

/* Adds to `value` an unknown multiple of each term by which a second start differs from the first, as after a loop that
 * may have been skipped. False if the lanes would not all move alike. */
static bool add_choice(Polynomials *all, Polynomial *value, Polynomial difference, unsigned writer) {
    Polynomial choice =
        symbol(all, combine_keys(KEY_CHOICE, writer), IS_UNKNOWN | IS_CHOICE, all->t->effects[writer].block);
    LIST_EACH (term, difference)
        if (term_traits(term) & VARIES_BY_LANE)
            return false;
    return add_product(all, value, difference, choice);
}

/* A loop's variable is its start plus its step times a count of iterations. */
static bool merge_writers(Polynomials *all, unsigned reg, Polynomial *value) {
    const Translation *t = all->t;
    Polynomial start = {0};
    bool has_start = false;

    LIST_EACH (writer, t->registers.items[reg].writers) {
        const BasicBlock *block = block_holding(t, &t->code.items[*writer]);
        Polynomial step = {0};
        bool fits = true;
        if (block->loop_end && find_step(all, *writer, reg, MAX_STEPS_IN_UPDATE, &step)) {
            uint64_t key = combine_keys(KEY_COUNTER, block->loop_first);
            fits = add_product(all, value, step, symbol(all, key, IS_INDEX, block->loop_first));
        } else if (has_start) {
            Polynomial other = written_value(all, *writer, reg);
            bool is_carried = block->loop_end && polynomial_last_block(other) >= t->effects[*writer].block;
            bool is_left_to_model = !(all->traits[reg] & IS_UNKNOWN);
            fits = !is_carried && !is_left_to_model && add_choice(all, value, add(all, other, start, -1), *writer);
        } else {
            start = written_value(all, *writer, reg);
            has_start = true;
        }
        if (!fits)
            return false;
    }

    *value = add(all, *value, start, 1);
    return has_start && value->count <= MAX_TERMS;
}

static Polynomial register_value(Polynomials *all, unsigned reg) {
    if (all->has_value[reg])
        return all->values[reg];

    /* The register stands for itself in cycles, and wherever nothing better is found. */
    PtxIndices writers = all->t->registers.items[reg].writers;
    unsigned block = writers.count ? all->t->effects[writers.items[writers.count - 1]].block : 0;
    all->values[reg] = symbol(all, combine_keys(KEY_REGISTER, reg), all->traits[reg], block);
    all->has_value[reg] = true;
    if (all->depth >= MAX_DEPTH)
        return all->values[reg];

    Polynomial merged = {0};
    all->depth++;
    if (writers.count == 1)
        all->values[reg] = written_value(all, writers.items[0], reg);
    else if (merge_writers(all, reg, &merged))
        all->values[reg] = merged;
    all->depth--;
    return all->values[reg];
}

/* Operands */

static Polynomial special_value(Polynomials *all, const PtxOperand *operand) {
    const char *name = operand->name;
    unsigned extent = all->t->target->block[(unsigned)(name[strlen(name) - 1] - 'x') % 3];
    if (starts_with(name, "%ntid."))
        return constant(all, extent);
    if (starts_with(name, "%tid.") && extent == 1)
        return constant(all, 0);

    unsigned traits = operand_traits(all, operand);
    if (starts_with(name, "%ctaid."))
        traits |= IS_INDEX;
    if (equal(name, "%tid.x"))
        traits |= IS_THREAD_X;
    return symbol(all, text_key(name), traits, 0);
}

/* All `extern __shared__` arrays are one. */
static uint64_t variable_key(const Translation *t, const PtxVariable *variable) {
    if (variable->space == PTX_SHARED)
        return combine_keys(KEY_SHARED, shared_offset(t, variable));
    return combine_keys(KEY_VARIABLE, text_key(variable->name));
}

Polynomial polynomial_of(Polynomials *all, const PtxOperand *operand) {
    if (operand->kind == PTX_REGISTER)
        return register_value(all, operand->index);
    if (operand->kind == PTX_SPECIAL)
        return special_value(all, operand);

    Polynomial value = constant(all, operand->value);
    if (operand->kind == PTX_VARIABLE)
        return add(all, value, symbol(all, variable_key(all->t, operand->variable), 0, 0), 1);
    for (unsigned i = 0; (ptx_is_compound(operand) || operand->kind == PTX_ADDRESS) && i < operand->count; i++)
        value = add(all, value, polynomial_of(all, &operand->items[i]), 1 + ((uint64_t)i << 32));
    return value;
}
