/* A run of bytes on a device. Large ones move through a few pinned chunks on several threads, so the host never holds
 * a whole buffer. */
#ifndef LATHE_MEMORY_SPAN_H
#define LATHE_MEMORY_SPAN_H

#include "memory/device_state.h"

/* Zeroed, it is absent. */
typedef struct {
    DeviceState *device_state;
    Memory memory;
    size_t offset_bytes, size_bytes;
    DeviceState *pinned_for; /* of host memory that this GPU copies directly; or NULL */
} MemorySpan;

bool span_allocate(DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err);
/* On the host where the device is full. */
bool span_allocate_anywhere(DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err);
void span_release(MemorySpan *span);
MemorySpan span_part(MemorySpan span, size_t offset_bytes, size_t size_bytes);

bool span_read(MemorySpan from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
bool span_write(MemorySpan to, size_t offset_bytes, const void *bytes, size_t size_bytes, Error *err);
/* Repeats the pattern's two bytes. Where the size or offset is odd they must be equal. */
bool span_fill(MemorySpan to, uint16_t pattern, Error *err);
/* All of `from`, between any two devices. */
bool span_copy(MemorySpan to, MemorySpan from, Error *err);
/* Allocates `copy` if it is absent. */
bool span_snapshot(MemorySpan *copy, MemorySpan from, Error *err);

/* Gets `count` units starting at `first`, and a chunk with room for them. */
typedef bool (*ChunkFunction)(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err);
/* Visits `unit_count` units of `unit_bytes` each, in order or on up to MOST_STREAMS threads. Each chunk but the last
 * has a multiple of 8 units. */
bool stream_chunks(DeviceState *device_state, uint64_t unit_count, size_t unit_bytes, bool in_order,
                   ChunkFunction function, void *context, Error *err);

#endif
