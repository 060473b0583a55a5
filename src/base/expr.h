/* C's expressions, in checked 64-bit or double arithmetic. An expression is parsed once and can then be evaluated
 * many times, from several threads. It is at most 64 KiB long and nests at most 200 deep. */
#ifndef LATHE_BASE_EXPR_H
#define LATHE_BASE_EXPR_H

#include "base/scalar.h"

typedef struct Expr Expr;

typedef enum { BUFFER_LENGTH, BUFFER_BYTES, BUFFER_ELEMENT } BufferQuery;

/* What names mean. A name may have dots, as in `device.sms`. Either function may be NULL. */
typedef struct {
    void *context;
    bool (*lookup)(void *context, const char *name, Number *value, Error *err);
    /* len(name), bytes(name) and name[index] */
    bool (*query)(void *context, BufferQuery query, const char *name, uint64_t index, Number *value, Error *err);
} ExprScope;

const Expr *expr_parse(Arena *arena, const char *text, Error *err);
bool expr_eval(const Expr *expr, const ExprScope *scope, Number *value, Error *err);
/* Parses and evaluates. A scope of NULL has no names. */
bool expr_value(const char *text, const ExprScope *scope, Number *value, Error *err);
/* The same, for a value that must be a whole number from 0 up. */
bool expr_count(const char *text, const ExprScope *scope, uint64_t *count, Error *err);
/* Adds the names that the expression uses, each once. */
void expr_names(Arena *arena, const Expr *expr, Strings *names);

#endif
