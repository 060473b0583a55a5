/* Loads and stores: of arguments, of a call's parameters, of small tables whose contents were recorded, and of arrays.
 * Shared and local memory are passed on.
 */
#include <string.h>

#include "fuse/built/lift/lifter.h"

/* `base` is the number of a TERM_POINTER. */
typedef struct {
    int64_t base;
    const Term *offset_bytes;
} Address;

static bool split_address(Lifter *lifter, const Term *address, Address *split) {
    LinearForm form = term_linear_form(address);
    for (unsigned i = 0; i < form.count; i++) {
        if (form.addends[i]->kind != TERM_POINTER || form.factors[i] != 1)
            continue;

        *split = (Address){form.addends[i]->value, term_add_scaled(lifter->pool, address, -1, form.addends[i])};
        if (!split->offset_bytes->has_pointer)
            return true;
    }

    lifter_refuse(lifter, "it uses a pointer that depends on the data, or that moves from step to step");
    return false;
}

static const Term *typed_bytes(TermPool *pool, uint64_t bytes, PtxType type) {
    const Term *integer = term_wrap(pool, term_integer(pool, (int64_t)bytes), ptx_types[type].bits, true);
    return term_as(pool, integer, sort_of_type(type));
}

/* Recorded bytes as a constant or a pointer, with the guard that they stay so. `target` is what they point into. */
static const Term *guarded_value(Lifter *lifter, PatternGuard guard, const char *bytes,
                                 const RecordedAllocation *target, PtxType type) {
    TermPool *pool = lifter->pool;
    guard.array = NO_ARRAY;
    memcpy(&guard.value, bytes, guard.size_bytes);
    const Term *value = typed_bytes(pool, guard.value, type);

    if (target && guard.size_bytes == sizeof(uint64_t) && value->sort == SORT_INTEGER) {
        guard.array = (int)lifter_array(lifter, target);
        guard.value -= target->start;
        value = term_plus(pool, term_intern(pool, (Term){TERM_POINTER, SORT_INTEGER, .value = guard.array}),
                          (int64_t)guard.value);
    }

    lifter_add_guard(lifter, guard);
    return value;
}

static const Term *changing_scalar(Lifter *lifter, ChangingScalar wanted) {
    LiftedSequence *lifted = lifter->lifted;
    size_t number = 0;
    for (; number < lifted->scalars.count; number++) {
        const ChangingScalar *known = &lifted->scalars.items[number];
        bool is_same_place =
            known->launch == wanted.launch && known->argument == wanted.argument && known->at_bytes == wanted.at_bytes;
        if (is_same_place && known->size_bytes == wanted.size_bytes && known->sort == wanted.sort)
            break;
    }

    if (number == lifted->scalars.count)
        LIST_PUSH(lifted->arena, lifted->scalars, wanted);
    return term_intern(lifter->pool,
                       (Term){TERM_SCALAR, wanted.sort, 8 * (unsigned)wanted.size_bytes, (int64_t)number});
}

static const Term *load_argument(Lifter *lifter, size_t argument, const Term *offset, PtxType type) {
    const RecordedParameter *parameter = &lifter->recorded->kernel->parameters.items[argument];
    size_t size_bytes = ptx_types[type].bits / 8, at_bytes = (size_t)offset->value;
    if (offset->kind != TERM_CONSTANT || offset->value < 0 || at_bytes + size_bytes > parameter->size_bytes) {
        lifter_refuse(lifter, "it indexes an array among its arguments");
        return NULL;
    }

    size_t packed_at = parameter->at_bytes + at_bytes;
    bool changes = memchr(lifter->lifted->sequence->changes[lifter->launch] + packed_at, true, size_bytes);
    if (changes || (lifter->keeps_floats && type == PTX_F32))
        return changing_scalar(lifter,
                               (ChangingScalar){lifter->launch, argument, at_bytes, size_bytes, sort_of_type(type)});

    PatternGuard guard = {GUARD_ARGUMENT, .source = argument, .at_bytes = at_bytes, .size_bytes = size_bytes};
    const RecordedAllocation *target = recorded_pointer_at(lifter->recorded->pointers, packed_at);
    return guarded_value(lifter, guard, lifter->recorded->arguments + packed_at, target, type);
}

