/* The keys of a case file, as a table that reading, checking and writing all walk. */
#ifndef LATHE_CASE_KEYS_H
#define LATHE_CASE_KEYS_H

#include "base/text.h"

typedef enum {
    HOLDS_TEXT,
    HOLDS_SWITCH,
    HOLDS_LIST,       /* or one text */
    HOLDS_MAP,        /* from any name to text */
    HOLDS_MACROS,     /* a map, or a list of NAME[=VALUE] */
    HOLDS_VALUES,     /* a map, whose lists and mappings are arrays and structs */
    HOLDS_TOLERANCE,  /* a map, or one text for "all" */
    HOLDS_SOURCE,     /* text, or a map by ecosystem */
    HOLDS_RECORD,     /* a mapping of `inner` keys; one text is its `source` */
    HOLDS_RECORD_MAP, /* from any name to such a mapping */
    HOLDS_RECORD_LIST,
    HOLDS_PAIRS,
    HOLDS_ANYTHING, /* another command's */
} Holds;

typedef enum { PATH_NONE, PATH_PLAIN, PATH_FUNCTION, PATH_IF_PRESENT, PATH_VALUE, PATH_OUTPUT } PathUse;

/* The mappings in which a key may stand. */
typedef enum {
    IN_CASE = 1,
    IN_LAUNCH = 2,
    IN_REFERENCE = 4,
    IN_CHECKER = 8,
    IN_PARAMETER = 16,
    IN_WORK = 32,
    IN_COPY = 64,
    IN_FILL = 128,
} Level;

typedef struct {
    const char *name;
    Holds holds;
    unsigned levels;
    PathUse path_use;
    Level inner;
} CaseKey;

const CaseKey *case_key(const char *name, Level level); /* or NULL */
/* In the order that files are written in. */
Strings case_key_names(Arena *arena, Level level);

#endif
