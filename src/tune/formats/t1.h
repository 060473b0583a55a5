/* T1, the auto-tuning community's format for tuning problems, as a case with a `tune` key. */
#ifndef LATHE_TUNE_FORMATS_T1_H
#define LATHE_TUNE_FORMATS_T1_H

#include "case/case.h"

bool t1_read(Arena *arena, const char *path, Case *into, Error *err);

#endif
