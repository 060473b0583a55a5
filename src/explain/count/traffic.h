/* Adds one access of a warp to the counts. */
#ifndef LATHE_EXPLAIN_COUNT_TRAFFIC_H
#define LATHE_EXPLAIN_COUNT_TRAFFIC_H

#include "explain/count/machine.h"

/* The space is global, constant, shared or local. */
void count_access(Warp *warp, Site *site, PtxSpace space, const Pattern *pattern);

#endif
