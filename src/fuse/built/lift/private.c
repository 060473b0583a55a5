/* What a thread has to itself besides its registers: arrays in local memory, and the tables and functions of the
 * mathematical library. The slow paths of sin and cos need all of these. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

enum { WORD_BYTES = 4, WORD_BITS = 32 };

/* Local memory. A path's state holds each word of it as an integer. */

static const Term **local_words(Lifter *lifter, const PtxVariable *variable, PtxType type) {
    if (variable->size_bytes > MOST_LOCAL_BYTES || ptx_types[type].bits < WORD_BITS) {
        lifter_refuse(lifter, "it keeps more than %d bytes, or single bytes, in local memory", MOST_LOCAL_BYTES);
        return NULL;
    }

    for (const CallSite *site = &(CallSite){lifter->frame, lifter->state, lifter->caller}; site; site = site->caller)
        if (site->frame->function == variable->owner)
            return site->state->values + site->frame->first_slots[variable->index];

    lifter_refuse(lifter, "it uses the local memory of a function that has returned");
    return NULL;
}

/* The low word is the whole number, to which it is congruent. */
static const Term *joined_words(TermPool *pool, const Term *low, const Term *high) {
    if (!low || !high)
        return NULL;
    if (high == term_quotient(pool, low, INT64_C(1) << WORD_BITS))
        return low;
    return term_add_scaled(pool, term_wrap(pool, low, WORD_BITS, false), INT64_C(1) << WORD_BITS, high);
}

const Term *load_local(Lifter *lifter, const PtxVariable *variable, const Term *offset_bytes, PtxType type) {
    TermPool *pool = lifter->pool;
    const Term **words = local_words(lifter, variable, type), *loaded = NULL;
    if (!words)
        return NULL;

    size_t size_bytes = ptx_types[type].bits / 8;
    for (size_t at = 0; at + size_bytes <= variable->size_bytes; at += size_bytes) {
        const Term *is_here = term_is_zero(pool, term_plus(pool, offset_bytes, -(int64_t)at));
        const Term *const *word = &words[at / WORD_BYTES];
        if (term_is(is_here, false))
            continue;

        const Term *value = size_bytes == WORD_BYTES ? word[0] : joined_words(pool, word[0], word[1]);
        if (value)
            loaded = loaded ? term_select(pool, is_here, value, loaded) : value;
    }
    return loaded ? loaded : term_integer(pool, 0);
}

void store_local(Lifter *lifter, const PtxVariable *variable, const Term *offset_bytes, PtxType type, const Term *value,
                 const Term *condition) {
    TermPool *pool = lifter->pool;
    const Term **words = local_words(lifter, variable, type);
    if (!words)
        return;

    /* No thread stores past the end of an array. That bounds a loop over one whose length depends on the data. */
    if (offset_bytes->kind == TERM_CONSTANT && (uint64_t)offset_bytes->value >= variable->size_bytes) {
        lifter->state->condition = term_and(pool, lifter->state->condition, term_not(pool, condition));
        return;
    }

    /* The function's own words belong to this path alone. */
    if (variable->owner == lifter->frame->function && condition == lifter->state->condition)
        condition = term_truth(pool, true);

    size_t size_bytes = ptx_types[type].bits / 8;
    const Term *bits = term_as(pool, value, SORT_INTEGER);
    for (size_t at = 0; at + size_bytes <= variable->size_bytes; at += size_bytes) {
        const Term *is_stored =
            term_and(pool, condition, term_is_zero(pool, term_plus(pool, offset_bytes, -(int64_t)at)));
        for (size_t half = 0; half < size_bytes / WORD_BYTES && !term_is(is_stored, false); half++) {
            const Term **word = &words[at / WORD_BYTES + half];
            const Term *part = half ? term_quotient(pool, bits, INT64_C(1) << WORD_BITS) : bits;
            *word = *word ? term_select(pool, is_stored, part, *word) : part;
        }
    }
}

/* The mathematical library */

const Term *load_library_table(Lifter *lifter, const PtxVariable *variable, const Term *index, PtxType type) {
    size_t element_bytes = ptx_types[type].bits / 8;
    char *bytes = arena_alloc(lifter->scratch, variable->size_bytes);
    memcpy(bytes, variable->initial.data, MIN(variable->initial.size_bytes, variable->size_bytes));

    if (index->kind == TERM_CONSTANT) {
        int64_t element = 0;
        if ((uint64_t)index->value < variable->size_bytes / element_bytes)
            memcpy(&element, bytes + (size_t)index->value * element_bytes, element_bytes);
        return term_integer(lifter->pool, element);
    }

    if (element_bytes < WORD_BYTES) {
        lifter_refuse(lifter, "it reads single bytes of the table %.100s", variable->name);
        return NULL;
    }

    PtxType types[] = {element_bytes == WORD_BYTES ? PTX_S32 : PTX_S64, PTX_S32};
    const char *name =
        arena_format(lifter->scratch, "table_%s_%zu", variable->name + strlen("__cudart_"), element_bytes);
    PureOperation *operation = lifter_operation(lifter, name, types, 1);
    if (!operation->table.data)
        operation->table =
            (Bytes){arena_copy(lifter->lifted->arena, bytes, variable->size_bytes), variable->size_bytes};
    return lifter_instruction(lifter, name, types, &index, 1);
}

/* Under `lathe cc`, such a function is __lathe_cl_NAME, followed by the types of its result and its parameters. */
bool lift_library_call(Lifter *lifter, const PtxFunction *callee, const PtxOperand *results,
                       const PtxOperand *arguments) {
    unsigned count = (unsigned)callee->parameters.count;
    Strings words = split(lifter->scratch, callee->name, '_');
    bool is_math = starts_with(callee->name, "__lathe_cl_") && callee->results.count == 1;
    if (!is_math || !count || count > MOST_TERM_OPERANDS || words.count <= count + 1)
        return false;

    PtxType types[MOST_TERM_OPERANDS + 1];
    for (unsigned i = 0; i <= count; i++) {
        types[i] = ptx_type_named(words.items[words.count - count - 1 + i]);
        if (types[i] != PTX_F32 && types[i] != PTX_F64 && types[i] != PTX_S32)
            return false;
    }

    const Term **values = lifter->state->values, *operands[MOST_TERM_OPERANDS];
    const size_t *first_slots = lifter->frame->first_slots;
    for (unsigned i = 0; i < count; i++) {
        const Term *passed = values[first_slots[arguments->items[i].variable->index] + (types[i + 1] == PTX_F64)];
        if (!passed)
            return false;
        operands[i] = term_as(lifter->pool, passed, sort_of_type(types[i + 1]));
    }

    PureOperation *operation = lifter_operation(lifter, callee->name, types, count);
    operation->is_call = true;
    operation->slots = 20;
    values[first_slots[results->items[0].variable->index] + (types[0] == PTX_F64)] =
        lifter_instruction(lifter, callee->name, types, operands, count);
    return true;
}
