/* A precedence-climbing parser and a tree-walking evaluator. Integers are computed in 128 bits and then checked
 * against the 64-bit range, so nothing wraps silently. */
#include "base/expr.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"

enum { MOST_DEPTH = 200, MOST_LENGTH = 64 * 1024 };

typedef enum {
    OP_OR,
    OP_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_AND,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AT_MOST,
    OP_AT_LEAST,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_LESS,
    OP_GREATER,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_CEIL_DIV,
    OP_MIN,
    OP_MAX,
    OP_POW,
    OP_SQRT,
    OP_LOG2,
    OP_ABS,
    OP_FLOOR,
    OP_CEIL,
    OP_REAL,
    OP_NOT,
    OP_COMPLEMENT,
    OP_NEGATE,
    OP_CHOOSE,
    OP_NUMBER,
    OP_NAME,
    OP_LENGTH,
    OP_BYTES,
    OP_ELEMENT
} Op;

struct Expr {
    Op op;
    int depth;
    Number number;
    const char *name;
    const Expr *operands[3];
};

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

static const Expr *call(Parser *parser, const char *name) {
    const struct Function *function = NULL;
    Strings known = {0};
    for (size_t i = 0; i < COUNT(functions); i++) {
        LIST_PUSH(parser->arena, known, functions[i].name);
        function = equal(name, functions[i].name) ? &functions[i] : function;
    }
    if (!function) {
        fail(parser->err, STATUS_BAD_INPUT, "unknown function '%s'%s", name, suggestion(parser->arena, name, known));
        return NULL;
    }
    const Expr *result = conditional(parser);
    if (result && (function->op == OP_LENGTH || function->op == OP_BYTES))
        result = result->op == OP_NAME ? node(parser, (Expr){.op = function->op, .name = result->name}, 0)
                                       : syntax_error(parser, "expected a buffer's name");
    else if (function->arity == 1)
        result = node(parser, (Expr){.op = function->op, .operands = {result}}, 1);
    else
        do { /* min and max take any number of operands */
            const Expr *next = result && expect(parser, ",") ? conditional(parser) : NULL;
            result = node(parser, (Expr){.op = function->op, .operands = {result, next}}, 2);
        } while (result && (function->op == OP_MIN || function->op == OP_MAX) && sees(parser, ","));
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
    Op op = accept(parser, "-")   ? OP_NEGATE
            : accept(parser, "!") ? OP_NOT
            : accept(parser, "~") ? OP_COMPLEMENT
                                  : OP_NUMBER;
    const Expr *result = op != OP_NUMBER       ? node(parser, (Expr){.op = op, .operands = {unary(parser)}}, 1)
                         : accept(parser, "+") ? unary(parser)
                                               : primary(parser);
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
    return equal(base, "2") || equal(base, "10") ||
           ((*after == '2' || *after == '3') && !isalnum((unsigned char)after[1]));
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
    return expr && sees(&parser, "") && *parser.next ? syntax_error(&parser, "expected an operator") : expr;
}

static bool checked(WideInt result, bool overflowed, Number *value, Error *err) {
    if (overflowed || result < INT64_MIN || result > UINT64_MAX)
        return fail(err, STATUS_BAD_INPUT, "the value overflows 64 bits");
    *value = number_integer(result);
    return true;
}

