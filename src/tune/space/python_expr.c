/* A recursive-descent parser whose rules return C text, which base/expr.h then evaluates. */
#include "tune/space/python_expr.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/guest.h"
#include "tune/space/space.h"

enum { MOST_DEPTH = 100, MOST_LENGTH = 64 * 1024 };

/* How tightly a piece of C binds. */
typedef enum { CONDITIONAL, LOGICAL_OR, LOGICAL_AND, COMPARISON, SHIFT, SUM, PRODUCT, UNARY, ATOM } Precedence;

typedef struct {
    const char *c;
    Precedence precedence;
} CExpression;

typedef struct {
    Arena *arena;
    const char *text, *next;
    const json_t *lists;
    int depth;
    bool is_chained, has_failed;
    Error *err;
} PythonParser;

/* Keeps the first error. */
static CExpression refuse(PythonParser *parser, const char *problem) {
    if (!parser->has_failed)
        fail(parser->err, STATUS_BAD_INPUT, "%s at %s%.20s%s in '%.200s'", problem, *parser->next ? "'" : "the end",
             parser->next, *parser->next ? "'" : "", parser->text);

    parser->has_failed = true;
    parser->next = "";
    return (CExpression){"0", ATOM};
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool peek(PythonParser *parser, const char *token) {
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    return starts_with(parser->next, token) &&
           !(is_word_character(*token) && is_word_character(parser->next[strlen(token)]));
}

static bool accept(PythonParser *parser, const char *token) {
    if (!peek(parser, token))
        return false;
    parser->next += strlen(token);
    return true;
}

static void expect(PythonParser *parser, const char *token) {
    if (!accept(parser, token))
        refuse(parser, arena_format(parser->arena, "expected '%s'", token));
}

/* Adds parentheses if the piece binds less tightly than `precedence`. */
static const char *parenthesized(PythonParser *parser, CExpression piece, Precedence precedence) {
    return piece.precedence >= precedence ? piece.c : arena_format(parser->arena, "(%s)", piece.c);
}

/* Some rules repeat an operand, so without a limit the text could double at every level. */
static CExpression within_limit(PythonParser *parser, const char *c, Precedence precedence) {
    return strlen(c) > MOST_LENGTH / 8 ? refuse(parser, "too long an expression") : (CExpression){c, precedence};
}

static CExpression infix(PythonParser *parser, CExpression left, const char *op, CExpression right,
                         Precedence precedence) {
    const char *first = parenthesized(parser, left, precedence == COMPARISON ? SHIFT : precedence);
    return within_limit(
        parser, arena_format(parser->arena, "%s %s %s", first, op, parenthesized(parser, right, precedence + 1)),
        precedence);
}

static CExpression call(PythonParser *parser, const char *function, const char *arguments) {
    return within_limit(parser, arena_format(parser->arena, "%s(%s)", function, arguments), ATOM);
}

static CExpression expression(PythonParser *parser);

/* Up to the closing bracket, which may follow a last comma. */
static Strings items(PythonParser *parser, const char *close) {
    Strings all = {0};
    while (!peek(parser, close) && !parser->has_failed) {
        LIST_PUSH(parser->arena, all, expression(parser).c);
        if (!accept(parser, ","))
            break;
    }
    expect(parser, close);
    return all;
}

static const char *word(PythonParser *parser) {
    peek(parser, "");
    const char *start = parser->next;
    while (is_word_character(*parser->next) || *parser->next == '.')
        parser->next++;

    if (parser->next == start)
        return refuse(parser, "expected a number or a name").c;
    return arena_copy(parser->arena, start, (size_t)(parser->next - start));
}

/* The spelling in Lathe's expressions of a Python constant or function. */
static const char *translated_name(const char *name, bool is_called) {
    static const char *const constants[][2] = {{"True", "1"}, {"False", "0"}};
    static const char *const functions[][2] = {{"int", "floor"}, {"float", "double"}};
    for (size_t i = 0; i < COUNT(constants); i++) {
        const char *const *pair = is_called ? functions[i] : constants[i];
        if (equal(name, pair[0]))
            return pair[1];
    }
    return name;
}

static CExpression name_or_call(PythonParser *parser) {
    const char *name = word(parser);
    if (starts_with(name, "math."))
        name += strlen("math.");

    if (accept(parser, "[")) {
        const json_t *item = json_array_get(json_object_get(parser->lists, name), strtoul(word(parser), NULL, 10));
        expect(parser, "]");
        return json_is_string(item) ? (CExpression){json_string_value(item), CONDITIONAL}
                                    : refuse(parser, "no such item");
    }

    if (!accept(parser, "("))
        return (CExpression){translated_name(name, false), ATOM};
    Strings arguments = items(parser, ")");
    if (arguments.count == 1 && (equal(name, "min") || equal(name, "max"))) {
        arguments = json_to_strings(parser->arena, json_object_get(parser->lists, arguments.items[0]));
        if (arguments.count < 2)
            return arguments.count ? (CExpression){arguments.items[0], CONDITIONAL}
                                   : refuse(parser, "expected a list's name");
    }
    return call(parser, translated_name(name, true), strings_join(parser->arena, arguments, ", "));
}

static CExpression atom(PythonParser *parser) {
    if (accept(parser, "(")) {
        CExpression inner = expression(parser);
        expect(parser, ")");
        return inner;
    }

    const char *start = parser->next;
    if (*start == '\'' || *start == '"') { /* a word among a parameter's values stands for itself */
        const char *end = strchr(start + 1, *start);
        if (!end)
            return refuse(parser, "a string without its end");
        parser->next = end + 1;
        return (CExpression){arena_copy(parser->arena, start + 1, (size_t)(end - start - 1)), ATOM};
    }

    if (!isdigit((unsigned char)*start) && *start != '.')
        return name_or_call(parser);

    char *end;
    (void)strtod_l(start, &end, plain_locale());
    parser->next = end;
    if (end == start)
        return refuse(parser, "a malformed number");
    return (CExpression){arena_copy(parser->arena, start, (size_t)(end - start)), ATOM};
}

static CExpression factor(PythonParser *parser) {
    if (++parser->depth > MOST_DEPTH)
        return refuse(parser, "more than 100 levels of nesting");

    CExpression result;
    if (accept(parser, "-")) {
        result = (CExpression){arena_format(parser->arena, "-%s", parenthesized(parser, factor(parser), ATOM)), UNARY};
    } else {
        result = accept(parser, "+") ? factor(parser) : atom(parser);
        if (accept(parser, "**"))
            result = call(parser, "pow", arena_format(parser->arena, "%s, %s", result.c, factor(parser).c));
    }

    parser->depth--;
    return result;
}

static CExpression true_quotient(PythonParser *parser, CExpression left, CExpression right) {
    return infix(parser, call(parser, "double", left.c), "/", right, PRODUCT);
}

static CExpression floored_quotient(PythonParser *parser, CExpression left, CExpression right) {
    return call(parser, "floor", true_quotient(parser, left, right).c);
}

/* The two languages agree on whole numbers from 0 up, but not on fractions or negative numbers. */
static CExpression modulo(PythonParser *parser, CExpression left, CExpression right) {
    if (!strpbrk(left.c, "-/.") && !strpbrk(right.c, "-/."))
        return infix(parser, left, "%", right, PRODUCT);
    return infix(parser, left, "-", infix(parser, floored_quotient(parser, left, right), "*", right, PRODUCT), SUM);
}

static CExpression term(PythonParser *parser) {
    for (CExpression left = factor(parser);;) {
        if (accept(parser, "*"))
            left = infix(parser, left, "*", factor(parser), PRODUCT);
        else if (accept(parser, "//"))
            left = floored_quotient(parser, left, factor(parser));
        else if (accept(parser, "/"))
            left = true_quotient(parser, left, factor(parser));
        else if (accept(parser, "%"))
            left = modulo(parser, left, factor(parser));
        else
            return left;
    }
}

/* The first of these tokens that comes next, or NULL. */
static const char *accept_any(PythonParser *parser, const char *const *tokens) {
    while (*tokens && !accept(parser, *tokens))
        tokens++;
    return *tokens;
}

static CExpression sum(PythonParser *parser) {
    CExpression left = term(parser);
    for (const char *op; (op = accept_any(parser, (const char *const[]){"+", "-", NULL}));)
        left = infix(parser, left, op, term(parser), SUM);
    return left;
}

static CExpression shift(PythonParser *parser) {
    CExpression left = sum(parser);
    for (const char *op; (op = accept_any(parser, (const char *const[]){"<<", ">>", NULL}));)
        left = infix(parser, left, op, sum(parser), SHIFT);
    return left;
}

static CExpression negation(PythonParser *parser, CExpression piece) {
    return within_limit(parser, arena_format(parser->arena, "!%s", parenthesized(parser, piece, ATOM)), UNARY);
}

static CExpression membership(PythonParser *parser, CExpression left) {
    const char *close = accept(parser, "(") ? ")" : "]";
    if (*close == ']')
        expect(parser, "[");

    Strings members = items(parser, close);
    CExpression result = {"0", ATOM};
    LIST_EACH (member, members) {
        CExpression test =
            infix(parser, left, "==", (CExpression){*member, strchr(*member, ' ') ? CONDITIONAL : ATOM}, COMPARISON);
        result = member == members.items ? test : infix(parser, result, "||", test, LOGICAL_OR);
    }
    return result;
}

static CExpression comparison(PythonParser *parser) {
    static const char *const comparisons[] = {"==", "!=", "<=", ">=", "<", ">", NULL};
    CExpression left = shift(parser), result = left;

    bool is_negated = accept(parser, "not");
    if (is_negated || peek(parser, "in")) {
        expect(parser, "in");
        return is_negated ? negation(parser, membership(parser, left)) : membership(parser, left);
    }

    int links = 0;
    for (const char *op; (op = accept_any(parser, comparisons)); links++) {
        CExpression right = shift(parser), link = infix(parser, left, op, right, COMPARISON);
        result = links ? infix(parser, result, "&&", link, LOGICAL_AND) : link;
        left = right;
    }
    parser->is_chained |= links > 1;
    return result;
}

static CExpression inversion(PythonParser *parser) {
    bool is_negated = false;
    while (accept(parser, "not"))
        is_negated = !is_negated;
    return is_negated ? negation(parser, comparison(parser)) : comparison(parser);
}

/* C's spellings are read too, so that a chain is found in a condition that mixes the two. */
static CExpression conjunction(PythonParser *parser) {
    CExpression left = inversion(parser);
    while (accept(parser, "and") || accept(parser, "&&"))
        left = infix(parser, left, "&&", inversion(parser), LOGICAL_AND);
    return left;
}

static CExpression disjunction(PythonParser *parser) {
    CExpression left = conjunction(parser);
    while (accept(parser, "or") || accept(parser, "||"))
        left = infix(parser, left, "||", conjunction(parser), LOGICAL_OR);
    return left;
}

static CExpression expression(PythonParser *parser) {
    CExpression chosen = disjunction(parser);
    if (!accept(parser, "if"))
        return chosen;

    const char *condition = disjunction(parser).c;
    expect(parser, "else");
    parser->depth++;
    const char *otherwise = expression(parser).c;
    parser->depth--;
    return within_limit(parser, arena_format(parser->arena, "%s ? %s : %s", condition, chosen.c, otherwise),
                        CONDITIONAL);
}

static PythonParser start_parser(Arena *arena, const char *text, const json_t *lists, Error *err) {
    PythonParser parser = {arena, text, text, lists, .err = err};
    if (strlen(text) > MOST_LENGTH)
        refuse(&parser, "an expression longer than 64 KiB");
    return parser;
}

static bool finish(PythonParser *parser) {
    if (peek(parser, "") && *parser->next)
        refuse(parser, "unsupported Python");
    return !parser->has_failed;
}

const char *python_to_c(Arena *arena, const char *text, const json_t *lists, bool *is_chained, Error *err) {
    PythonParser parser = start_parser(arena, text, lists, err);
    const char *c = expression(&parser).c;
    if (is_chained)
        *is_chained = parser.is_chained;
    return finish(&parser) ? c : NULL;
}

/* The variable of a comprehension. */
typedef struct {
    const char *name, *value;
} LoopVariable;

static bool look_up(void *context, const char *name, Number *value, Error *err) {
    const LoopVariable *variable = context;
    if (!equal(name, variable->name))
        return fail(err, STATUS_BAD_INPUT, "unknown name '%s'", name);
    return expr_value(variable->value, NULL, value, err);
}

static Number evaluate(PythonParser *parser, const char *c, LoopVariable variable) {
    Number value = {0};
    if (!parser->has_failed && !expr_value(c, &(ExprScope){&variable, look_up}, &value, parser->err))
        parser->has_failed = true;
    return value;
}

static void add_value(PythonParser *parser, Strings *values, const char *value) {
    if (values->count == MOST_PARAMETER_VALUES)
        refuse(parser, "more than 65536 values");
    LIST_PUSH(parser->arena, *values, value);
}

static void add_number(PythonParser *parser, Strings *values, Number number) {
    json_t *real = json_keep(parser->arena, number.is_real ? json_real(number.real) : NULL);
    add_value(parser, values, real ? configuration_value(parser->arena, real) : number_format(parser->arena, number));
}

static void range(PythonParser *parser, Strings *values) {
    expect(parser, "(");
    Strings given = items(parser, ")");

    WideInt bounds[3] = {0, 0, 1};
    bool is_whole = given.count >= 1 && given.count <= 3;
    for (size_t i = 0; is_whole && i < given.count; i++)
        is_whole =
            number_as_whole(evaluate(parser, given.items[i], (LoopVariable){0}), &bounds[i + (given.count == 1)]);
    if (!is_whole || !bounds[2])
        refuse(parser, "a range needs one to three whole numbers, and a step other than 0");

    WideInt start = bounds[0], stop = bounds[1], step = bounds[2];
    for (WideInt at = start; !parser->has_failed && (step > 0 ? at < stop : at > stop); at += step)
        add_number(parser, values, number_integer(at));
}

static void list_sum(PythonParser *parser, Strings *values);

static void comprehension(PythonParser *parser, const char *item, Strings *values) {
    const char *name = word(parser);
    expect(parser, "in");
    Strings source = {0};
    list_sum(parser, &source);

    const char *filter = accept(parser, "if") ? disjunction(parser).c : "1";
    LIST_EACH (value, source)
        if (number_is_true(evaluate(parser, filter, (LoopVariable){name, *value})))
            add_number(parser, values, evaluate(parser, item, (LoopVariable){name, *value}));
}

static void list_literal(PythonParser *parser, const char *close, Strings *values) {
    while (!peek(parser, close) && !parser->has_failed) {
        bool is_string = *parser->next == '\'' || *parser->next == '"';
        const char *item = expression(parser).c;

        if (accept(parser, "for"))
            comprehension(parser, item, values);
        else if (is_string)
            add_value(parser, values, item);
        else
            add_number(parser, values, evaluate(parser, item, (LoopVariable){0}));
        if (!accept(parser, ","))
            break;
    }
    expect(parser, close);
}

static void list_sum(PythonParser *parser, Strings *values) {
    if (++parser->depth > MOST_DEPTH)
        refuse(parser, "more than 100 levels of nesting");

    do {
        if (accept(parser, "[")) {
            list_literal(parser, "]", values);
        } else if (accept(parser, "(")) {
            list_literal(parser, ")", values);
        } else if (accept(parser, "range")) {
            range(parser, values);
        } else if (accept(parser, "list") && accept(parser, "(")) {
            list_sum(parser, values);
            expect(parser, ")");
        } else {
            refuse(parser, "expected a list or a range");
        }
    } while (accept(parser, "+"));

    parser->depth--;
}

bool python_list(Arena *arena, const char *text, Strings *values, Error *err) {
    PythonParser parser = start_parser(arena, text, NULL, err);
    list_sum(&parser, values);
    return finish(&parser);
}
