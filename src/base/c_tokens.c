/* Line splices may fall anywhere, even inside a name or between the two characters that open a comment. So the code
 * below steps through the text only with advance(), which passes over them, and never looks at at[1]. */
#include "base/c_tokens.h"

#include <string.h>

enum { LONGEST_RAW_DELIMITER = 16 };

/* Not <ctype.h>, whose answers depend on the locale. */
static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static inline bool is_name_character(char character) {
    bool is_letter = (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z');
    bool is_utf8 = (unsigned char)character >= 0x80;
    return is_letter || is_utf8 || is_digit(character) || character == '_' || character == '$';
}

static bool is_line_break(char character) {
    return character == '\n' || character == '\r';
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\v' || character == '\f';
}

/* Compilers also accept blanks between the backslash and the line break. */
static const char *skip_splices_at_backslash(const char *at) {
    while (*at == '\\') {
        const char *end = at + 1 + strspn(at + 1, " \t");
        if (!is_line_break(*end))
            break;
        at = end + (starts_with(end, "\r\n") ? 2 : 1);
    }
    return at;
}

/* Every cached build tokenizes its headers, so the common case must cost no call. */
static inline const char *skip_splices(const char *at) {
    return *at == '\\' ? skip_splices_at_backslash(at) : at;
}

static inline const char *advance(const char *at) {
    return skip_splices(at + 1);
}

static int count_line_breaks(const char *from, const char *to) {
    int count = 0;
    for (; from < to; from++)
        if (*from <= '\r')
            count += *from == '\n' || (*from == '\r' && from[1] != '\n');
    return count;
}

/* Each *_end function takes the start of a thing and returns the place after its last character. */

/* Returns `at` itself if no comment starts there. */
static const char *comment_end(const char *at) {
    if (*at != '/')
        return at;

    const char *end = advance(at);
    if (*end == '/') {
        while (*end && !is_line_break(*end))
            end = advance(end);
        return end;
    }
    if (*end != '*')
        return at;

    for (end = strchrnul(end + 1, '*'); *end; end = strchrnul(end + 1, '*'))
        if (*advance(end) == '/')
            return advance(end) + 1;
    return end;
}

static const char *name_end(const char *at) {
    for (const char *next = advance(at); is_name_character(*next); next = advance(at))
        at = next;
    return at + 1;
}

/* A preprocessing number, which takes in 1e+5f, 0x1p-3 and 1'000. */
static const char *number_end(const char *at) {
    for (;; at = advance(at)) {
        const char *next = advance(at);
        bool is_exponent_sign = (*next == '+' || *next == '-') && strchr("eEpP", *at);
        bool is_separator = *next == '\'' && is_name_character(*advance(next));
        if (!is_name_character(*next) && *next != '.' && !is_exponent_sign && !is_separator)
            return at + 1;
    }
}

/* NULL if the line ends first. */
static const char *quoted_end(const char *at, char closer, bool has_escapes) {
    for (at = advance(at); *at && !is_line_break(*at); at = advance(at)) {
        if (*at == closer)
            return at + 1;
        if (has_escapes && *at == '\\' && *advance(at))
            at = advance(at);
    }
    return NULL;
}

/* R"delimiter( ... )delimiter", in which a backslash is never a splice. NULL if it is malformed or never closed. */
static const char *raw_string_end(const char *quote) {
    const char *delimiter = quote + 1;
    size_t length = strcspn(delimiter, "() \\\t\r\n");
    if (delimiter[length] != '(' || length > LONGEST_RAW_DELIMITER)
        return NULL;

    for (const char *at = strchr(delimiter, ')'); at; at = strchr(at + 1, ')'))
        if (strncmp(at + 1, delimiter, length) == 0 && at[1 + length] == '"')
            return at + length + 2;
    return NULL;
}

static bool is_one_of(CToken token, const char *const *spellings, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (c_token_is(token, spellings[i]))
            return true;
    return false;
}

/* Makes the token reach to `end`, unless that is NULL. */
static void extend(CToken *token, CTokenKind kind, const char *end) {
    if (!end)
        return;
    token->kind = kind;
    token->length = (size_t)(end - token->start);
}

static void extend_over_literal(CToken *token, const char *quote) {
    extend(token, *quote == '"' ? C_TOKEN_STRING : C_TOKEN_CHARACTER, quoted_end(quote, *quote, true));
}

static void read_name_or_prefixed_literal(CToken *token) {
    static const char *const prefixes[] = {"L", "u", "U", "u8"};
    static const char *const raw_prefixes[] = {"R", "LR", "uR", "UR", "u8R"};
    extend(token, C_TOKEN_IDENTIFIER, name_end(token->start));

    const char *next = skip_splices(token->start + token->length);
    if (*next == '"' && is_one_of(*token, raw_prefixes, COUNT(raw_prefixes)))
        extend(token, C_TOKEN_STRING, raw_string_end(next));
    else if ((*next == '"' || *next == '\'') && is_one_of(*token, prefixes, COUNT(prefixes)))
        extend_over_literal(token, next);
}

/* Sets the kind and length of the token that starts at token->start. */
static void read_token(CToken *token, bool may_be_header_name) {
    const char *at = token->start;
    token->kind = C_TOKEN_PUNCTUATOR;
    token->length = 1;

    if (may_be_header_name && (*at == '<' || *at == '"'))
        extend(token, C_TOKEN_HEADER_NAME, quoted_end(at, *at == '<' ? '>' : '"', false));
    else if (*at == '"' || *at == '\'')
        extend_over_literal(token, at);
    else if (is_digit(*at) || (*at == '.' && is_digit(*advance(at))))
        extend(token, C_TOKEN_NUMBER, number_end(at));
    else if (is_name_character(*at))
        read_name_or_prefixed_literal(token);
}

/* A line break inside a comment neither ends a directive nor starts a line. */
static const char *skip_space(CLexer *lexer) {
    const char *at = skip_splices(lexer->at);
    for (;; at = skip_splices(at)) {
        while (*at == ' ')
            at = advance(at);
        if (is_line_break(*at)) {
            lexer->at_line_start = true;
            lexer->in_directive = false;
            lexer->expects = C_EXPECTS_ANY;
        }

        const char *end = is_blank(*at) || is_line_break(*at) ? at + 1 : comment_end(at);
        if (end == at)
            return at;
        at = end;
    }
}

/* In a header name, neither a backslash nor two slashes have their usual meaning, so the lexer must see one coming. */
static void update_expectation(CLexer *lexer, CToken token) {
    static const char *const including[] = {"include", "include_next", "import", "embed"};
    static const char *const probing[] = {"__has_include", "__has_include_next", "__has_embed"};
    bool is_include = lexer->expects == C_EXPECTS_DIRECTIVE_NAME && is_one_of(token, including, COUNT(including));
    bool opens_probe = lexer->expects == C_EXPECTS_PARENTHESIS && c_token_is(token, "(");

    if (token.opens_directive)
        lexer->expects = C_EXPECTS_DIRECTIVE_NAME;
    else if (is_include || opens_probe)
        lexer->expects = C_EXPECTS_HEADER_NAME;
    else if (is_one_of(token, probing, COUNT(probing)))
        lexer->expects = C_EXPECTS_PARENTHESIS;
    else
        lexer->expects = C_EXPECTS_ANY;
}

CLexer c_lexer(const char *text) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    return (CLexer){.at = text, .line = 1, .at_line_start = true};
}

