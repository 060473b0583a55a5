/* Loads, stores and addresses. Every access goes through a may_alias type, since PTX's memory has no types. */
#include "translate/translation.h"

#include <inttypes.h>
#include <string.h>

static const char access_modifiers[] =
    "weak volatile relaxed acquire release cta cluster gpu sys nc ca cg cs lu cv wb wt cache-hints";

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
    return format(t, "%s.%s%s", opcode->name, ptx_space_names[space], opcode->text + strlen(opcode->name));
}

unsigned fault_site(Translation *t) {
    t->result->reports = true;
    LIST_PUSH(t->arena, t->result->fault_sites, ptx_locate(t->module, t->current));
    return t->result->fault_sites.count - 1;
}

static const char *plus(Translation *t, const char *base, int64_t offset) {
    if (!offset)
        return base;
    return format(t, "%s %c %" PRIu64, base, offset < 0 ? '-' : '+', offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
}

/* Adds or subtracts a space's tag, if it has one. */
static const char *plus_tag(Translation *t, const char *address, char sign, PtxSpace space) {
    return space_tag(space) ? format(t, "%s %c %s", address, sign, space_tag(space)) : address;
}

static const char *pointer_into(Translation *t, PtxSpace space, const char *address, unsigned size_bytes) {
    static const char *const bases[PTX_SPACE_COUNT] = {[PTX_GLOBAL] = "memory",
                                                       [PTX_SHARED] = "shared",
                                                       [PTX_LOCAL] = "frame",
                                                       [PTX_PARAM] = "(PARAMETER_SPACE uchar *)parameters"};
    if (t->target->checked && space != PTX_PARAM)
        return format(t, "checked_%s(MACHINE, %s, %u, %u)", ptx_space_names[space], address, size_bytes, fault_site(t));
    if (space == PTX_GLOBAL && (t->target->windows > 1 || t->target->offsets_32bit))
        return format(t, "locate(MACHINE, %s)", address);
    return format(t, strchr(address, ' ') ? "%s + (%s)" : "%s + %s", bases[space], address);
}

static const char *address_value(Translation *t, const PtxOperand *address) {
    const PtxOperand *base = &address->items[0];
    if (base->kind == PTX_REGISTER && ptx_types[t->registers.items[base->index].type].bits == 32)
        return format(t, "(int)(%s)", plus(t, read_value(t, base, PTX_U32), (int64_t)address->value));
    return plus(t, read_value(t, base, PTX_U64), (int64_t)address->value);
}

static void test_tags(Translation *t, unsigned spaces, unsigned size_bytes, Access *access) {
    line(t, "{");
    line(t, "ulong address = %s;", address_value(t, address_of(t->current)));
    const char *opener = "";
    for (PtxSpace space = PTX_PARAM; spaces; space--) {
        if (!(spaces & 1U << space))
            continue;
        spaces &= ~(1U << space);
        if (spaces)
            line(t, "%sif (TAG_OF(address) == %s) {", opener, space_tag(space));
        else
            line(t, "} else {");
        opener = "} else ";
        access(t, space, pointer_into(t, space, plus_tag(t, "address", '-', space), size_bytes));
    }
    line(t, "}");
    line(t, "}");
}

void for_each_space(Translation *t, unsigned size_bytes, Access *access) {
    const PtxOperand *address = address_of(t->current);
    if (!address || address->count != 1) {
        reject(t, "'%s' needs an address", t->current->opcode->text);
        return;
    }
    unsigned spaces = accessed_spaces(t, t->current);
    if (spaces & (spaces - 1)) {
        test_tags(t, spaces, size_bytes, access);
        return;
    }
    PtxSpace space = __builtin_ctz(spaces);
    const PtxOperand *base = &address->items[0];
    if (space == PTX_GLOBAL && is_pointer(t, base)) {
        access(t, space, plus(t, t->registers.items[base->index].name, (int64_t)address->value));
        return;
    }
    const char *value = address_value(t, address);
    bool is_tagged = !t->current->opcode->space && base->kind != PTX_VARIABLE;
    access(t, space, pointer_into(t, space, is_tagged ? plus_tag(t, value, '-', space) : value, size_bytes));
}

/* Loads and stores */

static unsigned element_bytes(const PtxInstruction *instruction) {
    return ptx_types[instruction->opcode->types[0]].bits / 8;
}

static const PtxOperand *elements_of(const PtxInstruction *instruction) {
    const PtxOperand *data = &instruction->operands[ptx_is(instruction, "st")];
    return data->kind == PTX_VECTOR ? data->items : data;
}

static bool is_ordered(const PtxInstruction *instruction) {
    return ptx_has(instruction, "acquire") || ptx_has(instruction, "release");
}

/* A hint or an ordering, which OpenCL C cannot say. */
static bool needs_inline_ptx(const Translation *t, PtxSpace space) {
    const PtxOpcode *opcode = t->current->opcode;
    return t->target->has_inline_ptx && (space == PTX_GLOBAL || space == PTX_SHARED) && opcode->modifiers.count &&
           opcode->space != PTX_CONST && !(opcode->modifiers.count == 1 && ptx_has(t->current, "volatile"));
}

/* Whether blocks may talk through this access while they run. `cg` goes to the cache that all of them share. */
static bool is_between_blocks(const Translation *t, PtxSpace space) {
    return space == PTX_GLOBAL && (is_volatile(t->current) || ptx_has(t->current, "cg"));
}

/* A CPU's vectors are better spent across threads, and a vector in local memory would keep it out of registers. But a
 * single-pass scan counts on a flag and its value arriving together. */
static unsigned access_width(const Translation *t, PtxSpace space) {
    bool stays_whole = t->target->is_cpu ? is_between_blocks(t, space) : space == PTX_GLOBAL || space == PTX_SHARED;
    return stays_whole ? t->current->opcode->vector : 1;
}

static const char *typed_pointer(Translation *t, PtxSpace space, const char *pointer, unsigned width) {
    /* One work-item runs a whole block in FORM_LOOPS, so nothing else can touch its shared memory. */
    bool is_changing = is_between_blocks(t, space) || (is_volatile(t->current) && t->result->form != FORM_LOOPS);
    return format(t, "(%s%s any_%s%s *)(%s)", is_changing ? "volatile " : "", space_qualifier(space),
                  c_type(t, t->current->opcode->types[0]), width > 1 ? format(t, "%u", width) : "", pointer);
}

static void load_from(Translation *t, PtxSpace space, const char *pointer) {
    const PtxOpcode *opcode = t->current->opcode;
    const PtxOperand *results = elements_of(t->current);
    const char *type = c_type(t, opcode->types[0]);
    unsigned width = access_width(t, space);
    if (needs_inline_ptx(t, space)) {
        emit_inline_ptx(t, opcode_in_space(t, space), pointer);
    } else if (t->target->has_inline_ptx && opcode->space == PTX_CONST) {
        const char *vector = opcode->vector > 1 ? format(t, ".v%u", opcode->vector) : "";
        emit_inline_ptx(t, format(t, "ld.global.nc%s.%s", vector, ptx_types[opcode->types[0]].name), pointer);
    } else if (opcode->vector == 1) {
        assign(t, results, opcode->types[0], format(t, "*%s", typed_pointer(t, space, pointer, 1)));
    } else {
        line(t, "{");
        if (width > 1)
            line(t, "%s%u loaded = *%s;", type, width, typed_pointer(t, space, pointer, width));
        else
            line(t, "%s uchar *from = %s;", space_qualifier(space), pointer);
        for (unsigned i = 0; i < opcode->vector; i++)
            assign(t, &results[i], opcode->types[0],
                   width > 1 ? format(t, "loaded.s%u", i)
                             : format(t, "(%s)[%u]", typed_pointer(t, space, "from", 1), i));
        line(t, "}");
    }
}

static void store_to(Translation *t, PtxSpace space, const char *pointer) {
    const PtxOpcode *opcode = t->current->opcode;
    if (needs_inline_ptx(t, space)) {
        emit_inline_ptx(t, opcode_in_space(t, space), pointer);
        return;
    }
    Strings values = {0};
    for (unsigned i = 0; i < opcode->vector; i++)
        LIST_PUSH(t->arena, values, read_value(t, &elements_of(t->current)[i], opcode->types[0]));
    if (opcode->vector == 1)
        line(t, "*%s = %s;", typed_pointer(t, space, pointer, 1), values.items[0]);
    else if (access_width(t, space) > 1)
        line(t, "*%s = (%s%u)(%s);", typed_pointer(t, space, pointer, opcode->vector), c_type(t, opcode->types[0]),
             opcode->vector, strings_join(t->arena, values, ", "));
    else
        for (unsigned i = 0; i < opcode->vector; i++)
            line(t, "(%s)[%u] = %s;", typed_pointer(t, space, pointer, 1), i, values.items[i]);
}

static bool check_access(Translation *t) {
    const PtxInstruction *instruction = t->current;
    bool is_store = ptx_is(instruction, "st");
    const PtxOperand *data = operand_at(instruction, is_store);
    c_type(t, instruction->opcode->types[0]);
    if (operand_at(instruction, !is_store)->kind != PTX_ADDRESS || !element_bytes(instruction) ||
        (data->kind == PTX_VECTOR ? data->count : 1) != instruction->opcode->vector ||
        (is_store && instruction->opcode->space == PTX_PARAM) || ptx_has(instruction, "shared::cluster"))
        reject_instruction(t);
    return check_shape(t, 2, 3, access_modifiers);
}

/* Parameters */

/* False where the place is not a constant. */
static bool parameter_offset(const Translation *t, const PtxInstruction *load, uint64_t *offset) {
    const PtxOperand *address = address_of(load);
    if (load->opcode->space != PTX_PARAM || !address || address->items[0].kind != PTX_VARIABLE || !element_bytes(load))
        return false;
    *offset = address->items[0].value + address->value;
    return *offset < t->result->environment_offset && *offset % element_bytes(load) == 0 &&
           *offset + element_bytes(load) * load->opcode->vector <= t->result->environment_offset;
}

void find_parameter_widths(Translation *t) {
    t->parameter_widths = NEW_ARRAY(t->arena, unsigned, t->result->environment_offset / 8);
    LIST_EACH (load, t->code) {
        uint64_t offset;
        for (unsigned i = 0; i < load->opcode->vector && parameter_offset(t, load, &offset); i++) {
            unsigned *width = &t->parameter_widths[(offset + i * element_bytes(load)) / 8];
            *width = element_bytes(load) == 8 || *width == 8 ? 8 : 4;
        }
    }
}

/* By field, so that the block's address is not taken and a GPU can leave it in constant memory. */
static void load_parameter(Translation *t, uint64_t offset) {
    PtxType type = t->current->opcode->types[0], bits = integer_type(ptx_types[type].bits, ptx_types[type].kind == 's');
    for (unsigned i = 0; i < t->current->opcode->vector; i++, offset += element_bytes(t->current)) {
        unsigned within = offset % t->parameter_widths[offset / 8];
        const char *value = format(t, "parameters->at%" PRIu64, offset - within);
        assign(t, &elements_of(t->current)[i], bits, within ? format(t, "%s >> %u", value, 8 * within) : value);
    }
}

void emit_load(Translation *t) {
    uint64_t offset;
    if (!check_access(t))
        return;
    if (parameter_offset(t, t->current, &offset))
        load_parameter(t, offset);
    else
        for_each_space(t, element_bytes(t->current) * t->current->opcode->vector, load_from);
    if (is_ordered(t->current) && !t->target->has_inline_ptx)
        line(t, "FENCE();");
}

void emit_store(Translation *t) {
    if (!check_access(t))
        return;
    if (is_ordered(t->current) && !t->target->has_inline_ptx)
        line(t, "FENCE();");
    for_each_space(t, element_bytes(t->current) * t->current->opcode->vector, store_to);
}

/* Addresses */

void emit_address_conversion(Translation *t) {
    const PtxOpcode *opcode = t->current->opcode;
    if (!opcode->space || opcode->types[0] != PTX_U64)
        reject_instruction(t);
    if (check_shape(t, 2, 2, "to"))
        assign(t, operand_at(t->current, 0), PTX_U64,
               plus_tag(t, source(t, 1, PTX_U64), ptx_has(t->current, "to") ? '-' : '+', opcode->space));
}

void emit_space_test(Translation *t) {
    PtxSpace space = t->current->opcode->space;
    if (space == PTX_CONST || !space)
        reject(t, "constant memory cannot be told from global memory, so '%s' has no translation",
               t->current->opcode->text);
    if (check_shape(t, 2, 2, ""))
        assign(t, operand_at(t->current, 0), PTX_PRED,
               format(t, "TAG_OF(%s) == %s", source(t, 1, PTX_U64), space_tag(space) ? space_tag(space) : "0"));
}
