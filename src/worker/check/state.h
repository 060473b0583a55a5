/* What the checks remember of a job. */
#ifndef LATHE_WORKER_CHECK_STATE_H
#define LATHE_WORKER_CHECK_STATE_H

#include "memory/draws.h"

/* What one buffer should hold after the launch. */
typedef struct {
    const char *name;
    const char *origin; /* "the reference" or a file's name, for messages */
    MemorySpan span;
    Layout layout;
} Answer;

typedef LIST(Answer) Answers;

/* A load from a guard, which a trace has shown. */
typedef struct {
    const Buffer *buffer; /* NULL if there is none */
    int side;
    const char *file;
    int line;
} TracedRead;

typedef struct {
    Draw stated; /* the inputs that the case asks for, which are the ones that are timed */
    Draw draw;   /* those that the buffers start with now */
    bool has_studied_inputs;
    DrawKind shuffle_kind; /* the shuffle that changes the answers; DRAW_STATED if none does */

    Answers answers; /* for the stated inputs */
    LIST(struct Comparison *) comparisons;
    struct Reference *reference; /* gives answers for other inputs; or NULL */
    struct Job *checker;
    TracedRead stray_read;

    bool is_telling; /* some comparison has been made that a kernel which does nothing would fail */
    uint64_t considered_count, nan_count; /* of the values compared for the stated inputs */

    double fastest_ns; /* of the timed launches whose results were checked; 0 before the first */
    bool timed_on_fresh_inputs;
} CheckState;

#endif
