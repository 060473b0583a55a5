#include "ptx/printer.h"

#include <inttypes.h>
#include <string.h>

/* Instructions */

/* Braces within a function may declare one name many times, so such a variable's number is part of its name. */
static void print_variable_name(Text *text, const PtxVariable *variable) {
    const PtxFunction *owner = variable->owner;
    text_add(text, variable->name);
    if (owner && variable->index >= owner->results.count + owner->parameters.count)
        text_format(text, "$%u", variable->index);
}

static void print_operand(Text *text, const PtxOperand *operand);

static void print_operands(Text *text, const PtxOperand *operands, unsigned count, const char *separator) {
    for (unsigned i = 0; i < count; i++) {
        text_add(text, i ? separator : "");
        print_operand(text, &operands[i]);
    }
}

static void print_offset(Text *text, uint64_t offset) {
    if (offset)
        text_format(text, "+%" PRId64, (int64_t)offset);
}

static void print_compound(Text *text, const PtxOperand *operand) {
    static const char *const marks[][3] = {[PTX_ADDRESS] = {"[", ", ", "]"},
                                           [PTX_VECTOR] = {"{", ", ", "}"},
                                           [PTX_PAIR] = {"", "|", ""},
                                           [PTX_LIST] = {"(", ", ", ")"}};
    text_add(text, marks[operand->kind][0]);
    print_operands(text, operand->items, operand->count, marks[operand->kind][1]);
    print_offset(text, operand->value);
    text_add(text, marks[operand->kind][2]);
}

static void print_operand(Text *text, const PtxOperand *operand) {
    switch (operand->kind) {
    case PTX_SINK:
        text_add(text, "_");
        break;
    case PTX_REGISTER:
        text_format(text, "%s%%r%u", operand->negated ? "!" : "", operand->index);
        print_offset(text, operand->value);
        break;
    case PTX_SPECIAL:
        text_add(text, operand->name);
        break;
    case PTX_INTEGER:
        text_format(text, "%" PRId64, (int64_t)operand->value);
        break;
    case PTX_SINGLE:
        text_format(text, "0f%08" PRIX64, operand->value);
        break;
    case PTX_DOUBLE:
        text_format(text, "0d%016" PRIX64, operand->value);
        break;
    case PTX_VARIABLE:
        print_variable_name(text, operand->variable);
        print_offset(text, operand->value);
        break;
    case PTX_FUNCTION:
        text_add(text, operand->function->name);
        break;
    case PTX_LABEL:
        text_format(text, "$L%u", operand->index);
        break;
    default:
        print_compound(text, operand);
    }
}

void ptx_print_instruction(Text *text, const PtxInstruction *instruction) {
    if (ptx_is(instruction, "label")) {
        print_operand(text, &instruction->operands[0]);
        text_add(text, ":");
        return;
    }

    text_add(text, "    ");
    if (instruction->guard) {
        text_add(text, "@");
        print_operand(text, instruction->guard);
        text_add(text, " ");
    }
    text_format(text, "%s%s", instruction->opcode->text, instruction->count ? " " : "");
    print_operands(text, instruction->operands, instruction->count, ", ");
    text_add(text, ";");
}