/* NULL unless it is an integer or a pointer that was seen to stay the same. */
static const Term *load_from_table(Lifter *lifter, Address address, PtxType type) {
    LiftedArray *array = &lifter->lifted->arrays.items[address.base];
    const RecordedAllocation *table = array->allocation;
    if (!lifter->may_read_tables || !table->contents || array->is_written || sort_of_type(type) != SORT_INTEGER)
        return NULL;

    size_t size_bytes = ptx_types[type].bits / 8, at_bytes = (size_t)address.offset_bytes->value;
    if (address.offset_bytes->kind != TERM_CONSTANT || at_bytes >= table->size_bytes ||
        at_bytes + size_bytes > table->size_bytes)
        return NULL;
    if (memchr(table->changes + at_bytes, true, size_bytes))
        return NULL;

    lifter->result->reads_tables = true;
    PatternGuard guard = {GUARD_TABLE, .source = (size_t)address.base, .at_bytes = at_bytes, .size_bytes = size_bytes};
    return guarded_value(lifter, guard, table->contents + at_bytes, recorded_pointer_at(table->pointers, at_bytes),
                         type);
}

/* An access that is not aligned would have faulted. */
static const Term *in_elements(TermPool *pool, const Term *offset_bytes, PtxType type) {
    int64_t size_bytes = ptx_types[type].bits / 8;
    LinearForm form = term_linear_form(offset_bytes);
    bool is_divisible = form.constant % size_bytes == 0;
    form.constant /= size_bytes;
    for (unsigned i = 0; i < form.count; i++) {
        is_divisible &= form.factors[i] % size_bytes == 0;
        form.factors[i] /= size_bytes;
    }
    return is_divisible ? term_sum(pool, &form) : term_quotient(pool, offset_bytes, size_bytes);
}

/* NULL for an array or an argument. */
static const PtxVariable *variable_at(const Lifter *lifter, Address address) {
    return address.base <= FIRST_VARIABLE ? lifter->variables.items[FIRST_VARIABLE - address.base] : NULL;
}

/* NULL after an obstacle. */
static const Term *shared_index(Lifter *lifter, Address address, PtxType type) {
    SharedArray *array = &lifter->shared.items[FIRST_VARIABLE - address.base];
    unsigned size_bytes = ptx_types[type].bits / 8;
    if (!array->element_bytes)
        *array = (SharedArray){array->size_bytes, size_bytes, sort_of_type(type)};
    if (array->element_bytes != size_bytes) {
        lifter_refuse(lifter, "an array in its shared memory holds elements of two sizes");
        return NULL;
    }
    return in_elements(lifter->pool, term_wrap(lifter->pool, address.offset_bytes, 32, true), type);
}

/* NULL after an obstacle. */
static const Term *element_index(Lifter *lifter, Address address, PtxType type) {
    static const char *const orderings[] = {"volatile", "relaxed", "acquire", "release", "mmio", "async"};
    for (size_t i = 0; i < COUNT(orderings); i++)
        if (ptx_has(lifter->instruction, orderings[i]))
            lifter_refuse(lifter, "its threads signal each other through memory (%s)",
                          lifter->instruction->opcode->text);

    LiftedArray *array = &lifter->lifted->arrays.items[address.base];
    unsigned size_bytes = ptx_types[type].bits / 8;
    if (!array->element_bytes)
        array->element_bytes = size_bytes;
    if (array->element_bytes != size_bytes || array->allocation->size_bytes < size_bytes) {
        lifter_refuse(lifter, "one allocation holds elements of %u and of %u bytes", array->element_bytes, size_bytes);
        return NULL;
    }

    if (sort_of_type(type) != SORT_INTEGER)
        array->sort = sort_of_type(type);
    return in_elements(lifter->pool, address.offset_bytes, type);
}

static const Term *as_loaded(TermPool *pool, const Term *value, PtxType type) {
    value = term_as(pool, value, sort_of_type(type));
    return value->sort == SORT_INTEGER ? term_wrap(pool, value, ptx_types[type].bits, true) : value;
}

static const Term *load_element(Lifter *lifter, Address address, PtxType type) {
    TermPool *pool = lifter->pool;
    const Term *index = element_index(lifter, address, type);
    if (!index)
        return NULL;

    note_overrun(lifter, (size_t)address.base, index);
    if (index->has_result)
        lifter_refuse(lifter, "it loads from a place that its threads have worked out together");
    if (lifter->result->tail)
        LIST_PUSH(lifter->scratch, lifter->loaded_arrays, (size_t)address.base);

    /* The thread sees its own earlier stores. */
    const Term *value =
        term_load_like(pool, &(Term){TERM_LOAD, sort_of_type(type), ptx_types[type].bits, address.base}, index);
    LIST_EACH (store, lifter->result->stores) {
        if (store->array != (size_t)address.base)
            continue;

        const Term *is_same = term_is_zero(pool, term_add_scaled(pool, index, -1, store->index));
        if (store < lifter->result->stores.items + lifter->visible_store_count && !term_is(is_same, true))
            lifter_refuse(lifter, "its threads pass values to each other through an array");
        if (term_is(is_same, false))
            continue;

        bool has_happened = term_and(pool, lifter->state->condition, store->condition) == lifter->state->condition;
        const Term *is_seen = has_happened ? is_same : term_and(pool, is_same, store->condition);
        value = term_select(pool, is_seen, as_loaded(pool, store->value, type), value);
    }
    return value;
}

