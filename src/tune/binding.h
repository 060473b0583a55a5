/* What a parameter changes in a case. Its name decides, so nothing has to be declared. */
#ifndef LATHE_TUNE_BINDING_H
#define LATHE_TUNE_BINDING_H

#include "case/case.h"
#include "tune/space.h"

typedef enum {
    BINDS_BLOCK,    /* block, block.x, block.y, block.z */
    BINDS_OPTION,   /* a name that starts with a dash, or `options` */
    BINDS_ARGUMENT, /* a name in `args` */
    BINDS_LET,      /* a name in `let` */
    BINDS_TEMPLATE, /* a name among a kernel's template arguments, and not in `defines` */
    BINDS_MACRO,
} Binding;

bool binding_check_name(const char *name, Error *err);
Binding binding_of(const Case *subject, const char *name);
/* The case with a configuration's values in place. */
Case case_configured(Arena *arena, const Case *subject, const Space *space, Point point);

/* A checker is built with the case's macros, which can take seconds. In this copy, one that uses none of the parameters
 * has the other macros as its own, and so is built once. */
Case case_with_steady_checker(Arena *arena, const Case *subject, const Space *space);

/* Whether a parameter can change a run otherwise than through its code and its launch shapes. */
bool binding_reaches_values(const Case *subject, const char *name);
/* Of parameters that neither the case nor these source files mention, and of those that a file defines itself. */
Strings binding_warnings(Arena *arena, const Case *subject, const Space *space, Strings files);

#endif
