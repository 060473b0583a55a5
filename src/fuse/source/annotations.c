/* Reads the `#pragma lathe fuse` lines, which libclang does not show. */
#include "base/c_tokens.h"
#include "fuse/source/import.h"

static const struct {
    const char *word;
    size_t least_names, most_names;
} annotation_words[] = {
    {"off", 0, 0}, {"barrier", 0, 0}, {"group", 1, 1}, {"noalias", 2, SIZE_MAX}, {"scratch", 1, SIZE_MAX},
};

static bool check_annotation(Arena *arena, const Annotation *annotation, Error *err) {
    SourceLoc where = {annotation->span.file->path, annotation->span.line, 0};
    size_t count = annotation->names.count;
    Strings known = {0};

    for (size_t i = 0; i < COUNT(annotation_words); i++) {
        STRINGS_ADD(arena, &known, annotation_words[i].word);
        if (!equal(annotation->word, annotation_words[i].word))
            continue;
        if (count >= annotation_words[i].least_names && count <= annotation_words[i].most_names)
            return true;
        return fail_at(err, STATUS_BAD_INPUT, where,
                       "'%s' has the wrong number of names; the forms are off, barrier, group(NAME), "
                       "noalias(A, B, ...) and scratch(A, ...)",
                       annotation->word);
    }
    return fail_at(err, STATUS_BAD_INPUT, where, "'%s' is not an annotation%s", annotation->word,
                   suggestion(arena, annotation->word, known));
}

static bool is_annotation(const CDirective *directive) {
    CTokens operands = directive->operands;
    return equal(directive->name, "pragma") && operands.count >= 2 && c_token_is(operands.items[0], "lathe") &&
           c_token_is(operands.items[1], "fuse");
}

/* `rest` stands just after the directive. */
static Annotation new_annotation(Arena *arena, SourceFile *file, const CDirective *directive, CLexer rest) {
    const char *text = file->text.data;
    Annotation annotation = {
        .span = {file, (unsigned)(directive->start - text), (unsigned)(directive->end - text), directive->line},
        .word = "",
    };

    for (size_t i = 2; i < directive->operands.count; i++) {
        CToken token = directive->operands.items[i];
        if (token.kind == C_TOKEN_PUNCTUATOR)
            continue;
        if (*annotation.word)
            STRINGS_ADD(arena, &annotation.names, c_token_text(arena, token));
        else
            annotation.word = c_token_text(arena, token);
    }

    CToken next = c_next_token(&rest);
    while (next.in_directive)
        next = c_next_token(&rest);
    annotation.next_offset = (unsigned)(next.start - text);
    return annotation;
}

bool read_annotations(Arena *arena, SourceFile *file, Sources *sources, Error *err) {
    CLexer lexer = c_lexer(file->text.data);
    for (CToken token = c_next_token(&lexer); token.kind; token = c_next_token(&lexer)) {
        if (!token.opens_directive)
            continue;
        CDirective directive = c_read_directive(arena, &lexer, token);
        if (!is_annotation(&directive))
            continue;

        Annotation annotation = new_annotation(arena, file, &directive, lexer);
        if (!check_annotation(arena, &annotation, err))
            return false;
        LIST_PUSH(arena, sources->annotations, annotation);
    }
    return true;
}
