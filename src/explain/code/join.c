/* NVIDIA's assembler turns accesses to neighbouring words of shared memory into one wide access, where it can prove
 * their alignment. That changes the count of cycles and of bank conflicts, so it is done here too. */
#include "explain/code/passes.h"

enum { WIDEST_BYTES = 16, WIDEST_ZEROS = 4, MOST_DISTANCE = 2048 };

typedef struct {
    const KernelCode *code;
    const Routine *routine;
    unsigned *zeros; /* by register: how many of its lowest bits are known to be 0, up to WIDEST_ZEROS */
} Alignments;

static unsigned zeros_of_number(uint64_t value) {
    return (unsigned)__builtin_ctzll(value | WIDEST_BYTES);
}

static uint64_t shared_offset(const Alignments *known, const PtxVariable *variable) {
    return variable->owner ? known->routine->offsets[variable->index] : known->code->shared_offsets[variable->index];
}

static unsigned zeros_of(const Alignments *known, const PtxOperand *operand) {
    if (operand->kind == PTX_REGISTER)
        return known->zeros[operand->index];
    if (operand->kind == PTX_VARIABLE && operand->variable->space == PTX_SHARED)
        return zeros_of_number(shared_offset(known, operand->variable) + operand->value);
    return operand->kind == PTX_INTEGER ? zeros_of_number(operand->value) : 0;
}

static unsigned zeros_of_result(const Alignments *known, const Site *site) {
    const PtxInstruction *instruction = site->instruction;
    const PtxOperand *second = ptx_operand(instruction, 2);
    unsigned a = zeros_of(known, ptx_operand(instruction, 1)), b = zeros_of(known, second);
    if (ptx_is_real(site->operation.type) || site->operation.is_high)
        return 0;

    switch (site->operation.opcode) {
    case OP_MOVE:
    case OP_CONVERT:
    case OP_TO_GENERIC:
    case OP_FROM_GENERIC:
    case OP_NEGATE:
        return a;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_OR:
    case OP_XOR:
    case OP_SELECT:
        return MIN(a, b);
    case OP_AND:
        return MAX(a, b);
    case OP_MULTIPLY:
        return a + b;
    case OP_MULTIPLY_ADD:
        return MIN(a + b, zeros_of(known, ptx_operand(instruction, 3)));
    case OP_SHIFT_LEFT:
        return second->kind == PTX_INTEGER ? a + (unsigned)MIN(second->value, WIDEST_ZEROS) : a;
    default:
        return 0;
    }
}

static bool lower_alignment(void *context, unsigned instruction, unsigned written) {
    Alignments *known = context;
    unsigned zeros = zeros_of_result(known, &known->routine->sites[instruction]);
    if (zeros >= known->zeros[written])
        return false;

    known->zeros[written] = zeros;
    return true;
}

static bool is_plain_shared_access(const Site *site) {
    const PtxInstruction *instruction = site->instruction;
    bool is_plain = site->operation.opcode == OP_LOAD || site->operation.opcode == OP_STORE;
    return is_plain && instruction->opcode->space == PTX_SHARED && !instruction->opcode->modifiers.count &&
           !instruction->guard && site->counted_bytes == site->size_bytes && site->size_bytes;
}

static bool has_same_base(const PtxOperand *a, const PtxOperand *b) {
    if (a->kind != b->kind)
        return false;
    return a->kind == PTX_REGISTER ? a->index == b->index : a->variable == b->variable;
}

/* Whether an access may not move across this instruction. */
static bool is_in_the_way(const Routine *routine, const Site *first, const Site *other) {
    const PtxOperand *base = ptx_address(first->instruction)->items;
    LIST_EACH (written, routine->flow.effects[other - routine->sites].writes)
        if (base->kind == PTX_REGISTER && base->index == *written)
            return true;

    if (ptx_is_barrier(other->instruction) || other->operation.opcode == OP_CALL)
        return true;
    PtxSpace space = other->instruction->opcode->space;
    if (!opcode_is_access(other->operation.opcode) || (space != PTX_SHARED && space != PTX_GENERIC))
        return false;

    bool is_ordered = first->operation.is_store || other->operation.is_store;
    return is_ordered && !has_same_base(base, ptx_address(other->instruction)->items);
}

/* Joins the accesses from `first` on that fill the aligned `width_bytes` around it. */
static bool join_at(const Alignments *known, Site *first, const Site *end, unsigned width_bytes) {
    const PtxOperand *address = ptx_address(first->instruction);
    if (first->size_bytes >= width_bytes || 1U << zeros_of(known, address->items) < width_bytes)
        return false;

    uint64_t start = address->value & ~(uint64_t)(width_bytes - 1);
    Site *members[WIDEST_BYTES];
    unsigned count = 0, covered = 0;
    for (Site *other = first; other < end && other < first + MOST_DISTANCE; other++) {
        const PtxOperand *theirs = ptx_address(other->instruction);
        bool is_alike = is_plain_shared_access(other) && other->operation.opcode == first->operation.opcode;
        if (is_alike && has_same_base(address->items, theirs->items) && theirs->value - start < width_bytes) {
            unsigned bytes = ((1U << MIN(other->size_bytes, WIDEST_BYTES)) - 1) << (theirs->value - start);
            if (!(covered & bytes))
                members[count++] = other;
            covered |= bytes;
        }
        if (is_in_the_way(known->routine, first, other))
            break;
    }

    /* A load may fetch one word that it does not want. */
    unsigned spare_bytes = !first->operation.is_store && width_bytes == WIDEST_BYTES ? BANK_BYTES : 0;
    if (count < 2 || (unsigned)__builtin_popcount(covered) + spare_bytes < width_bytes)
        return false;

    for (unsigned i = 1; i < count; i++) {
        members[i]->counted_bytes = 0;
        members[i]->cost.demand = (Demand){0};
    }
    first->counted_bytes = width_bytes;
    first->counted_shift_bytes = (int)(start - address->value);
    return true;
}

void join_shared_accesses(Arena *arena, const KernelCode *code, Routine *routine) {
    Alignments known = {code, routine, NEW_ARRAY(arena, unsigned, routine->function->registers.count)};
    for (size_t i = 0; i < routine->function->registers.count; i++)
        known.zeros[i] = WIDEST_ZEROS;
    ptx_propagate(arena, &routine->flow, lower_alignment, &known);

    LIST_EACH (block, routine->flow.blocks) {
        const Site *end = routine->sites + block->end;
        for (Site *site = routine->sites + block->first; site < end; site++) {
            unsigned width_bytes = WIDEST_BYTES;
            while (width_bytes >= BANK_BYTES && is_plain_shared_access(site) &&
                   !join_at(&known, site, end, width_bytes))
                width_bytes /= 2;
        }
    }
}
