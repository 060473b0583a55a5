/* This works on tokens and not on the tree, so that a function which the parser cannot read spoils only itself. */
#include "ptx/link.h"

#include <string.h>

#include "ptx/parser.h"

static Parser start_tokens(Arena *arena, const char *text) {
    Parser parser = {.arena = arena, .word = {.arena = arena}, .next = text};
    ptx_advance(&parser);
    return parser;
}

static int nesting_change(const Parser *parser) {
    return ptx_at(parser, "(") + ptx_at(parser, "{") - ptx_at(parser, ")") - ptx_at(parser, "}");
}

/* Moves to the name that a declaration declares: its first word that is no directive, outside parentheses. */
static const char *take_declared_name(Parser *parser) {
    for (int depth = 0; parser->token.kind != TOKEN_END; ptx_advance(parser)) {
        depth += nesting_change(parser);
        if (!depth && parser->token.kind == TOKEN_WORD && parser->token.start[0] != '.')
            break;
    }
    return arena_strdup(parser->arena, parser->word.data);
}

void ptx_find_imports(Arena *arena, const char *ptx, Map *imports) {
    static const char *built_in[] = {"vprintf", "__assertfail", "malloc", "free"};

    /* Every program asks this of all its files when it starts, so most of the text is never cut into tokens. */
    for (const char *at = strstr(ptx, ".extern"); at; at = strstr(at + 1, ".extern")) {
        Parser parser = start_tokens(arena, at);
        if (!ptx_accept(&parser, ".extern") || ptx_at(&parser, ".shared"))
            continue;

        char *name = (char *)take_declared_name(&parser);
        if (!starts_with(name, "__lathe_") && !strings_contain((Strings){built_in, COUNT(built_in)}, name))
            map_put(arena, imports, name, name);
    }
}

void ptx_find_weak_functions(Arena *arena, const char *ptx, Map *imports) {
    for (const char *at = strstr(ptx, ".weak"); at; at = strstr(at + 1, ".weak")) {
        Parser parser = start_tokens(arena, at);
        if (!ptx_accept(&parser, ".weak") || !ptx_at(&parser, ".func"))
            continue;

        char *name = (char *)take_declared_name(&parser);
        map_put(arena, imports, name, name);
    }
}

/* Clang exports even static kernels and variables, so a name is private unless some file asks for it. Only a weak
 * variable, such as a template's, must be one object without that. */
static Map private_names(Arena *arena, const char *ptx, const Map *imports) {
    Map names = {0};
    Parser parser = start_tokens(arena, ptx);

    for (int depth = 0; parser.token.kind != TOKEN_END; ptx_advance(&parser)) {
        depth += nesting_change(&parser);
        if (depth)
            continue;

        bool is_extern = ptx_accept(&parser, ".extern");
        bool is_weak = ptx_accept(&parser, ".weak") || ptx_accept(&parser, ".common");
        bool is_function = ptx_at(&parser, ".func") || ptx_at(&parser, ".entry");
        if (!is_function && !ptx_at_declaration(&parser))
            continue;

        const char *name = take_declared_name(&parser);
        if (!is_extern && (is_function || !is_weak) && !map_get(imports, name))
            map_put(arena, &names, name, arena);
    }
    return names;
}

void ptx_append(Text *linked, const char *ptx, const Map *imports, const char *suffix) {
    Arena scratch = {0};
    Map names = private_names(&scratch, ptx, imports);

    const char *copied = ptx;
    for (Parser parser = start_tokens(&scratch, ptx); parser.token.kind != TOKEN_END; ptx_advance(&parser)) {
        if (parser.token.kind != TOKEN_WORD || !map_get(&names, parser.word.data))
            continue;

        text_add_bytes(linked, copied, parser.next - copied);
        text_add(linked, suffix);
        copied = parser.next;
    }
    text_add(linked, copied);
    arena_free(&scratch);
}
