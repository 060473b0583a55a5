/* A launch, an allocation or a copy can be edited only where it stands in the text. So a macro that hides one is
 * expanded in a copy of the file, which is parsed again. Every line keeps its number. */
#include <string.h>

#include "fuse/source/import.h"
#include "fuse/source/variants.h"

enum { MOST_MACRO_DEPTH = 4, MOST_NESTING = 64 };

typedef struct {
    Arena *arena;
    const Sources *sources;
    Map macros;    /* by name: the first definition */
    Map ambiguous; /* the names that have several meanings */
} Expander;

/* One use of a macro. */
typedef struct {
    Strings parameters, arguments;
    CTokens body;
} MacroCall;

const char *rewritten_text(const Rewrites *rewrites, const char *path) {
    LIST_EACH (rewrite, *rewrites)
        if (same_file(rewrite->path, path))
            return rewrite->text;
    return NULL;
}

void add_rewrite(Arena *arena, Rewrites *rewrites, const char *path, const char *text) {
    LIST_EACH (rewrite, *rewrites)
        if (same_file(rewrite->path, path)) {
            rewrite->text = text;
            return;
        }
    LIST_PUSH(arena, *rewrites, (Rewrite){path, text});
}

/* Whether the test holds for the macro, or for one that it uses. */
static bool reaches(const Expander *expander, const Macro *macro, bool (*test)(const char *text), int depth) {
    if (test(macro->text))
        return true;

    Strings words = span_words(expander->arena, macro->span);
    LIST_EACH (word, words) {
        const Macro *inner = map_get(&expander->macros, *word);
        if (inner && inner != macro && depth < MOST_MACRO_DEPTH && reaches(expander, inner, test, depth + 1))
            return true;
    }
    return false;
}

static bool hides_device_call(const char *text) {
    return strstr(text, "<<<") || find_word(text, "cudaMalloc") || find_word(text, "cudaMallocManaged") ||
           find_word(text, "cudaFree") || strstr(text, "cudaMemcpy");
}

static bool quotes_or_pastes(const char *text) {
    return strchr(text, '#');
}

static bool should_expand(const Expander *expander, const Macro *macro) {
    if (map_get(&expander->ambiguous, macro->name) || map_get(&expander->sources->variants->causes, macro->name))
        return false;

    /* The preprocessor does not expand a macro within itself, but would in the copy. */
    if (find_word(macro->text + strlen(macro->name), macro->name) || strstr(macro->text, "__VA_OPT__"))
        return false;
    return reaches(expander, macro, hides_device_call, 0);
}

static void add_token(Text *text, CToken token) {
    if (text->length && token.follows_space)
        text_add(text, " ");
    text_add(text, c_token_text(text->arena, token));
}

static void read_definition(Arena *arena, const Macro *macro, MacroCall *call) {
    CTokens tokens = c_tokenize(arena, macro->text);
    size_t at = 1;
    if (!macro->body) {
        for (at++; at < tokens.count && !c_token_is(tokens.items[at], ")"); at++) {
            CToken token = tokens.items[at];
            if (token.kind == C_TOKEN_IDENTIFIER)
                STRINGS_ADD(arena, &call->parameters, c_token_text(arena, token));
            else if (starts_with(token.start, "...") && tokens.items[at - 1].kind != C_TOKEN_IDENTIFIER)
                STRINGS_ADD(arena, &call->parameters, "__VA_ARGS__");
        }
        at++;
    }
    call->body = (CTokens){tokens.items + at, tokens.count - MIN(at, tokens.count)};
}

/* Reads "(a, b)". The last parameter takes all that remain, as it does in a variadic macro. */
static bool read_arguments(Arena *arena, CLexer *lexer, MacroCall *call) {
    if (!c_token_is(c_next_token(lexer), "("))
        return false;

    Text argument = {.arena = arena};
    for (int depth = 0;;) {
        CToken token = c_next_token(lexer);
        if (!token.kind || token.in_directive)
            return false;
        depth += c_token_is(token, "(") - c_token_is(token, ")");
        if (depth < 0)
            break;

        if (!depth && c_token_is(token, ",") && call->arguments.count + 1 < call->parameters.count) {
            STRINGS_ADD(arena, &call->arguments, text_string(&argument));
            argument = (Text){.arena = arena};
        } else {
            add_token(&argument, token);
        }
    }

    STRINGS_ADD(arena, &call->arguments, text_string(&argument));
    while (call->arguments.count < call->parameters.count)
        STRINGS_ADD(arena, &call->arguments, "");
    return true;
}

static const char *argument_for(const MacroCall *call, CToken token) {
    for (size_t i = 0; i < call->parameters.count; i++)
        if (c_token_is(token, call->parameters.items[i]))
            return call->arguments.items[i];
    return NULL;
}

static bool names_a_macro(const Expander *expander, const char *text) {
    CTokens tokens = c_tokenize(expander->arena, text);
    LIST_EACH (token, tokens)
        if (starts_with(token->start, "__") || map_get(&expander->macros, c_token_text(expander->arena, *token)))
            return true;
    return false;
}

/* The preprocessor expands an argument before it passes it on. The copy does not, which would show if the argument
 * named a macro and went straight into one that quotes or pastes. */
static bool depends_on_order(const Expander *expander, const MacroCall *call) {
    bool is_sensitive[MOST_NESTING] = {false};
    int depth = 0;
    for (size_t i = 0; i < call->body.count; i++) {
        CToken token = call->body.items[i];
        if (c_token_is(token, "(")) {
            const Macro *callee =
                i ? map_get(&expander->macros, c_token_text(expander->arena, call->body.items[i - 1])) : NULL;
            if (++depth == MOST_NESTING)
                return true;
            is_sensitive[depth] = callee && reaches(expander, callee, quotes_or_pastes, 0);
        } else if (c_token_is(token, ")") && depth) {
            depth--;
        }

        const char *argument = argument_for(call, token);
        if (argument && is_sensitive[depth] && names_a_macro(expander, argument))
            return true;
    }
    return false;
}

