/* A function's statements. Labels may be used before they are defined and belong to their braces, so a name that is
 * not known yet waits until its scope closes. */
#include "ptx/parser.h"

#include <string.h>

typedef LIST(PtxOperand) Operands;

static bool parse_operand(Parser *parser, PtxOperand *operand);

/* Into an array of just the right size, since most of a module's memory is operands. */
static bool parse_operands(Parser *parser, const char *closer, PtxOperand **items, unsigned *count) {
    PtxOperand few[8];
    Operands list = {few, 0, COUNT(few)};

    while (!ptx_at(parser, closer)) {
        PtxOperand operand = {0};
        if ((list.count && !ptx_expect(parser, ",")) || !parse_operand(parser, &operand))
            return false;
        LIST_PUSH(parser->arena, list, operand);
    }

    *items = arena_copy(parser->arena, list.items, list.count * sizeof *list.items);
    *count = list.count;
    ptx_advance(parser);
    return true;
}

static bool parse_compound(Parser *parser, PtxOperandKind kind, const char *closer, PtxOperand *operand) {
    if (parser->depth >= MAX_PTX_DEPTH)
        return ptx_fail(parser, "an operand nests more than %d deep", MAX_PTX_DEPTH);

    ptx_advance(parser);
    *operand = (PtxOperand){kind};
    parser->depth++;
    bool read = parse_operands(parser, closer, &operand->items, &operand->count);
    parser->depth--;

    if (!read || kind != PTX_ADDRESS)
        return read;

    if (!operand->count)
        return ptx_fail(parser, "an address is empty");
    if (operand->items[0].kind == PTX_REGISTER || operand->items[0].kind == PTX_VARIABLE) {
        operand->value = operand->items[0].value;
        operand->items[0].value = 0;
    }
    return true;
}

/* A label keeps its name until resolve_labels. */
static bool parse_name(Parser *parser, PtxOperand *operand) {
    const PtxOperand *meaning = ptx_look_up(parser, parser->word.data);
    if (meaning && meaning->kind != PTX_LABEL)
        *operand = *meaning;
    else if (!ptx_at(parser, "_"))
        *operand = (PtxOperand){PTX_LABEL, .name = arena_strdup(parser->arena, parser->word.data)};
    ptx_advance(parser);

    PtxOperand offset = {0};
    if (ptx_at(parser, "+") || ptx_at(parser, "-")) {
        if (!ptx_parse_constant(parser, &offset))
            return false;
    } else if (operand->kind == PTX_VARIABLE && ptx_accept(parser, "[")) {
        if (!ptx_parse_constant(parser, &offset) || !ptx_expect(parser, "]"))
            return false;
        offset.value *= ptx_types[operand->variable->type].bits / 8;
    }
    operand->value = offset.value;
    return true;
}

static bool parse_operand(Parser *parser, PtxOperand *operand) {
    if (ptx_at(parser, "["))
        return parse_compound(parser, PTX_ADDRESS, "]", operand);
    if (ptx_at(parser, "{"))
        return parse_compound(parser, PTX_VECTOR, "}", operand);
    if (ptx_at(parser, "(") && parser->in_call)
        return parse_compound(parser, PTX_LIST, ")", operand);

    bool negated = ptx_accept(parser, "!");
    if (parser->token.kind != TOKEN_WORD || ptx_at(parser, "WARP_SZ")) {
        bool read = ptx_parse_constant(parser, operand);
        operand->value = negated ? !operand->value : operand->value;
        return read;
    }

    if (!parse_name(parser, operand))
        return false;
    operand->negated = negated;
    if (!ptx_accept(parser, "|"))
        return true;

    PtxOperand *pair = NEW_ARRAY(parser->arena, PtxOperand, 2);
    pair[0] = *operand;
    *operand = (PtxOperand){PTX_PAIR, .count = 2, .items = pair};
    return parser->token.kind == TOKEN_WORD ? parse_name(parser, &pair[1]) : ptx_expected(parser, "a predicate");
}

static void note_names(Parser *parser, PtxOperand *operands, unsigned count, bool is_call, int line) {
    for (PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (ptx_is_compound(operand))
            note_names(parser, operand->items, operand->count, false, line);
        else if (operand->kind == PTX_LABEL)
            LIST_PUSH(parser->arena, parser->scope->unresolved, (LabelUse){operand->name, operand, line});
        else if (operand->kind == PTX_FUNCTION && !is_call)
            parser->module->functions.items[operand->function->index]->is_address_taken = true;
    }
}

static const PtxOpcode *intern_opcode(Parser *parser, const char *text) {
    const PtxOpcode *opcode = map_get(&parser->opcodes, text);
    if (!opcode) {
        opcode = ptx_decode_opcode(parser->arena, arena_strdup(parser->arena, text));
        map_put(parser->arena, &parser->opcodes, opcode->text, (void *)opcode);
    }
    return opcode;
}

/* These follow a label, and tell a compiler where an indirect call or branch may lead. */
static bool at_target_list(const Parser *parser) {
    return ptx_at(parser, ".callprototype") || ptx_at(parser, ".calltargets") || ptx_at(parser, ".branchtargets");
}

