/* A suite: kernels that do one job, the sizes to try, and the data to check them on. docs/suites.md gives the file. */
#ifndef LATHE_BENCH_SUITE_H
#define LATHE_BENCH_SUITE_H

#include "base/expr.h"
#include "case/case.h"

enum { SUITE_FORMAT = 1, MOST_DIMENSIONS = 8, MOST_SIZES = 1000, MOST_KERNELS = 400 };

typedef struct {
    uint64_t extents[MOST_DIMENSIONS];
    const char *label; /* "4096", "1e6" or "256x64x32": equal for equal sizes, and read back by size_parse */
} Size;

typedef LIST(Size) Sizes;

typedef struct {
    size_t index;
    const char *name;
    const char *description, *arithmetic, *needs; /* each may be NULL */
    const char *default_when;                     /* the condition for it to run when no kernel is named; or NULL */
    Case keys;                                    /* the suite's, with the entry's on top */
} SuiteKernel;

typedef struct {
    const char *name;
    const char *place; /* in the file; NULL for the one set of a suite that lists none */
    const Expr *when;  /* or NULL */
} DataSet;

typedef LIST(const SuiteKernel *) KernelList;
typedef LIST(DataSet) DataSets;

typedef struct {
    Document document;
    const char *name, *description;
    Strings dimensions;
    Sizes gpu_sizes, cpu_sizes;
    KernelList kernels;
    DataSets data;
    const SuiteKernel *baseline; /* or NULL */
    bool counts_bytes;           /* its rate is in bytes, not operations */
} Suite;

/* `where` is a folder, a suite's file, or the name of a suite that ships with Lathe. */
bool suite_read(Arena *arena, const char *where, Suite *suite, Error *err);
const char *shipped_suite(Arena *arena, const char *name);
Strings shipped_suite_names(Arena *arena);
/* By index or by name. The error lists the kernels. */
const SuiteKernel *suite_find_kernel(Arena *arena, const Suite *suite, const char *word, Error *err);
/* Lines of the form "Kernel 0: cublas". */
const char *suite_list_kernels(Arena *arena, const Suite *suite);

bool size_parse(Arena *arena, Strings dimensions, const char *text, Size *size, Error *err);
const char *size_label(Arena *arena, const uint64_t *extents, size_t count);

bool data_applies(const Suite *suite, const DataSet *data, const Size *size, bool *applies, Error *err);
/* The case of one kernel, on one data set, at one size. */
Case suite_case(Arena *arena, const Suite *suite, const SuiteKernel *kernel, const DataSet *data, const Size *size);

#endif
