/* A precedence-climbing parser of expressions. Its functions are named after the rules that they read. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/expr_tree.h"
#include "base/guest.h"

enum { MOST_DEPTH = 200, MOST_LENGTH = 64 * 1024 };

/* Longer spellings come before their prefixes. */
static const struct {
    const char *spelling;
    int precedence;
} binary_ops[] = {
    [OP_OR] = {"||", 1},       [OP_AND] = {"&&", 2},        [OP_BIT_OR] = {"|", 3},       [OP_BIT_XOR] = {"^", 4},
    [OP_BIT_AND] = {"&", 5},   [OP_EQUAL] = {"==", 6},      [OP_UNEQUAL] = {"!=", 6},     [OP_AT_MOST] = {"<=", 7},
    [OP_AT_LEAST] = {">=", 7}, [OP_SHIFT_LEFT] = {"<<", 8}, [OP_SHIFT_RIGHT] = {">>", 8}, [OP_LESS] = {"<", 7},
    [OP_GREATER] = {">", 7},   [OP_ADD] = {"+", 9},         [OP_SUBTRACT] = {"-", 9},     [OP_MULTIPLY] = {"*", 10},
    [OP_DIVIDE] = {"/", 10},   [OP_REMAINDER] = {"%", 10},
};

static const struct Function {
    const char *name;
    Op op;
    int arity;
} functions[] = {
    {"ceil_div", OP_CEIL_DIV, 2}, {"min", OP_MIN, 2},     {"max", OP_MAX, 2},    {"pow", OP_POW, 2},
    {"sqrt", OP_SQRT, 1},         {"log2", OP_LOG2, 1},   {"abs", OP_ABS, 1},    {"floor", OP_FLOOR, 1},
    {"ceil", OP_CEIL, 1},         {"double", OP_REAL, 1}, {"len", OP_LENGTH, 1}, {"bytes", OP_BYTES, 1},
};

static const struct {
    const char *name;
    Number value;
} constants[] = {
    {"true", {.integer = 1}},
    {"false", {.integer = 0}},
    {"inf", {.is_real = true, .real = INFINITY}},
    {"nan", {.is_real = true, .real = NAN}},
};

typedef struct {
    Arena *arena;
    const char *text, *next;
    int depth;
    Error *err;
} Parser;

static const Expr *syntax_error(Parser *parser, const char *problem) {
    if (*parser->next)
        fail(parser->err, STATUS_BAD_INPUT, "%s at '%.20s' in '%.200s'", problem, parser->next, parser->text);
    else
        fail(parser->err, STATUS_BAD_INPUT, "%s at the end of '%.200s'", problem, parser->text);
    return NULL;
}

static bool sees(Parser *parser, const char *spelling) {
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    return starts_with(parser->next, spelling);
}

static bool accept(Parser *parser, const char *spelling) {
    if (!sees(parser, spelling))
        return false;
    parser->next += strlen(spelling);
    return true;
}

static bool expect(Parser *parser, const char *spelling) {
    return accept(parser, spelling) || syntax_error(parser, arena_format(parser->arena, "expected '%s'", spelling));
}

/* Passes on the failure of any of its `count` operands. */
static const Expr *node(Parser *parser, Expr expr, int count) {
    for (int i = 0; i < count; i++) {
        if (!expr.operands[i])
            return NULL;
        expr.depth = MAX(expr.depth, expr.operands[i]->depth + 1);
    }

    if (expr.depth > MOST_DEPTH)
        return syntax_error(parser, "more than 200 levels of nesting");
    return arena_copy(parser->arena, &expr, sizeof expr);
}

static const Expr *conditional(Parser *parser);

static const Expr *literal(Parser *parser) {
    const char *start = parser->next;
    char *integer_end, *real_end;
    bool is_hex = start[0] == '0' && tolower((unsigned char)start[1]) == 'x';
    double real = strtod_l(start, &real_end, plain_locale());
    errno = 0;
    unsigned long long integer = strtoull(start, &integer_end, is_hex ? 16 : 0);

    bool is_real = strcspn(start, is_hex ? ".pP" : ".eE") < (size_t)(real_end - start);
    if (is_real ? isinf(real) : errno == ERANGE)
        return syntax_error(parser, "a number too large for 64 bits");

    const char *end = is_real ? real_end + strspn(real_end, "fFlL") : integer_end + strspn(integer_end, "uUlL");
    if (end == start || isalnum((unsigned char)*end) || *end == '_' || *end == '.')
        return syntax_error(parser, "a malformed number");

    parser->next = end;
    return node(parser, (Expr){.op = OP_NUMBER, .number = is_real ? number_real(real) : number_integer(integer)}, 0);
}

/* Applies a function to its first argument, and parses the others. */
static const Expr *arguments(Parser *parser, const struct Function *function, const Expr *first) {
    if (!first)
        return NULL;

    if (function->op == OP_LENGTH || function->op == OP_BYTES) {
        if (first->op != OP_NAME)
            return syntax_error(parser, "expected a buffer's name");
        return node(parser, (Expr){.op = function->op, .name = first->name}, 0);
    }
    if (function->arity == 1)
        return node(parser, (Expr){.op = function->op, .operands = {first}}, 1);

    bool takes_any_number = function->op == OP_MIN || function->op == OP_MAX;
    const Expr *result = first;
    do {
        if (!expect(parser, ","))
            return NULL;
        result = node(parser, (Expr){.op = function->op, .operands = {result, conditional(parser)}}, 2);
    } while (result && takes_any_number && sees(parser, ","));
    return result;
}

