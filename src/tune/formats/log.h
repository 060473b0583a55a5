/* The log of a search: JSON, a line at a time, only ever added to. The first line says which case it is for. Each run
 * then adds what it ran under, the files that it read with their hashes, and each result as it comes. A run's results
 * count only while those are still the same, so results for other versions and devices lie in one log unharmed. */
#ifndef LATHE_TUNE_FORMATS_LOG_H
#define LATHE_TUNE_FORMATS_LOG_H

#include "tune/study.h"

enum { TUNE_LOG_FORMAT = 1 };

typedef struct TuneLog TuneLog;

/* Where a case's log goes unless the user says: a name of its own in the folder .lathe-tune, which this makes. */
const char *log_default_path(Arena *arena, const Tuning *tuning, Error *err);
/* The folder of the logs of a search's jobs. */
const char *log_jobs_folder(Arena *arena, const char *path);

/* Locks the log, or for a shard its own in the jobs' folder, until the arena is freed. One from another case is
 * refused, and left as it is. */
TuneLog *log_open(Arena *arena, const char *path, const Tuning *tuning, Shard shard, Error *err);
/* Drops all results, and those of the jobs. */
bool log_clear(TuneLog *log, Error *err);
/* Adds to the study what still holds, and starts a run. `notes` gets a line about anything that no longer does. */
bool log_resume(TuneLog *log, Study *study, const DeviceInfo *device, Strings *notes, Error *err);
/* Adds what the jobs have logged since the last call. A log that is no shard's takes a copy. */
bool log_merge_jobs(TuneLog *log, Study *study, Error *err);

/* `files` are those that went into the result. These fail if any file has changed during this run. */
bool log_add_result(TuneLog *log, const json_t *entry, Strings files, Error *err);
bool log_add_race(TuneLog *log, const json_t *race, Error *err);
/* Ends the results that hold so far, after a change in something that the log does not know of. */
bool log_disprove(TuneLog *log, const char *reason, Error *err);

#endif
