/* PTX text to tokens, one at a time. */
#include "ptx/parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '.';
}

static const char *skip_space(const char *at, int *line) {
    for (;;) {
        if (isspace((unsigned char)*at)) {
            *line += *at++ == '\n';
        } else if ((at[0] == '/' && at[1] == '/') || at[0] == '#') {
            at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            for (at += 2; *at && !(at[0] == '*' && at[1] == '/'); at++)
                *line += *at == '\n';
            at += *at ? 2 : 0;
        } else {
            return at;
        }
    }
}

static const char *end_of_word(const char *at) {
    for (at++;; at += 2) {
        while (is_word_character(*at))
            at++;
        if (at[0] != ':' || at[1] != ':')
            return at;
    }
}

static const char *end_of_number(const char *start) {
    bool has_prefix = start[0] == '0' && isalpha((unsigned char)start[1]) && tolower(start[1]) != 'e';
    for (const char *at = start + 1;; at++) {
        bool is_exponent_sign = !has_prefix && (*at == '+' || *at == '-') && tolower(at[-1]) == 'e';
        if (!is_word_character(*at) && !is_exponent_sign)
            return at;
    }
}

static const char *end_of_string(const char *at) {
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1] && at[1] != '\n';
    return at + (*at == '"');
}

void ptx_advance(Parser *parser) {
    const char *at = skip_space(parser->next, &parser->line), *end = at;
    TokenKind kind = TOKEN_END;
    if (isdigit((unsigned char)at[0]) || (at[0] == '.' && isdigit((unsigned char)at[1]))) {
        kind = TOKEN_NUMBER;
        end = end_of_number(at);
    } else if (is_word_character(at[0]) || (at[0] == '%' && is_word_character(at[1]))) {
        kind = TOKEN_WORD;
        end = end_of_word(at);
    } else if (at[0] == '"') {
        kind = TOKEN_STRING;
        end = end_of_string(at);
    } else if (at[0]) {
        kind = TOKEN_PUNCTUATION;
        end = at + 1 + ((at[0] == '<' || at[0] == '>') && at[1] == at[0]);
    }

    parser->token = (Token){kind, at, end - at, parser->line};
    parser->next = end;
    parser->word.length = 0;
    text_add_bytes(&parser->word, at, end - at);
    text_add_bytes(&parser->word, "", 1);
}

bool ptx_at(const Parser *parser, const char *text) {
    return parser->token.start[0] == text[0] && strcmp(parser->word.data, text) == 0;
}

bool ptx_accept(Parser *parser, const char *text) {
    if (!ptx_at(parser, text))
        return false;
    ptx_advance(parser);
    return true;
}

bool ptx_fail(Parser *parser, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    /* A body's errors are kept beside their place, so ptx_parse adds the line to those that end the parse. */
    return fail(parser->err, STATUS_COMPILE_FAILED, "%s", message);
}

bool ptx_expected(Parser *parser, const char *what) {
    if (parser->token.kind == TOKEN_END)
        return ptx_fail(parser, "expected %s, but the PTX ends here", what);
    return ptx_fail(parser, "expected %s, not '%.60s'", what, parser->word.data);
}

bool ptx_expect(Parser *parser, const char *text) {
    return ptx_accept(parser, text) || ptx_expected(parser, arena_format(parser->arena, "'%s'", text));
}

const char *ptx_take_name(Parser *parser) {
    if (parser->token.kind != TOKEN_WORD || parser->token.start[0] == '.') {
        ptx_expected(parser, "a name");
        return NULL;
    }

    const char *name = arena_strdup(parser->arena, parser->word.data);
    ptx_advance(parser);
    return name;
}

void ptx_skip_line(Parser *parser) {
    for (int line = parser->token.line; parser->token.kind != TOKEN_END && parser->token.line == line;)
        ptx_advance(parser);
}

void ptx_skip_statement(Parser *parser) {
    while (parser->token.kind != TOKEN_END && !ptx_accept(parser, ";"))
        ptx_advance(parser);
}
