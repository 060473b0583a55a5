/* A module's directives and functions. This is a recursive-descent parser with one token of look-ahead. */
#include "ptx/parser.h"

#include "ptx/stamp.h"

#include <stdio.h>
#include <string.h>

const char **ptx_file_slot(Parser *parser, uint64_t number) {
    char key[24];
    snprintf(key, sizeof key, "%llu", (unsigned long long)number);

    const char **slot = map_get(&parser->files, key);
    if (!slot) {
        slot = NEW(parser->arena, const char *);
        map_put(parser->arena, &parser->files, arena_strdup(parser->arena, key), slot);
    }
    return slot;
}

static const char *take_string(Parser *parser) {
    Text text = {.arena = parser->arena};
    for (const char *at = parser->word.data + 1; *at && *at != '"'; at++) {
        char c = *at;
        if (c == '\\' && strspn(at + 1, "01234567") >= 3) {
            c = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else if (c == '\\' && at[1]) {
            c = *++at;
        }
        text_add_bytes(&text, &c, 1);
    }
    ptx_advance(parser);
    return text_string(&text);
}

/* .file 1 "name", or with a folder before the name. */
static bool parse_file(Parser *parser) {
    uint64_t number;
    int line = parser->token.line;
    if (!ptx_parse_count(parser, INT32_MAX, &number))
        return false;

    const char *path = NULL;
    while (parser->token.kind == TOKEN_STRING)
        path = path_join(parser->arena, path, take_string(parser));
    *ptx_file_slot(parser, number) = path;

    if (parser->token.line == line && ptx_at(parser, ","))
        ptx_skip_line(parser);
    return true;
}

static bool skip_section(Parser *parser) {
    while (parser->token.kind != TOKEN_END && !ptx_at(parser, "}"))
        ptx_advance(parser);
    return ptx_expect(parser, "}");
}

static bool parse_figures(Parser *parser, uint32_t *figures, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t figure = 1;
        if ((i == 0 || ptx_accept(parser, ",")) && !ptx_parse_count(parser, UINT32_MAX, &figure))
            return false;
        figures[i] = figure;
    }
    return true;
}

static bool parse_tuning_directives(Parser *parser, PtxFunction *function) {
    const struct {
        const char *name;
        uint32_t *figures;
        size_t count;
    } directives[] = {
        {".maxntid", function->max_block, 3},
        {".reqntid", function->required_block, 3},
        {".reqnctapercluster", function->required_cluster, 3},
        {".minnctapersm", &function->min_resident_blocks, 1},
        {".maxnreg", &function->max_registers, 1},
    };

    while (parser->token.kind != TOKEN_END && !ptx_at(parser, "{") && !ptx_at(parser, ";")) {
        size_t i = 0;
        while (i < COUNT(directives) && !ptx_at(parser, directives[i].name))
            i++;

        if (ptx_at(parser, ".pragma"))
            ptx_skip_statement(parser);
        else
            ptx_advance(parser);
        if (i < COUNT(directives) && !parse_figures(parser, directives[i].figures, directives[i].count))
            return false;
    }
    return true;
}

/* Callers point at a function's first declaration, so a later one is moved into its place. */
static PtxFunction *enter_function(Parser *parser, Scope *module_scope, PtxFunction *read) {
    const PtxOperand *earlier = map_get(&module_scope->names, read->name);
    if (!earlier || earlier->kind != PTX_FUNCTION) {
        read->index = parser->module->functions.count;
        LIST_PUSH(parser->arena, parser->module->functions, read);
        ptx_declare(parser, module_scope, read->name, (PtxOperand){PTX_FUNCTION, .function = read});
        return read;
    }

    PtxFunction *function = parser->module->functions.items[earlier->function->index];
    bool overrides_weak = function->is_weak && !parser->is_weak && !read->is_kernel && ptx_at(parser, "{");
    if (function->is_defined && !overrides_weak)
        return function;

    read->index = function->index;
    read->is_address_taken = function->is_address_taken;
    *function = *read;
    LIST_EACH (variable, function->variables)
        (*variable)->owner = function;
    return function;
}

