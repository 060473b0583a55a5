#include "explain/code/kernel.h"

#include <math.h>

#include "explain/code/passes.h"

enum { MOST_VARIABLE_BYTES = 1 << 20, BRANCH_CYCLES = 10 };

/* Routines and their variables */

static uint64_t place(uint64_t *used_bytes, const PtxVariable *variable) {
    uint64_t offset = ROUND_UP(*used_bytes, MIN(MAX(variable->alignment, 1), 1024));
    *used_bytes = offset + MIN(variable->size_bytes, MOST_VARIABLE_BYTES);
    return offset;
}

static uint64_t place_shared(Arena *arena, KernelCode *code, const PtxVariable *variable) {
    uint64_t offset = place(&code->static_shared_bytes, variable);
    LIST_PUSH(arena, code->shared_arrays, (SharedArray){variable, offset});
    return offset;
}

static void place_variables(Arena *arena, KernelCode *code, Routine *routine) {
    const PtxFunction *function = routine->function;
    routine->offsets = NEW_ARRAY(arena, uint64_t, function->variables.count);

    LIST_EACH (each, function->variables) {
        const PtxVariable *variable = *each;
        if (variable->space == PTX_SHARED)
            routine->offsets[variable->index] = place_shared(arena, code, variable);
        else
            routine->offsets[variable->index] = place(&routine->frame_bytes, variable);

        if (variable->space == PTX_LOCAL)
            code->local_array_bytes += variable->size_bytes;
    }
    routine->frame_bytes = ROUND_UP(routine->frame_bytes, 16);
}

static void mark_used(const PtxOperand *operands, unsigned count, bool *is_used) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++)
        if (ptx_is_compound(operand))
            mark_used(operand->items, operand->count, is_used);
        else if (operand->kind == PTX_VARIABLE && !operand->variable->owner)
            is_used[operand->variable->index] = true;
}

/* Dynamic shared memory follows all the rest. */
static void place_module_variables(Arena *arena, KernelCode *code) {
    const PtxModule *module = code->module;
    bool *is_used = NEW_ARRAY(arena, bool, module->variables.count);
    EACH_SITE (site, code)
        mark_used(site->instruction->operands, site->instruction->count, is_used);

    code->shared_offsets = NEW_ARRAY(arena, uint64_t, module->variables.count);
    LIST_EACH (variable, module->variables)
        if (is_used[(*variable)->index] && (*variable)->space == PTX_SHARED && (*variable)->size_bytes)
            code->shared_offsets[(*variable)->index] = place_shared(arena, code, *variable);

    code->static_shared_bytes = ROUND_UP(code->static_shared_bytes, 16);
    LIST_EACH (variable, module->variables)
        if (is_used[(*variable)->index] && (*variable)->space == PTX_SHARED && !(*variable)->size_bytes)
            code->shared_offsets[(*variable)->index] = place_shared(arena, code, *variable);
}

/* Sites */

static unsigned access_bytes(const Site *site) {
    const PtxInstruction *instruction = site->instruction;
    if (site->operation.opcode == OP_ASYNC_COPY)
        return (unsigned)MIN(ptx_operand(instruction, 2)->value, 16);
    if (site->operation.opcode == OP_MATRIX_ROWS || site->operation.opcode == OP_FRAGMENT)
        return 16;
    return MIN(ptx_types[site->operation.type].bits / 8 * instruction->opcode->vector, SECTOR_BYTES);
}

static bool may_poll(const Site *site, const PtxBlock *block) {
    const PtxInstruction *instruction = site->instruction;
    bool sees_others = ptx_has(instruction, "volatile") || ptx_has(instruction, "acquire") ||
                       ptx_has(instruction, "relaxed") || ptx_has(instruction, "cg") || ptx_has(instruction, "cv");
    return block->loop_end && (ptx_is(instruction, "atom") || (site->operation.opcode == OP_LOAD && sees_others));
}

