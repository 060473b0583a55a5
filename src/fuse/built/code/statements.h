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

void write_statements(KernelText *kernel, const PartCode *code, int depth);
void write_line(KernelText *kernel, int depth, const char *format, ...) PRINTF_LIKE(3, 4);
const char *c_type_name(Sort sort, unsigned bits);

#endif
