/* Tensor-core instructions for a device that has none. Each becomes three steps: every lane publishes its registers,
 * the warp meets, and every lane works out its own results from what the others published. emit/matrix.c writes those.
 *
 * Lanes publish to two places in turn, so that one meeting is enough: none can be two instructions ahead of another. */
#include "translate/passes/passes.h"

typedef struct {
    Translation *t;
    const PtxInstruction *original;
    PtxOperand side; /* the register that says which place is in use */
} Lowering;

static PtxOperand new_register(Translation *t, const char *name, PtxType type) {
    LIST_PUSH(t->arena, t->registers, (Register){.name = name, .type = type});
    return (PtxOperand){PTX_REGISTER, .index = t->registers.count - 1};
}

static PtxOperand integer(uint64_t value) {
    return (PtxOperand){PTX_INTEGER, .value = value};
}

static PtxInstruction *add(Lowering *lowering, const char *opcode, const PtxOperand *operands, unsigned count) {
    Translation *t = lowering->t;
    PtxInstruction instruction = *lowering->original;
    instruction.opcode = ptx_decode_opcode(t->arena, opcode);
    instruction.operands = arena_copy(t->arena, operands, count * sizeof *operands);
    instruction.count = count;
    LIST_PUSH(t->arena, t->code, instruction);
    return &t->code.items[t->code.count - 1];
}

#define ADD(lowering, opcode, ...)                                                                                     \
    add(lowering, opcode, (PtxOperand[]){__VA_ARGS__}, COUNT(((PtxOperand[]){__VA_ARGS__})))

static PtxOperand as_vector(Translation *t, const PtxOperand *operand) {
    if (operand->kind == PTX_VECTOR)
        return *operand;
    return (PtxOperand){PTX_VECTOR, .count = 1, .items = arena_copy(t->arena, operand, sizeof *operand)};
}

static void publish(Lowering *lowering, const char *opcode, PtxOperand first, PtxOperand second) {
    ADD(lowering, opcode, lowering->side, lowering->side, first, second);
    ADD(lowering, "bar.warp.sync", integer(UINT32_MAX));
}

static void lower_product(Lowering *lowering) {
    Translation *t = lowering->t;
    const PtxInstruction *product = lowering->original;
    publish(lowering, product->opcode->types[0] == PTX_F64 ? "mma.publish.b64" : "mma.publish.b32",
            as_vector(t, &product->operands[1]), as_vector(t, &product->operands[2]));

    ADD(lowering, product->opcode->text, product->operands[0], integer(as_vector(t, &product->operands[1]).count),
        integer(as_vector(t, &product->operands[2]).count), product->operands[3], lowering->side);
}

static const char *gathering(Lowering *lowering, const char *purpose) {
    bool transposes = ptx_has(lowering->original, "trans");
    return arena_format(lowering->t->arena, "movmatrix.%s%s.b32", purpose, transposes ? ".trans" : "");
}

static PtxOperand new_row(Translation *t) {
    PtxOperand row = {PTX_VECTOR, .count = 4, .items = NEW_ARRAY(t->arena, PtxOperand, 4)};
    for (unsigned i = 0; i < row.count; i++)
        row.items[i] = new_register(t, "row", PTX_B32);
    return row;
}

/* Eight lanes name the rows of each matrix, and the other lanes' addresses mean nothing. */
static void access_row(Lowering *lowering, const char *name, PtxOperand to, PtxOperand from, unsigned matrices) {
    Translation *t = lowering->t;
    PtxOperand skip = {PTX_LABEL, .index = t->label_count++};
    if (matrices < 4) {
        PtxOperand lane = new_register(t, "lane", PTX_U32), is_idle = new_register(t, "is_idle", PTX_PRED);
        ADD(lowering, "mov.u32", lane, (PtxOperand){PTX_SPECIAL, .name = "%laneid"});
        ADD(lowering, "setp.ge.u32", is_idle, lane, integer(8 * matrices));
        ADD(lowering, "bra", skip)->guard = arena_copy(t->arena, &is_idle, sizeof is_idle);
    }

    const char *space = lowering->original->opcode->space ? ".shared" : "";
    ADD(lowering, arena_format(t->arena, "%s%s.v4.b32", name, space), to, from);
    ADD(lowering, "label", skip);
}

