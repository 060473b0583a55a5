/* Finds the kernels whose blocks may wait for each other. A block can only learn of another through an atomic or a load
 * that bypasses the cache, and it can only wait in a loop. */
#include <string.h>

#include "core/kernel.h"

typedef struct {
    Arena arena;
    LIST(const PtxFunction *) functions; /* the kernel and all that it calls */
    bool has_loop, watches_memory, syncs_grid;
} WaitSearch;

static bool mentions_register(const PtxOperand *operand, unsigned index) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        if (mentions_register(&operand->items[i], index))
            return true;
    return operand->kind == PTX_REGISTER && operand->index == index;
}

static bool is_result_used(const PtxFunction *function, const PtxInstruction *producer) {
    const PtxOperand *result = &producer->operands[0];
    if (result->kind != PTX_REGISTER)
        return result->kind != PTX_SINK;

    LIST_EACH (instruction, function->instructions)
        for (unsigned i = instruction == producer; i < instruction->count; i++)
            if (mentions_register(&instruction->operands[i], result->index))
                return true;
    return false;
}

static bool watches_memory(const PtxFunction *function, const PtxInstruction *instruction) {
    static const char *const fresh[] = {"volatile", "acquire", "relaxed", "cg", "cv"};
    PtxSpace space = instruction->opcode->space;
    if (space != PTX_GLOBAL && space != PTX_GENERIC)
        return false;
    if (ptx_is(instruction, "atom"))
        return is_result_used(function, instruction);

    for (size_t i = 0; i < COUNT(fresh); i++)
        if (ptx_is(instruction, "ld") && ptx_has(instruction, fresh[i]))
            return true;
    return false;
}

static void add_function(WaitSearch *search, const PtxFunction *function) {
    LIST_EACH (known, search->functions)
        if (*known == function)
            return;
    LIST_PUSH(&search->arena, search->functions, function);
}

static void search_operand(WaitSearch *search, const PtxOperand *operand) {
    if (operand->kind == PTX_FUNCTION)
        add_function(search, operand->function);
    if (operand->kind == PTX_VARIABLE && strstr(operand->variable->name, "__lathe_grid_barrier"))
        search->syncs_grid = true;

    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        search_operand(search, &operand->items[i]);
}

static void search_function(WaitSearch *search, const PtxFunction *function) {
    bool *is_behind = NEW_ARRAY(&search->arena, bool, function->label_count + 1);
    LIST_EACH (instruction, function->instructions) {
        if (ptx_is(instruction, "label"))
            is_behind[instruction->operands[0].index] = true;
        else if (ptx_is(instruction, "bra") && instruction->count && instruction->operands[0].kind == PTX_LABEL)
            search->has_loop |= is_behind[instruction->operands[0].index];
        else if (instruction->count && !search->watches_memory)
            search->watches_memory = watches_memory(function, instruction);

        for (unsigned i = 0; i < instruction->count; i++)
            search_operand(search, &instruction->operands[i]);
    }
}

BlockWaiting kernel_waiting(ImageSymbol *symbol, const Kernel *kernel) {
    if (symbol->waiting != WAITING_UNKNOWN)
        return symbol->waiting;

    WaitSearch search = {0};
    add_function(&search, translated_kernel_ptx(kernel));
    for (size_t i = 0; i < search.functions.count; i++)
        search_function(&search, search.functions.items[i]);
    arena_free(&search.arena);

    if (search.syncs_grid)
        symbol->waiting = WAITS_IN_GRID_SYNC;
    else
        symbol->waiting = search.has_loop && search.watches_memory ? WAITS_ON_MEMORY : WAITS_NEVER;
    return symbol->waiting;
}
