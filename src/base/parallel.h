/* Splits numbered pieces of work among threads. */
#ifndef LATHE_BASE_PARALLEL_H
#define LATHE_BASE_PARALLEL_H

#include <stddef.h>

#include "base/error.h"

/* `thread` is below the count of threads, so it can pick that thread's own workspace. */
typedef bool (*PieceFunction)(void *context, size_t piece, unsigned thread, Error *err);

/* Stops at the first failure, whose error it returns. With one thread, pieces go in order, on the caller's. */
bool parallel_for(size_t piece_count, unsigned thread_count, PieceFunction function, void *context, Error *err);

#endif
