/* Other programs, started by argv and never through a shell. None outlives this process. */
#ifndef LATHE_BASE_PROCESS_H
#define LATHE_BASE_PROCESS_H

#include <sys/types.h>

#include "base/file.h"

/* Whether this build has AddressSanitizer, which the programs that it starts and links have to allow for. */
#ifdef __SANITIZE_ADDRESS__
enum { IS_SANITIZED = 1 };
#else
enum { IS_SANITIZED = 0 };
#endif

typedef struct {
    Strings argv;           /* the first is sought on PATH unless it has a slash */
    Strings environment;    /* NAME=VALUE settings on top of this process's */
    const char *directory;  /* NULL: the current one */
    bool inherit_streams;   /* use this process's input and output, rather than capturing */
    bool ties_descendants;  /* for process_start_tied: all that the child starts ends with it */
    double timeout_seconds; /* 0: no limit */
    size_t memory_bytes;    /* limit on the data of the child and of each of its children; 0: none */
} Command;

typedef struct {
    int exit_code; /* 128 + N after signal N */
    bool timed_out;
    Bytes output, errors;
} Outcome;

/* Fails only if the program cannot be started: the outcome says how it ended. */
bool process_run(Arena *arena, const Command *command, Outcome *outcome, Error *err);
/* The same for a program that gets the terminal, and decides for itself what Ctrl-C means. */
bool process_hand_over(Arena *arena, Command command, Outcome *outcome, Error *err);

/* Starts a child whose descriptors 0 to 3 are those given; -1 keeps this process's. It dies with the calling thread.
 * Returns -1 on failure. */
pid_t process_start(const Command *command, const int descriptors[4], Error *err);
/* The same, but the child lives until the descriptor put in `lifeline` is closed or this process ends, whichever thread
 * started it. */
pid_t process_start_tied(const Command *command, const int descriptors[4], int *lifeline, Error *err);
int process_wait(pid_t child); /* the exit code */
/* Kills the child with all that it started. It still has to be waited for. */
void process_kill(pid_t child);
/* For a process that is about to end: gives all its children a moment to end too, and then kills them. */
void process_end_children(void);

/* The full path of a program on PATH, or NULL. */
const char *find_program(Arena *arena, const char *name);
unsigned processor_count(void);

#endif
