/* Sends each instruction to what emits it, and emits those that need only a few lines. */
#include "translate/emit/instructions.h"

static void emit_nothing(Translation *t) {
    (void)t;
}

static void emit_native(Translation *t) {
    if (t->target->has_inline_ptx)
        emit_inline_ptx(t, t->current->opcode->text, NULL);
    else
        reject_instruction(t);
}

static void access_natively(Translation *t, PtxSpace space, const char *pointer) {
    (void)space;
    emit_inline_ptx(t, t->current->opcode->text, pointer);
}

static void emit_matrix_access(Translation *t) {
    if (t->target->has_inline_ptx && t->current->opcode->space == PTX_SHARED)
        for_each_space(t, 16, access_natively);
    else
        reject_instruction(t);
}

/* A pause is only a hint. */
static void emit_sleep(Translation *t) {
    if (t->target->has_inline_ptx)
        emit_native(t);
}

static void emit_fence(Translation *t) {
    if (!check_operands(t, 0, 0, "cta gl gpu sys cluster sc acq_rel acquire release"))
        return;

    if (t->target->has_inline_ptx)
        emit_native(t);
    else
        emit_memory_fence(t);
    emit_trace_fence(t);
}

static void emit_unpacking(Translation *t, const PtxOperand *parts, PtxType type) {
    unsigned bits = ptx_types[type].bits / parts->count;
    for (unsigned i = 0; i < parts->count; i++)
        emit_assignment(t, &parts->items[i], integer_type(bits, false),
                        code_format(t, "%s >> %u", read_source(t, 1, type), bits * i));
}

static void emit_packing(Translation *t, const PtxOperand *parts, PtxType type) {
    unsigned bits = ptx_types[type].bits / parts->count;
    Strings terms = {0};
    for (unsigned i = 0; i < parts->count; i++)
        LIST_PUSH(t->arena, terms,
                  code_format(t, "(%s)%s << %u", opencl_type(t, type),
                              read_operand(t, &parts->items[i], integer_type(bits, false)), bits * i));
    emit_assignment(t, ptx_operand(t->current, 0), type, strings_join(t->arena, terms, " | "));
}

static bool can_be_split(const PtxOperand *operand, PtxType type) {
    return operand->kind != PTX_VECTOR || (ptx_types[type].kind == 'b' && (operand->count == 2 || operand->count == 4));
}

static void emit_move(Translation *t) {
    const PtxOperand *to = ptx_operand(t->current, 0), *from = ptx_operand(t->current, 1);
    PtxType type = t->current->opcode->types[0];
    if (t->current->opcode->vector > 1 || !can_be_split(to, type) || !can_be_split(from, type))
        reject_instruction(t);
    if (!check_operands(t, 2, 2, ""))
        return;

    if (to->kind == PTX_VECTOR)
        emit_unpacking(t, to, type);
    else if (from->kind == PTX_VECTOR)
        emit_packing(t, from, type);
    else if (from->kind == PTX_SPECIAL && t->target->has_inline_ptx && special_is_native(from->name))
        emit_native(t);
    else
        emit_assignment(t, to, type, read_source(t, 1, type));
}

/* Copies and offsets of a pointer stay pointers. Anything else would give the same, by way of numbers. */
static bool emit_pointer_arithmetic(Translation *t) {
    const PtxInstruction *instruction = t->current;
    const PtxOperand *to = ptx_operand(instruction, 0);
    PtxType type = instruction->opcode->types[0];
    if (!is_pointer_register(t, to) || ptx_types[type].bits != 64 || type == PTX_F64)
        return false;

    /* Either source of a sum may be the pointer. */
    unsigned base = 1 + (ptx_is(instruction, "add") && !is_pointer_register(t, ptx_operand(instruction, 1)));
    const PtxOperand *from = ptx_operand(instruction, base), *other = ptx_operand(instruction, 3 - base);
    if (!is_pointer_register(t, from))
        return false;

    const Register *registers = t->registers.items;
    const char *result = registers[to->index].name, *pointer = registers[from->index].name;
    bool is_plain = !instruction->opcode->modifiers.count && instruction->count == 3;
    if (is_plain && ptx_is(instruction, "add"))
        emit_line(t, "%s = %s + %s;", result, pointer, read_operand(t, other, PTX_S64));
    else if (is_plain && ptx_is(instruction, "sub"))
        emit_line(t, "%s = %s - %s;", result, pointer, read_operand(t, other, PTX_S64));
    else if (ptx_is(instruction, "mov") || (ptx_is(instruction, "cvta") && !space_tag(instruction->opcode->space)))
        emit_line(t, "%s = %s;", result, pointer);
    else if (ptx_is(instruction, "selp") && is_pointer_register(t, other))
        emit_line(t, "%s = %s ? %s : %s;", result, read_source(t, 3, PTX_PRED), pointer, registers[other->index].name);
    else
        return false;
    return true;
}

typedef void InstructionEmitter(Translation *t);

static const struct {
    const char *name;
    InstructionEmitter *emit;
} emitters[] = {
    {"mov", emit_move},
    {"ld", emit_load},
    {"ldu", emit_load},
    {"st", emit_store},
    {"setp", emit_comparison},
    {"set", emit_comparison},
    {"slct", emit_comparison},
    {"cvt", emit_conversion},
    {"cvta", emit_address_conversion},
    {"isspacep", emit_space_test},
    {"atom", emit_atomic},
    {"red", emit_atomic},
    {"addc", emit_carry_arithmetic},
    {"subc", emit_carry_arithmetic},
    {"madc", emit_carry_arithmetic},
    {"dp4a", emit_dot_product},
    {"dp2a", emit_dot_product},
    {"activemask", emit_active_mask},
    {"membar", emit_fence},
    {"fence", emit_fence},
    {"nanosleep", emit_sleep},
    {"prefetch", emit_nothing},
    {"prefetchu", emit_nothing},
    {"cp", emit_async_copy},
    {"mma", emit_matrix_product},
    {"movmatrix", emit_matrix_move},
    {"ldmatrix", emit_matrix_access},
    {"stmatrix", emit_matrix_access},
    {"builtin", emit_builtin},
    {"fault", emit_fault},
};

static InstructionEmitter *emitter_of(const PtxInstruction *instruction) {
    for (size_t i = 0; i < COUNT(emitters); i++)
        if (ptx_is(instruction, emitters[i].name))
            return emitters[i].emit;

    if (is_video_instruction(instruction))
        return emit_video;
    if (ptx_has(instruction, "cc"))
        return emit_carry_arithmetic;
    if (collective_kind(instruction))
        return emit_collective;
    return ptx_is_barrier(instruction) ? emit_barrier_arrival : emit_arithmetic;
}

void emit_instruction(Translation *t, const PtxInstruction *instruction) {
    if (t->failed || ptx_is(instruction, "label") || ptx_is(instruction, "bra") || ptx_is(instruction, "exit"))
        return;

    t->current = instruction;
    note_source(t, instruction->source);
    if (!emit_pointer_arithmetic(t))
        emitter_of(instruction)(t);
}
