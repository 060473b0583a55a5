#include "compile/source_text.h"

#include <string.h>

#include "base/file.h"

enum { LARGEST_TEXT_BYTES = 16 << 20 };

const char *source_without_comments(Arena *arena, const char *path) {
    Error ignored;
    char *source = arena_strdup(arena, file_read_text(arena, path, LARGEST_TEXT_BYTES, &ignored));
    for (char *at = source; at && (at = strchr(at, '/'));) {
        const char *close = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        const char *end = at[1] == '/' ? strchrnul(at, '\n') : close ? close + 2 : NULL;
        if (!end)
            at++;
        for (; end && at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
    return source;
}

typedef struct {
    const char *keyword, *name;
    bool has_value;
    size_t line;
} Directive;

typedef LIST(Directive) Directives;

static const char *take_word(Arena *arena, const char **at) {
    const char *word = *at + strspn(*at, " \t");
    *at = word + strcspn(word, " \t\n(");
    return arena_copy(arena, word, (size_t)(*at - word));
}

static Directives read_directives(Arena *arena, const char *source) {
    Directives directives = {0};
    for (size_t line = 1; *source; line++) {
        source += strspn(source, " \t");
        if (*source == '#') {
            source++;
            const char *keyword = take_word(arena, &source), *name = take_word(arena, &source);
            LIST_PUSH(arena, directives, (Directive){keyword, name, *take_word(arena, &source) != '\0', line});
        }
        source = strchrnul(source, '\n');
        source += *source != '\0';
    }
    return directives;
}

static bool has_include_guard(Directives directives) {
    const Directive *first = directives.items;
    return directives.count > 2 && equal(first[0].keyword, "ifndef") && equal(first[1].keyword, "define") &&
           equal(first[0].name, first[1].name) && !first[1].has_value && !equal(first[2].keyword, "endif");
}

Strings source_redefinitions(Arena *arena, Strings files, Strings macros) {
    Strings warnings = {0};
    for (size_t i = 0; macros.count && i < files.count; i++) {
        const char *source = source_without_comments(arena, files.items[i]);
        Directives directives = read_directives(arena, source ? source : "");
        int conditions = 0;
        for (size_t j = has_include_guard(directives) ? 2 : 0; j < directives.count; j++) {
            const Directive *it = &directives.items[j];
            conditions += starts_with(it->keyword, "if") - equal(it->keyword, "endif");
            if (conditions == 0 && equal(it->keyword, "define") && strings_contain(macros, it->name))
                LIST_PUSH(arena, warnings,
                          arena_format(arena, "%s:%zu defines %s itself, and its value wins; put it inside #ifndef %s",
                                       path_name(files.items[i]), it->line, it->name, it->name));
        }
    }
    return warnings;
}
