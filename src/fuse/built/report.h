/* What fusing a built program has gained for one step, what was left as it is and why, and each new kernel. */
#ifndef LATHE_FUSE_BUILT_REPORT_H
#define LATHE_FUSE_BUILT_REPORT_H

#include "fuse/built/draft.h"

const char *program_report(Arena *arena, const ProgramDraft *draft, const char *into, Strings argv);

#endif
