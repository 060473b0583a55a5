/* A backward slice from the addresses and branches. It goes through memory by spaces: once a needed value is loaded
 * from shared memory, so are all values that are stored there. */
#include "explain/code/passes.h"

typedef struct {
    KernelCode *code;
    bool is_read[PTX_SPACE_COUNT];
    bool has_grown;
} Slice;

static void need_registers(Slice *slice, Routine *routine, const PtxOperand *operand) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        need_registers(slice, routine, &operand->items[i]);

    if (operand->kind == PTX_REGISTER && !routine->rows[operand->index]) {
        routine->rows[operand->index] = routine->row_count++;
        slice->has_grown = true;
    }
}

static void need_space(Slice *slice, PtxSpace space) {
    slice->has_grown |= !slice->is_read[space];
    slice->is_read[space] = true;
}

static bool has_needed_result(const Routine *routine, const Site *site) {
    LIST_EACH (written, routine->flow.effects[site - routine->sites].writes)
        if (routine->rows[*written])
            return true;
    return false;
}

static bool stores_needed_value(const Slice *slice, const Site *site) {
    PtxSpace space = site->instruction->opcode->space;
    if (site->operation.opcode == OP_ASYNC_COPY)
        return slice->is_read[PTX_SHARED];
    if (site->operation.opcode != OP_STORE && site->operation.opcode != OP_ATOMIC)
        return false;

    if (space == PTX_PARAM)
        return slice->code->routines.count > 1;
    if (space == PTX_GENERIC)
        return slice->is_read[PTX_SHARED] || slice->is_read[PTX_LOCAL] || slice->is_read[PTX_GLOBAL];
    return slice->is_read[space];
}

static bool can_be_worked_out(Opcode opcode) {
    return opcode != OP_UNKNOWN && (opcode < OP_MATRIX_ROWS || opcode > OP_HIDDEN_ACCESS);
}

static void need_site(Slice *slice, Routine *routine, Site *site) {
    const PtxInstruction *instruction = site->instruction;
    Opcode opcode = site->operation.opcode;
    site->is_needed = true;
    if (instruction->guard)
        need_registers(slice, routine, instruction->guard);

    if (!can_be_worked_out(opcode)) {
        site->is_guessed = !ptx_is(instruction, "mbarrier") && !ptx_is(instruction, "createpolicy");
        return;
    }
    for (unsigned i = ptx_has_destination(instruction); i < instruction->count && opcode != OP_WAIT; i++)
        need_registers(slice, routine, &instruction->operands[i]);

    PtxSpace space = instruction->opcode->space;
    bool reads = opcode == OP_LOAD || (opcode == OP_ATOMIC && has_needed_result(routine, site));
    if (reads && (space == PTX_SHARED || space == PTX_GENERIC))
        need_space(slice, PTX_SHARED);
    if (reads && (space == PTX_LOCAL || space == PTX_GENERIC))
        need_space(slice, PTX_LOCAL);
    slice->code->follows_atomics |= reads && opcode == OP_ATOMIC && space != PTX_SHARED;
}

/* What every run of the instruction needs, whether or not its result is. */
static void need_control(Slice *slice, Routine *routine, const Site *site) {
    const PtxInstruction *instruction = site->instruction;
    Opcode opcode = site->operation.opcode;
    if (site != site->stretch->branch && !opcode_is_access(opcode) && opcode != OP_CALL && opcode != OP_BARRIER)
        return;
    if (instruction->guard)
        need_registers(slice, routine, instruction->guard);

    for (unsigned i = 0; i < instruction->count; i++) {
        const PtxOperand *operand = &instruction->operands[i];
        bool is_size = (opcode == OP_ASYNC_COPY && i == 3) || (opcode == OP_FRAGMENT && i == 2);
        if (operand->kind == PTX_ADDRESS || is_size || opcode == OP_CALL)
            need_registers(slice, routine, operand);
    }
}

void find_needed(Arena *arena, KernelCode *code, CodeOptions options) {
    Slice slice = {code, .is_read[PTX_GLOBAL] = options.keeps_stores, .has_grown = true};
    slice.is_read[PTX_SHARED] = options.keeps_stores && options.is_traced;
    LIST_EACH (routine, code->routines) {
        (*routine)->rows = NEW_ARRAY(arena, unsigned, (*routine)->function->registers.count);
        (*routine)->row_count = 1;
    }

    /* Going backwards, a pass settles all but what comes round a loop or through memory. */
    while (slice.has_grown) {
        slice.has_grown = false;
        LIST_EACH (each, code->routines) {
            Routine *routine = *each;
            for (size_t i = routine->function->instructions.count; i-- > 0;) {
                Site *site = &routine->sites[i];
                if (!site->stretch)
                    continue;

                need_control(&slice, routine, site);
                if (has_needed_result(routine, site) || stores_needed_value(&slice, site))
                    need_site(&slice, routine, site);
            }
        }
    }
}
