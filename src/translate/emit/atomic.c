/* atom and red: an OpenCL function where there is one, and otherwise a loop around compare-and-swap. */
#include "translate/emit/instructions.h"

/* `update` makes the new value from `old`, `value` and, for cas, `replacement`. */
typedef struct {
    const char *name, *function, *update;
} AtomicOperation;

static const AtomicOperation operations[] = {
    {"add", "add", "old + value"},
    {"exch", "xchg", "value"},
    {"cas", "cmpxchg", "old == value ? replacement : old"},
    {"and", "and", "old & value"},
    {"or", "or", "old | value"},
    {"xor", "xor", "old ^ value"},
    {"min", "min", "value < old ? value : old"},
    {"max", "max", "value > old ? value : old"},
    {"inc", NULL, "old >= value ? 0 : old + 1"},
    {"dec", NULL, "old == 0 || old > value ? value : old - 1"},
};

static const AtomicOperation *find_operation(const PtxInstruction *instruction) {
    for (size_t i = 0; i < COUNT(operations); i++)
        if (ptx_has(instruction, operations[i].name))
            return &operations[i];
    return NULL;
}

/* Only a minimum or maximum needs the sign. */
static PtxType operand_type(const PtxInstruction *instruction) {
    PtxType type = instruction->opcode->types[0];
    bool is_ordered = ptx_has(instruction, "min") || ptx_has(instruction, "max");
    return ptx_types[type].kind == 's' && !is_ordered ? integer_type(ptx_types[type].bits, false) : type;
}

static const char *updated_value(Translation *t) {
    PtxType type = operand_type(t->current);
    if (ptx_types[type].kind != 'h')
        return find_operation(t->current)->update;

    const char *sums[2] = {0};
    for (unsigned i = 0; i < half_count(type); i++)
        sums[i] = float_to_half(
            t, type, code_format(t, "%s + %s", half_to_float(t, type, "old", i), half_to_float(t, type, "value", i)),
            NULL);
    return sums[1] ? pack_halves(t, sums[0], sums[1]) : sums[0];
}

/* Bits are compared, since a NaN equals nothing. A 16-bit value is replaced within its word. */
static void emit_swap_loop(Translation *t, PtxSpace space, const char *pointer) {
    PtxType type = operand_type(t->current);
    unsigned bits = ptx_types[type].bits;
    const char *word = bits == 64 ? "ulong" : "uint", *qualifier = space_qualifier(space), *name = opencl_type(t, type);
    const char *wanted = code_format(t, "as_%s((%s)(%s))", word, name, updated_value(t));

    if (bits == 16) {
        emit_line(t, "%s uchar *place = %s;", qualifier, pointer);
        emit_line(t, "uint shift = (size_t)place %% 4 * 8;");
        pointer = "place - shift / 8";
        wanted = code_format(t, "(expected & ~(0xffffu << shift)) | (uint)(ushort)(%s) << shift", updated_value(t));
    }

    emit_line(t, "volatile %s %s *word = (volatile %s %s *)(%s);", qualifier, word, qualifier, word, pointer);
    emit_line(t, "%s expected, seen = %s;", word,
              t->target->checked ? "0" : "*word"); /* a plain read would be a race */

    emit_line(t, "do {");
    emit_line(t, "expected = seen;");
    emit_line(t, "old = %s;", bits == 16 ? "expected >> shift" : code_format(t, "as_%s(expected)", name));
    emit_line(t, "seen = %s_cmpxchg(word, expected, %s);", bits == 64 ? "atom" : "atomic", wanted);
    emit_line(t, "} while (seen != expected);");
}

static const char *opencl_function(Translation *t) {
    const PtxTypeInfo *type = &ptx_types[operand_type(t->current)];
    const AtomicOperation *operation = find_operation(t->current);
    if (!operation->function || ptx_is_real(operand_type(t->current)) || type->bits < 32)
        return NULL;
    if (type->bits == 32)
        return code_format(t, "atomic_%s", operation->function);

    bool is_basic = operation < operations + 3; /* all that cl_khr_int64_base_atomics has */
    return is_basic ? code_format(t, "atom_%s", operation->function) : NULL;
}

static void update_in(Translation *t, PtxSpace space, const char *pointer) {
    bool is_uncontended =
        space == PTX_LOCAL || space == PTX_PARAM || (space == PTX_SHARED && t->result->form == FORM_LOOPS);
    if (t->target->has_inline_ptx && !is_uncontended) {
        emit_inline_ptx(t, opcode_in_space(t, space), pointer);
        return;
    }

    PtxType type = operand_type(t->current);
    const char *name = opencl_type(t, type), *qualifier = space_qualifier(space);
    bool returns = ptx_is(t->current, "atom"), swaps = ptx_has(t->current, "cas");
    if (ptx_types[type].bits == 64 && !is_uncontended && !t->target->has_atomics_64)
        reject_kernel(t, "'%s' needs 64-bit atomics, which this device lacks (cl_khr_int64_base_atomics)",
                      t->current->opcode->text);

    emit_line(t, "{");
    emit_line(t, "%s old, value = %s%s;", name, read_source(t, 1 + returns, type),
              swaps ? code_format(t, ", replacement = %s", read_source(t, 3, type)) : "");

    if (is_uncontended) {
        emit_line(t, "%s any_%s *word = (%s any_%s *)(%s);", qualifier, name, qualifier, name, pointer);
        emit_line(t, "old = *word;");
        emit_line(t, "*word = %s;", updated_value(t));
    } else if (opencl_function(t)) {
        emit_line(t, "old = %s((volatile %s %s *)(%s), value%s);", opencl_function(t), qualifier, name, pointer,
                  swaps ? ", replacement" : "");
    } else {
        emit_swap_loop(t, space, pointer);
    }

    if (returns)
        emit_assignment(t, ptx_operand(t->current, 0), type, "old");
    emit_line(t, "}");
}

static bool check_atomic(Translation *t) {
    static const char modifiers[] =
        "add exch cas and or xor min max inc dec noftz relaxed acquire release acq_rel cta cluster gpu sys cache-hints";
    const PtxInstruction *instruction = t->current;
    PtxType type = instruction->opcode->types[0];

    if (!find_operation(instruction) || ptx_types[type].bits < 16 || ptx_has(instruction, "shared::cluster"))
        reject_instruction(t);
    if (ptx_is_real(type) && !ptx_has(instruction, "add"))
        reject_instruction(t);
    if (instruction->opcode->vector > 1 && !t->target->has_inline_ptx)
        reject_instruction(t);

    unsigned count = 2 + ptx_is(instruction, "atom") + ptx_has(instruction, "cas");
    return check_operands(t, count, count + 1, modifiers);
}

void emit_atomic(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (!check_atomic(t))
        return;

    bool is_ordered =
        ptx_has(instruction, "acquire") || ptx_has(instruction, "release") || ptx_has(instruction, "acq_rel");
    bool needs_fences = is_ordered && !t->target->has_inline_ptx;
    if (needs_fences)
        emit_memory_fence(t);
    for_each_space(t, ptx_types[instruction->opcode->types[0]].bits / 8, update_in);
    if (needs_fences)
        emit_memory_fence(t);
}
