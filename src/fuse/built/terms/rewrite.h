/* Builds a term again with other coordinates, in another pool or another box. Each arm of a selection is built only for
 * the box in which it can be chosen, so the loads that remain are asked for with the tightest box that is known. */
#ifndef LATHE_FUSE_BUILT_TERMS_REWRITE_H
#define LATHE_FUSE_BUILT_TERMS_REWRITE_H

#include "fuse/built/terms/term.h"

/* One thread of one launch. */
typedef struct {
    size_t launch;
    const Term *coordinates[BOX_AXES]; /* in the new pool */
} ThreadOf;

typedef struct Rewriter {
    TermPool *pool;
    /* The value of a load, whose index has no open choice unless it has very many. `load` gives its array and type. */
    const Term *(*on_load)(struct Rewriter *rewriter, size_t launch, const Term *load, const Term *index);
    void *context;
    int64_t steps_left; /* once this is negative, the results mean nothing */

    struct Rewritten *done;
    size_t done_count, done_capacity;
} Rewriter;

const Term *term_rewrite(Rewriter *rewriter, const ThreadOf *thread, const Term *term);
/* From now on, `term` becomes `result` for that thread. */
void term_rewrite_as(Rewriter *rewriter, const ThreadOf *thread, const Term *term, const Term *result);
/* An `on_load` that leaves loads as they are. */
const Term *term_keep_load(Rewriter *rewriter, size_t launch, const Term *load, const Term *index);
/* A plain load of the same array and type. */
const Term *term_load_like(TermPool *pool, const Term *load, const Term *index);
/* The thread whose coordinates are the pool's own. */
ThreadOf thread_at_point(TermPool *pool, size_t launch);
const Term *thread_is_in_box(TermPool *pool, const ThreadOf *thread, const Box *box);

#endif
