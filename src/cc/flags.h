/* nvcc's options, and what each does here. */
#ifndef LATHE_CC_FLAGS_H
#define LATHE_CC_FLAGS_H

#include "base/text.h"

typedef enum {
    SET_GOAL, /* to `number` */
    COMPILE_RELOCATABLE,
    SET_OUTPUT,
    SET_OUTPUT_DIRECTORY,
    SET_LANGUAGE,
    SET_STANDARD,
    SET_ARCH,
    SET_HOST_COMPILER,
    SET_CLANG_HOME,
    SET_RULE_PATH,
    SET_RULE_TARGET,
    SET_TEMPS,
    SET_CONTRACTION,
    SET_FLUSHING,
    SET_RELOCATABLE,
    SET_FAST_COMPILE,
    SET_SWITCH, /* `number` is the offset of a bool in Invocation */
    DEFINE_MACROS,
    PASS_TO_BOTH,      /* `spelling` and a value, for each value of a list */
    PASS_TO_HOST,      /* `spelling` joined to the value */
    PASS_TO_HOST_LIST, /* each value of a list, or else `spelling` */
    PASS_TO_LINKER,
    ADD_LIBRARY_PATH,
    ADD_LIBRARY,
    ADD_RUN_ARGUMENTS,
    READ_OPTIONS,
    IGNORE,
} CcEffect;

/* A value is the next word, or follows '='. A joined value may also follow a short name directly. */
typedef enum { NO_VALUE, VALUE, JOINED_VALUE } CcArity;

typedef struct {
    const char *names; /* separated by spaces */
    CcArity arity;
    CcEffect effect;
    const char *spelling;
    size_t number;
} CcFlag;

/* The flag whose name matches the most of the word, or NULL. `value` is what follows the name there, or NULL. */
const CcFlag *cc_find_flag(Arena *arena, const char *word, const char **value);
/* The name that the word is probably a typo for, or NULL. */
const char *cc_nearest_flag(Arena *arena, const char *word);

#endif
