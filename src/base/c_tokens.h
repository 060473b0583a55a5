/* The tokenizer for C, C++, CUDA and OpenCL C text. It knows comments, string, raw string and character literals, digit
 * separators, line splices, header names and where directives begin and end. It expands no macros and evaluates no
 * conditions, and it accepts any text: a quote with no partner on its line is a punctuator. */
#ifndef LATHE_BASE_C_TOKENS_H
#define LATHE_BASE_C_TOKENS_H

#include "base/text.h"

typedef enum {
    C_TOKEN_END,         /* empty, at the text's NUL */
    C_TOKEN_IDENTIFIER,  /* keywords too */
    C_TOKEN_NUMBER,      /* with its suffix */
    C_TOKEN_STRING,      /* with its prefix and quotes */
    C_TOKEN_CHARACTER,   /* likewise */
    C_TOKEN_HEADER_NAME, /* "name" or <name>, after #include, #embed or __has_include( */
    C_TOKEN_PUNCTUATOR,  /* always one character: test for a longer operator with starts_with(token.start, "<<<") */
} CTokenKind;

typedef struct {
    CTokenKind kind;
    const char *start;    /* points into the text */
    size_t length;        /* with any line splices inside it */
    int line;             /* of its first character, from 1 */
    bool follows_space;   /* blanks, a comment or a line break come right before it */
    bool opens_directive; /* the # that starts a directive */
    bool in_directive;    /* that #, and each token up to the end of its logical line */
} CToken;

/* A position in a text. Copy one to look ahead. */
typedef struct {
    const char *at;
    int line;
    bool at_line_start, in_directive;
    enum { C_EXPECTS_ANY, C_EXPECTS_DIRECTIVE_NAME, C_EXPECTS_PARENTHESIS, C_EXPECTS_HEADER_NAME } expects;
} CLexer;

/* `text` ends with a NUL, and may start with a byte-order mark. It may also point between two tokens of a longer text;
 * lines then count from there. */
CLexer c_lexer(const char *text);
/* Skips blanks and comments. At the end it returns C_TOKEN_END each time. */
CToken c_next_token(CLexer *lexer);

/* The zeroed item that follows the last of a LIST has the kind C_TOKEN_END, so looking one ahead is safe. */
typedef LIST(CToken) CTokens;
CTokens c_tokenize(Arena *arena, const char *text);

/* Both ignore line splices inside the token. */
bool c_token_is(CToken token, const char *spelling);
const char *c_token_text(Arena *arena, CToken token);

typedef struct {
    const char *name;        /* "define", "if", ...; "" for a lone # */
    CTokens operands;        /* the tokens after the name */
    const char *start, *end; /* from the # to the end of the last token */
    int line;
} CDirective;

typedef LIST(CDirective) CDirectives;

/* Reads the rest of the directive that `hash`, the token just returned, opens. */
CDirective c_read_directive(Arena *arena, CLexer *lexer, CToken hash);
/* All of a text's directives, in order, whatever conditions they stand under. */
CDirectives c_directives(Arena *arena, const char *text);
/* 1 for #if, #ifdef and #ifndef, -1 for #endif, and otherwise 0. */
int c_directive_nesting(const CDirective *directive);

/* A copy with blanks in place of comments. Every offset and line break stays where it was. */
char *c_without_comments(Arena *arena, const char *text);

#endif
