#include "compile/signature/demangle.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"

static char *(*cxx_demangle)(const char *symbol, char *buffer, size_t *size_bytes, int *status);

static void load_demangler(void) {
    const char *library = "libstdc++.so.6";
    Error ignored;
    library_load("libstdc++", (Strings){&library, 1}, &(LibrarySymbol){"__cxa_demangle"}, 1, (void *)&cxx_demangle,
                 &ignored);
}

/* Where the bracket that closes the text opens; or the text's length, if it ends in no such bracket. */
static size_t opening_of_last(const char *text, char open, char close) {
    size_t length = strlen(text);
    if (!length || text[length - 1] != close)
        return length;

    int depth = 0;
    for (size_t i = length; i-- > 0;) {
        depth += (text[i] == close) - (text[i] == open);
        if (depth == 0)
            return i;
    }
    return length;
}

ReadableName name_split(Arena *arena, const char *text) {
    text = trimmed(arena, text, strlen(text));
    size_t open = opening_of_last(text, '(', ')');
    ReadableName result = {trimmed(arena, text, open)};
    if (text[open])
        result.parameters = trimmed(arena, text + open + 1, strlen(text) - open - 2);
    if (starts_with(result.name, "void "))
        result.name += strlen("void ");
    return result;
}

ReadableName name_demangle(Arena *arena, const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!starts_with(symbol, "_Z"))
        return (ReadableName){symbol};

    pthread_once(&once, load_demangler);
    char *whole = cxx_demangle ? cxx_demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!whole)
        return (ReadableName){symbol};

    Text text = {.arena = arena};
    for (const char *at = whole; *at;) {
        /* nvcc puts what is static in a namespace of the second kind. */
        bool is_unnamed = starts_with(at, "(anonymous namespace)::") || starts_with(at, "_INTERNAL_");
        if (is_unnamed && strstr(at, "::"))
            at = strstr(at, "::") + 2;
        else
            text_add_bytes(&text, at++, 1);
    }
    free(whole);
    return name_split(arena, text_string(&text));
}

const char *name_with_parameters(Arena *arena, ReadableName name) {
    return name.parameters ? arena_format(arena, "%s(%s)", name.name, name.parameters) : name.name;
}

static const char *without_spaces(Arena *arena, const char *text) {
    char *packed = arena_strdup(arena, text), *end = packed;
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            *end++ = *text;
    *end = '\0';
    return packed;
}

/* Moves a leading const to where the demangler has it. */
static const char *comparable_parameters(Arena *arena, const char *parameters) {
    Strings types = split_outside_brackets(arena, parameters, ',');
    LIST_EACH (type, types) {
        *type = trimmed(arena, *type, strlen(*type));
        if (!starts_with(*type, "const "))
            continue;
        const char *rest = *type + strlen("const ");
        int length = (int)strcspn(rest, "*&");
        *type = rest[length] ? arena_format(arena, "%.*s const%s", length, rest, rest + length) : rest;
    }
    return without_spaces(arena, strings_join(arena, types, ","));
}

int name_fit(Arena *arena, const char *typed, ReadableName name) {
    ReadableName wanted = name_split(arena, typed);
    if (wanted.parameters && name.parameters &&
        !equal(comparable_parameters(arena, wanted.parameters), comparable_parameters(arena, name.parameters)))
        return 0;

    const char *word = without_spaces(arena, wanted.name), *full = without_spaces(arena, name.name);
    const char *plain = arena_copy(arena, full, opening_of_last(full, '<', '>'));
    const char *scoped = arena_format(arena, "::%s", word);
    if (equal(word, full) || (starts_with(word, "::") && equal(word + 2, full)))
        return 4;
    if (equal(word, plain))
        return 3;
    if (ends_with(full, scoped))
        return 2;
    return ends_with(plain, scoped);
}

const char *name_expression(Arena *arena, const char *typed) {
    ReadableName wanted = name_split(arena, typed);
    return wanted.parameters ? arena_format(arena, "static_cast<void (*)(%s)>(%s)", wanted.parameters, wanted.name)
                             : wanted.name;
}

bool name_check(const char *typed, Error *err) {
    int depth = 0;
    for (const char *at = typed; *at && depth >= 0; at++)
        depth += (*at == '(') - (*at == ')');

    bool opens_comment = strstr(typed, "//") || strstr(typed, "/*");
    if (!*typed || depth || opens_comment || strpbrk(typed, ";#\"\\\n\r"))
        return fail(err, STATUS_BAD_INPUT, "'%s' is not the name of a function", typed);
    return true;
}
