/* What a search knows so far, whether it measured it, read it from a log or replayed it; and when it should end. */
#ifndef LATHE_TUNE_STUDY_H
#define LATHE_TUNE_STUDY_H

#include "tune/tuning.h"

typedef struct {
    Point point;
    Status status;
    double cost;   /* infinite unless it is ok */
    json_t *entry; /* as docs/tuning.md gives it */
} Evaluation;

typedef LIST(const Evaluation *) Evaluations;

typedef struct {
    Arena *arena;
    const Tuning *tuning;
    Strategy *strategy;
    LIST(Evaluation *) evaluations; /* in the order that they came */
    PointMap place_of;              /* in that list, plus 1 */
    Map by_fingerprint;
    const Evaluation *best, *first_ok; /* NULL while none is ok */
    size_t own_count;                  /* those of this shard */
    size_t gain_count;                 /* how many there were at the last gain of 1% */
    double gain_cost;
    double seconds;        /* spent searching, over all runs */
    Evaluations finalists; /* as the race timed them, the winner first; none if anything has come since */
} Study;

Study *study_new(Arena *arena, const Tuning *tuning, Shard shard);
/* Takes a reference to the entry, which replaces an earlier one for its configuration. Returns NULL, and does nothing,
 * if that is outside the space. */
const Evaluation *study_add(Study *study, json_t *entry);
const Evaluation *study_find(const Study *study, Point point);
/* Takes the entries of a race, the winner first. It ignores a race that was for another goal or other contenders. */
void study_set_race(Study *study, const json_t *race);

/* Fails if configurations have worked but the goal has a value for none, as when it needs a figure that is unknown. */
bool study_check_goal(const Study *study, Error *err);
/* What the others must agree with where the case has no reference: the default, or else the first that worked. */
const Evaluation *study_baseline(const Study *study);
/* The race's winner, or else the best; NULL if none is ok. */
const Evaluation *study_winner(const Study *study);
/* Those that are ok, the best first; finalists stand as the race left them. */
Evaluations study_ranking(Arena *arena, const Study *study);

/* How many more evaluations it would make, time permitting, if nothing better came; infinity is possible. */
double study_evaluations_left(const Study *study);
bool study_is_out_of_time(const Study *study);

/* A result as docs/tuning.md gives it, with just the configuration and its status. It belongs to the arena. */
json_t *entry_new(Arena *arena, const Space *space, Point point, Status status, const char *problem);
/* Marks a failed entry as `transient` if the machine may be to blame: a resumed search tries those again. */
void entry_note_cause(json_t *entry, Status status, ErrorCode code);
bool entry_is_transient(const json_t *entry);
/* An entry's time, scaled to the first device. */
double entry_time_ns(const json_t *entry);

#endif
