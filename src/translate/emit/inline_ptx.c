/* NVIDIA's OpenCL compiler takes asm statements, so there an instruction that OpenCL C cannot say stays what it is.
 * A predicate cannot be an operand of one, so it travels as a number and is converted inside. */
#include "translate/emit/emit.h"

#include <inttypes.h>

typedef struct {
    Translation *t;
    const char *pointer;
    Text before, after;
    Strings outputs, inputs;
    LIST(const PtxOperand *) results;
    unsigned temporaries;
} Statement;

/* The driver takes the low byte of a 16-bit float by converting its value, unless the bits have been in a wider
 * register. */
static bool is_half_result(const Translation *t, const PtxOperand *operand, bool is_output) {
    return is_output && ptx_types[t->current->opcode->types[0]].kind == 'h' && operand->kind == PTX_REGISTER &&
           ptx_types[t->registers.items[operand->index].type].bits == 16;
}

static PtxType carrier_of(const Translation *t, const PtxOperand *operand, bool is_output) {
    if (is_half_result(t, operand, is_output))
        return PTX_U32;
    PtxType type = operand->kind == PTX_REGISTER ? t->registers.items[operand->index].type : PTX_U64;
    if (ptx_types[type].kind == 'f')
        return type;
    return type == PTX_PRED ? PTX_U32 : integer_type(MAX(ptx_types[type].bits, 16), false);
}

static char constraint_of(PtxType carrier) {
    static const char constraints[PTX_TYPE_COUNT] = {
        [PTX_U16] = 'h', [PTX_U32] = 'r', [PTX_U64] = 'l', [PTX_F32] = 'f', [PTX_F64] = 'd'};
    return constraints[carrier];
}

static const char *add_input(Statement *s, char constraint, const char *value) {
    LIST_PUSH(s->t->arena, s->inputs, code_format(s->t, "\"%c\"(%s)", constraint, value));
    return code_format(s->t, "%%%zu", s->outputs.count + s->inputs.count - 1);
}

static const char *render_register(Statement *s, const PtxOperand *operand, bool is_output) {
    Translation *t = s->t;
    PtxType carrier = carrier_of(t, operand, is_output);
    const char *place = code_format(t, "%%%zu", s->outputs.count);
    if (is_output) {
        LIST_PUSH(t->arena, s->outputs, code_format(t, "\"=%c\"(out%zu)", constraint_of(carrier), s->outputs.count));
        LIST_PUSH(t->arena, s->results, operand);
    } else {
        place = add_input(s, constraint_of(carrier), read_operand(t, operand, carrier));
    }

    if (is_half_result(t, operand, is_output)) {
        const char *name = code_format(t, "lathe_h%u", s->temporaries++);
        text_format(&s->before, ".reg .b16 %s; ", name);
        text_format(&s->after, " mov.b32 %1$s, {%2$s, 0};", place, name);
        return name;
    }

    if (operand->kind != PTX_REGISTER || t->registers.items[operand->index].type != PTX_PRED)
        return place;

    const char *name = code_format(t, "lathe_p%u", s->temporaries++);
    text_format(&s->before, ".reg .pred %s; ", name);
    if (is_output)
        text_format(&s->after, " selp.u32 %s, 1, 0, %s;", place, name);
    else
        text_format(&s->before, "setp.ne.u32 %s, %s, 0; ", name, place);
    return name;
}

static const char *render(Statement *s, const PtxOperand *operand, bool is_output) {
    Translation *t = s->t;
    Strings items = {0};
    switch (operand->kind) {
    case PTX_SINK:
        return "_";
    case PTX_INTEGER:
        return code_format(t, "%" PRId64, (int64_t)operand->value);
    case PTX_SINGLE:
        return code_format(t, "0f%08" PRIX64, operand->value);
    case PTX_DOUBLE:
        return code_format(t, "0d%016" PRIX64, operand->value);
    case PTX_SPECIAL:
        if (special_is_native(operand->name))
            return code_format(t, "%%%s", operand->name);
        return add_input(s, 'r', read_operand(t, operand, PTX_U32));
    case PTX_ADDRESS:
        if (!s->pointer)
            reject_instruction(t);
        return code_format(t, "[%s]", add_input(s, 'l', code_format(t, "(ulong)(%s)", s->pointer ? s->pointer : "")));
    case PTX_VECTOR:
    case PTX_PAIR:
        for (unsigned i = 0; i < operand->count; i++)
            LIST_PUSH(t->arena, items, render(s, &operand->items[i], is_output));
        return operand->kind == PTX_PAIR ? strings_join(t->arena, items, "|")
                                         : code_format(t, "{%s}", strings_join(t->arena, items, ", "));
    default:
        return render_register(s, operand, is_output);
    }
}

void emit_inline_ptx(Translation *t, const char *opcode, const char *pointer) {
    const PtxInstruction *instruction = t->current;
    Statement s = {t, pointer, {.arena = t->arena}, {.arena = t->arena}};
    Strings operands = {0};
    for (unsigned i = 0; i < instruction->count; i++)
        LIST_PUSH(t->arena, operands,
                  render(&s, &instruction->operands[i], i == 0 && ptx_has_destination(instruction)));
    const char *text = code_format(t, "%s %s;", opcode, strings_join(t->arena, operands, ", "));
    if (s.temporaries)
        text = code_format(t, "{ %s%s%s }", text_string(&s.before), text, text_string(&s.after));

    bool accesses_memory = pointer && !starts_with(opcode, "ld.global.nc");
    bool touches_memory = accesses_memory || !s.outputs.count || collective_kind(instruction) == SYNC_BARRIER;
    bool involves_warp =
        collective_kind(instruction) || ptx_is(instruction, "activemask") || ptx_has(instruction, "sync");
    bool is_pinned = touches_memory || involves_warp || ptx_operand(instruction, 1)->kind == PTX_SPECIAL;
    const char *outputs = strings_join(t->arena, s.outputs, ", "), *inputs = strings_join(t->arena, s.inputs, ", ");

    emit_line(t, "{");
    for (size_t i = 0; i < s.results.count; i++)
        emit_line(t, "%s out%zu;", opencl_type(t, carrier_of(t, s.results.items[i], true)), i);
    const char *clobbers = touches_memory ? " : \"memory\"" : "";
    emit_line(t, "asm%s(\"%s\" : %s : %s%s);", is_pinned ? " volatile" : "", text, outputs, inputs, clobbers);
    for (size_t i = 0; i < s.results.count; i++)
        emit_assignment(t, s.results.items[i], carrier_of(t, s.results.items[i], true), code_format(t, "out%zu", i));
    emit_line(t, "}");
}