/* NULL after an obstacle. */
static const Term *load_variable(Lifter *lifter, Address address, PtxType type) {
    const PtxVariable *variable = variable_at(lifter, address);
    if (variable->space == PTX_LOCAL)
        return load_local(lifter, variable, address.offset_bytes, type);
    if (variable->space != PTX_SHARED)
        return load_library_table(lifter, variable, in_elements(lifter->pool, address.offset_bytes, type), type);

    size_t array = (size_t)(FIRST_VARIABLE - address.base);
    const Term *index = shared_index(lifter, address, type);
    if (!index)
        return NULL;
    return lifter->result->tail ? tail_load_shared(lifter, array, index, type) : tile_load(lifter, array, index);
}

/* A choice between two arrays, or NULL. */
static const Term *choice_of_pointers(const Term *address) {
    LinearForm form = term_linear_form(address);
    for (unsigned i = 0; i < form.count; i++)
        if (form.addends[i]->kind == TERM_SELECT && form.addends[i]->has_pointer)
            return form.addends[i]->operands[0];
    return NULL;
}

/* NULL after an obstacle. */
static const Term *load_at(Lifter *lifter, const Term *pointer, PtxType type) {
    const Term *choice = choice_of_pointers(pointer);
    if (choice) {
        const Term *if_true = load_at(lifter, term_decide_choice(lifter->pool, pointer, choice, true), type);
        const Term *if_false = load_at(lifter, term_decide_choice(lifter->pool, pointer, choice, false), type);
        return if_true && if_false ? term_select(lifter->pool, choice, if_true, if_false) : NULL;
    }

    Address address;
    if (!split_address(lifter, pointer, &address))
        return NULL;
    if (variable_at(lifter, address)) {
        const Term *bits = load_variable(lifter, address, type);
        return bits ? as_loaded(lifter->pool, bits, type) : NULL;
    }
    if (address.base < 0)
        return load_argument(lifter, (size_t)(-1 - address.base), address.offset_bytes, type);

    const Term *constant = load_from_table(lifter, address, type);
    return constant ? constant : load_element(lifter, address, type);
}

static bool locate(Lifter *lifter, Address address, PtxType type, TailStep *step) {
    const PtxVariable *variable = variable_at(lifter, address);
    step->is_shared = variable && variable->space == PTX_SHARED;
    if (address.base < 0 && !step->is_shared) {
        lifter_refuse(lifter, "it stores into an argument or a constant");
        return false;
    }

    step->array = (size_t)(step->is_shared ? FIRST_VARIABLE - address.base : address.base);
    step->terms[TAIL_INDEX] = (step->is_shared ? shared_index : element_index)(lifter, address, type);
    return step->terms[TAIL_INDEX];
}

bool locate_element(Lifter *lifter, const Term *pointer, PtxType type, TailStep *step) {
    Address address;
    return split_address(lifter, pointer, &address) && locate(lifter, address, type, step);
}

/* Stores that have no point of their own in the grid. */
static bool belongs_to_tail(const Term *condition, const Term *index, const Term *value) {
    if (condition->has_result || index->has_result || value->has_result)
        return true;

    bool raises_flag = index->kind == TERM_CONSTANT && value->kind == TERM_CONSTANT && condition->has_load;
    bool moves_with_step = !index->is_geometric && !index->has_load;
    return raises_flag || moves_with_step;
}

static void store_element(Lifter *lifter, TailStep store) {
    const Term *condition = store.terms[TAIL_CONDITION], *index = store.terms[TAIL_INDEX],
               *value = store.terms[TAIL_VALUE];
    if (store.is_shared && lifter->result->tail)
        tail_store_shared(lifter, store.array, index, value, condition);
    else if (store.is_shared)
        tile_store(lifter, store.array, index, value, condition);
    else if (lifter->result->tail && belongs_to_tail(condition, index, value))
        tail_write(lifter, store);
    else
        LIST_PUSH(lifter->pool->arena, lifter->result->stores, (LiftedStore){store.array, index, condition, value});
}

