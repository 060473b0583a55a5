/* Records what the blocks do, as a trace in which races can be sought. */
#ifndef LATHE_EXPLAIN_COUNT_RECORD_H
#define LATHE_EXPLAIN_COUNT_RECORD_H

#include "explain/count/machine.h"

/* Runs the first two blocks, a middle one and the last, as far as the effort allows. */
void record_blocks(Machine *machine, const TraceOptions *options, Recording *recording);

/* For block.c and access.c, while the machine has a recorder. An access is recorded before it is carried out. */
void record_access(Warp *warp, const Site *site, const Pattern *pattern);
void record_barrier(Machine *machine);

#endif
