/* The helpers in library/, which are built into the program. A line "/// NAME..." opens a piece, and a piece is used
 * if any of its names is. Pieces name only those before them. Drivers take long over code, even unused code. */
#include "translate/emit/emit.h"

#include <string.h>

#include "base/c_tokens.h"

extern const char translate_library[];

void collect_identifiers(Arena *arena, const char *code, Map *names) {
    char word[64]; /* no name that matters is longer */
    CLexer lexer = c_lexer(code);
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer)) {
        if (token.kind != C_TOKEN_IDENTIFIER || token.length >= sizeof word)
            continue;

        memcpy(word, token.start, token.length);
        word[token.length] = 0;
        if (!map_get(names, word))
            map_put(arena, names, arena_strdup(arena, word), names);
    }
}

const char *library_for(Arena *arena, Map *names) {
    static const char opener[] = "\n/// ";
    Strings pieces = {0};
    for (const char *at = strstr(translate_library, opener); at; at = strstr(at + 1, opener))
        LIST_PUSH(arena, pieces, at + strlen(opener));

    const char *text = "";
    for (size_t i = pieces.count; i-- > 0;) {
        const char *start = pieces.items[i], *code = strchr(start, '\n') + 1;
        Strings defined = split(arena, arena_copy(arena, start, code - 1 - start), ' ');
        bool is_used = false;
        LIST_EACH (name, defined)
            is_used |= map_get(names, *name) != NULL;
        if (!is_used)
            continue;

        code = trimmed(arena, code,
                       i + 1 < pieces.count ? (size_t)(pieces.items[i + 1] - strlen(opener) - code) : strlen(code));
        collect_identifiers(arena, code, names);
        text = arena_format(arena, "%s\n\n%s", code, text);
    }
    return text;
}