CToken c_next_token(CLexer *lexer) {
    const char *start = skip_space(lexer);
    CToken token = {
        .start = start,
        .line = lexer->line + count_line_breaks(lexer->at, start),
        .follows_space = start != skip_splices(lexer->at),
    };

    if (*start) {
        read_token(&token, lexer->expects == C_EXPECTS_HEADER_NAME);
        token.opens_directive = lexer->at_line_start && *start == '#';
        token.in_directive = lexer->in_directive || token.opens_directive;
    }

    lexer->at = start + token.length;
    lexer->line = token.line + count_line_breaks(start, lexer->at);
    lexer->at_line_start = false;
    lexer->in_directive = token.in_directive;
    if (token.in_directive)
        update_expectation(lexer, token);
    return token;
}

CTokens c_tokenize(Arena *arena, const char *text) {
    CTokens tokens = {0};
    CLexer lexer = c_lexer(text);
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer))
        LIST_PUSH(arena, tokens, token);
    return tokens;
}

bool c_token_is(CToken token, const char *spelling) {
    if (token.kind == C_TOKEN_END)
        return false;

    for (const char *at = token.start; at < token.start + token.length; at = advance(at), spelling++)
        if (*at != *spelling)
            return false;
    return *spelling == '\0';
}

const char *c_token_text(Arena *arena, CToken token) {
    char *text = arena_alloc(arena, token.length + 1);
    if (token.kind == C_TOKEN_END)
        return text;

    size_t length = 0;
    for (const char *at = token.start; at < token.start + token.length; at = advance(at))
        text[length++] = *at;
    return text;
}

CDirective c_read_directive(Arena *arena, CLexer *lexer, CToken hash) {
    CDirective directive = {.name = "", .start = hash.start, .end = hash.start + hash.length, .line = hash.line};
    for (bool is_name = true;; is_name = false) {
        CLexer ahead = *lexer;
        CToken token = c_next_token(&ahead);
        if (!token.in_directive || token.opens_directive)
            return directive;

        *lexer = ahead;
        directive.end = token.start + token.length;
        if (is_name)
            directive.name = c_token_text(arena, token);
        else
            LIST_PUSH(arena, directive.operands, token);
    }
}

CDirectives c_directives(Arena *arena, const char *text) {
    CDirectives directives = {0};
    CLexer lexer = c_lexer(text);
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer))
        if (token.opens_directive)
            LIST_PUSH(arena, directives, c_read_directive(arena, &lexer, token));
    return directives;
}

int c_directive_nesting(const CDirective *directive) {
    if (equal(directive->name, "if") || equal(directive->name, "ifdef") || equal(directive->name, "ifndef"))
        return 1;
    return equal(directive->name, "endif") ? -1 : 0;
}

/* Between two tokens there are only blanks, splices and comments. */
static void blank_comments(char *at, const char *next_token) {
    while (at < next_token) {
        const char *end = comment_end(at);
        if (end == at)
            at++;
        for (; at < end; at++)
            if (!is_line_break(*at))
                *at = ' ';
    }
}

char *c_without_comments(Arena *arena, const char *text) {
    char *copy = arena_strdup(arena, text);
    CLexer lexer = c_lexer(text);
    CToken token;
    do {
        const char *gap = lexer.at;
        token = c_next_token(&lexer);
        blank_comments(copy + (gap - text), copy + (token.start - text));
    } while (token.kind != C_TOKEN_END);
    return copy;
}
