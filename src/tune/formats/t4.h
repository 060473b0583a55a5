/* T4, the auto-tuning community's format for results: written from a study, and replayed as one. */
#ifndef LATHE_TUNE_FORMATS_T4_H
#define LATHE_TUNE_FORMATS_T4_H

#include "tune/study.h"

json_t *t4_from_study(Arena *arena, const Study *study);

/* Searches the space that a T4 file, plain or gzipped, has recorded, with the strategy and budget in `settings`.
 * `ahead` configurations are chosen before the first of them is known, as when compiling runs ahead of the device. */
Study *t4_replay(Arena *arena, const char *path, const Case *settings, unsigned ahead, Error *err);

#endif