static void lower_move(Lowering *lowering) {
    Translation *t = lowering->t;
    const PtxInstruction *move = lowering->original;
    const PtxOperand none = {PTX_VECTOR};
    PtxOperand fragments = as_vector(t, &move->operands[!ptx_is(move, "ldmatrix")]), row = new_row(t);

    if (ptx_is(move, "ldmatrix")) {
        access_row(lowering, "ld", row, move->operands[1], fragments.count);
        publish(lowering, "mma.publish.b32", row, none);
        ADD(lowering, gathering(lowering, "from_rows"), fragments, lowering->side);
    } else if (ptx_is(move, "stmatrix")) {
        publish(lowering, "mma.publish.b32", fragments, none);
        ADD(lowering, gathering(lowering, "to_rows"), row, lowering->side);
        access_row(lowering, "st", move->operands[0], row, fragments.count);
    } else {
        publish(lowering, "mma.publish.b32", fragments, none);
        ADD(lowering, gathering(lowering, "from_fragments"), as_vector(t, &move->operands[0]), lowering->side);
    }
}

/* NVIDIA's driver has the instruction, but its generic addresses are not the translator's. */
static void name_shared_space(Lowering *lowering) {
    Translation *t = lowering->t;
    const PtxInstruction *move = lowering->original;
    PtxOperand operands[] = {move->operands[0], move->operands[1]}, *address = &operands[ptx_is(move, "ldmatrix")];
    PtxOperand shared = new_register(t, "row_address", PTX_U64);

    ADD(lowering, "cvta.to.shared.u64", shared, address->items[0]);
    address->items = arena_copy(t->arena, &shared, sizeof shared);
    add(lowering, replace_all(t->arena, move->opcode->text, ".b16", ".shared.b16"), operands, 2);
}

static bool is_matrix_move(const PtxInstruction *instruction) {
    if (instruction->count != 2 || instruction->opcode->types[0] != PTX_B16 || !ptx_has(instruction, "m8n8"))
        return false;
    if (ptx_is(instruction, "movmatrix"))
        return true;

    bool loads = ptx_is(instruction, "ldmatrix");
    return (loads || ptx_is(instruction, "stmatrix")) && instruction->operands[loads].kind == PTX_ADDRESS &&
           instruction->operands[!loads].count <= 4;
}

static bool is_matrix_product(const PtxInstruction *instruction) {
    return ptx_is(instruction, "mma") && ptx_has(instruction, "sync") && instruction->count == 4;
}

void lower_matrices(Translation *t) {
    bool has_any = false;
    LIST_EACH (instruction, t->code)
        has_any |= is_matrix_move(instruction) || is_matrix_product(instruction);
    if (!has_any)
        return;

    const PtxInstruction *code = t->code.items, *end = code + t->code.count;
    Lowering lowering = {t, code, new_register(t, "side", PTX_U32)};
    t->code.items = NULL;
    t->code.count = t->code.capacity = 0;
    t->publishes_fragments = !t->target->has_inline_ptx;
    ADD(&lowering, "mov.u32", lowering.side, integer(0));

    for (const PtxInstruction *instruction = code; instruction < end; instruction++) {
        lowering.original = instruction;
        if (t->publishes_fragments && is_matrix_product(instruction))
            lower_product(&lowering);
        else if (t->publishes_fragments && is_matrix_move(instruction))
            lower_move(&lowering);
        else if (is_matrix_move(instruction) && ptx_address(instruction) && !instruction->opcode->space)
            name_shared_space(&lowering);
        else
            LIST_PUSH(t->arena, t->code, *instruction);
    }
}
