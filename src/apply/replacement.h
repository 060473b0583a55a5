/* A replacement: new steps, and the pattern of original launches that they stand for. It is put together from two
 * cases. The original one is a capture. The other is the user's, as the runner bound it when it checked it, so every
 * argument here starts as the very bytes that passed that check. What differs in a running application is worked out
 * from the pattern's launches: each pointer, and the scalars that the case says it covers. */
#ifndef LATHE_APPLY_REPLACEMENT_H
#define LATHE_APPLY_REPLACEMENT_H

#include <string.h>

#include "base/expr.h"
#include "base/map.h"
#include "capture/app.h"
#include "capture/captured_case.h"

#define REPLACEMENTS_NAME "replacements.json"

enum { MOST_PATTERN_LAUNCHES = 1024, NO_INDEX = -1 };
/* This much of a buffer tells whether it holds only zeros. */
enum { SAMPLED_BYTES = 1 << 20 };

/* How the elements of a buffer are compared with the original's. */
typedef struct {
    bool is_ignored; /* a workspace */
    bool has_type;   /* without one, the bytes must be equal */
    Scalar type;
    double rtol;
    double atol; /* negative where it follows the data's scale */
} Comparison;

/* A pointer among the arguments of the pattern. */
typedef struct {
    size_t launch, argument, at_bytes;
    size_t buffer; /* in the capture */
    uint64_t offset_bytes;
    size_t extent_bytes; /* at most this much was touched from here on */
    int first_equal;     /* the earliest guarded pointer that was equal to it, or NO_INDEX */
    unsigned alignment;  /* that the new steps may count on */
    bool is_guarded;     /* as opposed to a word in a struct that only may be a pointer */
    bool is_stale;       /* such a word that the original does not depend on */
    bool is_taken;       /* by some new step */
    bool may_be_written;
    bool has_data; /* in the capture it leads to more than zeros */
    Comparison comparison;
} PatternPointer;

/* The values that a covered scalar has passed with lie from `least` to `most`. */
typedef struct {
    double least, most;
    bool differs_below, differs_above; /* a probe beyond that end failed */
} ValueRange;

/* A scalar of the pattern that may take other values than the captured one. */
typedef struct {
    const char *name;
    size_t launch, argument;
    Scalar type;
    int first_namesake; /* an earlier one that must be equal to it, or NO_INDEX */
    bool may_be_size, is_untyped;
    bool is_taken;     /* by some new step; if not, the steps are right for the captured value only */
    Scalar value_type; /* `type`, or for an untyped one what a new step takes it as */
    ValueRange range;
} CoveredScalar;

typedef struct {
    const char *text;
    const Expr *expression; /* NULL unless it depends on a covered scalar */
    Number value;
    bool has_value;
    int covered; /* its index, or NO_INDEX */
    enum { NAME_UNVISITED, NAME_VISITING, NAME_FIXED, NAME_VARYING } state;
} CaseName;

/* An offset from one of the pattern's pointers, or in one of the replacement's own workspaces. */
typedef struct {
    int pointer, workspace; /* one is NO_INDEX */
    int64_t offset_bytes;
    size_t at_bytes; /* in the argument */
} NewPointer;

typedef struct {
    ArgKind kind;
    const char *bytes;
    size_t size_bytes;
    LIST(NewPointer) pointers;
    const CaseName *name; /* of a scalar that varies, or NULL */
    Scalar type;
    bool is_untyped;
    int from_launch, from_argument; /* an argument of the pattern that is passed on as it is, or NO_INDEX */
} NewArgument;

/* Each axis is an expression, or NULL for the value that was checked. */
typedef struct {
    const Expr *grid[3], *block[3], *shared;
    bool counts_threads;
    /* The case has the captured figure, so it follows the original launch. */
    bool follows_grid, follows_block, follows_threads, follows_shared;
} ShapeRule;

typedef struct {
    bool is_launch;
    size_t module;
    const char *symbol;
    LaunchShape shape;
    ShapeRule rule;
    LIST(NewArgument) arguments;
    AppTransfer transfer; /* of a copy or a fill, without its queue and places */
    NewPointer to, from;
} NewStep;

typedef struct {
    ModuleSource source;
    LIST(VariableInfo) variables;
} NewModule;

typedef struct {
    size_t size_bytes;
    bool starts_as_zeros;
} Workspace;

typedef struct {
    const char *name;
    CapturedCase original;
    const CapturedStep *pattern;
    size_t pattern_count;
    bool is_part_of_step; /* so it was checked only through the result of the whole step */
    bool writes_indirectly;

    LIST(PatternPointer) pointers;
    const char ***guarded_bytes; /* by launch and argument: for a struct, 0xff in each byte that must not change */
    LIST(CoveredScalar) covered;
    bool covers_shape; /* the pattern may be launched with other grids and blocks */
    Map names;
    LIST(const Expr *) conditions;
    Strings condition_texts;

    LIST(NewModule) modules;
    LIST(Workspace) workspaces;
    LIST(NewStep) steps;
} Replacement;

/* `description` has `name`, `original` (a path), `first` and `count` (of the original's steps), `require`, and the
 * runner's `binding` of the new steps. Once the replacement has been probed, it has `probed` too. Refuses by name what
 * cannot be done in a running application. */
bool replacement_read(Arena *arena, const json_t *description, Replacement *replacement, Error *err);

/* The runner's description of a captured buffer, or NULL. */
const json_t *binding_find_buffer(const json_t *binding, const CapturedBuffer *captured);
/* Compilers make variables for strings, tables and empty function objects, which never change. */
bool variable_is_compilers_own(const char *name, size_t size_bytes);

static inline double covered_value(const CoveredScalar *scalar, const void *bytes) {
    return number_as_double(scalar_load(scalar->value_type, bytes));
}

static inline bool are_all_zeros(const char *bytes, size_t size_bytes) {
    return !size_bytes || (!bytes[0] && !memcmp(bytes, bytes + 1, size_bytes - 1));
}

#endif
