/* Records what the blocks do, as a trace in which races can be sought. */
#ifndef LATHE_EXPLAIN_COUNT_RECORD_H
#define LATHE_EXPLAIN_COUNT_RECORD_H

#include "explain/count/machine.h"

enum { BARRIER_SITE = 0 }; /* the trace's first site stands for all barriers */

typedef struct Recorder {
    const TraceOptions *options;
    Recording *recording;
    LIST(TraceRecord) records;
    TracedBlock *block;
} Recorder;

static inline unsigned item_bytes(const Site *site) {
    return MAX(ptx_types[site->operation.type].bits / 8, 1);
}

/* record.c. An access is recorded before it is carried out, and a barrier before it opens. */
void record_access(Warp *warp, const Site *site, uint32_t lanes);
void record_barrier(Machine *machine);

/* recorded_blocks.c. Runs the first two blocks, a middle one and the last. */
void record_blocks(Machine *machine, const TraceOptions *options, Recording *recording);

#endif
