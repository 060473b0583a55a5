/* A part's terms as CUDA statements. */
#ifndef LATHE_FUSE_BUILT_CODE_STATEMENTS_H
#define LATHE_FUSE_BUILT_CODE_STATEMENTS_H

#include "fuse/built/groups/group.h"

/* The choices that leave the bits the same. */
typedef struct {
    int rows;            /* points for each thread */
    int block_width;     /* threads along the first axis */
    int resident_blocks; /* that the compiler must leave registers for */
    bool loads_first;    /* all loads are issued before any arithmetic */
    bool shortens_divisions;
} KernelStyle;

/* One kernel's text, and what it has needed so far. */
typedef struct {
    const LaunchGroup *group;
    KernelStyle style;
    bool spells_out_rounding; /* it will be compiled with contraction on, so it cannot use C's operators */
    Text body, helpers;
    Strings helper_names;
    bool *uses_array, *uses_scalar;
} KernelText;

extern const char *const axis_names[BOX_AXES];

/* statements.c */

void write_statements(KernelText *kernel, const PartCode *code, int depth);
void write_line(KernelText *kernel, int depth, const char *format, ...) PRINTF_LIKE(3, 4);
const char *c_type_name(Sort sort, unsigned bits);
const char *bits_as(Arena *arena, const char *text, Sort from, Sort to);

/* Writes the terms that a pool has by now one at a time, as they are asked for, with no branches. */
typedef struct StatementWriter StatementWriter;

StatementWriter *statement_writer_new(Arena *arena, KernelText *kernel, TermPool *pool);
void name_term(StatementWriter *writer, const Term *term, const char *name);
/* Writes whatever the term still needs, and returns its text. */
const char *write_value(StatementWriter *writer, const Term *term, int depth);
const char *type_of(StatementWriter *writer, const Term *term);

/* helpers.c */

void need_helper(KernelText *kernel, const char *name, const char *text);
/* The name of a function that is just that operation. */
const char *operation_function(Arena *arena, KernelText *kernel, const PureOperation *operation);

/* kernel.c */

/* That the point lies in a box inside its part's. */
const char *box_test(Arena *arena, const GroupPart *part, const Box *box);
/* Whether the interior is large enough for code of its own. */
bool has_interior(const GroupPart *part, const PartCode *interior);

/* anchored.c: the first part of a group that has an anchor. */
void write_anchored_part(KernelText *kernel, const PartCode *interior, const PartCode *general);

#endif
