/* What a front end tells the engine about a run of launches: its units, and the arrays that they read and write. The
 * engine derives the order that any plan must keep, poses the search's problem and draws the graphs. Which elements a
 * unit uses is the front end's to prove, from a source's polynomials or from a recording's numbers. */
#ifndef LATHE_FUSE_GRAPH_DATAFLOW_H
#define LATHE_FUSE_GRAPH_DATAFLOW_H

#include "fuse/search/search.h"

typedef enum { READ_AFTER_WRITE, WRITE_AFTER_WRITE, WRITE_AFTER_READ, HAZARD_KINDS } Hazard;

typedef struct {
    const char *name;
    Set readers, writers;
    bool is_temporary; /* nothing needs it after the run, or only after the last step */
} FlowArray;

/* Units are numbered in the program's order. */
typedef struct {
    Arena *arena;
    Set units;
    const char *names[SET_CAPACITY]; /* all different */
    Set also_before[SET_CAPACITY];   /* earlier units that must stay so for other reasons than these arrays */
    LIST(FlowArray) arrays;

    const void *context;
    /* Optional: false if the two units are known to use different elements of the array in this way. */
    bool (*may_meet)(const void *context, size_t array, size_t earlier, size_t later, Hazard hazard);
    /* Optional: where the unit loads or stores, relative to its point, as offsets with blanks between them. */
    const char *(*offsets)(Arena *arena, const void *context, size_t unit, size_t array, bool stores);
} Dataflow;

typedef LIST(Set) UnitSets;

bool dataflow_has_hazard(const Dataflow *flow, size_t array, size_t earlier, size_t later, Hazard hazard);
/* The units that must not run after this one. */
Set dataflow_before(const Dataflow *flow, size_t unit);
/* The problem's units are these sets of consecutive units, which the search moves as wholes. */
Problem dataflow_problem(const Dataflow *flow, UnitSets wholes, void *context,
                         double (*cost)(void *context, Set group));

#endif
