/* A recursive-descent parser whose rules return C text, which base/expr.h then evaluates. */
#include "tune/space/python_expr.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tune/space/space.h"

enum { MOST_DEPTH = 100, MOST_LENGTH = 64 * 1024 };

/* How tightly a piece of C binds. */
typedef enum { CHOICE, EITHER, BOTH, COMPARISON, SHIFT, SUM, PRODUCT, UNARY, ATOM } Rank;

typedef struct {
    const char *c;
    Rank rank;
} Piece;

typedef struct {
    Arena *arena;
    const char *text, *next;
    const json_t *lists;
    int depth;
    bool is_chained, has_failed;
    Error *err;
} Parser;

/* Keeps the first error. */
static Piece refuse(Parser *parser, const char *problem) {
    if (!parser->has_failed)
        fail(parser->err, STATUS_BAD_INPUT, "%s at %s%.20s%s in '%.200s'", problem, *parser->next ? "'" : "the end",
             parser->next, *parser->next ? "'" : "", parser->text);
    parser->has_failed = true;
    parser->next = "";
    return (Piece){"0", ATOM};
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool sees(Parser *parser, const char *token) {
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    return starts_with(parser->next, token) &&
           !(is_word_character(*token) && is_word_character(parser->next[strlen(token)]));
}

static bool accept(Parser *parser, const char *token) {
    if (!sees(parser, token))
        return false;
    parser->next += strlen(token);
    return true;
}

static void expect(Parser *parser, const char *token) {
    if (!accept(parser, token))
        refuse(parser, arena_format(parser->arena, "expected '%s'", token));
}

static const char *at_least(Parser *parser, Piece piece, Rank rank) {
    return piece.rank >= rank ? piece.c : arena_format(parser->arena, "(%s)", piece.c);
}

/* Some rules repeat an operand, so without a limit the text could double at every level. */
static Piece checked(Parser *parser, const char *c, Rank rank) {
    return strlen(c) > MOST_LENGTH / 8 ? refuse(parser, "too long an expression") : (Piece){c, rank};
}

static Piece infix(Parser *parser, Piece left, const char *op, Piece right, Rank rank) {
    const char *first = at_least(parser, left, rank == COMPARISON ? SHIFT : rank);
    return checked(parser, arena_format(parser->arena, "%s %s %s", first, op, at_least(parser, right, rank + 1)), rank);
}

static Piece call(Parser *parser, const char *function, const char *arguments) {
    return checked(parser, arena_format(parser->arena, "%s(%s)", function, arguments), ATOM);
}

static Piece expression(Parser *parser);

/* Up to the closing bracket, which may follow a last comma. */
static Strings items(Parser *parser, const char *close) {
    Strings all = {0};
    while (!sees(parser, close) && !parser->has_failed) {
        LIST_PUSH(parser->arena, all, expression(parser).c);
        if (!accept(parser, ","))
            break;
    }
    expect(parser, close);
    return all;
}

static const char *word(Parser *parser) {
    sees(parser, "");
    const char *start = parser->next;
    while (is_word_character(*parser->next) || *parser->next == '.')
        parser->next++;
    return parser->next == start ? refuse(parser, "expected a number or a name").c
                                 : arena_copy(parser->arena, start, (size_t)(parser->next - start));
}

static Piece named(Parser *parser) {
    const char *name = word(parser);
    name += starts_with(name, "math.") ? strlen("math.") : 0;
    if (accept(parser, "[")) {
        const json_t *item = json_array_get(json_object_get(parser->lists, name), strtoul(word(parser), NULL, 10));
        expect(parser, "]");
        return json_is_string(item) ? (Piece){json_string_value(item), CHOICE} : refuse(parser, "no such item");
    }
    if (!accept(parser, "("))
        return (Piece){equal(name, "True") ? "1" : equal(name, "False") ? "0" : name, ATOM};
    Strings arguments = items(parser, ")");
    if (arguments.count == 1 && (equal(name, "min") || equal(name, "max"))) {
        arguments = json_to_strings(parser->arena, json_object_get(parser->lists, arguments.items[0]));
        if (arguments.count < 2)
            return arguments.count ? (Piece){arguments.items[0], CHOICE} : refuse(parser, "expected a list's name");
    }
    const char *function = equal(name, "int") ? "floor" : equal(name, "float") ? "double" : name;
    return call(parser, function, strings_join(parser->arena, arguments, ", "));
}

static Piece atom(Parser *parser) {
    if (accept(parser, "(")) {
        Piece inner = expression(parser);
        expect(parser, ")");
        return inner;
    }
    const char *start = parser->next;
    if (*start == '\'' || *start == '"') { /* a word among a parameter's values stands for itself */
        const char *end = strchr(start + 1, *start);
        if (!end)
            return refuse(parser, "a string without its end");
        parser->next = end + 1;
        return (Piece){arena_copy(parser->arena, start + 1, (size_t)(end - start - 1)), ATOM};
    }
    if (!isdigit((unsigned char)*start) && *start != '.')
        return named(parser);
    char *end;
    (void)strtod(start, &end);
    parser->next = end;
    return end == start ? refuse(parser, "a malformed number")
                        : (Piece){arena_copy(parser->arena, start, (size_t)(end - start)), ATOM};
}

static Piece factor(Parser *parser) {
    if (++parser->depth > MOST_DEPTH)
        return refuse(parser, "more than 100 levels of nesting");
    Piece result;
    if (accept(parser, "-")) {
        result = (Piece){arena_format(parser->arena, "-%s", at_least(parser, factor(parser), ATOM)), UNARY};
    } else {
        result = accept(parser, "+") ? factor(parser) : atom(parser);
        if (accept(parser, "**"))
            result = call(parser, "pow", arena_format(parser->arena, "%s, %s", result.c, factor(parser).c));
    }
    parser->depth--;
    return result;
}

static Piece true_quotient(Parser *parser, Piece left, Piece right) {
    return infix(parser, call(parser, "double", left.c), "/", right, PRODUCT);
}

static Piece floored_quotient(Parser *parser, Piece left, Piece right) {
    return call(parser, "floor", true_quotient(parser, left, right).c);
}

/* The two languages agree on whole numbers from 0 up, but not on fractions or negative numbers. */
static Piece modulo(Parser *parser, Piece left, Piece right) {
    if (!strpbrk(left.c, "-/.") && !strpbrk(right.c, "-/."))
        return infix(parser, left, "%", right, PRODUCT);
    return infix(parser, left, "-", infix(parser, floored_quotient(parser, left, right), "*", right, PRODUCT), SUM);
}

static Piece term(Parser *parser) {
    for (Piece left = factor(parser);;) {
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
static const char *accept_any(Parser *parser, const char *const *tokens) {
    while (*tokens && !accept(parser, *tokens))
        tokens++;
    return *tokens;
}

static Piece sum(Parser *parser) {
    Piece left = term(parser);
    for (const char *op; (op = accept_any(parser, (const char *const[]){"+", "-", NULL}));)
        left = infix(parser, left, op, term(parser), SUM);
    return left;
}

static Piece shift(Parser *parser) {
    Piece left = sum(parser);
    for (const char *op; (op = accept_any(parser, (const char *const[]){"<<", ">>", NULL}));)
        left = infix(parser, left, op, sum(parser), SHIFT);
    return left;
}

static Piece negation(Parser *parser, Piece piece) {
    return checked(parser, arena_format(parser->arena, "!%s", at_least(parser, piece, ATOM)), UNARY);
}

static Piece membership(Parser *parser, Piece left) {
    const char *close = accept(parser, "(") ? ")" : "]";
    if (*close == ']')
        expect(parser, "[");
    Strings members = items(parser, close);
    Piece result = {"0", ATOM};
    LIST_EACH (member, members) {
        Piece test = infix(parser, left, "==", (Piece){*member, strchr(*member, ' ') ? CHOICE : ATOM}, COMPARISON);
        result = member == members.items ? test : infix(parser, result, "||", test, EITHER);
    }
    return result;
}

static Piece comparison(Parser *parser) {
    static const char *const comparisons[] = {"==", "!=", "<=", ">=", "<", ">", NULL};
    Piece left = shift(parser), result = left;
    bool is_negated = accept(parser, "not");
    if (is_negated || sees(parser, "in")) {
        expect(parser, "in");
        return is_negated ? negation(parser, membership(parser, left)) : membership(parser, left);
    }
    int links = 0;
    for (const char *op; (op = accept_any(parser, comparisons)); links++) {
        Piece right = shift(parser), link = infix(parser, left, op, right, COMPARISON);
        result = links ? infix(parser, result, "&&", link, BOTH) : link;
        left = right;
    }
    parser->is_chained |= links > 1;
    return result;
}

static Piece inversion(Parser *parser) {
    bool is_negated = false;
    while (accept(parser, "not"))
        is_negated = !is_negated;
    return is_negated ? negation(parser, comparison(parser)) : comparison(parser);
}

/* C's spellings are read too, so that a chain is found in a condition that mixes the two. */
static Piece conjunction(Parser *parser) {
    Piece left = inversion(parser);
    while (accept(parser, "and") || accept(parser, "&&"))
        left = infix(parser, left, "&&", inversion(parser), BOTH);
    return left;
}

static Piece disjunction(Parser *parser) {
    Piece left = conjunction(parser);
    while (accept(parser, "or") || accept(parser, "||"))
        left = infix(parser, left, "||", conjunction(parser), EITHER);
    return left;
}

static Piece expression(Parser *parser) {
    Piece chosen = disjunction(parser);
    if (!accept(parser, "if"))
        return chosen;
    const char *condition = disjunction(parser).c;
    expect(parser, "else");
    parser->depth++;
    const char *otherwise = expression(parser).c;
    parser->depth--;
    return checked(parser, arena_format(parser->arena, "%s ? %s : %s", condition, chosen.c, otherwise), CHOICE);
}

static Parser start_parser(Arena *arena, const char *text, const json_t *lists, Error *err) {
    Parser parser = {arena, text, text, lists, .err = err};
    if (strlen(text) > MOST_LENGTH)
        refuse(&parser, "an expression longer than 64 KiB");
    return parser;
}

static bool finish(Parser *parser) {
    if (sees(parser, "") && *parser->next)
        refuse(parser, "unsupported Python");
    return !parser->has_failed;
}

const char *python_to_c(Arena *arena, const char *text, const json_t *lists, bool *is_chained, Error *err) {
    Parser parser = start_parser(arena, text, lists, err);
    const char *c = expression(&parser).c;
    if (is_chained)
        *is_chained = parser.is_chained;
    return finish(&parser) ? c : NULL;
}

/* The variable of a comprehension. */
typedef struct {
    const char *name, *value;
} Variable;

static bool look_up(void *context, const char *name, Number *value, Error *err) {
    const Variable *variable = context;
    return equal(name, variable->name) ? expr_value(variable->value, NULL, value, err)
                                       : fail(err, STATUS_BAD_INPUT, "unknown name '%s'", name);
}

static Number evaluate(Parser *parser, const char *c, Variable variable) {
    Number value = {0};
    if (!parser->has_failed && !expr_value(c, &(ExprScope){&variable, look_up}, &value, parser->err))
        parser->has_failed = true;
    return value;
}

static void add_value(Parser *parser, Strings *values, const char *value) {
    if (values->count == MOST_PARAMETER_VALUES)
        refuse(parser, "more than 65536 values");
    LIST_PUSH(parser->arena, *values, value);
}

static void add_number(Parser *parser, Strings *values, Number number) {
    json_t *real = json_keep(parser->arena, number.is_real ? json_real(number.real) : NULL);
    add_value(parser, values, real ? configuration_value(parser->arena, real) : number_format(parser->arena, number));
}

static void range(Parser *parser, Strings *values) {
    expect(parser, "(");
    Strings given = items(parser, ")");
    WideInt bounds[3] = {0, 0, 1};
    bool is_whole = given.count >= 1 && given.count <= 3;
    for (size_t i = 0; is_whole && i < given.count; i++)
        is_whole = number_as_whole(evaluate(parser, given.items[i], (Variable){0}), &bounds[i + (given.count == 1)]);
    if (!is_whole || !bounds[2])
        refuse(parser, "a range needs one to three whole numbers, and a step other than 0");
    for (WideInt at = bounds[0]; !parser->has_failed && (bounds[2] > 0 ? at < bounds[1] : at > bounds[1]);
         at += bounds[2])
        add_number(parser, values, number_integer(at));
}

static void list_sum(Parser *parser, Strings *values);

static void comprehension(Parser *parser, const char *item, Strings *values) {
    const char *name = word(parser);
    expect(parser, "in");
    Strings source = {0};
    list_sum(parser, &source);
    const char *filter = accept(parser, "if") ? disjunction(parser).c : "1";
    LIST_EACH (value, source)
        if (number_is_true(evaluate(parser, filter, (Variable){name, *value})))
            add_number(parser, values, evaluate(parser, item, (Variable){name, *value}));
}

static void display(Parser *parser, const char *close, Strings *values) {
    while (!sees(parser, close) && !parser->has_failed) {
        bool is_string = *parser->next == '\'' || *parser->next == '"';
        const char *item = expression(parser).c;
        if (accept(parser, "for"))
            comprehension(parser, item, values);
        else if (is_string)
            add_value(parser, values, item);
        else
            add_number(parser, values, evaluate(parser, item, (Variable){0}));
        if (!accept(parser, ","))
            break;
    }
    expect(parser, close);
}

static void list_sum(Parser *parser, Strings *values) {
    if (++parser->depth > MOST_DEPTH)
        refuse(parser, "more than 100 levels of nesting");
    do {
        if (accept(parser, "[")) {
            display(parser, "]", values);
        } else if (accept(parser, "(")) {
            display(parser, ")", values);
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
    Parser parser = start_parser(arena, text, NULL, err);
    list_sum(&parser, values);
    return finish(&parser);
}
