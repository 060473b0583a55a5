/* Prepares the PTX of files that use each other's device functions and variables for the parser, which links them.
 * Their private names are made to differ, since the host looks kernels up by name. This works on clang's text, in which
 * a file's own declarations, and no others, start in the first column. */
#include "core/link.h"

#include <ctype.h>
#include <string.h>

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

static size_t name_length(const char *text) {
    size_t length = 0;
    while (is_name_character(text[length]))
        length++;
    return length;
}

static const char *next_line(const char *at) {
    at = strchrnul(at, '\n');
    return *at ? at + 1 : at;
}

/* The first word of a declaration that is no directive, number or result list. */
static char *declared_name(Arena *arena, const char *at) {
    for (at += strspn(at, " \t"); *at == '.' || *at == '(' || isdigit((unsigned char)*at); at += strspn(at, " \t"))
        at += *at == '(' ? strcspn(at, ")\n") + 1 : strcspn(at, " \t\n");
    return arena_copy(arena, at, name_length(at));
}

void ptx_find_imports(Arena *arena, const char *ptx, Map *imports) {
    static const char *built_in[] = {"vprintf", "__assertfail", "malloc", "free"};
    for (const char *at = ptx; (at = strstr(at, "\n.extern ")); at++) {
        char *name = declared_name(arena, at + 1);
        if (!starts_with(at, "\n.extern .shared") && !starts_with(name, "__lathe_") &&
            !strings_contain((Strings){built_in, COUNT(built_in)}, name))
            map_put(arena, imports, name, name);
    }
}

/* Clang exports even static kernels and variables, so a name is private unless some file asks for it. Only a weak
 * variable, such as a template's, must be one object without that. */
static Map private_names(Arena *arena, const char *ptx, const Map *imports) {
    static const char *const openers[] = {".func",   ".entry",      ".global",      ".const",
                                          ".shared", ".weak .func", ".weak .entry", ".visible "};
    Map names = {0};
    for (const char *line = ptx; *line; line = next_line(line))
        for (size_t i = 0; i < COUNT(openers); i++) {
            char *name = starts_with(line, openers[i]) ? declared_name(arena, line) : NULL;
            if (name && !map_get(imports, name))
                map_put(arena, &names, name, name);
        }
    return names;
}

void ptx_append(Text *linked, const char *ptx, const Map *imports, const char *suffix) {
    Arena scratch = {0};
    Map names = private_names(&scratch, ptx, imports);
    Text word = {.arena = &scratch};
    for (const char *at = ptx; *at; at += word.length) {
        /* Directives, registers and paths may be spelled like a name. */
        size_t length = *at == '"'          ? strcspn(at + 1, "\"\n") + 1
                        : strchr(".%", *at) ? name_length(at + 1) + 1
                                            : name_length(at);
        word.length = 0;
        text_add_bytes(&word, at, MAX(length, 1));
        text_add(linked, word.data);
        if (map_get(&names, word.data))
            text_add(linked, suffix);
    }
    arena_free(&scratch);
}
