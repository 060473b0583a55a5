/* Joins the PTX of files that use each other's device functions and variables. It works on clang's text, in which a
 * module's own declarations, and no others, start in the first column. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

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

static void append_renamed(Arena *scratch, Text *linked, const char *at, const char *end, const Map *names,
                           const char *suffix) {
    Text word = {.arena = scratch};
    while (at < end) {
        size_t length = MAX(name_length(at), 1);
        text_add_bytes(linked, at, length);
        word.length = 0;
        text_add_bytes(&word, at, length);
        if (at[-1] != '.' && at[-1] != '%' && map_get(names, word.data))
            text_add(linked, suffix);
        at += length;
    }
}

void ptx_append(Text *linked, const char *ptx, const Map *imports, const char *suffix, unsigned *file_count) {
    Arena scratch = {0};
    Map names = private_names(&scratch, ptx, imports);
    unsigned first_file = *file_count;
    const char *body = strstr(ptx, "\n.address_size");
    body = body ? next_line(body + 1) : next_line(ptx);
    if (!linked->length)
        text_add_bytes(linked, ptx, body - ptx);
    for (const char *line = body, *end; *line; line = end) {
        const char *directive = line + strspn(line, " \t");
        end = next_line(line);
        if (starts_with(directive, ".loc\t") || starts_with(directive, ".file\t")) {
            char *rest;
            size_t length = strcspn(directive, "\t");
            unsigned file = first_file + (unsigned)strtoul(directive + length, &rest, 10);
            *file_count = MAX(*file_count, file);
            text_format(linked, "\t%.*s\t%u%.*s", (int)length, directive, file, (int)(end - rest), rest);
        } else {
            append_renamed(&scratch, linked, line, end, &names, suffix);
        }
    }
    arena_free(&scratch);
}
