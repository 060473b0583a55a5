/* What a trace shows to be wrong with a kernel, whatever order a GPU runs its threads in. */
#ifndef LATHE_TRANSLATE_TRACE_HAZARDS_H
#define LATHE_TRANSLATE_TRACE_HAZARDS_H

#include "translate/trace/trace.h"

typedef enum {
    HAZARD_RACE,
    HAZARD_MISALIGNED,
    HAZARD_OUTSIDE_SHARED,
    HAZARD_OWN_LANE_NOT_IN_MASK,
    /* Right kernels do these two as well, and throw the value away. They are faults only if the value matters. */
    HAZARD_UNWRITTEN_SHARED,
    HAZARD_ABSENT_LANE,
} HazardKind;

typedef struct {
    TraceSite site;
    uint32_t block[3], thread[3];
    unsigned warp;
} HazardParty;

typedef struct {
    HazardKind kind;
    HazardParty party;
    HazardParty other;                      /* of a race: the access that was seen first */
    uint64_t address;                       /* or the mask */
    size_t shared_bytes;                    /* that the block has */
    unsigned lane;                          /* the one that is missing */
    size_t traced_block, last_traced_block; /* the first and the last that show this hazard */
    bool is_opencl;                         /* for the caller to set: it is described in OpenCL's words */
} Hazard;

typedef LIST(Hazard) Hazards;

/* One for each kind and pair of source lines, up to a few of each kind. Fails only for lack of memory. */
bool find_hazards(Arena *arena, const LaunchTrace *trace, Hazards *hazards, Error *err);
/* One line, which names the source lines and the threads. `place` names the address, or is NULL. */
const char *hazard_describe(Arena *arena, const Hazard *hazard, const char *place);

#endif
