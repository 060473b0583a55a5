/* Registers, variables and parameters, their initial values, and the scopes that hold their names. */
#include "ptx/parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t max_variable_bytes = 1ULL << 40;

PtxOperand *ptx_declare(Parser *parser, Scope *scope, const char *name, PtxOperand meaning) {
    PtxOperand *kept = arena_copy(parser->arena, &meaning, sizeof meaning);
    map_put(parser->arena, &scope->names, name, kept);
    return kept;
}

static const PtxOperand *declare_register(Parser *parser, Scope *scope, const char *name, PtxType type) {
    LIST_PUSH(parser->arena, parser->function->registers, (PtxRegister){name, type});
    return ptx_declare(parser, scope, name, (PtxOperand){PTX_REGISTER, .index = parser->function->registers.count - 1});
}

/* A register of a range such as %r<900> comes to exist at its first use. */
static const PtxOperand *find_in_ranges(Parser *parser, Scope *scope, const char *name) {
    char prefix[64];
    for (size_t length = strlen(name); length > 1 && isdigit((unsigned char)name[length - 1]);) {
        if (--length >= sizeof prefix)
            return NULL;

        memcpy(prefix, name, length);
        prefix[length] = 0;
        const RegisterRange *range = map_get(&scope->register_ranges, prefix);
        if (range && strtoull(name + length, NULL, 10) < range->count)
            return declare_register(parser, scope, arena_strdup(parser->arena, name), range->type);
    }
    return NULL;
}

const PtxOperand *ptx_look_up(Parser *parser, const char *name) {
    for (Scope *scope = parser->scope; scope; scope = scope->outer) {
        const PtxOperand *meaning = map_get(&scope->names, name);
        if (!meaning && scope->register_ranges.count)
            meaning = find_in_ranges(parser, scope, name);
        if (meaning)
            return meaning;
    }
    return NULL;
}

/* What comes before the names. */
typedef struct {
    PtxVariable variable;
    bool is_register;
    bool describes_pointee; /* after .ptr, a space and an alignment are those of what it points at */
    unsigned vector;
} Specifiers;

static bool is_reference_type(const char *word) {
    return equal(word, "texref") || equal(word, "samplerref") || equal(word, "surfref");
}

static bool parse_attribute(Parser *parser, PtxVariable *variable) {
    if (!ptx_expect(parser, "("))
        return false;

    for (int depth = 1; depth && parser->token.kind != TOKEN_END; ptx_advance(parser)) {
        depth += ptx_at(parser, "(") - ptx_at(parser, ")");
        variable->is_managed |= ptx_at(parser, ".managed");
    }
    return true;
}

/* `word` has been read, but not what it takes. */
static bool apply_specifier(Parser *parser, Specifiers *specifiers, const char *word) {
    PtxVariable *variable = &specifiers->variable, pointee;
    PtxVariable *described = specifiers->describes_pointee ? &pointee : variable;
    if (equal(word, "align"))
        return ptx_parse_count(parser, 1 << 20, &described->alignment);
    if (equal(word, "attribute"))
        return parse_attribute(parser, variable);

    if (ptx_space_named(word)) {
        described->space = ptx_space_named(word);
    } else if (ptx_type_named(word)) {
        variable->type = ptx_type_named(word);
    } else if (is_reference_type(word)) {
        variable->type = PTX_U64;
        variable->reference_type = word;
    } else if (equal(word, "v2") || equal(word, "v4")) {
        specifiers->vector = word[1] - '0';
    } else if (equal(word, "reg")) {
        specifiers->is_register = true;
    } else if (equal(word, "ptr")) {
        specifiers->describes_pointee = true;
    } else {
        return ptx_fail(parser, "'.%.60s' has no place in a declaration", word);
    }
    return true;
}

/* Directives may be written without spaces between them, as in ".reg.b32" and ".ptr.global.align". */
static bool parse_specifiers(Parser *parser, Specifiers *specifiers) {
    PtxVariable *variable = &specifiers->variable;
    *specifiers = (Specifiers){.vector = 1};
    while (parser->token.kind == TOKEN_WORD && parser->token.start[0] == '.') {
        Strings words = split(parser->arena, parser->word.data + 1, '.');
        ptx_advance(parser);
        LIST_EACH (word, words)
            if (!apply_specifier(parser, specifiers, *word))
                return false;
    }

    if (!variable->type)
        return ptx_expected(parser, "a type");
    if (!variable->space && !specifiers->is_register)
        return ptx_expected(parser, "a state space");
    if (variable->alignment & (variable->alignment - 1))
        return ptx_fail(parser, "an alignment must be a power of two");

    variable->size_bytes = CEIL_DIV(ptx_types[variable->type].bits, 8) * specifiers->vector;
    if (!variable->alignment)
        variable->alignment = variable->size_bytes;
    return true;
}

