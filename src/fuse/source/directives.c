/* What only the text of a file shows: annotations, and the macros that its conditionals test. */
#include <ctype.h>
#include <string.h>

#include "fuse/source/import.h"

static const struct {
    const char *word;
    size_t least_names, most_names;
} annotation_words[] = {
    {"off", 0, 0}, {"barrier", 0, 0}, {"group", 1, 1}, {"noalias", 2, SIZE_MAX}, {"scratch", 1, SIZE_MAX},
};

unsigned skip_blanks(const SourceFile *file, unsigned offset) {
    const char *text = file->text.data, *at = text + offset;
    for (;;) {
        const char *close = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (close)
            at = close + 2;
        else if (starts_with(at, "//"))
            at += strcspn(at, "\n");
        else if (isspace((unsigned char)*at))
            at++;
        else
            return (unsigned)(at - text);
    }
}

/* The words of the directive that starts at `*offset`, which moves to its end. */
static Strings directive_words(Arena *arena, const SourceFile *file, unsigned *offset) {
    Strings words = {0};
    const char *text = file->text.data, *at = text + *offset + 1;
    while (*at && *at != '\n' && !starts_with(at, "//")) {
        const char *start = at, *close = starts_with(at, "/*") ? strstr(at, "*/") : NULL;
        while (is_word_character(*at))
            at++;
        if (at > start)
            STRINGS_ADD(arena, &words, arena_copy(arena, start, (size_t)(at - start)));
        else
            at = close ? close + 2 : at + (starts_with(at, "\\\r\n") ? 3 : starts_with(at, "\\\n") ? 2 : 1);
    }
    *offset = (unsigned)(at - text);
    return words;
}

static bool add_annotation(Arena *arena, Sources *sources, Span span, Strings words, Error *err) {
    Annotation annotation = {.span = span, .word = words.count > 3 ? words.items[3] : ""};
    for (size_t i = 4; i < words.count; i++)
        STRINGS_ADD(arena, &annotation.names, words.items[i]);
    annotation.next_offset = skip_blanks(span.file, span.end);
    while (span.file->text.data[annotation.next_offset] == '#') {
        directive_words(arena, span.file, &annotation.next_offset);
        annotation.next_offset = skip_blanks(span.file, annotation.next_offset);
    }
    SourceLoc where = {span.file->path, span.line, 0};
    Strings known = {0};
    for (size_t i = 0; i < COUNT(annotation_words); i++) {
        STRINGS_ADD(arena, &known, annotation_words[i].word);
        if (!equal(annotation.word, annotation_words[i].word))
            continue;
        if (annotation.names.count < annotation_words[i].least_names ||
            annotation.names.count > annotation_words[i].most_names)
            return fail_at(err, STATUS_BAD_INPUT, where,
                           "'%s' has the wrong number of names; the forms are off, barrier, group(NAME), "
                           "noalias(A, B, ...) and scratch(A, ...)",
                           annotation.word);
        LIST_PUSH(arena, sources->annotations, annotation);
        return true;
    }
    return fail_at(err, STATUS_BAD_INPUT, where, "'%s' is no annotation%s", annotation.word,
                   suggestion(arena, annotation.word, known));
}

unsigned skip_token(const char *text, unsigned offset) {
    char quote = text[offset++];
    if (quote != '"' && quote != '\'')
        return offset;
    while (text[offset] && text[offset] != quote && text[offset] != '\n')
        offset += text[offset] == '\\' && text[offset + 1] ? 2 : 1;
    return offset + (text[offset] == quote);
}

bool scan_directives(Arena *arena, SourceFile *file, Sources *sources, Strings *tested, Error *err) {
    const char *text = file->text.data;
    int line = 1, nesting = 0, architecture_nesting = 0;
    unsigned architecture_begin = 0;
    for (unsigned at = skip_blanks(file, 0), counted = 0; text[at]; at = skip_blanks(file, at)) {
        if (text[at] != '#') {
            at = skip_token(text, at);
            continue;
        }
        for (; counted < at; counted++)
            line += text[counted] == '\n';
        Span span = {file, at, at, line};
        Strings words = directive_words(arena, file, &at);
        span.end = at;
        if (words.count >= 3 && equal(words.items[0], "pragma") && equal(words.items[1], "lathe") &&
            equal(words.items[2], "fuse") && !add_annotation(arena, sources, span, words, err))
            return false;
        const char *directive = words.count ? words.items[0] : "";
        nesting += starts_with(directive, "if");
        if (!architecture_nesting && strings_contain(words, "__CUDA_ARCH__") && !equal(directive, "define")) {
            architecture_nesting = nesting;
            architecture_begin = span.begin;
        }
        bool depends = architecture_nesting || strings_contain(words, "__CUDA_ARCH__");
        LIST_EACH (word, words)
            depends |= strings_contain(sources->architecture_macros, *word);
        if (depends && equal(directive, "define") && words.count > 1)
            STRINGS_ADD(arena, &sources->architecture_macros, words.items[1]);
        if (equal(directive, "endif") && nesting-- == architecture_nesting) {
            architecture_nesting = 0;
            LIST_PUSH(arena, sources->architecture_spans, (Span){file, architecture_begin, at});
        }
        if (!words.count || !(starts_with(words.items[0], "if") || starts_with(words.items[0], "elif")))
            continue;
        for (size_t i = 1; i < words.count; i++)
            if (isalpha((unsigned char)words.items[i][0]) && !equal(words.items[i], "defined") &&
                !strings_contain(*tested, words.items[i]))
                STRINGS_ADD(arena, tested, words.items[i]);
    }
    return true;
}
