/* Reads a file's outline from its tokens. No macro is expanded, so a declaration's names are found by their position
 * alone. That errs toward too many names, which only makes fusion more careful. */
#include "fuse/source/outline.h"

#include <string.h>

typedef struct {
    Conditional *conditional;
    int brace_depth; /* at its #if */
    char last;       /* the last character of code in the current branch, or 0 */
} OpenConditional;

typedef struct {
    Arena *arena;
    Outline outline;
    LIST(OpenConditional) open;
    CTokens declaration; /* the tokens so far of the one that is being read */
    int brace_depth;     /* not counting namespaces */
} Outliner;

Span token_span(SourceFile *file, CToken token) {
    unsigned begin = (unsigned)(token.start - file->text.data);
    return (Span){file, begin, begin + (unsigned)token.length, token.line};
}

static void add_directive_words(Arena *arena, CDirective directive, Strings *words) {
    LIST_EACH (token, directive.operands)
        if (equal(directive.name, "define") && token->kind == C_TOKEN_IDENTIFIER)
            STRINGS_ADD(arena, words, c_token_text(arena, *token));
}

Strings span_words(Arena *arena, Span span) {
    Strings words = {0};
    if (!span.file)
        return words;

    const char *end = span.file->text.data + span.end;
    CLexer lexer = c_lexer(span.file->text.data + span.begin);
    for (CToken token = c_next_token(&lexer); token.kind && token.start < end; token = c_next_token(&lexer)) {
        if (token.opens_directive)
            add_directive_words(arena, c_read_directive(arena, &lexer, token), &words);
        else if (token.kind == C_TOKEN_IDENTIFIER)
            STRINGS_ADD(arena, &words, c_token_text(arena, token));
        else if (starts_with(token.start, "<<<") || starts_with(token.start, "<< <"))
            STRINGS_ADD(arena, &words, "<<<");
    }
    return words;
}

static bool is_one_of(CToken token, const char *punctuators) {
    return token.kind == C_TOKEN_PUNCTUATOR && strchr(punctuators, *token.start);
}

/* Words that stand where a declared name could. */
static bool is_specifier(CToken token) {
    static const char *const specifiers[] = {"void",
                                             "bool",
                                             "char",
                                             "short",
                                             "int",
                                             "long",
                                             "float",
                                             "double",
                                             "unsigned",
                                             "struct",
                                             "enum",
                                             "union",
                                             "decltype",
                                             "alignas",
                                             "static_assert",
                                             "__align__",
                                             "__attribute__",
                                             "__declspec",
                                             "__launch_bounds__"};
    for (size_t i = 0; i < COUNT(specifiers); i++)
        if (c_token_is(token, specifiers[i]))
            return true;
    return false;
}

/* The position after `template <...>`, or `at` if that does not stand there. */
static size_t skip_template_head(CTokens tokens, size_t at) {
    if (!c_token_is(tokens.items[at], "template"))
        return at;

    int depth = 0;
    for (at++; at < tokens.count; at++) {
        depth += is_one_of(tokens.items[at], "<") - is_one_of(tokens.items[at], ">");
        if (depth <= 0)
            return at + 1;
    }
    return at;
}

static void find_declared_names(Arena *arena, CTokens tokens, Definition *definition) {
    size_t first = skip_template_head(tokens, 0);
    const char *followers = first ? "(=;[,{:<" : "(=;[,{:";
    bool is_enumeration = false, is_in_initializer = false;
    int depth = 0;

    for (size_t i = first; i + 1 < tokens.count; i++) {
        CToken token = tokens.items[i], next = tokens.items[i + 1];
        is_enumeration |= c_token_is(token, "enum");
        depth += is_one_of(token, "([{") - is_one_of(token, ")]}");
        if (!depth && is_one_of(token, "=,"))
            is_in_initializer = is_one_of(token, "=");
        if (token.kind != C_TOKEN_IDENTIFIER || is_specifier(token) || is_in_initializer)
            continue;

        bool is_declarator = !depth && is_one_of(next, followers) && !starts_with(next.start, "::");
        bool is_enumerator = is_enumeration && depth == 1;
        if (is_declarator || is_enumerator)
            STRINGS_ADD(arena, &definition->names, c_token_text(arena, token));
        if (is_declarator && is_one_of(next, "("))
            return;
    }
}

static void end_declaration(Outliner *outliner, DefinitionKind kind) {
    CTokens tokens = outliner->declaration;
    SourceFile *file = outliner->outline.file;
    Definition definition = {kind, token_span(file, tokens.items[0])};
    definition.span.end = token_span(file, tokens.items[tokens.count - 1]).end;
    definition.words = span_words(outliner->arena, definition.span);
    find_declared_names(outliner->arena, tokens, &definition);

    LIST_PUSH(outliner->arena, outliner->outline.definitions, definition);
    outliner->declaration.count = 0;
}

/* Whether the declaration's last token is the brace of `namespace x {` or `extern "C" {`. */
static bool opens_namespace(CTokens tokens) {
    for (size_t i = 0; i < tokens.count; i++)
        if (c_token_is(tokens.items[i], "namespace"))
            return true;
    return tokens.count > 1 && tokens.items[tokens.count - 2].kind == C_TOKEN_STRING;
}

