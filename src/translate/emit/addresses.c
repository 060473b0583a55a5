/* From a PTX address to an OpenCL pointer. A generic address is tested for each space that it may be in. */
#include "translate/emit/instructions.h"

#include <inttypes.h>
#include <string.h>

const char *space_tag(PtxSpace space) {
    static const char *const tags[PTX_SPACE_COUNT] = {
        [PTX_SHARED] = "SHARED_TAG", [PTX_LOCAL] = "LOCAL_TAG", [PTX_PARAM] = "PARAM_TAG"};
    return tags[space];
}

const char *space_qualifier(PtxSpace space) {
    static const char *const qualifiers[PTX_SPACE_COUNT] = {[PTX_GLOBAL] = "__global",
                                                            [PTX_SHARED] = "__local",
                                                            [PTX_LOCAL] = "__private",
                                                            [PTX_PARAM] = "PARAMETER_SPACE"};
    return qualifiers[space];
}

const char *opcode_in_space(Translation *t, PtxSpace space) {
    const PtxOpcode *opcode = t->current->opcode;
    if (opcode->space)
        return opcode->text;
    return code_format(t, "%s.%s%s", opcode->name, ptx_space_names[space], opcode->text + strlen(opcode->name));
}

unsigned fault_site(Translation *t) {
    t->result->reports = true;
    LIST_PUSH(t->arena, t->result->fault_sites, ptx_locate(t->module, t->current));
    return t->result->fault_sites.count - 1;
}

static const char *plus(Translation *t, const char *base, int64_t offset) {
    if (offset < 0)
        return code_format(t, "%s - %" PRIu64, base, -(uint64_t)offset);
    return offset ? code_format(t, "%s + %" PRId64, base, offset) : base;
}

/* Adds or subtracts a space's tag, if it has one. */
static const char *plus_tag(Translation *t, const char *address, char sign, PtxSpace space) {
    return space_tag(space) ? code_format(t, "%s %c %s", address, sign, space_tag(space)) : address;
}

static const char *plain_pointer(Translation *t, PtxSpace space, const char *address, unsigned size_bytes) {
    static const char *const bases[PTX_SPACE_COUNT] = {[PTX_GLOBAL] = "memory",
                                                       [PTX_SHARED] = "shared",
                                                       [PTX_LOCAL] = "frame",
                                                       [PTX_PARAM] = "(PARAMETER_SPACE uchar *)parameters"};

    if (t->target->checked && space != PTX_PARAM)
        return code_format(t, "checked_%s(MACHINE, %s, %u, %u)", ptx_space_names[space], address, size_bytes,
                           fault_site(t));
    if (space == PTX_GLOBAL && (t->target->windows > 1 || t->target->offsets_32bit))
        return code_format(t, "locate(MACHINE, %s)", address);
    return code_format(t, strchr(address, ' ') ? "%s + (%s)" : "%s + %s", bases[space], address);
}

static const char *pointer_into(Translation *t, PtxSpace space, const char *address, unsigned size_bytes) {
    const char *pointer = plain_pointer(t, space, address, size_bytes);
    bool may_race = (space == PTX_GLOBAL || space == PTX_SHARED) && t->current->opcode->space != PTX_CONST;
    return t->target->is_traced && may_race ? traced_pointer(t, space, address, size_bytes, pointer) : pointer;
}

static const char *address_value(Translation *t, const PtxOperand *address) {
    const PtxOperand *base = &address->items[0];
    if (base->kind == PTX_REGISTER && ptx_types[t->registers.items[base->index].type].bits == 32)
        return code_format(t, "(int)(%s)", plus(t, read_operand(t, base, PTX_U32), (int64_t)address->value));
    return plus(t, read_operand(t, base, PTX_U64), (int64_t)address->value);
}

static void test_tags(Translation *t, unsigned spaces, unsigned size_bytes, AccessEmitter *access) {
    emit_line(t, "{");
    emit_line(t, "ulong address = %s;", address_value(t, ptx_address(t->current)));

    const char *opener = "";
    for (PtxSpace space = PTX_PARAM; spaces; space--) {
        if (!(spaces & 1U << space))
            continue;

        spaces &= ~(1U << space);
        if (spaces)
            emit_line(t, "%sif (TAG_OF(address) == %s) {", opener, space_tag(space));
        else
            emit_line(t, "} else {");
        opener = "} else ";
        access(t, space, pointer_into(t, space, plus_tag(t, "address", '-', space), size_bytes));
    }

    emit_line(t, "}");
    emit_line(t, "}");
}

void for_each_space(Translation *t, unsigned size_bytes, AccessEmitter *access) {
    const PtxOperand *address = ptx_address(t->current);
    if (!address || address->count != 1) {
        reject_kernel(t, "'%s' needs an address", t->current->opcode->text);
        return;
    }

    unsigned spaces = accessed_spaces(t, t->current);
    if (spaces & (spaces - 1)) {
        test_tags(t, spaces, size_bytes, access);
        return;
    }

    PtxSpace space = __builtin_ctz(spaces);
    const PtxOperand *base = &address->items[0];
    if (space == PTX_GLOBAL && is_pointer_register(t, base)) {
        access(t, space, plus(t, t->registers.items[base->index].name, (int64_t)address->value));
        return;
    }

    const char *value = address_value(t, address);
    bool is_tagged = !t->current->opcode->space && base->kind != PTX_VARIABLE;
    access(t, space, pointer_into(t, space, is_tagged ? plus_tag(t, value, '-', space) : value, size_bytes));
}

void emit_address_conversion(Translation *t) {
    const PtxOpcode *opcode = t->current->opcode;
    if (!opcode->space || opcode->types[0] != PTX_U64)
        reject_instruction(t);
    if (check_operands(t, 2, 2, "to"))
        emit_assignment(t, ptx_operand(t->current, 0), PTX_U64,
                        plus_tag(t, read_source(t, 1, PTX_U64), ptx_has(t->current, "to") ? '-' : '+', opcode->space));
}

void emit_space_test(Translation *t) {
    PtxSpace space = t->current->opcode->space;
    if (space == PTX_CONST || !space)
        reject_kernel(t, "constant memory cannot be told from global memory, so '%s' has no translation",
                      t->current->opcode->text);

    if (check_operands(t, 2, 2, ""))
        emit_assignment(
            t, ptx_operand(t->current, 0), PTX_PRED,
            code_format(t, "TAG_OF(%s) == %s", read_source(t, 1, PTX_U64), space_tag(space) ? space_tag(space) : "0"));
}
