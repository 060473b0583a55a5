/* Finds where code may rely on the lockstep of a warp's lanes, with no `volatile` or __syncwarp to say so.
 *
 * NVIDIA's GPUs run a warp's lanes through each instruction together, so a lane sees what another stored a line before.
 * Where threads run one after another, the second of two such accesses must be a sync point. One at every access would
 * make all kernels slow, so it is left out where two lanes are proved not to meet. Most proofs need the launch's
 * numbers: which pointers lead to one allocation, and how long a row is. So a kernel is studied once, and its sync
 * points are placed for each launch that brings new numbers. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_LOCKSTEP_H
#define LATHE_TRANSLATE_LOCKSTEP_LOCKSTEP_H

#include "translate/translate.h"

typedef struct LockstepStudy LockstepStudy;

typedef struct {
    const unsigned char *parameters; /* the kernel's own, packed */
    const uint32_t *grid;
    uint64_t variables; /* the address of the module's variables */
    /* The first address of the allocation that holds the address, or 0. */
    uint64_t (*allocation_at)(const void *context, uint64_t address);
    const void *context;
} LockstepLaunch;

/* The study lives in the arena. NULL if no launch on this target needs placing, or the kernel cannot be translated. */
LockstepStudy *study_lockstep(Arena *arena, const PtxModule *module, const PtxFunction *kernel,
                              const TranslateTarget *target);

/* For TranslateTarget. Equal results are one object, and a study has few. Without a launch, the result is for a typical
 * one, and is good only for building ahead. */
const LockstepPoints *place_lockstep_points(LockstepStudy *study, const LockstepLaunch *launch);

#endif
