/* Shadow memory: for each granule of a trace's memory, a few of the records that last touched it. */
#ifndef LATHE_TRANSLATE_TRACE_SHADOW_H
#define LATHE_TRANSLATE_TRACE_SHADOW_H

#include "translate/trace/trace.h"

/* Each is a record's number plus one, or 0. Two readers are enough: if all threads read, one of the two is not the
 * thread that then writes. */
typedef struct {
    uint32_t store : 31;
    uint32_t is_rewritten : 1; /* that store wrote what was there already */
    uint32_t changing_store;   /* the latest that did not */
    uint32_t atomic;
    uint32_t loads[2];
} ShadowCell;

typedef struct Shadow Shadow;

/* It lives as long as the arena. */
Shadow *shadow_new(Arena *arena, const LaunchTrace *trace, Error *err);
/* The size of the smallest access to the space. */
unsigned shadow_granule_bytes(const Shadow *shadow, PtxSpace space);
/* NULL for global memory that the trace never writes. An address in shared memory must lie within it. */
ShadowCell *shadow_cell(Shadow *shadow, PtxSpace space, uint64_t address);
void shadow_clear_shared(Shadow *shadow);

#endif
