/* This is garbage collection over tokens. The files are cut into pieces: function definitions, macro definitions, and
 * everything else. Everything else is live from the start, and a definition becomes live once a live piece mentions its
 * name. A live piece also makes live the conditions (#if) that it stands under or contains. The macros that live pieces
 * mention are the answer.
 *
 * Wherever the text defeats this (unbalanced braces, an #include of a macro), all macros count. */
#include "compile/macro_use.h"

#include <string.h>

#include "base/c_tokens.h"
#include "base/file.h"
#include "base/map.h"
#include "compile/request.h"

typedef struct Piece Piece;
typedef LIST(Piece *) Pieces;

struct Piece {
    Strings mentions;
    Pieces conditions;
    bool pastes_tokens, is_live;
};

/* A declaration at namespace scope, as far as it has been read. */
typedef struct {
    Piece *piece;
    Strings called_names; /* those before a ( outside all brackets: among them is the name of a function */
    Strings head_names;   /* all names outside all brackets */
    bool has_initializer;
} Declaration;

typedef struct {
    Arena *arena;
    Map definitions;       /* from a name to its Pieces */
    Map macros;            /* the names of macros */
    Map shaping_macros;    /* those whose bodies may open, close or end a declaration */
    Strings defined_names; /* the keys of `definitions` */
    Map live_names;
    Pieces roots, pending;
    LIST(Declaration) functions;
    bool pastes_tokens, is_opaque;
} Analysis;

typedef struct {
    Analysis *analysis;
    Pieces open_conditions;
    Declaration current;
    int bracket_depth, namespace_depth;
} FileReader;

static void add_definition(Analysis *analysis, const char *name, Piece *piece) {
    Pieces *pieces = map_get(&analysis->definitions, name);
    if (!pieces) {
        pieces = NEW(analysis->arena, Pieces);
        map_put(analysis->arena, &analysis->definitions, name, pieces);
        LIST_PUSH(analysis->arena, analysis->defined_names, name);
    }
    LIST_PUSH(analysis->arena, *pieces, piece);
}

static Piece *piece_of_tokens(Arena *arena, CTokens tokens) {
    Piece *piece = NEW(arena, Piece);
    LIST_EACH (token, tokens) {
        if (token->kind == C_TOKEN_IDENTIFIER || token->kind == C_TOKEN_NUMBER)
            LIST_PUSH(arena, piece->mentions, c_token_text(arena, *token));
        piece->pastes_tokens |= starts_with(token->start, "##");
    }
    return piece;
}

/* Each condition's piece holds the one around it, so the innermost is enough. */
static void add_open_condition(FileReader *reader, Piece *piece) {
    Pieces open = reader->open_conditions;
    if (open.count)
        LIST_PUSH(reader->analysis->arena, piece->conditions, open.items[open.count - 1]);
}

static void add_macro(Analysis *analysis, CTokens tokens, Piece *piece) {
    Arena *arena = analysis->arena;
    const char *name = c_token_text(arena, tokens.items[0]);
    add_definition(analysis, name, piece);
    map_put(arena, &analysis->macros, name, piece);

    LIST_EACH (token, tokens)
        if (token->kind == C_TOKEN_PUNCTUATOR && strchr("{};", *token->start))
            map_put(arena, &analysis->shaping_macros, name, piece);
}

static void read_directive(FileReader *reader, const CDirective *directive) {
    Analysis *analysis = reader->analysis;
    Arena *arena = analysis->arena;
    Pieces *open = &reader->open_conditions;
    Piece *piece = piece_of_tokens(arena, directive->operands);
    add_open_condition(reader, piece);

    int nesting = c_directive_nesting(directive);
    bool is_branch = starts_with(directive->name, "el");
    bool is_macro = equal(directive->name, "define") || equal(directive->name, "undef");
    if (nesting > 0) {
        LIST_PUSH(arena, *open, piece);
    } else if (open->count && is_branch) { /* it depends on the branches before it, which `piece` holds */
        open->items[open->count - 1] = piece;
    } else if (open->count && nesting < 0) {
        open->count--;
    } else if (is_macro && directive->operands.count) {
        add_macro(analysis, directive->operands, piece);
    } else if (reader->current.piece && equal(directive->name, "pragma")) {
        LIST_PUSH(arena, reader->current.piece->conditions, piece);
    } else if (!equal(directive->name, "error") && !equal(directive->name, "warning")) {
        LIST_PUSH(arena, analysis->roots, piece);
        analysis->is_opaque |= starts_with(directive->name, "include") && piece->mentions.count;
    }
}

