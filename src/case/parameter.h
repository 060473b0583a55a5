/* What a tunable parameter changes in a case. Its name decides, so nothing has to be declared. The tuner and the suites
 * that keep its winners both set them here. */
#ifndef LATHE_CASE_PARAMETER_H
#define LATHE_CASE_PARAMETER_H

#include "case/case.h"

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
void case_set_parameter(Arena *arena, Case *into, const char *name, const char *value);

/* Whether the name stands in any value of the case, but for those of the skipped keys. */
bool case_mentions(const Case *subject, const char *name, Strings skipped_keys);
/* The keys whose expressions decide a launch's shape, and not its arguments. */
Strings case_shape_keys(void);

#endif
