/* Recorded launches as the engine sees them. */
#ifndef LATHE_FUSE_BUILT_GROUPS_FLOW_H
#define LATHE_FUSE_BUILT_GROUPS_FLOW_H

#include "fuse/built/lift/lifted.h"
#include "fuse/graph/dataflow.h"

/* A unit is a launch, by its number in the sequence. */
Dataflow *lifted_dataflow(Arena *arena, const LiftedSequence *lifted, size_t first, size_t end);
bool launch_may_read(const LiftedLaunch *launch, size_t array, const Footprint *footprint);

#endif