static const Expr *call(Parser *parser, const char *name) {
    const struct Function *function = NULL;
    Strings known = {0};
    for (size_t i = 0; i < COUNT(functions); i++) {
        LIST_PUSH(parser->arena, known, functions[i].name);
        if (equal(name, functions[i].name))
            function = &functions[i];
    }
    if (!function) {
        fail(parser->err, STATUS_BAD_INPUT, "unknown function '%s'%s", name, suggestion(parser->arena, name, known));
        return NULL;
    }

    const Expr *result = arguments(parser, function, conditional(parser));
    return result && expect(parser, ")") ? result : NULL;
}

static const Expr *primary(Parser *parser) {
    if (accept(parser, "(")) {
        const Expr *inner = conditional(parser);
        return inner && expect(parser, ")") ? inner : NULL;
    }

    const char *start = parser->next;
    if (isdigit((unsigned char)*start) || *start == '.')
        return literal(parser);

    while (isalnum((unsigned char)*parser->next) || *parser->next == '_' || *parser->next == '.')
        parser->next++;
    if (parser->next == start)
        return syntax_error(parser, "expected a number or a name");

    const char *name = arena_copy(parser->arena, start, (size_t)(parser->next - start));
    if (accept(parser, "("))
        return call(parser, name);
    if (accept(parser, "[")) {
        const Expr *element =
            node(parser, (Expr){.op = OP_ELEMENT, .name = name, .operands = {conditional(parser)}}, 1);
        return element && expect(parser, "]") ? element : NULL;
    }

    for (size_t i = 0; i < COUNT(constants); i++)
        if (equal(name, constants[i].name))
            return node(parser, (Expr){.op = OP_NUMBER, .number = constants[i].value}, 0);
    return node(parser, (Expr){.op = OP_NAME, .name = name}, 0);
}

static const Expr *unary(Parser *parser) {
    if (++parser->depth > MOST_DEPTH)
        return syntax_error(parser, "more than 200 levels of nesting");

    const Expr *result;
    if (accept(parser, "-"))
        result = node(parser, (Expr){.op = OP_NEGATE, .operands = {unary(parser)}}, 1);
    else if (accept(parser, "!"))
        result = node(parser, (Expr){.op = OP_NOT, .operands = {unary(parser)}}, 1);
    else if (accept(parser, "~"))
        result = node(parser, (Expr){.op = OP_COMPLEMENT, .operands = {unary(parser)}}, 1);
    else if (accept(parser, "+"))
        result = unary(parser);
    else
        result = primary(parser);

    parser->depth--;
    return result;
}

/* In C, 2^20 is 22 and n^3 is near n. Compilers warn of these too, and take hexadecimal as a sign that XOR is meant. */
static bool looks_like_a_power(Parser *parser) {
    const char *end = parser->next, *after = parser->next + 1 + strspn(parser->next + 1, " ");
    while (end > parser->text && end[-1] == ' ')
        end--;

    const char *start = end;
    while (start > parser->text && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    const char *base = arena_copy(parser->arena, start, (size_t)(end - start));

    bool is_square_or_cube = (*after == '2' || *after == '3') && !isalnum((unsigned char)after[1]);
    return is_square_or_cube || equal(base, "2") || equal(base, "10");
}

static const Expr *binary(Parser *parser, int least_precedence) {
    const Expr *left = unary(parser);
    while (left) {
        Op op = 0;
        while (op < COUNT(binary_ops) && !sees(parser, binary_ops[op].spelling))
            op++;
        if (op == COUNT(binary_ops) || binary_ops[op].precedence < least_precedence)
            break;

        if (op == OP_BIT_XOR && looks_like_a_power(parser))
            return syntax_error(parser, "^ is XOR, as in C (write pow(a, b), or for XOR a hexadecimal number)");

        accept(parser, binary_ops[op].spelling);
        left = node(parser, (Expr){.op = op, .operands = {left, binary(parser, binary_ops[op].precedence + 1)}}, 2);
    }
    return left;
}

static const Expr *conditional(Parser *parser) {
    const Expr *condition = binary(parser, 1);
    if (!condition || !accept(parser, "?"))
        return condition;

    parser->depth++;
    const Expr *when_true = conditional(parser);
    const Expr *when_false = when_true && expect(parser, ":") ? conditional(parser) : NULL;
    parser->depth--;
    return node(parser, (Expr){.op = OP_CHOOSE, .operands = {condition, when_true, when_false}}, 3);
}

const Expr *expr_parse(Arena *arena, const char *text, Error *err) {
    Parser parser = {.arena = arena, .text = text, .next = text, .err = err};
    if (strlen(text) > MOST_LENGTH)
        return syntax_error(&parser, "an expression longer than 64 KiB");

    const Expr *expr = conditional(&parser);
    if (!expr)
        return NULL;

    sees(&parser, ""); /* skips white space */
    return *parser.next ? syntax_error(&parser, "expected an operator") : expr;
}
