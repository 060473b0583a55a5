/* The values of an instruction's operands. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "compile/signature/demangle.h"
#include "fuse/built/lift/lifter.h"

void lifter_refuse(Lifter *lifter, const char *format, ...) {
    if (lifter->result->obstacle)
        return;

    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    lifter->result->obstacle = arena_strdup(lifter->lifted->arena, reason);
}

Sort sort_of_type(PtxType type) {
    if (type == PTX_PRED)
        return SORT_TRUTH;
    if (type == PTX_F32)
        return SORT_F32;
    return type == PTX_F64 ? SORT_F64 : SORT_INTEGER;
}

size_t lifter_array(Lifter *lifter, const RecordedAllocation *allocation) {
    LiftedSequence *lifted = lifter->lifted;
    for (size_t i = 0; i < lifted->arrays.count; i++)
        if (lifted->arrays.items[i].allocation == allocation)
            return i;

    LIST_PUSH(lifted->arena, lifted->arrays,
              (LiftedArray){allocation, arena_format(lifted->arena, "a%zu", allocation->number)});
    return lifted->arrays.count - 1;
}

void lifter_add_guard(Lifter *lifter, PatternGuard guard) {
    guard.launch = lifter->launch;
    LIST_EACH (known, lifter->result->guards) {
        bool is_same_place =
            known->source == guard.source && known->at_bytes == guard.at_bytes && known->size_bytes == guard.size_bytes;
        if (known->kind == guard.kind && is_same_place && known->array == guard.array)
            return;
    }
    LIST_PUSH(lifter->pool->arena, lifter->result->guards, guard);
}

/* The compiler's own, which the host never writes. */
static bool is_library_table(const PtxVariable *variable) {
    return starts_with(variable->name, "__cudart_") && variable->initial.size_bytes && !variable->relocations.count;
}

static bool is_same_memory(const PtxVariable *a, const PtxVariable *b) {
    bool are_shared = a->space == PTX_SHARED && b->space == PTX_SHARED;
    return a == b || (are_shared && a->is_extern && b->is_extern);
}

static const Term *own_variable_address(Lifter *lifter, const PtxVariable *variable) {
    bool is_shared = variable->space == PTX_SHARED;
    size_t number = 0;
    while (number < lifter->variables.count && !is_same_memory(lifter->variables.items[number], variable))
        number++;

    if (number == lifter->variables.count) {
        size_t size_bytes = variable->is_extern ? lifter->shape.shared_bytes : variable->size_bytes;
        LIST_PUSH(lifter->scratch, lifter->variables, variable);
        LIST_PUSH(lifter->scratch, lifter->shared, (SharedArray){is_shared ? size_bytes : 0});
    }
    return term_intern(lifter->pool,
                       (Term){TERM_POINTER, SORT_INTEGER, is_shared ? 32 : 0, FIRST_VARIABLE - (int64_t)number});
}

static const Term *variable_address(Lifter *lifter, const PtxVariable *variable) {
    const RecordedKernel *kernel = lifter->recorded->kernel;
    for (size_t i = 0; i < kernel->parameters.count; i++)
        if (kernel->function->parameters.items[i] == variable)
            return term_intern(lifter->pool, (Term){TERM_POINTER, SORT_INTEGER, .value = -1 - (int64_t)i});

    if (variable->space == PTX_SHARED || variable->space == PTX_LOCAL || is_library_table(variable))
        return own_variable_address(lifter, variable);
    if (variable->space == PTX_PARAM)
        lifter_refuse(lifter, "it takes the address of a function's parameter");

    LIST_EACH (known, kernel->variables) {
        if (!equal(known->symbol, variable->name))
            continue;

        size_t array = lifter_array(lifter, known->allocation);
        lifter_add_guard(lifter,
                         (PatternGuard){GUARD_VARIABLE, .size_bytes = 8, .symbol = known->symbol, .array = (int)array});
        return term_intern(lifter->pool, (Term){TERM_POINTER, SORT_INTEGER, .value = (int64_t)array});
    }

    lifter_refuse(lifter, "it uses the variable %.100s, whose address is not known",
                  name_demangle(lifter->scratch, variable->name).name);
    return term_integer(lifter->pool, 0);
}

