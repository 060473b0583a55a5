/* The folder of a built program's fusion: the plan, the report, a graph of each pattern, and the kernels. */
#ifndef LATHE_FUSE_BUILT_FOLDER_H
#define LATHE_FUSE_BUILT_FOLDER_H

#include "fuse/built/draft.h"

/* Refuses a place that holds anything but an earlier plan. */
bool plan_folder_check(Arena *arena, const char *into, Error *err);
/* Compiles every form of every step, and writes the plan that is to be measured. */
bool plan_folder_write_trial(Arena *arena, ProgramDraft *draft, const char *folder, Error *err);
/* Writes what is kept. An earlier plan there stays whole until the new one is. */
bool plan_folder_write(Arena *arena, const ProgramDraft *draft, const char *report, const char *trial_folder,
                       const char *into, Error *err);

#endif