static void end_declaration(FileReader *reader, bool is_function) {
    Analysis *analysis = reader->analysis;
    if (is_function)
        LIST_PUSH(analysis->arena, analysis->functions, reader->current);
    else
        LIST_PUSH(analysis->arena, analysis->roots, reader->current.piece);
    reader->current = (Declaration){0};
}

/* Words that take parentheses in the head of a definition, but do not name it. */
static bool is_attribute(const char *name) {
    static const char *const names[] = {"__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__attribute__",
                                        "__align__",         "alignas",          "decltype",    "noexcept"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (equal(name, names[i]))
            return true;
    return false;
}

static void read_name(FileReader *reader, const char *name, CToken next) {
    Arena *arena = reader->analysis->arena;
    Declaration *current = &reader->current;
    LIST_PUSH(arena, current->piece->mentions, name);
    if (reader->bracket_depth > 0)
        return;

    LIST_PUSH(arena, current->head_names, name);
    if (c_token_is(next, "(") && !is_attribute(name))
        LIST_PUSH(arena, current->called_names, name);
}

static void read_punctuator(FileReader *reader, char mark, CToken previous) {
    Declaration *current = &reader->current;
    bool is_outermost = reader->bracket_depth == 0;
    bool opens_namespace = previous.kind == C_TOKEN_STRING || strings_contain(current->head_names, "namespace");

    if (is_outermost && mark == '{' && opens_namespace) {
        reader->namespace_depth++;
        end_declaration(reader, false);
    } else if (is_outermost && mark == '}') {
        reader->analysis->is_opaque |= --reader->namespace_depth < 0;
        end_declaration(reader, false);
    } else if (is_outermost && mark == ';') { /* a prototype is as dead as its function, but `T x(1);` is not */
        end_declaration(reader, strings_contain(current->head_names, "void") && !current->has_initializer);
    } else if (strchr("([{", mark)) {
        reader->bracket_depth++;
    } else if (strchr(")]}", mark)) {
        reader->analysis->is_opaque |= --reader->bracket_depth < 0;
        if (mark == '}' && reader->bracket_depth == 0 && current->called_names.count && !current->has_initializer)
            end_declaration(reader, true);
    } else if (is_outermost && mark == '=' && !strings_contain(current->head_names, "template")) {
        current->has_initializer = true;
    }
}

static void read_file(Analysis *analysis, const char *text) {
    Arena *arena = analysis->arena;
    FileReader reader = {analysis};
    CLexer lexer = c_lexer(text);
    CToken previous = {0};
    bool follows_directive = false;

    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer)) {
        if (token.opens_directive) {
            CDirective directive = c_read_directive(arena, &lexer, token);
            read_directive(&reader, &directive);
            follows_directive = true;
            continue;
        }

        bool is_first = !reader.current.piece;
        if (is_first)
            reader.current.piece = NEW(arena, Piece);
        if (is_first && strchr("{,", *token.start)) /* the rest of a constructor with a {...} initializer */
            reader.current.has_initializer = true;
        if (is_first || follows_directive)
            add_open_condition(&reader, reader.current.piece);
        follows_directive = false;

        CLexer ahead = lexer;
        if (token.kind == C_TOKEN_IDENTIFIER || token.kind == C_TOKEN_NUMBER)
            read_name(&reader, c_token_text(arena, token), c_next_token(&ahead));
        else if (token.kind == C_TOKEN_PUNCTUATOR)
            read_punctuator(&reader, *token.start, previous);
        previous = token;
    }

    /* A file that ends inside a declaration is unbalanced, or is a fragment that another includes. */
    analysis->is_opaque |= reader.current.piece || reader.namespace_depth;
}

/* Whether the function may run although no live piece has its name, or may be more than a function. */
static bool is_always_live(const Analysis *analysis, const Declaration *function) {
    static const char *const implicit[] = {"operator", "struct", "class", "union", "enum",
                                           "typedef",  "swap",   "begin", "end",   "get"};
    for (size_t i = 0; i < COUNT(implicit); i++)
        if (strings_contain(function->head_names, implicit[i]))
            return true;

    LIST_EACH (name, function->head_names)
        if (map_get(&analysis->shaping_macros, *name))
            return true;
    LIST_EACH (name, function->called_names)
        if (map_get(&analysis->macros, *name))
            return true;
    return !function->called_names.count || strings_contain(function->piece->mentions, "constructor");
}

