/* A group as a CUDA kernel, in several forms that take the same parameters. */
#ifndef LATHE_FUSE_BUILT_CODE_KERNEL_H
#define LATHE_FUSE_BUILT_CODE_KERNEL_H

#include "fuse/built/groups/group.h"

typedef struct {
    const char *name; /* ends in a hash of the text, so equal kernels have one name */
    const char *text;
    bool needs_contraction; /* left on when it is compiled */
} KernelSource;

typedef LIST(KernelSource) KernelSources;

/* The step has no forms if the code turns out too large. Its launches count from `first_launch` of the sequence. Adds
 * each form's source to `sources`. */
FusedStep write_group_kernels(Arena *arena, const LaunchGroup *group, size_t first_launch, bool wants_one_form,
                              KernelSources *sources);
/* Such as "slope, relax, 4 x halo". */
const char *launch_names(Arena *arena, const LiftedSequence *lifted, Set launches);

#endif
