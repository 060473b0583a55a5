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

/* Declarations */

static unsigned element_bytes(const PtxVariable *variable) {
    return CEIL_DIV(ptx_types[variable->type].bits, 8);
}

static void print_relocation(Text *text, const PtxRelocation *relocation) {
    bool is_part = relocation->size_bytes == 1;
    if (is_part)
        text_format(text, "0x%" PRIX64 "(", (uint64_t)0xFF << relocation->shift_bits);
    text_format(text, relocation->is_generic ? "generic(%s)" : "%s", relocation->symbol);
    print_offset(text, relocation->addend);
    text_add(text, is_part ? ")" : "");
}

static void print_initial_value(Text *text, const PtxVariable *variable) {
    const PtxRelocation *relocation = variable->relocations.items;
    size_t relocations_left = variable->relocations.count;
    text_add(text, variable->is_array ? " = {" : " = ");

    for (size_t offset = 0; offset < variable->initial.size_bytes; offset += element_bytes(variable)) {
        text_add(text, offset ? ", " : "");
        if (relocations_left && relocation->offset_bytes == offset) {
            print_relocation(text, relocation++);
            relocations_left--;
            continue;
        }

        PtxOperand element = {PTX_INTEGER};
        if (ptx_types[variable->type].kind == 'f')
            element.kind = variable->type == PTX_F32 ? PTX_SINGLE : PTX_DOUBLE;
        memcpy(&element.value, variable->initial.data + offset, MIN(element_bytes(variable), sizeof element.value));
        print_operand(text, &element);
    }
    text_add(text, variable->is_array ? "}" : "");
}

/* An array of any rank, or a vector, is written as one row of its elements. In a prototype it has no name. */
static void print_variable(Text *text, const PtxVariable *variable, bool is_named) {
    text_format(text, ".%s %s", ptx_space_names[variable->space], variable->is_managed ? ".attribute(.managed) " : "");
    if (variable->reference_type)
        text_format(text, ".%s ", variable->reference_type);
    else if (variable->is_array || variable->alignment != variable->size_bytes)
        text_format(text, ".align %" PRIu64 " .%s ", variable->alignment, ptx_types[variable->type].name);
    else
        text_format(text, ".%s ", ptx_types[variable->type].name);

    if (is_named)
        print_variable_name(text, variable);
    else
        text_add(text, "_");

    if (variable->is_array && variable->size_bytes)
        text_format(text, "[%" PRIu64 "]", variable->size_bytes / element_bytes(variable));
    else if (variable->is_array)
        text_add(text, "[]");
    if (variable->initial.size_bytes)
        print_initial_value(text, variable);
}

static const char *linkage(bool is_extern, bool is_weak, bool is_exported) {
    if (is_extern)
        return ".extern ";
    if (is_weak)
        return ".weak ";
    return is_exported ? ".visible " : "";
}

static void print_parameters(Text *text, PtxVariables parameters) {
    text_add(text, "(");
    for (size_t i = 0; i < parameters.count; i++) {
        text_add(text, i ? ", " : "");
        print_variable(text, parameters.items[i], true);
    }
    text_add(text, ")");
}

static void print_heading(Text *text, const PtxFunction *function) {
    text_add(text, linkage(!function->is_defined, function->is_weak, function->is_exported));
    text_add(text, function->is_kernel ? ".entry " : ".func ");
    if (function->results.count)
        print_parameters(text, function->results);
    text_add(text, function->name);
    print_parameters(text, function->parameters);
}

/* Functions */

typedef struct {
    Text *text;
    Strings files; /* by their numbers, less one */
    SourceLoc source;
} Printer;

static void print_location(Printer *printer, SourceLoc source) {
    const SourceLoc *last = &printer->source;
    if (!source.file || (source.file == last->file && source.line == last->line && source.column == last->column))
        return;

    size_t file = 0;
    while (file < printer->files.count && !equal(printer->files.items[file], source.file))
        file++;
    if (file == printer->files.count)
        LIST_PUSH(printer->text->arena, printer->files, source.file);

    text_format(printer->text, "    .loc %zu %d %d\n", file + 1, source.line, source.column);
    printer->source = source;
}