/* A coordinate counts the threads of the whole grid along one axis. */
static const Term *special_register(Lifter *lifter, const char *name) {
    TermPool *pool = lifter->pool;
    const LaunchShape *shape = &lifter->shape;
    const char *dot = strchr(name, '.');
    int axis = dot && dot[1] >= 'x' && dot[1] <= 'z' ? dot[1] - 'x' : -1;

    if (axis >= 0) {
        if (starts_with(name, "%tid."))
            return lifter->place_in_block[axis];
        if (starts_with(name, "%ctaid."))
            return lifter->block_number[axis];
        if (starts_with(name, "%ntid."))
            return term_integer(pool, shape->block[axis]);
        if (starts_with(name, "%nctaid."))
            return term_integer(pool, shape->grid[axis]);
    }

    if (equal(name, "%laneid")) {
        const Term *const *place = lifter->place_in_block;
        const Term *row = term_add_scaled(pool, place[1], shape->block[1], place[2]);
        return term_remainder(pool, term_add_scaled(pool, place[0], shape->block[0], row), 32);
    }

    lifter_refuse(lifter, "it reads the special register %s", name);
    return term_integer(pool, 0);
}

static const Term *float_literal(Lifter *lifter, const PtxOperand *operand, Sort wanted) {
    Sort sort = operand->kind == PTX_SINGLE ? SORT_F32 : SORT_F64;
    if (wanted != SORT_INTEGER && wanted != sort)
        lifter_refuse(lifter, "it has a literal of another width than its instruction");
    return term_constant(lifter->pool, sort, sort == SORT_F32 ? (int32_t)operand->value : (int64_t)operand->value);
}

static const Term *operand_value(Lifter *lifter, const PtxOperand *operand, Sort sort) {
    TermPool *pool = lifter->pool;
    switch (operand->kind) {
    case PTX_REGISTER: {
        const Term *value = lifter->state->values[operand->index];
        if (!value)
            return term_constant(pool, sort, 0);
        if (operand->negated)
            return term_not(pool, value);
        return operand->value ? term_plus(pool, term_as(pool, value, SORT_INTEGER), (int64_t)operand->value) : value;
    }
    case PTX_INTEGER:
        return sort == SORT_TRUTH ? term_truth(pool, operand->value) : term_integer(pool, (int64_t)operand->value);
    case PTX_SINGLE:
    case PTX_DOUBLE:
        return float_literal(lifter, operand, sort);
    case PTX_SPECIAL:
        return special_register(lifter, operand->name);
    case PTX_VARIABLE:
        return term_plus(pool, variable_address(lifter, operand->variable), (int64_t)operand->value);
    case PTX_ADDRESS:
        return term_plus(pool, lifter_read(lifter, &operand->items[0], PTX_S64), (int64_t)operand->value);
    default:
        lifter_refuse(lifter, "it has an operand of %s that is not supported", lifter->instruction->opcode->text);
        return term_constant(pool, sort, 0);
    }
}

const Term *lifter_read(Lifter *lifter, const PtxOperand *operand, PtxType type) {
    Sort sort = sort_of_type(type);
    const Term *value = operand_value(lifter, operand, sort);
    if (value->sort != sort && value->sort != SORT_INTEGER && sort != SORT_INTEGER) {
        lifter_refuse(lifter, "it uses a register as two types in %s", lifter->instruction->opcode->text);
        return term_constant(lifter->pool, sort, 0);
    }
    return term_as(lifter->pool, value, sort);
}

const Term *lifter_read_exactly(Lifter *lifter, const PtxOperand *operand, PtxType type) {
    const Term *value = lifter_read(lifter, operand, type);
    if (value->sort != SORT_INTEGER)
        return value;
    return term_wrap(lifter->pool, value, ptx_types[type].bits, ptx_types[type].kind != 'u');
}

void lifter_write(Lifter *lifter, const PtxOperand *operand, const Term *value) {
    if (operand->kind == PTX_SINK)
        return;
    if (operand->kind != PTX_REGISTER) {
        lifter_refuse(lifter, "it has a result of %s that is not supported", lifter->instruction->opcode->text);
        return;
    }

    const Term **slot = &lifter->state->values[operand->index];
    *slot = *slot ? term_select(lifter->pool, lifter->guard, value, *slot) : value;
}
