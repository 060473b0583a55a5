/* Literals, and the constant expressions that inline PTX is written with. */
#include "ptx/parser.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"

static PtxOperand read_decimal_float(const char *text, char **end) {
    double real = strtod_l(text, end, plain_locale());
    errno = 0; /* one that is out of range is infinite or zero */

    PtxOperand constant = {.kind = PTX_DOUBLE};
    memcpy(&constant.value, &real, sizeof real);
    return constant;
}

static bool parse_literal(Parser *parser, PtxOperand *constant) {
    if (parser->token.kind != TOKEN_NUMBER)
        return ptx_expected(parser, "a number");

    const char *text = parser->word.data;
    int prefix = text[0] == '0' ? tolower(text[1]) : 0;
    char *end;
    errno = 0;

    if (prefix == 'f' || prefix == 'd')
        *constant = (PtxOperand){prefix == 'f' ? PTX_SINGLE : PTX_DOUBLE, .value = strtoull(text + 2, &end, 16)};
    else if (prefix == 'b')
        *constant = (PtxOperand){PTX_INTEGER, .value = strtoull(text + 2, &end, 2)};
    else if (prefix != 'x' && strpbrk(text, ".eE"))
        *constant = read_decimal_float(text, &end);
    else
        *constant = (PtxOperand){PTX_INTEGER, .value = strtoull(text, &end, 0)};

    if (errno || (*end && !equal(end, "U")))
        return ptx_fail(parser, "'%.60s' is not a number that fits 64 bits", text);
    ptx_advance(parser);
    return true;
}

static bool parse_unary(Parser *parser, PtxOperand *constant) {
    char sign = parser->token.start[0];
    if (parser->token.kind != TOKEN_PUNCTUATION || !strchr("(+-~", sign)) {
        *constant = (PtxOperand){PTX_INTEGER, .value = 32};
        return ptx_accept(parser, "WARP_SZ") || parse_literal(parser, constant);
    }

    if (parser->depth >= MAX_PTX_DEPTH)
        return ptx_fail(parser, "an expression nests more than %d deep", MAX_PTX_DEPTH);

    ptx_advance(parser);
    parser->depth++;
    bool read =
        sign == '(' ? ptx_parse_constant(parser, constant) && ptx_expect(parser, ")") : parse_unary(parser, constant);
    parser->depth--;
    if (!read)
        return false;

    if (sign == '~')
        constant->value = ~constant->value;
    else if (sign == '-' && constant->kind == PTX_INTEGER)
        constant->value = -constant->value;
    else if (sign == '-')
        constant->value ^= 1ULL << (constant->kind == PTX_SINGLE ? 31 : 63);
    return true;
}

static int precedence(const Parser *parser) {
    static const struct {
        const char *text;
        int level;
    } operators[] = {{"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4}, {"+", 5}, {"-", 5}, {"*", 6}, {"/", 6}};

    for (size_t i = 0; i < COUNT(operators); i++)
        if (ptx_at(parser, operators[i].text))
            return operators[i].level;
    return 0;
}

static uint64_t apply(char symbol, uint64_t a, uint64_t b) {
    switch (symbol) {
    case '|':
        return a | b;
    case '^':
        return a ^ b;
    case '&':
        return a & b;
    case '<':
        return b < 64 ? a << b : 0;
    case '>':
        return (int64_t)a >> MIN(b, 63);
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    default:
        return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
    }
}

static bool parse_binary(Parser *parser, int lowest, PtxOperand *left) {
    if (!parse_unary(parser, left))
        return false;

    while (precedence(parser) >= lowest) {
        int level = precedence(parser);
        char symbol = parser->token.start[0];
        PtxOperand right;
        ptx_advance(parser);
        if (!parse_binary(parser, level + 1, &right))
            return false;

        if (left->kind != PTX_INTEGER || right.kind != PTX_INTEGER)
            return ptx_fail(parser, "arithmetic on floating-point constants is not supported");
        if (symbol == '/' && !right.value)
            return ptx_fail(parser, "a constant is divided by zero");
        left->value = apply(symbol, left->value, right.value);
    }
    return true;
}

bool ptx_parse_constant(Parser *parser, PtxOperand *constant) {
    return parse_binary(parser, 1, constant);
}

bool ptx_parse_count(Parser *parser, uint64_t limit, uint64_t *count) {
    PtxOperand constant = {0};
    if (!parse_unary(parser, &constant))
        return false;

    if (constant.kind != PTX_INTEGER || constant.value > limit)
        return ptx_fail(parser, "expected a whole number of at most %llu", (unsigned long long)limit);
    *count = constant.value;
    return true;
}
