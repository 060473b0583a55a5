/* A region as the engine sees it. */
#ifndef LATHE_FUSE_REGION_FLOW_H
#define LATHE_FUSE_REGION_FLOW_H

#include "fuse/graph/dataflow.h"
#include "fuse/region/region.h"

/* Of the units that run, which are not those of the lookahead. */
Dataflow *region_dataflow(Arena *arena, const FusionRegion *region);
const char *describe_offsets(Arena *arena, const FusionUnit *unit, const Array *array, bool stores);

#endif