/* With a space before it, where the two would otherwise read as one token. */
static void add_apart(Text *out, const char *text) {
    static const char operators[] = "+-*/%&|^<>=!:.";
    char last = out->length ? out->data[out->length - 1] : ' ';
    bool are_words = is_word_character(last) && is_word_character(*text);
    if (are_words || (*text && strchr(operators, last) && strchr(operators, *text)))
        text_add(out, " ");
    text_add(out, text);
}

static const char *quoted(Arena *arena, const char *text) {
    return arena_format(arena, "\"%s\"", replace_all(arena, replace_all(arena, text, "\\", "\\\\"), "\"", "\\\""));
}

/* The operand after ##. A comma before it goes if it is an empty list, as in GNU C. */
static void add_pasted(Text *out, const MacroCall *call, CToken token) {
    const char *argument = argument_for(call, token);
    if (argument && !*argument && out->length && out->data[out->length - 1] == ',')
        out->data[--out->length] = '\0';
    text_add(out, argument ? argument : c_token_text(out->arena, token));
}

static const char *substitute(Arena *arena, const MacroCall *call) {
    Text out = {.arena = arena};
    bool follows_argument = false;
    for (size_t i = 0; i < call->body.count; i++) {
        const CToken *token = &call->body.items[i];
        if (starts_with(token->start, "##") && i + 2 < call->body.count) {
            add_pasted(&out, call, token[2]);
            i += 2;
            continue;
        }

        if (i && token->follows_space)
            text_add(&out, " ");
        const char *argument = argument_for(call, *token);
        if (c_token_is(*token, "#") && argument_for(call, token[1])) {
            text_add(&out, quoted(arena, argument_for(call, token[1])));
            i++;
        } else if (argument || follows_argument) {
            add_apart(&out, argument ? argument : c_token_text(arena, *token));
        } else {
            text_add(&out, c_token_text(arena, *token));
        }
        follows_argument = argument;
    }
    return text_string(&out);
}

static bool is_in_host_code(const Sources *sources, Span span) {
    LIST_EACH (skipped, span.file->skipped)
        if (spans_overlap(*skipped, span))
            return false;
    LIST_EACH (function, sources->functions)
        if ((*function)->body && !(*function)->is_kernel && spans_overlap((*function)->body->span, span))
            return true;
    return false;
}

/* An expansion stands on the first line of its call. */
static bool names_a_later_line(const char *call, const char *end) {
    const char *second_line = memchr(call, '\n', (size_t)(end - call));
    return second_line && memmem(second_line, (size_t)(end - second_line), "__LINE__", strlen("__LINE__"));
}

/* The expansion of the macro that `name` starts, with the lexer moved past its arguments; or NULL. */
static const char *expansion_at(const Expander *expander, SourceFile *file, CToken name, CLexer *lexer) {
    Arena *arena = expander->arena;
    if (name.kind != C_TOKEN_IDENTIFIER || name.in_directive)
        return NULL;
    const Macro *macro = map_get(&expander->macros, c_token_text(arena, name));
    Span span = token_span(file, name);
    if (!macro || (macro->span.file == file && macro->span.begin > span.begin))
        return NULL;
    if (!should_expand(expander, macro) || !is_in_host_code(expander->sources, span))
        return NULL;

    MacroCall call = {0};
    CLexer rest = *lexer;
    read_definition(arena, macro, &call);
    if ((!macro->body && !read_arguments(arena, &rest, &call)) || depends_on_order(expander, &call))
        return NULL;
    if (names_a_later_line(name.start, rest.at))
        return NULL;

    *lexer = rest;
    return substitute(arena, &call);
}

/* NULL if the file has nothing to expand. */
static const char *expand_file(const Expander *expander, SourceFile *file) {
    Text out = {.arena = expander->arena};
    const char *copied = file->text.data;
    CLexer lexer = c_lexer(copied);
    bool is_turned_off = false; /* by an annotation, which would not reach into the expansion */
    for (CToken token = c_next_token(&lexer); token.kind; token = c_next_token(&lexer)) {
        const char *expansion = is_turned_off ? NULL : expansion_at(expander, file, token, &lexer);
        is_turned_off = token.in_directive && c_token_is(token, "off");
        if (!expansion)
            continue;

        text_add_bytes(&out, copied, (size_t)(token.start - copied));
        add_apart(&out, expansion);
        for (copied = token.start; copied < lexer.at; copied++)
            if (*copied == '\n')
                text_add(&out, "\n");
    }

    if (!out.length)
        return NULL;
    text_add(&out, copied);
    return out.data;
}

bool expand_hiding_macros(Arena *arena, const Sources *sources, Rewrites *rewrites) {
    Expander expander = {arena, sources};
    LIST_EACH (macro, sources->macros) {
        const Macro *first = map_get(&expander.macros, macro->name);
        if (!first)
            map_put(arena, &expander.macros, macro->name, macro);
        else if (!equal(first->text, macro->text))
            map_put(arena, &expander.ambiguous, macro->name, macro);
    }
    LIST_EACH (function, sources->functions)
        map_put(arena, &expander.ambiguous, (*function)->name, *function);

    bool has_expanded = false;
    LIST_EACH (file, sources->files) {
        const char *text = (*file)->is_c ? NULL : expand_file(&expander, *file);
        if (text)
            add_rewrite(arena, rewrites, (*file)->path, text);
        has_expanded |= text != NULL;
    }
    return has_expanded;
}
