/* A reference's answers stay on the device for later cases that would ask it the same question. */
#ifndef LATHE_WORKER_ANSWER_CACHE_H
#define LATHE_WORKER_ANSWER_CACHE_H

#include "worker/job.h"

typedef struct KeptAnswers {
    struct KeptAnswers *next;
    Arena arena;
    Hash question, stamp; /* the stamp is that of the dependencies */
    Strings dependencies;
    Answers answers;
    const char *label;
    const char *what_ran;  /* NULL for Python */
    const char *functions; /* the names by which its code was asked for; NULL for Python */
    Hash macros;           /* of those that the code may use */
    double seconds;        /* what asking took */
    int users;
} KeptAnswers;

/* Frees the answers that no job uses. */
void engine_drop_idle_answers(Engine *engine);

#endif
