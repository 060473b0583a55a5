/* PTX is not in SSA form, so each read looks for the write that reaches it: back through its block, and then up the
 * dominators until one has the write or joins ways that write differently. */
#include "translate/lockstep/expression.h"

#include <string.h>

/* Past these a value counts as unknown, which keeps the stack small and the time in line with the code's size. */
enum { MAX_DEPTH = 150, MAX_DOMINATORS = 512, MAX_STEP_DEPTH = 6 };

/* A register's value at the start of a block that joins several ways. */
typedef struct Join {
    unsigned block;
    Expression *value;
    struct Join *next;
} Join;

typedef struct {
    unsigned reg;
    Expression *value;
} LoopVariable;

typedef struct ExpressionReader {
    const Translation *t;
    bool has_simple_loops;
    unsigned depth;
    unsigned *tree_start, *tree_size; /* by block: the blocks that it dominates, numbered in preorder */
    const Expression **results;       /* by instruction, where it writes one register */
    Join **joins;                     /* by register */
    LIST(LoopVariable) loop_variables;
} ExpressionReader;

/* Making expressions */

static Expression *add_expression(ExpressionPool *pool, Expression draft) {
    for (size_t i = 0; i < COUNT(draft.operands) && draft.operands[i]; i++) {
        draft.loop = MAX(draft.loop, draft.operands[i]->loop);
        draft.depth = MAX(draft.depth, draft.operands[i]->depth + 1);
    }
    if (draft.depth > MAX_DEPTH)
        draft = (Expression){EXPRESSION_UNKNOWN, .varies = true, .loop = draft.loop};

    draft.id = pool->count++;
    return arena_copy(pool->arena, &draft, sizeof draft);
}

static const Expression *constant(ExpressionPool *pool, int64_t number) {
    return add_expression(pool, (Expression){EXPRESSION_CONSTANT, .number = number});
}

static Expression *unknown(ExpressionPool *pool, bool varies, unsigned loop) {
    varies |= !pool->reader->has_simple_loops;
    return add_expression(pool, (Expression){EXPRESSION_UNKNOWN, .varies = varies, .loop = loop});
}

static const Expression *combine(ExpressionPool *pool, ExpressionKind kind, const Expression *a, const Expression *b) {
    if (kind == EXPRESSION_ADD && a->kind == EXPRESSION_CONSTANT && b->kind == EXPRESSION_CONSTANT)
        return constant(pool, (int64_t)((uint64_t)a->number + (uint64_t)b->number));
    return add_expression(pool, (Expression){kind, .operands = {a, b}});
}

static const Expression *plus(ExpressionPool *pool, const Expression *value, uint64_t number) {
    return number ? combine(pool, EXPRESSION_ADD, value, constant(pool, (int64_t)number)) : value;
}

static const Expression *extend(ExpressionPool *pool, const Expression *value, unsigned bits, bool is_signed) {
    return add_expression(pool,
                          (Expression){EXPRESSION_EXTEND, .bits = bits, .is_signed = is_signed, .operands = {value}});
}

/* Blocks */

static bool dominates(const ExpressionReader *reader, unsigned dominator, unsigned block) {
    return reader->tree_start[block] - reader->tree_start[dominator] < reader->tree_size[dominator];
}

static unsigned dominator_of(const Translation *t, unsigned block) {
    return t->flow.blocks.items[block].dominator;
}

static unsigned loop_of(const Translation *t, unsigned block) {
    return t->blocks.items[block].loop_end ? t->blocks.items[block].loop_first : 0;
}

static bool loop_holds(const Translation *t, unsigned loop, unsigned block) {
    return !loop || (block >= loop && block < t->blocks.items[loop].loop_end);
}

static void number_dominator_tree(ExpressionReader *reader) {
    const Translation *t = reader->t;
    reader->tree_start = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    reader->tree_size = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    for (size_t b = t->blocks.count; b-- > 1;)
        reader->tree_size[dominator_of(t, b)] += ++reader->tree_size[b];
    reader->tree_size[0]++;

    unsigned *taken = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    for (size_t b = 1; b < t->blocks.count; b++) {
        unsigned parent = dominator_of(t, b);
        reader->tree_start[b] = reader->tree_start[parent] + 1 + taken[parent];
        taken[parent] += reader->tree_size[b];
    }
}

