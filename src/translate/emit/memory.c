/* Loads and stores. Every access goes through a may_alias type, since PTX's memory has no types. */
#include "translate/emit/instructions.h"

#include <inttypes.h>

static const char access_modifiers[] =
    "weak volatile relaxed acquire release cta cluster gpu sys nc ca cg cs lu cv wb wt cache-hints";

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
    if (!t->target->has_inline_ptx || (space != PTX_GLOBAL && space != PTX_SHARED) || opcode->space == PTX_CONST)
        return false;
    return opcode->modifiers.count > ptx_has(t->current, "volatile");
}

/* Whether blocks may talk through this access while they run. `cg` goes to the cache that all of them share. */
static bool is_between_blocks(const Translation *t, PtxSpace space) {
    return space == PTX_GLOBAL && (is_volatile_access(t->current) || ptx_has(t->current, "cg"));
}

/* A CPU's vectors are better spent across threads, and a vector in local memory would keep it out of registers. But a
 * single-pass scan counts on a flag and its value arriving together. */
static unsigned access_width(const Translation *t, PtxSpace space) {
    bool stays_whole = t->target->is_cpu ? is_between_blocks(t, space) : space == PTX_GLOBAL || space == PTX_SHARED;
    return stays_whole ? t->current->opcode->vector : 1;
}

static const char *typed_pointer(Translation *t, PtxSpace space, const char *pointer, unsigned width) {
    /* One work-item runs a whole block in FORM_LOOPS, so nothing else can touch its shared memory. */
    bool is_changing = is_between_blocks(t, space) || (is_volatile_access(t->current) && t->result->form != FORM_LOOPS);
    const char *type = opencl_type(t, t->current->opcode->types[0]);
    if (width > 1)
        type = code_format(t, "%s%u", type, width);
    return code_format(t, "(%s%s any_%s *)(%s)", is_changing ? "volatile " : "", space_qualifier(space), type, pointer);
}

static void load_vector(Translation *t, PtxSpace space, const char *pointer) {
    const PtxOpcode *opcode = t->current->opcode;
    unsigned width = access_width(t, space);
    const char *elements = code_format(t, "(%s)", typed_pointer(t, space, "from", 1));

    emit_line(t, "{");
    if (width > 1)
        emit_line(t, "%s%u loaded = *%s;", opencl_type(t, opcode->types[0]), width,
                  typed_pointer(t, space, pointer, width));
    else
        emit_line(t, "%s uchar *from = %s;", space_qualifier(space), pointer);

    for (unsigned i = 0; i < opcode->vector; i++) {
        const char *element = width > 1 ? code_format(t, "loaded.s%u", i) : code_format(t, "%s[%u]", elements, i);
        emit_assignment(t, &elements_of(t->current)[i], opcode->types[0], element);
    }
    emit_line(t, "}");
}

static void load_from(Translation *t, PtxSpace space, const char *pointer) {
    const PtxOpcode *opcode = t->current->opcode;
    PtxType type = opcode->types[0];

    if (needs_inline_ptx(t, space)) {
        emit_inline_ptx(t, opcode_in_space(t, space), pointer);
    } else if (t->target->has_inline_ptx && opcode->space == PTX_CONST) {
        const char *vector = opcode->vector > 1 ? code_format(t, ".v%u", opcode->vector) : "";
        emit_inline_ptx(t, code_format(t, "ld.global.nc%s.%s", vector, ptx_types[type].name), pointer);
    } else if (opcode->vector == 1) {
        emit_assignment(t, elements_of(t->current), type, code_format(t, "*%s", typed_pointer(t, space, pointer, 1)));
    } else {
        load_vector(t, space, pointer);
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
        LIST_PUSH(t->arena, values, read_operand(t, &elements_of(t->current)[i], opcode->types[0]));

    if (opcode->vector == 1) {
        emit_line(t, "*%s = %s;", typed_pointer(t, space, pointer, 1), values.items[0]);
    } else if (access_width(t, space) > 1) {
        emit_line(t, "*%s = (%s%u)(%s);", typed_pointer(t, space, pointer, opcode->vector),
                  opencl_type(t, opcode->types[0]), opcode->vector, strings_join(t->arena, values, ", "));
    } else {
        emit_line(t, "{");
        emit_line(t, "%s uchar *to = %s;", space_qualifier(space), pointer);
        for (unsigned i = 0; i < opcode->vector; i++)
            emit_line(t, "(%s)[%u] = %s;", typed_pointer(t, space, "to", 1), i, values.items[i]);
        emit_line(t, "}");
    }
}

static bool check_access(Translation *t) {
    const PtxInstruction *instruction = t->current;
    bool is_store = ptx_is(instruction, "st");
    const PtxOperand *address = ptx_operand(instruction, !is_store), *data = ptx_operand(instruction, is_store);
    unsigned element_count = data->kind == PTX_VECTOR ? data->count : 1;

    opencl_type(t, instruction->opcode->types[0]); /* refuses a type that the device lacks */
    if (address->kind != PTX_ADDRESS || !element_bytes(instruction) || element_count != instruction->opcode->vector)
        reject_instruction(t);
    if ((is_store && instruction->opcode->space == PTX_PARAM) || ptx_has(instruction, "shared::cluster"))
        reject_instruction(t);
    return check_operands(t, 2, 3, access_modifiers);
}

/* Parameters */

/* False where the place is not a constant. */
static bool parameter_offset(const Translation *t, const PtxInstruction *load, uint64_t *offset) {
    const PtxOperand *address = ptx_address(load);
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
    PtxType type = t->current->opcode->types[0];
    PtxType bits = integer_type(ptx_types[type].bits, ptx_types[type].kind == 's');
    for (unsigned i = 0; i < t->current->opcode->vector; i++, offset += element_bytes(t->current)) {
        unsigned within = offset % t->parameter_widths[offset / 8];
        const char *value = code_format(t, "parameters->at%" PRIu64, offset - within);
        emit_assignment(t, &elements_of(t->current)[i], bits,
                        within ? code_format(t, "%s >> %u", value, 8 * within) : value);
    }
}

void emit_load(Translation *t) {
    uint64_t offset;
    if (!check_access(t))
        return;

    if (parameter_offset(t, t->current, &offset))
        load_parameter(t, offset);
    else
        for_each_space(t, access_bytes(t->current), load_from);
    if (is_ordered(t->current) && !t->target->has_inline_ptx)
        emit_memory_fence(t);
}

void emit_store(Translation *t) {
    if (!check_access(t))
        return;
    if (is_ordered(t->current) && !t->target->has_inline_ptx)
        emit_memory_fence(t);
    for_each_space(t, access_bytes(t->current), store_to);
    emit_trace_stored(t);
}
