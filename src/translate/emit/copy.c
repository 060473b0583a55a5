/* cp.async, from global to shared memory. Off NVIDIA's driver the copy is done at once, so there is nothing to wait
 * for. */
#include "translate/emit/instructions.h"

#include <inttypes.h>

static void declare_pointer(Translation *t, PtxSpace space, const char *pointer) {
    emit_line(t, "%s uchar *%s = %s;", space_qualifier(space), space == PTX_SHARED ? "to" : "from", pointer);
}

static void declare_source(Translation *t, unsigned size_bytes) {
    const PtxInstruction *copy = t->current;
    PtxInstruction load = *copy;
    load.opcode = ptx_decode_opcode(t->arena, "ld.global.b8");
    load.operands++;
    load.count--;

    t->current = &load;
    for_each_space(t, size_bytes, declare_pointer);
    t->current = copy;
}

/* The rest of the destination is zeroed. The last operand may instead be a predicate that says "none". */
static const char *bytes_read(Translation *t, uint64_t size_bytes) {
    const PtxOperand *last = ptx_operand(t->current, 3);
    if (last->kind == PTX_REGISTER && t->registers.items[last->index].type == PTX_PRED)
        return code_format(t, "%s ? 0 : %" PRIu64, read_source(t, 3, PTX_PRED), size_bytes);
    return read_source(t, t->current->count - 1, PTX_U32);
}

void emit_async_copy(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (!instruction->opcode->space) {
        if (check_operands(t, 0, 1, "async commit_group wait_group wait_all") && t->target->has_inline_ptx)
            emit_inline_ptx(t, instruction->opcode->text, NULL);
        return;
    }

    const PtxOperand *size = ptx_operand(instruction, 2);
    bool has_valid_size = size->kind == PTX_INTEGER && (size->value == 4 || size->value == 8 || size->value == 16);
    if (instruction->opcode->space != PTX_SHARED || ptx_operand(instruction, 0)->kind != PTX_ADDRESS || !has_valid_size)
        reject_instruction(t);
    if (!check_operands(t, 3, 4, "async ca cg global cache-hints"))
        return;
    if (ptx_has(instruction, "L2::cache_hint"))
        reject_instruction(t);

    emit_line(t, "{");
    emit_line(t, "uint count = %s;", bytes_read(t, size->value));
    for_each_space(t, size->value, declare_pointer);

    emit_line(t, "if (count) {");
    declare_source(t, instruction->count == 3 ? size->value : 1);
    if (t->target->has_inline_ptx) {
        emit_line(t,
                  "asm volatile(\"%s [%%0], [%%1], %" PRIu64
                  ", %%2;\" :: \"l\"((ulong)to), \"l\"((ulong)from), \"r\"(count) : \"memory\");",
                  instruction->opcode->text, size->value);
    } else {
        emit_line(t, "for (uint i = 0; i < %" PRIu64 "; i++)", size->value);
        emit_line(t, "    to[i] = i < count ? from[i] : 0;");
    }

    emit_line(t, "} else {");
    emit_line(t, "for (uint i = 0; i < %" PRIu64 "; i++)", size->value / 4);
    emit_line(t, "    ((__local any_uint *)to)[i] = 0;");
    emit_line(t, "}");
    emit_line(t, "}");
}