static bool define_label(Parser *parser, PtxInstruction *instruction) {
    const char *name = ptx_take_name(parser);
    if (!name || !ptx_expect(parser, ":"))
        return false;
    if (map_get(&parser->scope->names, name))
        return ptx_fail(parser, "'%s' is defined twice", name);

    PtxOperand label = {PTX_LABEL, .index = parser->function->label_count++, .name = name};
    instruction->opcode = intern_opcode(parser, "label");
    instruction->operands = ptx_declare(parser, parser->scope, name, label);
    instruction->count = 1;

    if (!at_target_list(parser))
        LIST_PUSH(parser->arena, parser->function->instructions, *instruction);
    return true;
}

static bool parse_instruction(Parser *parser, PtxInstruction *instruction) {
    if (ptx_accept(parser, "@")) {
        instruction->guard = NEW(parser->arena, PtxOperand);
        if (!parse_operand(parser, instruction->guard))
            return false;
        if (instruction->guard->kind != PTX_REGISTER)
            return ptx_fail(parser, "a guard must be a predicate register");
    }

    if (parser->token.kind != TOKEN_WORD)
        return ptx_expected(parser, "an instruction");
    instruction->opcode = intern_opcode(parser, parser->word.data);
    if (ptx_is(instruction, "label"))
        return ptx_expected(parser, "an instruction");
    ptx_advance(parser);

    parser->in_call = ptx_is(instruction, "call");
    if (!parse_operands(parser, ";", &instruction->operands, &instruction->count))
        return false;

    note_names(parser, instruction->operands, instruction->count, parser->in_call, instruction->ptx_line);
    instruction->is_not_unrolled = parser->follows_nounroll;
    parser->follows_nounroll = false;
    LIST_PUSH(parser->arena, parser->function->instructions, *instruction);
    return true;
}

/* The file stays a pointer to its slot until the whole module has been read, since .file lines come last. */
static bool parse_location(Parser *parser) {
    uint64_t file, line, column;
    int ptx_line = parser->token.line;
    if (!ptx_parse_count(parser, INT32_MAX, &file) || !ptx_parse_count(parser, INT32_MAX, &line) ||
        !ptx_parse_count(parser, INT32_MAX, &column))
        return false;

    if (parser->token.line == ptx_line && ptx_at(parser, ","))
        ptx_skip_line(parser);
    if (line)
        parser->source = (SourceLoc){(const char *)ptx_file_slot(parser, file), (int)line, (int)column};
    return true;
}

static bool parse_statement(Parser *parser, PtxInstruction *instruction) {
    if (ptx_accept(parser, ".loc"))
        return parse_location(parser);
    if (ptx_accept(parser, ";"))
        return true;
    if (parser->token.start[0] != '.') {
        bool is_label = parser->token.kind == TOKEN_WORD && parser->next[strspn(parser->next, " \t")] == ':';
        return is_label ? define_label(parser, instruction) : parse_instruction(parser, instruction);
    }
    bool is_extern = ptx_accept(parser, ".extern");
    if (ptx_at_declaration(parser))
        return ptx_parse_declaration(parser, is_extern);

    if (ptx_accept(parser, ".pragma"))
        parser->follows_nounroll |= ptx_at(parser, "\"nounroll\"");
    else if (!at_target_list(parser))
        return ptx_expected(parser, "an instruction or a declaration");
    ptx_skip_statement(parser);
    return true;
}

static void note_problem(Parser *parser, const char *message, PtxInstruction place) {
    if (parser->function->problem)
        return;
    parser->function->problem = arena_strdup(parser->arena, message);
    parser->function->problem_place = place;
}

/* What no scope of the function defines is a special register, or a mistake. */
static void resolve_labels(Parser *parser, Scope *scope, bool is_outermost) {
    LIST_EACH (use, scope->unresolved) {
        const PtxOperand *label = map_get(&scope->names, use->name);
        if (label && label->kind == PTX_LABEL) {
            use->operand->index = label->index;
        } else if (!is_outermost) {
            LIST_PUSH(parser->arena, scope->outer->unresolved, *use);
        } else {
            use->operand->kind = PTX_SPECIAL;
            if (use->name[0] != '%')
                note_problem(parser, arena_format(parser->arena, "'%.200s' is not declared", use->name),
                             (PtxInstruction){.ptx_line = use->line});
        }
    }
}

bool ptx_parse_body(Parser *parser) {
    parser->source = (SourceLoc){0};
    int depth = 0;

    do {
        PtxInstruction instruction = {.ptx_line = parser->token.line, .source = parser->source};
        if (parser->token.kind == TOKEN_END)
            return ptx_expected(parser, "'}'");

        if (ptx_accept(parser, "{")) {
            if (++depth > MAX_PTX_DEPTH)
                return ptx_fail(parser, "braces nest more than %d deep", MAX_PTX_DEPTH);
            parser->scope = arena_copy(parser->arena, &(Scope){.outer = parser->scope}, sizeof(Scope));
        } else if (ptx_accept(parser, "}")) {
            resolve_labels(parser, parser->scope, --depth == 0);
            parser->scope = parser->scope->outer;
        } else if (!parse_statement(parser, &instruction)) {
            note_problem(parser, parser->err->message, instruction);
            ptx_skip_statement(parser);
        }
    } while (depth > 0);
    return true;
}
