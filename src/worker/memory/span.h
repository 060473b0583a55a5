/* A run of bytes on a station. Large ones move through a few pinned chunks on several threads, so the host never holds
 * a whole buffer. */
#ifndef LATHE_WORKER_MEMORY_SPAN_H
#define LATHE_WORKER_MEMORY_SPAN_H

#include "worker/memory/device_state.h"

/* Zeroed, it is absent. */
typedef struct {
    Station *station;
    Memory memory;
    size_t offset_bytes, size_bytes;
} Store;

bool store_allocate(Station *station, size_t size_bytes, Store *store, Error *err);
/* On the host where the device is full. */
bool store_allocate_anywhere(Station *station, size_t size_bytes, Store *store, Error *err);
void store_release(Store *store);
Store store_part(Store store, size_t offset_bytes, size_t size_bytes);

bool store_read(Store from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
bool store_write(Store to, size_t offset_bytes, const void *bytes, size_t size_bytes, Error *err);
/* Repeats the pattern's two bytes. Where the size or offset is odd they must be equal. */
bool store_fill(Store to, uint16_t pattern, Error *err);
/* All of `from`, between any two stations. */
bool store_copy(Store to, Store from, Error *err);
/* Allocates `copy` if it is absent. */
bool store_snapshot(Store *copy, Store from, Error *err);

/* Gets `count` units starting at `first`, and a chunk with room for them. */
typedef bool (*ChunkFunction)(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err);
/* Visits `unit_count` units of `unit_bytes` each, in order or on up to MOST_STREAMS threads. Each chunk but the last
 * has a multiple of 8 units. */
bool stream_chunks(Station *station, uint64_t unit_count, size_t unit_bytes, bool in_order, ChunkFunction function,
                   void *context, Error *err);

#endif