static void lay_out_parameters(PtxFunction *function) {
    LIST_EACH (each, function->parameters) {
        PtxVariable *parameter = *each;
        parameter->offset_bytes = ROUND_UP(function->parameter_bytes, parameter->alignment);
        function->parameter_bytes = parameter->offset_bytes + parameter->size_bytes;
    }
}

static bool parse_heading(Parser *parser, PtxFunction *function) {
    if (!ptx_parse_parameters(parser, &function->results))
        return false;
    function->name = ptx_take_name(parser);
    if (!function->name || !ptx_parse_parameters(parser, &function->parameters))
        return false;
    lay_out_parameters(function);

    const char *directives = parser->token.start;
    if (!parse_tuning_directives(parser, function))
        return false;
    function->directives = arena_copy(parser->arena, directives, parser->token.start - directives);
    return true;
}

/* `known` is what callers point at. Of several weak definitions it takes the first, and the others are read into
 * `read` and dropped. */
static bool parse_definition(Parser *parser, PtxFunction *known, PtxFunction *read) {
    if (known->is_defined && !parser->is_weak && !known->is_weak)
        return ptx_fail(parser, "'%.200s' is defined twice", read->name);
    if (read->is_kernel && !known->is_defined)
        LIST_PUSH(parser->arena, parser->module->kernels, known);

    parser->function = known->is_defined ? read : known;
    parser->function->is_defined = true;
    parser->function->is_weak = parser->is_weak;
    parser->function->is_exported = parser->home == parser->linked && !parser->is_weak;
    return ptx_parse_body(parser);
}

static bool parse_function(Parser *parser, bool is_kernel) {
    Scope *module_scope = parser->scope, scope = {.outer = module_scope};
    PtxFunction *function = NEW(parser->arena, PtxFunction);
    function->is_kernel = is_kernel;
    parser->function = function;
    parser->scope = &scope;

    bool read = parse_heading(parser, function);
    if (read) {
        PtxFunction *known = enter_function(parser, parser->home, function);
        read = ptx_accept(parser, ";") || parse_definition(parser, known, function);
    }

    parser->scope = module_scope;
    parser->function = NULL;
    return read;
}

static PtxFunction *function_named(Parser *parser, const char *name) {
    const PtxOperand *meaning = ptx_look_up(parser, name);
    return meaning && meaning->kind == PTX_FUNCTION ? parser->module->functions.items[meaning->function->index] : NULL;
}

static bool parse_alias(Parser *parser) {
    const char *alias = ptx_take_name(parser);
    if (!alias || !ptx_expect(parser, ","))
        return false;
    const char *name = ptx_take_name(parser);
    if (!name)
        return false;

    Alias pair = {function_named(parser, name), function_named(parser, alias)};
    if (!pair.first || !pair.second)
        return ptx_fail(parser, "an alias must join two functions that are declared");
    LIST_PUSH(parser->arena, parser->aliases, pair);
    return ptx_expect(parser, ";");
}

static bool parse_target(Parser *parser) {
    parser->module->target = ptx_take_name(parser);
    if (!parser->module->target)
        return false;

    while (ptx_accept(parser, ","))
        ptx_advance(parser);
    return true;
}

static bool parse_address_size(Parser *parser) {
    uint64_t address_bits;
    if (!ptx_parse_count(parser, 64, &address_bits))
        return false;
    return address_bits == 64 || ptx_fail(parser, "only PTX with 64-bit addresses is supported");
}