/* A function from elsewhere, such as a library's, has `call` as its only line. */
static void describe_sites(const KernelCode *code, Routine *routine, unsigned index, const SourceLoc *call) {
    const PtxBlock *block = &routine->flow.blocks.items[index];
    Stretch *stretch = &routine->stretches[index];

    for (unsigned i = block->first; i < block->end; i++) {
        const PtxInstruction *instruction = &routine->function->instructions.items[i];
        Site *site = &routine->sites[i];
        *site = (Site){instruction, operation_of(instruction), cost_of(instruction), .stretch = stretch};
        site->loc = code->lines.of_ptx_line[MIN((size_t)instruction->ptx_line, code->lines.count - 1)];
        if (call && code->lines.has_source && !equal(instruction->source.file, call->file))
            site->loc = *call;
        site->may_poll = may_poll(site, block);

        if (opcode_is_access(site->operation.opcode))
            site->size_bytes = site->counted_bytes = access_bytes(site);
        site->is_guessed = ptx_is(instruction, "brx");
    }

    if (block->successors.count > 1)
        stretch->branch = &routine->sites[block->end - 1];
}

static bool add_routine(Arena *arena, KernelCode *code, const PtxFunction *function, const SourceLoc *call,
                        Error *err) {
    if (!function->is_defined || code->of_function[function->index])
        return true;
    if (function->problem)
        return fail_at(err, STATUS_BAD_INPUT, ptx_locate(code->module, &function->problem_place), "%s",
                       function->problem);

    Routine *routine = code->of_function[function->index] = NEW(arena, Routine);
    routine->function = function;
    const PtxInstruction *astray = ptx_build_flow(arena, ptx_function_code(function), &routine->flow);
    if (astray)
        return fail_at(err, STATUS_BAD_INPUT, ptx_locate(code->module, astray), "a branch leads to no instruction");

    routine->sites = NEW_ARRAY(arena, Site, function->instructions.count);
    routine->stretches = NEW_ARRAY(arena, Stretch, routine->flow.blocks.count);
    for (unsigned i = 0; i < routine->flow.blocks.count; i++)
        describe_sites(code, routine, i, call);
    place_variables(arena, code, routine);

    LIST_PUSH(arena, code->routines, routine);
    return true;
}

static bool add_callees(Arena *arena, KernelCode *code, const Site *call, Error *err) {
    const PtxOperand *target = ptx_operand(call->instruction, ptx_has_destination(call->instruction));
    if (target->kind == PTX_FUNCTION)
        return add_routine(arena, code, target->function, &call->loc, err);

    LIST_EACH (function, code->module->functions)
        if ((*function)->is_address_taken && !(*function)->is_kernel &&
            !add_routine(arena, code, *function, &call->loc, err))
            return false;
    return true;
}

/* Basic blocks */

static bool may_be_global(const Site *site) {
    PtxSpace space = site->instruction->opcode->space;
    return opcode_is_access(site->operation.opcode) && (space == PTX_GLOBAL || space == PTX_GENERIC);
}

/* The assembler starts loads early, even across short branches. A load has to wait only for one that gives its address
 * or decides whether it runs, for a store that may be to the same place, and for barriers and the ends of loops. */
static void number_rounds(Arena *arena, Routine *routine) {
    unsigned *rounds = NEW_ARRAY(arena, unsigned, routine->function->registers.count);
    unsigned latest = 0, floor = 0, stored = 0;

    LIST_EACH (block, routine->flow.blocks) {
        if (block > routine->flow.blocks.items && block[-1].loop_first != block->loop_first)
            floor = latest;

        for (unsigned i = block->first; i < block->end; i++) {
            Site *site = &routine->sites[i];
            const PtxEffects *effects = &routine->flow.effects[i];
            unsigned round = floor;
            LIST_EACH (read, effects->reads)
                round = MAX(round, rounds[*read]);

            if (may_be_global(site) && effects->writes.count)
                site->round = round = MAX(round, ptx_has(site->instruction, "nc") ? 0 : stored) + 1;
            else if (may_be_global(site))
                stored = MAX(stored, round);

            latest = MAX(latest, round);
            if (site == site->stretch->branch || site->operation.opcode == OP_BARRIER)
                floor = site->operation.opcode == OP_BARRIER ? latest : round;
            LIST_EACH (written, effects->writes)
                rounds[*written] = round;
        }
    }
}