static void mark_piece(Analysis *analysis, Piece *piece) {
    if (piece->is_live)
        return;
    piece->is_live = true;
    LIST_PUSH(analysis->arena, analysis->pending, piece);
}

static void mark_name(Analysis *analysis, const char *name) {
    if (map_get(&analysis->live_names, name))
        return;
    map_put(analysis->arena, &analysis->live_names, name, analysis);

    const Pieces *pieces = map_get(&analysis->definitions, name);
    if (pieces)
        LIST_EACH (piece, *pieces)
            mark_piece(analysis, *piece);
}

/* Whether ## could join live words into this name. Digits may also come from __LINE__ or __COUNTER__. */
static bool may_be_pasted(const Analysis *analysis, const char *name) {
    size_t length = strlen(name);
    char *prefix = arena_strdup(analysis->arena, name);
    bool has_live_prefix = false, has_live_suffix = strchr("0123456789", name[length - 1]) != NULL;

    for (size_t cut = length - 1; cut > 0; cut--) {
        prefix[cut] = '\0';
        has_live_prefix |= map_get(&analysis->live_names, prefix) != NULL;
        has_live_suffix |= map_get(&analysis->live_names, name + cut) != NULL;
    }
    return has_live_prefix && has_live_suffix;
}

static void propagate(Analysis *analysis) {
    while (analysis->pending.count) {
        const Piece *piece = analysis->pending.items[--analysis->pending.count];
        analysis->pastes_tokens |= piece->pastes_tokens;
        LIST_EACH (name, piece->mentions)
            mark_name(analysis, *name);
        LIST_EACH (condition, piece->conditions)
            mark_piece(analysis, *condition);

        if (analysis->pending.count || !analysis->pastes_tokens)
            continue;
        LIST_EACH (name, analysis->defined_names)
            if (may_be_pasted(analysis, *name))
                mark_name(analysis, *name);
    }
}

Strings defines_used_by(Arena *arena, Strings files, const char *function, Strings defines) {
    Arena scratch = {0};
    Analysis analysis = {&scratch};
    LIST_EACH (define, defines) {
        CTokens tokens = c_tokenize(&scratch, *define);
        if (tokens.count)
            add_macro(&analysis, tokens, piece_of_tokens(&scratch, tokens));
    }
    LIST_EACH (path, files) {
        Error ignored;
        const char *text = file_read_text(&scratch, *path, LARGEST_SOURCE_BYTES, &ignored);
        if (text)
            read_file(&analysis, text);
    }

    LIST_EACH (each, analysis.functions) {
        if (!function || is_always_live(&analysis, each))
            mark_piece(&analysis, each->piece);
        LIST_EACH (name, each->called_names)
            add_definition(&analysis, *name, each->piece);
    }
    LIST_EACH (root, analysis.roots)
        mark_piece(&analysis, *root);
    if (function) {
        mark_piece(&analysis, piece_of_tokens(&scratch, c_tokenize(&scratch, function)));
        analysis.is_opaque |= strstr(function, "_Z") != NULL; /* a linker name matches no token */
    }
    propagate(&analysis);

    Strings used = {0};
    LIST_EACH (define, defines) {
        bool is_mentioned = map_get(&analysis.live_names, define_name(&scratch, *define)) != NULL;
        if (is_mentioned || analysis.is_opaque || define_configures_libraries(*define))
            LIST_PUSH(arena, used, *define);
    }
    arena_free(&scratch);
    return used;
}

Hash function_settings_hash(const CompileRequest *given, Strings files, const char *function) {
    Arena arena = {0};
    CompileRequest request;
    Error ignored; /* building it reports that */
    request_normalize(&arena, given, &request, &ignored);

    Hash hash = {0};
    hash_add_strings(&hash, defines_used_by(&arena, files, function, request.defines));
    hash_add_strings(&hash, request.include_dirs);
    hash_add_strings(&hash, request.includes);
    LIST_EACH (option, request.options)
        if (strstr(*option, "-D") || strstr(*option, "-U") || strstr(*option, "-I"))
            hash_add_string(&hash, *option);

    arena_free(&arena);
    return hash;
}