/* A function or variables, with their linkage. */
static bool parse_symbol(Parser *parser) {
    bool is_extern = ptx_accept(parser, ".extern");
    parser->is_weak = ptx_accept(parser, ".weak") || ptx_accept(parser, ".common");
    bool is_visible = ptx_accept(parser, ".visible");
    parser->home = is_visible || is_extern || parser->is_weak ? parser->linked : parser->unit;

    if (ptx_accept(parser, ".entry"))
        return parse_function(parser, true);
    if (ptx_accept(parser, ".func"))
        return parse_function(parser, false);
    if (!ptx_at_declaration(parser))
        return ptx_expected(parser, "a directive");
    return ptx_parse_declaration(parser, is_extern);
}

static bool parse_directive(Parser *parser) {
    if (ptx_accept(parser, ".target"))
        return parse_target(parser);
    if (ptx_accept(parser, ".address_size"))
        return parse_address_size(parser);
    if (ptx_accept(parser, ".file"))
        return parse_file(parser);
    if (ptx_accept(parser, ".section"))
        return skip_section(parser);
    if (ptx_accept(parser, ".alias"))
        return parse_alias(parser);

    if (!ptx_at(parser, ".pragma") && !ptx_at(parser, ";"))
        return parse_symbol(parser);
    ptx_skip_statement(parser);
    return true;
}

static void name_source_file(PtxInstruction *instruction) {
    if (instruction->source.file)
        instruction->source.file = *(const char *const *)(const void *)instruction->source.file;
}

static void name_source_files(const PtxModule *module) {
    LIST_EACH (function, module->functions) {
        name_source_file(&(*function)->problem_place);
        LIST_EACH (instruction, (*function)->instructions)
            name_source_file(instruction);
    }
}

/* Settles what may be named before it is defined. */
static void finish_unit(Parser *parser) {
    LIST_EACH (variable, parser->initialized)
        LIST_EACH (relocation, (*variable)->relocations) {
            const PtxOperand *target = ptx_look_up(parser, relocation->symbol);
            relocation->target = target ? *target : (PtxOperand){PTX_SINK};
            if (function_named(parser, relocation->symbol))
                function_named(parser, relocation->symbol)->is_address_taken = true;
        }
}

static void apply_aliases(const Parser *parser) {
    LIST_EACH (alias, parser->aliases) {
        PtxFunction declared = *alias->second;
        if (declared.is_defined)
            continue;

        *alias->second = *alias->first;
        alias->second->index = declared.index;
        alias->second->is_address_taken = declared.is_address_taken;
    }
}

/* Each .version opens another file of a program that was linked by joining their texts. */
static bool parse_unit(Parser *parser) {
    Scope unit = {.outer = parser->linked};
    parser->scope = parser->unit = &unit;
    parser->files = (Map){0};
    parser->initialized.count = 0;

    bool read = ptx_expect(parser, ".version");
    if (read) {
        parser->module->version = arena_strdup(parser->arena, parser->word.data);
        ptx_advance(parser);
    }

    while (read && parser->token.kind != TOKEN_END && !ptx_at(parser, ".version"))
        read = parse_directive(parser);
    if (read)
        finish_unit(parser);

    parser->scope = parser->unit = parser->home = NULL;
    return read;
}

const PtxModule *ptx_parse(Arena *arena, const char *text, const char *path, Error *err) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    text += starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    PtxModule *module = NEW(arena, PtxModule);
    Scope scope = {0};
    Parser parser = {arena, err, module, .word = {.arena = arena}, .next = text, .line = 1, .linked = &scope};
    ptx_advance(&parser);
    static const char nvidia[] = "Generated by NVIDIA NVVM Compiler";
    module->path = arena_strdup(arena, path);
    module->from_lathe = ptx_read_stamp(text).is_from_lathe;
    module->opening_comment = arena_copy(arena, text, parser.token.start - text);
    module->from_nvidia = strstr(module->opening_comment, nvidia);

    bool read = parse_unit(&parser);
    while (read && parser.token.kind != TOKEN_END)
        read = parse_unit(&parser);
    if (!read) {
        error_locate(err, (SourceLoc){.file = path, .line = parser.token.line});
        return NULL;
    }
    name_source_files(module);
    apply_aliases(&parser);
    return module;
}
