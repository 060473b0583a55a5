#include "apply/probe/code_reads.h"

#include "ptx/ptx.h"

typedef struct {
    Arena *arena;
    const PtxModule *module;
    const PtxFunction *kernel;
    CodeReads *reads;
    bool *is_visited;            /* for each function */
    const PtxVariable **aliases; /* for each register of the kernel: the parameter whose address it always holds */
    bool is_incomplete;
} Walk;

static void visit_function(Walk *walk, const PtxFunction *function);
static void visit_operands(Walk *walk, const PtxFunction *function, const PtxOperand *operands, unsigned count);

/* The parameter of the kernel that an operand names, directly or through a register; or NULL. */
static const PtxVariable *parameter_of(const Walk *walk, const PtxFunction *function, const PtxOperand *operand) {
    if (function != walk->kernel)
        return NULL;
    if (operand->kind == PTX_REGISTER)
        return walk->aliases[operand->index];

    LIST_EACH (parameter, walk->kernel->parameters)
        if (operand->kind == PTX_VARIABLE && operand->variable == *parameter)
            return *parameter;
    return NULL;
}

static bool **mask_of(const Walk *walk, const PtxVariable *parameter) {
    size_t index = 0;
    while (walk->kernel->parameters.items[index] != parameter)
        index++;
    return &walk->reads->parameters.items[index];
}

/* Compilers move a struct's address into a register, and load the members from there. */
static void find_aliases(Walk *walk) {
    const PtxFunction *kernel = walk->kernel;
    unsigned *write_counts = NEW_ARRAY(walk->arena, unsigned, kernel->registers.count + 1);
    LIST_EACH (instruction, kernel->instructions) {
        const PtxOperand *target = ptx_operand(instruction, 0);
        if (!ptx_has_destination(instruction))
            continue;

        const PtxOperand *items = ptx_is_compound(target) ? target->items : target;
        for (unsigned i = 0; i < (ptx_is_compound(target) ? target->count : 1); i++)
            if (items[i].kind == PTX_REGISTER)
                write_counts[items[i].index]++;
    }

    LIST_EACH (instruction, kernel->instructions) {
        const PtxOperand *target = ptx_operand(instruction, 0), *source = ptx_operand(instruction, 1);
        if (ptx_is(instruction, "mov") && target->kind == PTX_REGISTER && write_counts[target->index] == 1 &&
            !source->value)
            walk->aliases[target->index] = parameter_of(walk, kernel, source);
    }
}

/* A variable leads on to whatever its initial value points at. */
static void visit_variable(Walk *walk, const PtxVariable *variable) {
    if (variable->owner || strings_contain(walk->reads->variables, variable->name))
        return;

    LIST_PUSH(walk->arena, walk->reads->variables, variable->name);
    LIST_EACH (relocation, variable->relocations)
        visit_operands(walk, NULL, &relocation->target, 1);
}

static void visit_operands(Walk *walk, const PtxFunction *function, const PtxOperand *operands, unsigned count) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        const PtxVariable *parameter = parameter_of(walk, function, operand);
        if (parameter)
            *mask_of(walk, parameter) = NULL;
        else if (ptx_is_compound(operand))
            visit_operands(walk, function, operand->items, operand->count);
        else if (operand->kind == PTX_VARIABLE)
            visit_variable(walk, operand->variable);
        else if (operand->kind == PTX_FUNCTION)
            visit_function(walk, operand->function);
    }
}

/* Returns whether the instruction makes an alias, or loads from a fixed place in a parameter of the kernel. */
static bool note_parameter_use(Walk *walk, const PtxFunction *function, const PtxInstruction *instruction) {
    if (ptx_is(instruction, "mov") && parameter_of(walk, function, ptx_operand(instruction, 0)))
        return true;

    const PtxOperand *address = ptx_is(instruction, "ld") ? ptx_address(instruction) : NULL;
    const PtxVariable *parameter = address ? parameter_of(walk, function, address->items) : NULL;
    if (!parameter)
        return false;

    bool **mask = mask_of(walk, parameter);
    uint64_t start = address->value + address->items->value;
    uint64_t end = start + instruction->opcode->vector * ptx_types[instruction->opcode->types[0]].bits / 8;
    for (uint64_t at = start; *mask && at < MIN(end, parameter->size_bytes); at++)
        (*mask)[at] = true;
    return true;
}

static bool calls_through_pointer(const PtxInstruction *instruction) {
    for (unsigned i = 0; ptx_is(instruction, "call") && i < instruction->count; i++)
        if (instruction->operands[i].kind == PTX_REGISTER)
            return true;
    return false;
}

static void visit_function(Walk *walk, const PtxFunction *function) {
    if (walk->is_visited[function->index])
        return;
    walk->is_visited[function->index] = true;
    walk->is_incomplete |= function->problem != NULL;

    LIST_EACH (instruction, function->instructions) {
        if (!note_parameter_use(walk, function, instruction))
            visit_operands(walk, function, instruction->operands, instruction->count);
        if (!calls_through_pointer(instruction))
            continue;

        LIST_EACH (other, walk->module->functions)
            if ((*other)->is_address_taken)
                visit_function(walk, *other);
    }
}

const CodeReads *code_reads(Arena *arena, Bytes code, const char *symbol) {
    Error ignored; /* machine code, or OpenCL C */
    const PtxModule *module = code.size_bytes ? ptx_parse(arena, code.data, "the PTX", &ignored) : NULL;
    const PtxFunction *kernel = module ? ptx_find_kernel(module, symbol) : NULL;
    if (!kernel)
        return NULL;

    Walk walk = {arena, module, kernel, NEW(arena, CodeReads), NEW_ARRAY(arena, bool, module->functions.count)};
    LIST_EACH (parameter, kernel->parameters)
        LIST_PUSH(arena, walk.reads->parameters, NEW_ARRAY(arena, bool, (*parameter)->size_bytes + 1));
    walk.aliases = NEW_ARRAY(arena, const PtxVariable *, kernel->registers.count + 1);
    find_aliases(&walk);
    visit_function(&walk, kernel);
    return walk.is_incomplete ? NULL : walk.reads;
}
