/* Evaluates expressions by walking their trees. Integers are computed in 128 bits and then checked against the 64-bit
 * range, so nothing wraps silently. */
#include "base/expr.h"

#include <math.h>

#include "base/expr_tree.h"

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

static bool takes_only_integers(Op op) {
    switch (op) {
    case OP_BIT_OR:
    case OP_BIT_XOR:
    case OP_BIT_AND:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT:
    case OP_REMAINDER:
    case OP_CEIL_DIV:
    case OP_COMPLEMENT:
        return true;
    default:
        return false;
    }
}

static bool apply(Op op, Number a, Number b, Number *value, Error *err) {
    bool is_negative_power = op == OP_POW && number_as_double(b) < 0;
    bool reals_only = op == OP_SQRT || op == OP_LOG2 || op == OP_REAL || is_negative_power;
    if (!takes_only_integers(op) && (reals_only || a.is_real || b.is_real))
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

    static const BufferQuery queries[] = {
        [OP_LENGTH] = BUFFER_LENGTH, [OP_BYTES] = BUFFER_BYTES, [OP_ELEMENT] = BUFFER_ELEMENT};
    BufferQuery query = queries[expr->op];
    return scope->query(scope->context, query, expr->name, (uint64_t)whole, value, err);
}

/* `a` is the value of the first operand. */
static bool evaluate_arithmetic(const Expr *expr, Number a, const ExprScope *scope, Number *value, Error *err) {
    Number b = {0};
    if (expr->operands[1] && !expr_eval(expr->operands[1], scope, &b, err))
        return false;
    if (!apply(expr->op, a, b, value, err))
        return false;

    /* floor() says that the remainder is meant to go. */
    bool drops_remainder = expr->op == OP_DIVIDE && !value->is_real && a.integer % b.integer;
    value->was_truncated = expr->op != OP_FLOOR && (a.was_truncated || b.was_truncated || drops_remainder);
    return true;
}

bool expr_eval(const Expr *expr, const ExprScope *scope, Number *value, Error *err) {
    Number a = {0};
    if (expr->operands[0] && !expr_eval(expr->operands[0], scope, &a, err))
        return false;

    switch (expr->op) {
    case OP_NUMBER:
        *value = expr->number;
        return true;
    case OP_NAME:
        if (!scope || !scope->lookup)
            return fail(err, STATUS_BAD_INPUT, "'%s' is not a number", expr->name);
        return scope->lookup(scope->context, expr->name, value, err);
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
        return evaluate_arithmetic(expr, a, scope, value, err);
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