/* A function ends at its closing brace; a class or an initializer goes on to a semicolon. */
static bool is_function_definition(CTokens tokens) {
    size_t first = skip_template_head(tokens, 0);
    bool has_parameters = false;

    for (size_t i = first; i < tokens.count && !is_one_of(tokens.items[i], "{"); i++) {
        if (c_token_is(tokens.items[i], "operator"))
            return true;
        if (is_one_of(tokens.items[i], "=") && !has_parameters)
            return false;
        has_parameters |= i > first && is_one_of(tokens.items[i], "(") && !is_specifier(tokens.items[i - 1]);
    }
    return has_parameters;
}

static void add_code_token(Outliner *outliner, CToken token) {
    LIST_EACH (open, outliner->open) {
        open->conditional->has_code = true;
        open->last = *token.start;
    }

    if (is_one_of(token, "}") && !outliner->brace_depth) { /* the end of a namespace */
        outliner->declaration.count = 0;
        return;
    }
    LIST_PUSH(outliner->arena, outliner->declaration, token);
    if (is_one_of(token, "{") && !outliner->brace_depth && opens_namespace(outliner->declaration)) {
        outliner->declaration.count = 0;
        return;
    }

    outliner->brace_depth += is_one_of(token, "{") - is_one_of(token, "}");
    if (outliner->brace_depth)
        return;
    if (is_one_of(token, ";"))
        end_declaration(outliner, DEFINES_OTHER);
    else if (is_one_of(token, "}") && is_function_definition(outliner->declaration))
        end_declaration(outliner, DEFINES_FUNCTION);
}

static void add_tests(Arena *arena, Conditional *conditional, const CDirective *directive) {
    LIST_EACH (token, directive->operands) {
        if (token->kind != C_TOKEN_IDENTIFIER || c_token_is(*token, "defined"))
            continue;
        const char *name = c_token_text(arena, *token);
        STRINGS_ADD(arena, &conditional->tested, name);
        if (!ends_with(directive->name, "def"))
            STRINGS_ADD(arena, &conditional->evaluated, name);
    }
}

/* At #elif, #else or #endif. */
static void end_branch(Outliner *outliner, const CDirective *directive, Span span) {
    OpenConditional *open = &outliner->open.items[outliner->open.count - 1];
    bool ends_statement = !open->last || open->last == ';' || open->last == '}';
    open->conditional->is_ragged |= !ends_statement || outliner->brace_depth != open->brace_depth;
    open->conditional->span.end = span.end;
    open->last = 0;

    if (equal(directive->name, "endif")) {
        outliner->open.count--;
        return;
    }
    outliner->brace_depth = open->brace_depth;
    add_tests(outliner->arena, open->conditional, directive);
}

static void add_macro(Outliner *outliner, const CDirective *directive, Span span) {
    Arena *arena = outliner->arena;
    CToken name = directive->operands.items[0];
    Definition macro = {equal(directive->name, "define") ? DEFINES_MACRO : UNDEFINES_MACRO, span};
    STRINGS_ADD(arena, &macro.names, c_token_text(arena, name));
    macro.has_parameters = name.start[name.length] == '(';
    macro.words = span_words(arena, (Span){span.file, token_span(span.file, name).end, span.end});

    LIST_PUSH(arena, outliner->outline.definitions, macro);
    LIST_EACH (open, outliner->open)
        open->conditional->has_code = true;
}

static void add_directive(Outliner *outliner, const CDirective *directive) {
    Arena *arena = outliner->arena;
    SourceFile *file = outliner->outline.file;
    const char *name = directive->name;
    Span span = {file, (unsigned)(directive->start - file->text.data), (unsigned)(directive->end - file->text.data),
                 directive->line};

    if (c_directive_nesting(directive) > 0) {
        Conditional *conditional = NEW(arena, Conditional);
        conditional->span = span;
        add_tests(arena, conditional, directive);
        LIST_PUSH(arena, outliner->outline.conditionals, conditional);
        LIST_PUSH(arena, outliner->open, (OpenConditional){conditional, outliner->brace_depth});
    } else if (outliner->open.count && (starts_with(name, "el") || equal(name, "endif"))) {
        end_branch(outliner, directive, span);
    } else if (directive->operands.count && (equal(name, "define") || equal(name, "undef"))) {
        add_macro(outliner, directive, span);
    } else if (equal(name, "include") && directive->operands.count) {
        CToken header = directive->operands.items[0];
        if (header.kind == C_TOKEN_HEADER_NAME)
            LIST_PUSH(arena, outliner->outline.includes,
                      (IncludeLine){span, arena_copy(arena, header.start + 1, header.length - 2)});
    }
}

Outline outline_file(Arena *arena, SourceFile *file) {
    Outliner outliner = {arena, {file}};
    CLexer lexer = c_lexer(file->text.data);

    for (CToken token = c_next_token(&lexer); token.kind; token = c_next_token(&lexer)) {
        if (token.opens_directive) {
            CDirective directive = c_read_directive(arena, &lexer, token);
            add_directive(&outliner, &directive);
        } else {
            add_code_token(&outliner, token);
        }
    }
    return outliner.outline;
}