static bool apply_integers(Op op, WideInt a, WideInt b, Number *value, Error *err) {
    if ((op == OP_DIVIDE || op == OP_REMAINDER || op == OP_CEIL_DIV) && b == 0)
        return fail(err, STATUS_BAD_INPUT, "division by zero");
    if ((op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) && (b < 0 || b > 63))
        return fail(err, STATUS_BAD_INPUT, "a shift must be by 0 to 63 bits");
    WideInt result = 1;
    bool overflowed = false;
    switch (op) {
    case OP_BIT_OR:
        result = a | b;
        break;
    case OP_BIT_XOR:
        result = a ^ b;
        break;
    case OP_BIT_AND:
        result = a & b;
        break;
    case OP_EQUAL:
        result = a == b;
        break;
    case OP_UNEQUAL:
        result = a != b;
        break;
    case OP_AT_MOST:
        result = a <= b;
        break;
    case OP_AT_LEAST:
        result = a >= b;
        break;
    case OP_LESS:
        result = a < b;
        break;
    case OP_GREATER:
        result = a > b;
        break;
    case OP_SHIFT_LEFT:
        result = a * ((WideInt)1 << b);
        break;
    case OP_SHIFT_RIGHT:
        result = a >> b;
        break;
    case OP_ADD:
        result = a + b;
        break;
    case OP_SUBTRACT:
        result = a - b;
        break;
    case OP_MULTIPLY:
        overflowed = __builtin_mul_overflow(a, b, &result);
        break;
    case OP_DIVIDE:
        result = a / b;
        break;
    case OP_REMAINDER:
        result = a % b;
        break;
    case OP_CEIL_DIV:
        result = a / b + (a % b != 0 && (a < 0) == (b < 0));
        break;
    case OP_MIN:
        result = MIN(a, b);
        break;
    case OP_MAX:
        result = MAX(a, b);
        break;
    case OP_ABS:
        result = a < 0 ? -a : a;
        break;
    case OP_NEGATE:
        result = -a;
        break;
    case OP_COMPLEMENT:
        result = ~a;
        break;
    case OP_POW: /* past 128 steps only -1, 0 and 1 have not overflowed, and for those the parity is enough */
        for (WideInt steps = b > 128 ? 128 + b % 2 : b; steps > 0; steps--)
            overflowed |= __builtin_mul_overflow(result, a, &result);
        break;
    default:
        result = a;
    }
    return checked(result, overflowed, value, err);
}

static bool apply_reals(Op op, double a, double b, Number *value, Error *err) {
    if (op == OP_DIVIDE && b == 0)
        return fail(err, STATUS_BAD_INPUT, "division by zero");
    switch (op) {
    case OP_EQUAL:
        *value = number_integer(a == b);
        break;
    case OP_UNEQUAL:
        *value = number_integer(a != b);
        break;
    case OP_AT_MOST:
        *value = number_integer(a <= b);
        break;
    case OP_AT_LEAST:
        *value = number_integer(a >= b);
        break;
    case OP_LESS:
        *value = number_integer(a < b);
        break;
    case OP_GREATER:
        *value = number_integer(a > b);
        break;
    case OP_ADD:
        *value = number_real(a + b);
        break;
    case OP_SUBTRACT:
        *value = number_real(a - b);
        break;
    case OP_MULTIPLY:
        *value = number_real(a * b);
        break;
    case OP_DIVIDE:
        *value = number_real(a / b);
        break;
    case OP_MIN:
        *value = number_real(fmin(a, b));
        break;
    case OP_MAX:
        *value = number_real(fmax(a, b));
        break;
    case OP_POW:
        *value = number_real(pow(a, b));
        break;
    case OP_SQRT:
        *value = number_real(sqrt(a));
        break;
    case OP_LOG2:
        *value = number_real(log2(a));
        break;
    case OP_ABS:
        *value = number_real(fabs(a));
        break;
    case OP_NEGATE:
        *value = number_real(-a);
        break;
    case OP_FLOOR:
    case OP_CEIL:
        *value = number_real(op == OP_FLOOR ? floor(a) : ceil(a));
        value->is_real = !number_as_whole(*value, &value->integer);
        break;
    default:
        *value = number_real(a);
    }
    return true;
}

