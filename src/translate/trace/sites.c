#include "translate/trace/sites.h"

#include "translate/ir.h"

enum { MAX_CONSTANT_DEPTH = 6 };

static bool is_launch_constant(const PtxFlow *flow, const PtxOperand *operand, unsigned depth) {
    if (operand->kind != PTX_REGISTER)
        return operand->kind == PTX_INTEGER || operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE;

    PtxIndices writers = flow->uses[operand->index].writers;
    if (writers.count != 1 || depth == MAX_CONSTANT_DEPTH)
        return false;

    const PtxInstruction *writer = &flow->code.instructions[writers.items[0]];
    if (ptx_is(writer, "ld"))
        return writer->opcode->space == PTX_PARAM;
    for (unsigned i = 1; i < writer->count; i++)
        if (!is_launch_constant(flow, &writer->operands[i], depth + 1))
            return false;
    return writer->count > 1;
}

/* Whether the instruction's results are read by instructions of this name alone, perhaps after being narrowed. */
static bool is_only_read_by(const PtxFlow *flow, unsigned instruction, const char *name, unsigned depth) {
    LIST_EACH (written, flow->effects[instruction].writes)
        LIST_EACH (index, flow->uses[*written].readers) {
            const PtxInstruction *reader = &flow->code.instructions[*index];
            bool narrows = depth == 0 && (ptx_is(reader, "and") || ptx_is(reader, "cvt"));
            if (narrows ? !is_only_read_by(flow, *index, name, 1) : !ptx_is(reader, name))
                return false;
        }
    return true;
}

static bool has_used_result(const PtxFlow *flow, unsigned instruction) {
    LIST_EACH (written, flow->effects[instruction].writes)
        if (flow->uses[*written].readers.count)
            return true;
    return false;
}

TraceSite site_of_access(const PtxFlow *flow, unsigned index) {
    const PtxInstruction *instruction = &flow->code.instructions[index];
    TraceSite site = {.kind = SITE_STORE, .position = index};
    site.is_volatile = is_volatile_access(instruction) || (ptx_has(instruction, "cg") && !ptx_is(instruction, "cp"));
    site.has_fence = ptx_has(instruction, "release") || ptx_has(instruction, "acq_rel");

    if (is_atomic_access(instruction)) {
        site.kind = SITE_ATOMIC;
        site.acquires = has_used_result(flow, index);
        site.is_idempotent = !ptx_has(instruction, "add") && !ptx_has(instruction, "inc") &&
                             !ptx_has(instruction, "dec") && !ptx_has(instruction, "xor");
    } else if (ptx_is(instruction, "ld") || ptx_is(instruction, "ldu")) {
        bool is_at_fixed_place = ptx_address(instruction)->items[0].kind == PTX_VARIABLE;
        site.kind = SITE_LOAD;
        site.acquires = site.is_volatile;
        site.is_only_tested = is_only_read_by(flow, index, "setp", 0);
        site.is_speculative = is_at_fixed_place && !site.is_volatile && is_only_read_by(flow, index, "selp", 1);
    } else {
        site.stores_constant = is_launch_constant(flow, ptx_operand(instruction, 1), 0);
    }
    return site;
}

bool access_waits(const PtxFlow *flow, unsigned index) {
    bool is_in_loop = flow->blocks.items[flow->effects[index].block].loop_end != 0;
    return is_in_loop && site_of_access(flow, index).acquires && is_only_read_by(flow, index, "setp", 1);
}
