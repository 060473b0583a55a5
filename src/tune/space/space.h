/* The configurations that a search may try: every combination of the parameters' values that meets the restrictions.
 * Nothing here grows with the number of combinations. Once closed, a space may be read from many threads. */
#ifndef LATHE_TUNE_SPACE_SPACE_H
#define LATHE_TUNE_SPACE_SPACE_H

#include "base/expr.h"
#include "base/json.h"
#include "base/map.h"
#include "tune/space/points.h"

enum { MOST_PARAMETERS = 64, MOST_PARAMETER_VALUES = 65536 };

typedef struct {
    const char *name;
    Strings values;  /* the first is the default */
    Number *numbers; /* what expressions see; a word such as `half` gets a number that only it has */
    bool is_numeric;
    uint64_t stride; /* of its digit in a point */
    Map places;      /* from a value to its entry in `values` */
} Parameter;

typedef struct {
    const char *text;
    SourceLoc loc;
    const Expr *expr;
    uint64_t parameters; /* one bit for each that it depends on */
} Restriction;

/* Start one as `Space space = {.arena = arena}`, add the parameters and then the restrictions, and close it. */
typedef struct {
    Arena *arena;
    json_t *definitions; /* other names that expressions may use, each with an expression; or NULL */
    LIST(Parameter) parameters;
    LIST(Restriction) restrictions;
    uint64_t combinations;
    double legal_count;
    bool count_is_exact;
    Point first; /* the default: 0, or another legal point if 0 is ruled out */
    Map symbols;
    LIST(struct Group *) groups;
} Space;

bool space_add_parameter(Space *space, const char *name, Strings values, Error *err);
bool space_add_restriction(Space *space, const char *text, SourceLoc loc, Error *err);
/* Fails, naming the restriction, if no configuration is left. */
bool space_close(Space *space, Error *err);
/* Closes it as holding just these points, as a recording does. They come from space_encode, and are at least one. */
void space_close_as(Space *space, Points legal);

/* Parses an expression over the parameters, the definitions and the `extra` names. `parameters` may be NULL. */
const Expr *space_parse(Space *space, const char *text, Strings extra, uint64_t *parameters, Error *err);
/* `extra`, or NULL, is asked first, and answers by returning true. */
bool space_evaluate(const Space *space, const Expr *expr, Point point, const ExprScope *extra, Number *value,
                    Error *err);

static inline size_t point_place(const Parameter *parameter, Point point) {
    return point / parameter->stride % parameter->values.count;
}
static inline const char *point_value(const Parameter *parameter, Point point) {
    return parameter->values.items[point_place(parameter, point)];
}
static inline Point point_with(const Parameter *parameter, Point point, size_t place) {
    return point + (place - point_place(parameter, point)) * parameter->stride;
}

bool space_allows(const Space *space, Point point);
/* Steps through every legal point, from `first`. Returns false after the last. */
bool space_next(const Space *space, Point *point);
Point space_draw(const Space *space, Dice *dice);

/* A mapping from names to values, as numbers where that loses nothing; and back, which fails for a foreign value. */
json_t *space_decode(const Space *space, Point point);
bool space_encode(const Space *space, const json_t *configuration, Point *point);
/* How a value in such a mapping is spelled in a list of values. */
const char *configuration_value(Arena *arena, const json_t *value);
/* "TILE=8 UNROLL=2", without the parameters that have only one value. */
const char *space_describe(Arena *arena, const Space *space, Point point);

#endif