static bool apply(Op op, Number a, Number b, Number *value, Error *err) {
    bool integers_only = (op >= OP_BIT_OR && op <= OP_BIT_AND) || op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT ||
                         op == OP_REMAINDER || op == OP_CEIL_DIV || op == OP_COMPLEMENT;
    bool reals_only = op == OP_SQRT || op == OP_LOG2 || op == OP_REAL || (op == OP_POW && number_as_double(b) < 0);
    if (!integers_only && (reals_only || a.is_real || b.is_real))
        return apply_reals(op, number_as_double(a), number_as_double(b), value, err);
    WideInt left, right;
    if (!number_as_whole(a, &left) || !number_as_whole(b, &right))
        return fail(err, STATUS_BAD_INPUT, "%%, ceil_div, shifts and bit operations take whole numbers");
    return apply_integers(op, left, right, value, err);
}

static bool query_buffer(const Expr *expr, Number index, const ExprScope *scope, Number *value, Error *err) {
    WideInt whole;
    if (!scope || !scope->query)
        return fail(err, STATUS_BAD_INPUT, "unknown buffer '%s'", expr->name);
    if (!number_as_whole(index, &whole) || whole < 0)
        return fail(err, STATUS_BAD_INPUT, "an index into '%s' must be a whole number from 0 up", expr->name);
    BufferQuery query = expr->op == OP_LENGTH ? BUFFER_LENGTH : expr->op == OP_BYTES ? BUFFER_BYTES : BUFFER_ELEMENT;
    return scope->query(scope->context, query, expr->name, (uint64_t)whole, value, err);
}

bool expr_eval(const Expr *expr, const ExprScope *scope, Number *value, Error *err) {
    Number a = {0}, b = {0};
    if (expr->operands[0] && !expr_eval(expr->operands[0], scope, &a, err))
        return false;
    switch (expr->op) {
    case OP_NUMBER:
        *value = expr->number;
        return true;
    case OP_NAME:
        return scope && scope->lookup ? scope->lookup(scope->context, expr->name, value, err)
                                      : fail(err, STATUS_BAD_INPUT, "'%s' is not a number", expr->name);
    case OP_LENGTH:
    case OP_BYTES:
    case OP_ELEMENT:
        return query_buffer(expr, a, scope, value, err);
    case OP_CHOOSE:
        return expr_eval(expr->operands[number_is_true(a) ? 1 : 2], scope, value, err);
    case OP_NOT:
        *value = number_integer(!number_is_true(a));
        return true;
    case OP_AND:
    case OP_OR:
        if (number_is_true(a) == (expr->op == OP_AND) && !expr_eval(expr->operands[1], scope, &a, err))
            return false;
        *value = number_integer(number_is_true(a));
        return true;
    default:
        if ((expr->operands[1] && !expr_eval(expr->operands[1], scope, &b, err)) || !apply(expr->op, a, b, value, err))
            return false;
        value->was_truncated =
            expr->op != OP_FLOOR &&
            (a.was_truncated || b.was_truncated || (expr->op == OP_DIVIDE && !value->is_real && a.integer % b.integer));
        return true;
    }
}

bool expr_value(const char *text, const ExprScope *scope, Number *value, Error *err) {
    Arena arena = {0};
    const Expr *expr = expr_parse(&arena, text, err);
    bool ok = expr && expr_eval(expr, scope, value, err);
    arena_free(&arena);
    return ok;
}

bool expr_count(const char *text, const ExprScope *scope, uint64_t *count, Error *err) {
    Number value;
    WideInt whole;
    if (!expr_value(text, scope, &value, err))
        return false;
    if (!number_as_whole(value, &whole) || whole < 0)
        return fail(err, STATUS_BAD_INPUT, "'%s' is %g, but must be a whole number from 0 up", text,
                    number_as_double(value));
    *count = (uint64_t)whole;
    return true;
}

void expr_names(Arena *arena, const Expr *expr, Strings *names) {
    if (expr->name && !strings_contain(*names, expr->name))
        LIST_PUSH(arena, *names, expr->name);
    for (size_t i = 0; i < COUNT(expr->operands) && expr->operands[i]; i++)
        expr_names(arena, expr->operands[i], names);
}