static void print_unnamed(Text *text, const PtxOperand *list) {
    text_add(text, "(");
    for (unsigned i = 0; list->kind == PTX_LIST && i < list->count; i++) {
        text_add(text, i ? ", " : "");
        if (list->items[i].kind == PTX_VARIABLE)
            print_variable(text, list->items[i].variable, false);
    }
    text_add(text, ")");
}

/* The tree does not keep the prototype that a call through a pointer names, but the call's own lists imply it. */
static void print_prototype(Text *text, const PtxInstruction *call) {
    const PtxOperand *label = ptx_operand(call, call->count - 1);
    if (!ptx_is(call, "call") || label->kind != PTX_LABEL)
        return;

    print_operand(text, label);
    text_add(text, ": .callprototype ");
    if (ptx_has_destination(call))
        print_unnamed(text, &call->operands[0]);
    text_add(text, " _ ");
    print_unnamed(text, ptx_operand(call, ptx_has_destination(call) + 1));
    text_add(text, ";\n");
}

static void print_body(Printer *printer, const PtxFunction *function) {
    Text *text = printer->text;
    text_add(text, "{\n");
    for (size_t i = 0; i < function->registers.count; i++)
        text_format(text, "    .reg .%s %%r%zu;\n", ptx_types[function->registers.items[i].type].name, i);
    for (size_t i = function->results.count + function->parameters.count; i < function->variables.count; i++) {
        text_add(text, function->variables.items[i]->is_extern ? "    .extern " : "    ");
        print_variable(text, function->variables.items[i], true);
        text_add(text, ";\n");
    }

    printer->source = (SourceLoc){0};
    LIST_EACH (instruction, function->instructions) {
        print_location(printer, instruction->source);
        print_prototype(text, instruction);
        if (instruction->is_not_unrolled)
            text_add(text, "    .pragma \"nounroll\";\n");
        ptx_print_instruction(text, instruction);
        text_add(text, "\n");
    }
    text_add(text, "}\n");
}

static bool check_printable(const PtxModule *module, const PtxFunction *function, Error *err) {
    if (function->problem)
        return fail_at(err, STATUS_COMPILE_FAILED, ptx_locate(module, &function->problem_place),
                       "the PTX of '%s' cannot be read: %s", function->name, function->problem);

    LIST_EACH (instruction, function->instructions)
        if (ptx_is(instruction, "brx"))
            return fail_at(err, STATUS_COMPILE_FAILED, ptx_locate(module, instruction),
                           "'%s' branches through a table, which cannot be written again", function->name);
    return true;
}

static void print_files(const Printer *printer) {
    Arena *arena = printer->text->arena;
    for (size_t i = 0; i < printer->files.count; i++) {
        const char *path = replace_all(arena, replace_all(arena, printer->files.items[i], "\\", "\\\\"), "\"", "\\\"");
        text_format(printer->text, ".file %zu \"%s\"\n", i + 1, replace_all(arena, path, "\n", "\\012"));
    }
}

bool ptx_print_module(Text *text, const PtxModule *module, Error *err) {
    LIST_EACH (function, module->functions)
        if (!check_printable(module, *function, err))
            return false;

    /* The opening comment says whose compiler wrote the code, and so what may be done with it. */
    text_format(text, "%s.version %s\n.target %s\n.address_size 64\n\n", module->opening_comment, module->version,
                module->target ? module->target : "sm_70");
    LIST_EACH (function, module->functions) {
        print_heading(text, *function);
        text_format(text, " %s;\n", (*function)->is_kernel ? "" : (*function)->directives);
    }
    LIST_EACH (each, module->variables) {
        const PtxVariable *variable = *each;
        text_add(text, linkage(variable->is_extern, variable->is_weak, variable->is_exported));
        print_variable(text, variable, true);
        text_add(text, ";\n");
    }

    Printer printer = {text};
    LIST_EACH (function, module->functions) {
        if (!(*function)->is_defined)
            continue;
        text_add(text, "\n");
        print_heading(text, *function);
        text_format(text, " %s\n", (*function)->directives);
        print_body(&printer, *function);
    }
    print_files(&printer);
    return true;
}