/* symbol, generic(symbol), either with an offset. */
static bool parse_address_value(Parser *parser, PtxRelocation *relocation) {
    relocation->is_generic = ptx_accept(parser, "generic");
    if (relocation->is_generic && !ptx_expect(parser, "("))
        return false;
    relocation->symbol = ptx_take_name(parser);
    if (!relocation->symbol || (relocation->is_generic && !ptx_expect(parser, ")")))
        return false;

    PtxOperand addend = {0};
    if ((ptx_at(parser, "+") || ptx_at(parser, "-")) && !ptx_parse_constant(parser, &addend))
        return false;
    relocation->addend = (int64_t)addend.value;
    return true;
}

static uint64_t bits_of_element(PtxOperand constant, PtxType type) {
    if (ptx_types[type].kind != 'f')
        return constant.value;

    Scalar to = type == PTX_F32 ? SCALAR_F32 : SCALAR_F64;
    if (constant.kind == PTX_INTEGER)
        return float_encode(to, (double)(int64_t)constant.value);
    Scalar from = constant.kind == PTX_SINGLE ? SCALAR_F32 : SCALAR_F64;
    return from == to ? constant.value : float_encode(to, float_decode(from, constant.value));
}

static bool parse_element(Parser *parser, PtxVariable *variable, Text *bytes) {
    unsigned size_bytes = CEIL_DIV(ptx_types[variable->type].bits, 8);
    PtxRelocation relocation = {.offset_bytes = bytes->length, .size_bytes = MIN(size_bytes, 8)};
    PtxOperand constant = {.kind = PTX_INTEGER};
    bool is_address = parser->token.kind == TOKEN_WORD;
    bool read = is_address ? parse_address_value(parser, &relocation) : ptx_parse_constant(parser, &constant);
    if (!read)
        return false;

    if (constant.value && ptx_accept(parser, "(")) { /* 0xFF00(symbol) is one byte of an address */
        relocation.shift_bits = __builtin_ctzll(constant.value);
        if (!parse_address_value(parser, &relocation) || !ptx_expect(parser, ")"))
            return false;
    }
    if (relocation.symbol)
        LIST_PUSH(parser->arena, variable->relocations, relocation);
    uint64_t element[2] = {relocation.symbol ? 0 : bits_of_element(constant, variable->type)};
    text_add_bytes(bytes, element, size_bytes);
    return true;
}

/* `strides` has the size of what each level of braces holds, to which a short list is padded. */
static bool parse_initializer(Parser *parser, PtxVariable *variable, const uint64_t *strides, int levels, Text *bytes) {
    if (!ptx_accept(parser, "{"))
        return parse_element(parser, variable, bytes);
    if (levels == 0)
        return ptx_fail(parser, "'%s' has more braces than dimensions", variable->name);

    for (size_t start = bytes->length; !ptx_accept(parser, "}");) {
        if (strides[0] > (1 << 24) && (bytes->length - start) % strides[0])
            return ptx_fail(parser, "a row of '%s' is too large to be left incomplete", variable->name);
        while (strides[0] && (bytes->length - start) % strides[0])
            text_add_bytes(bytes, "", 1);

        if (!parse_initializer(parser, variable, strides + 1, levels - 1, bytes) ||
            (!ptx_at(parser, "}") && !ptx_expect(parser, ",")))
            return false;
    }
    return true;
}

static bool parse_dimensions_and_value(Parser *parser, PtxVariable *variable, unsigned vector) {
    uint64_t extents[8], strides[COUNT(extents) + 1];
    int levels = 0;

    for (; ptx_accept(parser, "["); levels++) {
        if (levels == COUNT(extents))
            return ptx_fail(parser, "'%s' has more than %zu dimensions", variable->name, COUNT(extents));
        PtxOperand extent = {PTX_INTEGER};
        if ((!ptx_at(parser, "]") && !ptx_parse_constant(parser, &extent)) || !ptx_expect(parser, "]"))
            return false;
        extents[levels] = extent.value;
    }

    variable->is_array = levels > 0 || vector > 1;
    strides[levels] = variable->size_bytes / vector;
    for (int i = levels; i-- > 0;) {
        strides[i] = variable->size_bytes;
        if (__builtin_mul_overflow(strides[i], extents[i], &variable->size_bytes) ||
            variable->size_bytes > max_variable_bytes)
            return ptx_fail(parser, "'%s' is larger than 1 TiB", variable->name);
    }

    if (!ptx_accept(parser, "="))
        return true;

    Text bytes = {.arena = parser->arena};
    if (!parse_initializer(parser, variable, strides, levels + (vector > 1), &bytes))
        return false;

    variable->initial = (Bytes){text_string(&bytes), bytes.length};
    if (!variable->size_bytes)
        variable->size_bytes = bytes.length;
    return bytes.length <= variable->size_bytes ||
           ptx_fail(parser, "'%s' has more initial values than elements", variable->name);
}