ExpressionPool *start_expressions(Arena *arena, const Translation *t) {
    ExpressionReader *reader = NEW(t->arena, ExpressionReader);
    reader->t = t;
    reader->results = NEW_ARRAY(t->arena, const Expression *, t->code.count);
    reader->joins = NEW_ARRAY(t->arena, Join *, t->registers.count);
    number_dominator_tree(reader);

    reader->has_simple_loops = true;
    for (unsigned b = 0; b < t->blocks.count; b++)
        LIST_EACH (next, t->blocks.items[b].successors)
            if (*next <= b && !dominates(reader, *next, b))
                reader->has_simple_loops = false;

    ExpressionPool *pool = NEW(arena, ExpressionPool);
    *pool = (ExpressionPool){arena, .reader = reader};
    return pool;
}

bool has_simple_loops(const ExpressionPool *pool) {
    return pool->reader->has_simple_loops;
}

/* Registers */

/* How many of the register's writers come before the instruction `end` of the block. */
static size_t writers_before(const Translation *t, PtxIndices writers, unsigned block, unsigned end) {
    size_t low = 0, high = writers.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        unsigned writer = writers.items[middle], writer_block = t->effects[writer].block;
        if (writer_block < block || (writer_block == block && writer < end))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const Expression *register_value(ExpressionPool *pool, unsigned reg, unsigned block, unsigned end);

/* Compilers often compute one value on each of several ways. */
static void list_alternatives(ExpressionPool *pool, unsigned reg, unsigned block, Expression *value) {
    ExpressionReader *reader = pool->reader;
    const Translation *t = reader->t;
    PtxIndices from = t->blocks.items[block].predecessors;
    if (from.count > COUNT(value->operands) || reader->depth >= MAX_DEPTH)
        return;

    Expression join = *value;
    join.kind = EXPRESSION_JOIN;
    for (size_t i = 0; i < from.count; i++) {
        reader->depth++;
        join.operands[i] = register_value(pool, reg, from.items[i], t->blocks.items[from.items[i]].end);
        reader->depth--;

        join.depth = MAX(join.depth, join.operands[i]->depth + 1);
        if (join.depth > MAX_DEPTH || !loop_holds(t, join.operands[i]->loop, block))
            return;
    }
    *value = join;
}

static const Expression *joined_value(ExpressionPool *pool, unsigned reg, unsigned block) {
    ExpressionReader *reader = pool->reader;
    const Translation *t = reader->t;
    for (const Join *join = reader->joins[reg]; join; join = join->next)
        if (join->block == block)
            return join->value;

    Join *join = NEW(t->arena, Join);
    *join = (Join){block, unknown(pool, t->registers.items[reg].varies, loop_of(t, block)), reader->joins[reg]};
    reader->joins[reg] = join;
    if (!reader->has_simple_loops)
        return join->value;

    if (loop_of(t, block) == block)
        LIST_PUSH(t->arena, reader->loop_variables, (LoopVariable){reg, join->value});
    else
        list_alternatives(pool, reg, block, join->value);
    return join->value;
}

/* NULL if the search gives up. */
static const Expression *reaching_value(ExpressionPool *pool, unsigned reg, unsigned block, unsigned end) {
    const Translation *t = pool->reader->t;
    PtxIndices writers = t->registers.items[reg].writers;
    unsigned first_block = writers.count ? t->effects[writers.items[0]].block : 0;
    if (writers.count == 1 && first_block != block && dominates(pool->reader, first_block, block))
        return expression_written(pool, writers.items[0], reg);

    for (unsigned steps = 0; block && steps < MAX_DOMINATORS; steps++) {
        size_t before = writers_before(t, writers, block, end);
        if (before && t->effects[writers.items[before - 1]].block == block)
            return expression_written(pool, writers.items[before - 1], reg);

        /* The ways from the dominator to here pass only the blocks between the two, and a loop that starts here. */
        unsigned dominator = dominator_of(t, block);
        unsigned last = loop_of(t, block) == block ? t->blocks.items[block].loop_end : block;
        bool is_written_on_the_way = writers_before(t, writers, last, 0) > writers_before(t, writers, dominator + 1, 0);
        if (t->blocks.items[block].predecessors.count > 1 && (is_written_on_the_way || !has_simple_loops(pool)))
            return joined_value(pool, reg, block);

        block = dominator;
        end = t->blocks.items[block].end;
    }
    return NULL;
}

static const Expression *register_value(ExpressionPool *pool, unsigned reg, unsigned block, unsigned end) {
    const Translation *t = pool->reader->t;
    const Expression *value = reaching_value(pool, reg, block, end);
    if (!value)
        return unknown(pool, true, loop_of(t, block));
    if (loop_holds(t, value->loop, block))
        return value;

    /* Lanes may have left the value's loop in different iterations. */
    unsigned loop = value->loop;
    while (!loop_holds(t, loop, block))
        loop = loop_of(t, dominator_of(t, loop));

    Expression *last_value = unknown(pool, t->registers.items[reg].varies, loop);
    last_value->number = value->id + 1;
    return last_value;
}

/* Operands */

static const Expression *special_value(ExpressionPool *pool, const char *name, unsigned loop) {
    static const struct {
        const char *prefix;
        ExpressionKind kind;
    } axes[] = {{"%tid.", EXPRESSION_THREAD}, {"%ctaid.", EXPRESSION_BLOCK}, {"%nctaid.", EXPRESSION_GRID}};
    unsigned axis = (unsigned)(name[strlen(name) - 1] - 'x') % 3;

    for (size_t i = 0; i < COUNT(axes); i++)
        if (starts_with(name, axes[i].prefix))
            return add_expression(pool, (Expression){axes[i].kind, .number = axis});
    if (starts_with(name, "%ntid."))
        return constant(pool, pool->reader->t->target->block[axis]);
    if (equal(name, "%laneid"))
        return add_expression(pool, (Expression){EXPRESSION_LANE});
    return unknown(pool, true, loop);
}

/* A parameter's operand has its offset already. All `extern __shared__` arrays are one. */
static const Expression *variable_address(ExpressionPool *pool, const PtxVariable *variable) {
    if (variable->space == PTX_PARAM)
        return constant(pool, 0);

    uint64_t place = variable->space == PTX_SHARED ? shared_offset(pool->reader->t, variable) : variable->index;
    int64_t identity = (int64_t)(place * PTX_SPACE_COUNT + variable->space);
    return add_expression(pool, (Expression){EXPRESSION_VARIABLE, .number = identity});
}

const Expression *expression_of(ExpressionPool *pool, unsigned reader, const PtxOperand *operand) {
    const Translation *t = pool->reader->t;
    unsigned block = t->effects[reader].block;

    switch (operand->kind) {
    case PTX_REGISTER: {
        const Expression *value = register_value(pool, operand->index, block, reader);
        return operand->negated ? combine(pool, EXPRESSION_XOR, value, constant(pool, 1)) : value;
    }
    case PTX_INTEGER:
    case PTX_SINGLE:
    case PTX_DOUBLE:
        return constant(pool, (int64_t)operand->value);
    case PTX_SPECIAL:
        return special_value(pool, operand->name, loop_of(t, block));
    case PTX_VARIABLE:
        return plus(pool, variable_address(pool, operand->variable), operand->value);
    case PTX_ADDRESS:
        return plus(pool, expression_of(pool, reader, &operand->items[0]), operand->value);
    default:
        return unknown(pool, true, loop_of(t, block));
    }
}

/* Instructions */

static const Expression *source(ExpressionPool *pool, unsigned index, unsigned position, unsigned bits) {
    const PtxOperand *operand = ptx_operand(&pool->reader->t->code.items[index], position);
    if (operand->kind != PTX_INTEGER)
        return expression_of(pool, index, operand);
    if (bits == 1)
        return constant(pool, operand->value != 0);
    return constant(pool, (int64_t)(operand->value << (64 - bits)) >> (64 - bits));
}

static const Expression *extended_source(ExpressionPool *pool, unsigned index, unsigned position, PtxType type) {
    unsigned bits = ptx_types[type].bits;
    return extend(pool, source(pool, index, position, bits), bits, ptx_types[type].kind == 's');
}

static const Expression *loaded_value(ExpressionPool *pool, unsigned index, unsigned reg) {
    const Translation *t = pool->reader->t;
    const PtxInstruction *load = &t->code.items[index];
    const PtxTypeInfo *type = &ptx_types[load->opcode->types[0]];
    unsigned spaces = accessed_spaces(t, load);
    if (spaces & IN_LOCAL || type->bits > 64)
        return NULL;

    const PtxOperand *destination = ptx_operand(load, 0);
    const Expression *address = expression_of(pool, index, ptx_address(load));
    for (unsigned i = 0; destination->kind == PTX_VECTOR && i < destination->count; i++)
        if (destination->items[i].kind == PTX_REGISTER && destination->items[i].index == reg)
            address = plus(pool, address, i * type->bits / 8);

    Expression value = {EXPRESSION_LOAD, .bits = type->bits, .is_signed = type->bits >= 32 || type->kind == 's'};
    bool is_parameter = load->opcode->space == PTX_PARAM && address->kind == EXPRESSION_CONSTANT;
    if (is_parameter && address->number >= 0 &&
        (size_t)address->number + type->bits / 8 <= t->kernel->parameter_bytes) {
        value.kind = EXPRESSION_PARAMETER;
        value.number = address->number;
        const Expression *parameter = add_expression(pool, value);
        LIST_PUSH(pool->arena, pool->parameters, parameter);
        return parameter;
    }

    value.operands[0] = address;
    if (load->opcode->space == PTX_PARAM || load->opcode->space == PTX_CONST || ptx_has(load, "nc")) {
        value.number = -(int64_t)load->opcode->space;
    } else {
        value.number = index + 1;
        value.loop = loop_of(t, t->effects[index].block);
    }
    return has_simple_loops(pool) || value.number < 0 ? add_expression(pool, value) : NULL;
}

/* A load into a wider register extends by its own type. */
static const Expression *load_result(ExpressionPool *pool, unsigned index, unsigned reg) {
    const Translation *t = pool->reader->t;
    const PtxTypeInfo *type = &ptx_types[t->code.items[index].opcode->types[0]];
    const Expression *value = loaded_value(pool, index, reg);
    if (value && type->bits < ptx_types[t->registers.items[reg].type].bits)
        return extend(pool, value, type->bits, type->kind == 's');
    return value;
}

static const Expression *comparison(ExpressionPool *pool, unsigned index) {
    static const char *const names[][2] = {
        [IF_LESS] = {"lt", "lo"},    [IF_LESS | IF_EQUAL] = {"le", "ls"},    [IF_EQUAL] = {"eq", "eq"},
        [IF_GREATER] = {"gt", "hi"}, [IF_GREATER | IF_EQUAL] = {"ge", "hs"}, [IF_LESS | IF_GREATER] = {"ne", "ne"}};
    const PtxInstruction *test = &pool->reader->t->code.items[index];
    const PtxTypeInfo *type = &ptx_types[test->opcode->types[0]];

    Expression result = {EXPRESSION_COMPARE, .is_signed = type->kind == 's'};
    for (unsigned outcomes = IF_LESS; outcomes < COUNT(names); outcomes++)
        if (ptx_has(test, names[outcomes][0]) || ptx_has(test, names[outcomes][1]))
            result.number = outcomes;
    if (!result.number || test->count != 3)
        return NULL;

    result.is_signed |= result.number == IF_EQUAL || result.number == (IF_LESS | IF_GREATER);
    for (unsigned side = 0; side < 2; side++)
        result.operands[side] = extend(pool, source(pool, index, side + 1, type->bits), type->bits, result.is_signed);
    return add_expression(pool, result);
}

static const Expression *product(ExpressionPool *pool, unsigned index) {
    const PtxInstruction *instruction = &pool->reader->t->code.items[index];
    PtxType type = instruction->opcode->types[0];
    unsigned bits = ptx_types[type].bits;
    bool has_24_bits = ptx_is(instruction, "mul24") || ptx_is(instruction, "mad24");
    bool is_high = ptx_has(instruction, "hi"), is_wide = ptx_has(instruction, "wide");
    if (is_high && (has_24_bits || bits > 32))
        return NULL;

    const Expression *factors[2];
    for (unsigned side = 0; side < 2; side++) {
        factors[side] = source(pool, index, side + 1, bits);
        if (is_high || is_wide || has_24_bits)
            factors[side] = extend(pool, factors[side], has_24_bits ? 24 : bits, ptx_types[type].kind == 's');
    }

    const Expression *result = combine(pool, EXPRESSION_MULTIPLY, factors[0], factors[1]);
    if (is_high)
        result = combine(pool, EXPRESSION_SHIFT_RIGHT, result, constant(pool, bits));
    if (instruction->count > 3)
        result = combine(pool, EXPRESSION_ADD, result, source(pool, index, 3, is_wide ? 2 * bits : bits));
    return result;
}

static const Expression *bit_field(ExpressionPool *pool, unsigned index) {
    const PtxInstruction *instruction = &pool->reader->t->code.items[index];
    const PtxTypeInfo *type = &ptx_types[instruction->opcode->types[0]];
    const PtxOperand *start = ptx_operand(instruction, 2), *length = ptx_operand(instruction, 3);
    if (start->kind != PTX_INTEGER || length->kind != PTX_INTEGER)
        return NULL;
    if (!length->value || length->value >= 32 || start->value > type->bits - length->value)
        return NULL;

    const Expression *shifted = combine(pool, EXPRESSION_SHIFT_RIGHT, source(pool, index, 1, type->bits),
                                        constant(pool, (int64_t)start->value));
    return extend(pool, shifted, length->value, type->kind == 's');
}

static const Expression *binary_result(ExpressionPool *pool, unsigned index) {
    static const struct {
        const char *name;
        ExpressionKind kind;
        bool extends_operands;
    } operations[] = {
        {"add", EXPRESSION_ADD},
        {"sub", EXPRESSION_SUBTRACT},
        {"and", EXPRESSION_AND},
        {"or", EXPRESSION_OR},
        {"xor", EXPRESSION_XOR},
        {"shl", EXPRESSION_SHIFT_LEFT},
        {"div", EXPRESSION_DIVIDE, true},
        {"rem", EXPRESSION_REMAINDER, true},
        {"min", EXPRESSION_MINIMUM, true},
        {"max", EXPRESSION_MAXIMUM, true},
        {"shr", EXPRESSION_SHIFT_RIGHT, true},
    };
    const PtxInstruction *instruction = &pool->reader->t->code.items[index];
    PtxType type = instruction->opcode->types[0];
    unsigned bits = ptx_types[type].bits;

    for (size_t i = 0; i < COUNT(operations) && instruction->count == 3; i++) {
        if (!ptx_is(instruction, operations[i].name))
            continue;

        ExpressionKind kind = operations[i].kind;
        bool shifts = kind == EXPRESSION_SHIFT_LEFT || kind == EXPRESSION_SHIFT_RIGHT,
             extends = operations[i].extends_operands;
        const Expression *a = extends ? extended_source(pool, index, 1, type) : source(pool, index, 1, bits);
        if (shifts)
            return combine(pool, kind, a, extended_source(pool, index, 2, PTX_U32));
        return combine(pool, kind, a, extends ? extended_source(pool, index, 2, type) : source(pool, index, 2, bits));
    }
    return NULL;
}

static const Expression *conversion(ExpressionPool *pool, unsigned index, unsigned reg) {
    const Translation *t = pool->reader->t;
    const PtxType *types = t->code.items[index].opcode->types;
    unsigned to_bits = ptx_types[types[0]].bits, from_bits = ptx_types[types[1]].bits;

    const Expression *value =
        to_bits > from_bits ? extended_source(pool, index, 1, types[1]) : source(pool, index, 1, from_bits);
    if (to_bits < ptx_types[t->registers.items[reg].type].bits)
        return extend(pool, value, to_bits, ptx_types[types[0]].kind == 's');
    return value;
}

/* NULL if nothing is known. */
static const Expression *instruction_result(ExpressionPool *pool, unsigned index, unsigned reg) {
    const PtxInstruction *instruction = &pool->reader->t->code.items[index];
    const PtxType *types = instruction->opcode->types;
    unsigned bits = ptx_types[types[0]].bits;
    if ((ptx_is(instruction, "ld") || ptx_is(instruction, "ldu")) && ptx_address(instruction))
        return load_result(pool, index, reg);
    if (instruction->operands[0].kind != PTX_REGISTER || !bits || bits > 64)
        return NULL;

    if (ptx_is(instruction, "mov") || ptx_is(instruction, "cvta"))
        return source(pool, index, 1, bits);
    if (ptx_is_real(types[0]) || ptx_is_real(types[1]) || ptx_has(instruction, "sat") || ptx_has(instruction, "relu"))
        return NULL;

    if (ptx_is(instruction, "cvt"))
        return types[1] && instruction->count == 2 ? conversion(pool, index, reg) : NULL;
    if (ptx_is(instruction, "setp"))
        return comparison(pool, index);
    if (ptx_is(instruction, "bfe"))
        return bit_field(pool, index);
    if (ptx_is(instruction, "mul") || ptx_is(instruction, "mad") || ptx_is(instruction, "mul24") ||
        ptx_is(instruction, "mad24"))
        return product(pool, index);
    if (ptx_is(instruction, "neg"))
        return combine(pool, EXPRESSION_SUBTRACT, constant(pool, 0), source(pool, index, 1, bits));
    if (ptx_is(instruction, "not"))
        return combine(pool, EXPRESSION_XOR, source(pool, index, 1, bits), constant(pool, bits == 1 ? 1 : -1));
    if (ptx_is(instruction, "selp"))
        return add_expression(pool, (Expression){EXPRESSION_SELECT, .operands = {source(pool, index, 1, bits),
                                                                                 source(pool, index, 2, bits),
                                                                                 source(pool, index, 3, 1)}});
    return binary_result(pool, index);
}

const Expression *expression_written(ExpressionPool *pool, unsigned writer, unsigned reg) {
    ExpressionReader *reader = pool->reader;
    const Translation *t = reader->t;
    bool is_only_result = t->effects[writer].writes.count == 1;
    if (is_only_result && reader->results[writer])
        return reader->results[writer];

    const Expression *value = NULL;
    if (reader->depth < MAX_DEPTH) {
        reader->depth++;
        value = instruction_result(pool, writer, reg);
        reader->depth--;
    }
    if (!value)
        value = unknown(pool, t->registers.items[reg].varies, loop_of(t, t->effects[writer].block));

    reader->results[writer] = value;
    return value;
}

/* The variables of loops */

/* What `next` adds to the variable, if that is the same in all iterations; otherwise NULL. */
static const Expression *find_step(ExpressionPool *pool, const Expression *variable, const Expression *next,
                                   unsigned depth) {
    if (next == variable)
        return constant(pool, 0);
    if (!depth || (next->kind != EXPRESSION_ADD && next->kind != EXPRESSION_SUBTRACT))
        return NULL;

    unsigned side = next->kind == EXPRESSION_ADD && next->operands[0]->loop < variable->loop;
    const Expression *addend = next->operands[!side];
    if (addend->loop >= variable->loop)
        return NULL;

    const Expression *step = find_step(pool, variable, next->operands[side], depth - 1);
    return step ? combine(pool, next->kind, step, addend) : NULL;
}

static void complete_loop_variable(ExpressionPool *pool, LoopVariable variable) {
    const Translation *t = pool->reader->t;
    unsigned header = variable.value->loop;
    const Expression *start = NULL, *next = NULL;

    LIST_EACH (from, t->blocks.items[header].predecessors) {
        const Expression *value = register_value(pool, variable.reg, *from, t->blocks.items[*from].end);
        const Expression **slot = *from < header ? &start : &next;
        if ((*slot && *slot != value) || !loop_holds(t, value->loop, header))
            return;
        *slot = value;
    }
    if (!start || !next)
        return;

    const Expression *step = find_step(pool, variable.value, next, MAX_STEP_DEPTH);
    variable.value->kind = step ? EXPRESSION_INDUCTION : EXPRESSION_RECURRENCE;
    variable.value->operands[0] = start;
    variable.value->operands[1] = step;
    variable.value->next = next;
    if (!step)
        LIST_PUSH(pool->arena, pool->recurrences, variable.value);
}

void finish_expressions(ExpressionPool *pool) {
    /* Completing one may add others. */
    for (size_t i = 0; i < pool->reader->loop_variables.count; i++)
        complete_loop_variable(pool, pool->reader->loop_variables.items[i]);
    pool->reader = NULL;
}