/* When a register's value is there, counted from the start of its block. */
typedef struct {
    const Stretch *stretch;
    double cycles;
} Readiness;

/* An instruction starts once its operands are there, so a block takes as long as its longest chain. */
static void schedule(Routine *routine, unsigned index, Readiness *registers) {
    const PtxBlock *block = &routine->flow.blocks.items[index];
    Stretch *stretch = &routine->stretches[index];
    double barrier_cycles = 0;

    for (unsigned i = block->first; i < block->end; i++) {
        const Site *site = &routine->sites[i];
        const PtxEffects *effects = &routine->flow.effects[i];
        Readiness ready = {stretch, barrier_cycles};
        LIST_EACH (read, effects->reads)
            if (registers[*read].stretch == stretch)
                ready.cycles = fmax(ready.cycles, registers[*read].cycles);

        ready.cycles += effects->writes.count ? site->cost.latency_cycles : 0;
        LIST_EACH (written, effects->writes)
            registers[*written] = ready;

        stretch->cycles = fmax(stretch->cycles, ready.cycles);
        demand_add(&stretch->demand, &site->cost.demand, 1);
        if (site->operation.opcode == OP_BARRIER)
            barrier_cycles = stretch->cycles;
    }
    stretch->cycles = fmax(stretch->cycles, stretch->demand.of[RESOURCE_ISSUE]) + (stretch->branch ? BRANCH_CYCLES : 0);
}

static bool is_step(const Site *site) {
    Opcode opcode = site->operation.opcode;
    PtxSpace space = site->instruction->opcode->space;
    bool is_counted = opcode_is_access(opcode) && site->counted_bytes && space != PTX_PARAM;
    if (is_counted && space == PTX_CONST)
        is_counted = ptx_address(site->instruction)->items->kind == PTX_REGISTER;
    return site->is_needed || is_counted || opcode == OP_BARRIER || opcode == OP_CALL;
}

static void finish_routine(Arena *arena, Routine *routine) {
    number_rounds(arena, routine);

    Readiness *registers = NEW_ARRAY(arena, Readiness, routine->function->registers.count);
    for (unsigned index = 0; index < routine->flow.blocks.count; index++) {
        const PtxBlock *block = &routine->flow.blocks.items[index];
        schedule(routine, index, registers);

        for (unsigned i = block->first; i < block->end; i++)
            if (is_step(&routine->sites[i]))
                LIST_PUSH(arena, routine->stretches[index].steps, &routine->sites[i]);
    }
}

KernelCode *prepare_kernel(Arena *arena, const char *ptx, const PtxModule *module, const PtxFunction *function,
                           CodeOptions options, Error *err) {
    KernelCode *code = NEW(arena, KernelCode);
    code->module = module;
    code->lines = read_line_table(arena, ptx, module, function);
    code->of_function = NEW_ARRAY(arena, Routine *, module->functions.count);
    if (!add_routine(arena, code, function, NULL, err))
        return NULL;

    for (size_t next = 0; next < code->routines.count; next++) {
        const Routine *caller = code->routines.items[next];
        for (const Site *site = caller->sites; site < caller->sites + caller->function->instructions.count; site++)
            if (site->operation.opcode == OP_CALL && !add_callees(arena, code, site, err))
                return NULL;
    }

    place_module_variables(arena, code);
    find_needed(arena, code, options);
    LIST_EACH (routine, code->routines) {
        if (!options.is_traced)
            join_shared_accesses(arena, code, *routine);
        finish_routine(arena, *routine);
    }
    return code;
}