static PtxVariable *parse_variable(Parser *parser, const Specifiers *specifiers) {
    PtxVariable *variable = arena_copy(parser->arena, &specifiers->variable, sizeof *variable);
    variable->name = ptx_take_name(parser);
    if (!variable->name || !parse_dimensions_and_value(parser, variable, specifiers->vector))
        return NULL;

    const PtxOperand *earlier = parser->function ? NULL : map_get(&parser->home->names, variable->name);
    if (earlier && earlier->kind == PTX_VARIABLE) { /* a definition completes a declaration */
        PtxVariable *declared = parser->module->variables.items[earlier->variable->index];
        variable->index = declared->index;
        if (variable->is_extern || (!declared->is_extern && parser->is_weak))
            return declared;
        *declared = *variable;
        LIST_PUSH(parser->arena, parser->initialized, declared);
        return declared;
    }

    PtxVariables *list = parser->function ? &parser->function->variables : &parser->module->variables;
    variable->owner = parser->function;
    variable->index = list->count;
    LIST_PUSH(parser->arena, *list, variable);
    LIST_PUSH(parser->arena, parser->initialized, variable);
    ptx_declare(parser, parser->function ? parser->scope : parser->home, variable->name,
                (PtxOperand){PTX_VARIABLE, .variable = variable});
    return variable;
}

static bool parse_register(Parser *parser, const Specifiers *specifiers) {
    if (!parser->function)
        return ptx_fail(parser, "registers outside functions are not supported");
    if (specifiers->vector > 1)
        return ptx_fail(parser, "vector registers are not supported");

    const char *name = ptx_take_name(parser);
    if (!name)
        return false;
    if (!ptx_accept(parser, "<"))
        return declare_register(parser, parser->scope, name, specifiers->variable.type);
    RegisterRange *range = NEW(parser->arena, RegisterRange);
    range->type = specifiers->variable.type;
    map_put(parser->arena, &parser->scope->register_ranges, name, range);
    return ptx_parse_count(parser, UINT32_MAX, &range->count) && ptx_expect(parser, ">");
}

bool ptx_at_declaration(const Parser *parser) {
    static const char *const openers[] = {".reg", ".param", ".local", ".shared", ".global", ".const"};
    for (size_t i = 0; i < COUNT(openers); i++) {
        size_t length = strlen(openers[i]);
        if (starts_with(parser->word.data, openers[i]) && !isalnum((unsigned char)parser->word.data[length]))
            return true;
    }
    return false;
}

bool ptx_parse_declaration(Parser *parser, bool is_extern) {
    Specifiers specifiers;
    if (!parse_specifiers(parser, &specifiers))
        return false;
    specifiers.variable.is_extern = is_extern;
    specifiers.variable.is_exported = parser->home == parser->linked && !is_extern && !parser->is_weak;
    specifiers.variable.is_weak = parser->is_weak;
    do {
        if (specifiers.is_register ? !parse_register(parser, &specifiers) : !parse_variable(parser, &specifiers))
            return false;
    } while (ptx_accept(parser, ","));
    return ptx_expect(parser, ";");
}

bool ptx_parse_parameters(Parser *parser, PtxVariables *parameters) {
    if (!ptx_accept(parser, "(") || ptx_accept(parser, ")"))
        return true;
    do {
        Specifiers specifiers;
        if (!parse_specifiers(parser, &specifiers))
            return false;
        if (specifiers.is_register)
            return ptx_fail(parser, "parameters in registers are not supported; declare them as .param");
        PtxVariable *parameter = parse_variable(parser, &specifiers);
        if (!parameter)
            return false;
        LIST_PUSH(parser->arena, *parameters, parameter);
    } while (ptx_accept(parser, ","));
    return ptx_expect(parser, ")");
}