static void store_at(Lifter *lifter, const Term *pointer, PtxType type, const Term *value, const Term *condition) {
    TermPool *pool = lifter->pool;
    const Term *choice = choice_of_pointers(pointer);
    if (choice) {
        store_at(lifter, term_decide_choice(pool, pointer, choice, true), type, value,
                 term_and(pool, condition, choice));
        store_at(lifter, term_decide_choice(pool, pointer, choice, false), type, value,
                 term_and(pool, condition, term_not(pool, choice)));
        return;
    }

    Address address;
    if (!split_address(lifter, pointer, &address))
        return;

    const PtxVariable *variable = variable_at(lifter, address);
    TailStep store = {TAIL_STORE, {[TAIL_CONDITION] = condition, [TAIL_VALUE] = value}};
    if (variable && variable->space == PTX_LOCAL)
        store_local(lifter, variable, address.offset_bytes, type, value, condition);
    else if (locate(lifter, address, type, &store))
        store_element(lifter, store);
}

/* Where the state keeps a word of a call's parameter or result; NULL if the operand names none. */
static const Term **parameter_slot(Lifter *lifter, const PtxOperand *address, size_t at_bytes, PtxType type) {
    const PtxFunction *function = lifter->frame->function;
    const PtxOperand *base = &address->items[0];
    if (base->kind != PTX_VARIABLE || base->variable->space != PTX_PARAM || base->variable->owner != function)
        return NULL;
    if (function->is_kernel && base->variable->index < function->parameters.count)
        return NULL;

    at_bytes += address->value + base->value;
    if (at_bytes % 4 || at_bytes >= base->variable->size_bytes)
        return NULL;
    return &lifter->state->values[lifter->frame->first_slots[base->variable->index] + at_bytes / 2 +
                                  (ptx_types[type].bits == 64)];
}

static bool is_plain_access(Lifter *lifter) {
    const PtxInstruction *instruction = lifter->instruction;
    const PtxOpcode *opcode = instruction->opcode;
    unsigned bits = ptx_types[opcode->types[0]].bits;
    if (bits < 8 || bits > 64 || !ptx_address(instruction))
        lifter_refuse(lifter, "it uses %s, which is not supported", opcode->text);
    return !lifter->result->obstacle;
}

static const PtxOperand *vector_item(const PtxOperand *operand, unsigned index) {
    return operand->kind == PTX_VECTOR && index < operand->count ? &operand->items[index] : operand;
}

void lift_load(Lifter *lifter) {
    if (!is_plain_access(lifter))
        return;

    const PtxInstruction *instruction = lifter->instruction;
    const PtxOperand *address = ptx_address(instruction);
    PtxType type = instruction->opcode->types[0];
    unsigned bits = ptx_types[type].bits, count = instruction->opcode->vector;

    const Term *values[8];
    for (unsigned i = 0; i < count; i++) {
        const Term **slot = parameter_slot(lifter, address, i * bits / 8, type);
        values[i] =
            slot ? *slot
                 : load_at(lifter, term_plus(lifter->pool, lifter_read(lifter, address, PTX_S64), i * bits / 8), type);
        if (!values[i]) {
            lifter_refuse(lifter, "it passes a parameter of a function in pieces");
            return;
        }
    }

    /* The register may be wider than the element. */
    for (unsigned i = 0; i < count; i++) {
        const PtxOperand *target = vector_item(&instruction->operands[0], i);
        bool is_widened = target->kind == PTX_REGISTER &&
                          ptx_types[lifter->frame->function->registers.items[target->index].type].bits > bits;
        if (is_widened)
            values[i] = term_wrap(lifter->pool, term_as(lifter->pool, values[i], SORT_INTEGER), bits,
                                  ptx_types[type].kind == 's');
        lifter_write(lifter, target, values[i]);
    }
}

void lift_store(Lifter *lifter) {
    if (!is_plain_access(lifter))
        return;

    const PtxInstruction *instruction = lifter->instruction;
    const PtxOperand *address = ptx_address(instruction);
    PtxType type = instruction->opcode->types[0];
    const Term *condition = term_and(lifter->pool, lifter->state->condition, lifter->guard);

    for (unsigned i = 0; i < instruction->opcode->vector; i++) {
        size_t at_bytes = i * ptx_types[type].bits / 8;
        const Term *value = lifter_read(lifter, vector_item(ptx_operand(instruction, 1), i), type);
        const Term **slot = parameter_slot(lifter, address, at_bytes, type);
        if (slot)
            *slot = *slot ? term_select(lifter->pool, lifter->guard, value, *slot) : value;
        else
            store_at(lifter, term_plus(lifter->pool, lifter_read(lifter, address, PTX_S64), (int64_t)at_bytes), type,
                     value, condition);
    }
}
