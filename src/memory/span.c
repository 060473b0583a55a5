#include "memory/span.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/process.h"
#include "memory/pool.h"

/* Smaller buffers move quickly enough through chunks, and larger ones would lock too much of the host's memory. */
enum { LEAST_PINNED_BYTES = 8 << 20, MOST_PINNED_BYTES = 512 << 20 };

static bool try_pinned(DeviceState *host, size_t size_bytes, MemorySpan *span) {
    DeviceState *gpu = host->pins_for;
    if (!gpu || !gpu->device->backend->allocate_pinned || size_bytes < LEAST_PINNED_BYTES ||
        size_bytes > MOST_PINNED_BYTES)
        return false;

    Error ignored; /* plain memory will do */
    void *bytes = ON_DEVICE(gpu, allocate_pinned, size_bytes, &ignored);
    if (bytes)
        *span = (MemorySpan){host, {bytes, (uint64_t)bytes, size_bytes}, 0, size_bytes, gpu};
    return bytes != NULL;
}

bool span_allocate(DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err) {
    if (try_pinned(device_state, size_bytes, span))
        return true;

    Memory memory;
    while (!ON_DEVICE(device_state, allocate, MAX(size_bytes, 1), &memory, err))
        if (!pool_drop_idle(device_state))
            return false;
    *span = (MemorySpan){device_state, memory, 0, size_bytes};
    return true;
}

bool span_allocate_anywhere(DeviceState *device_state, size_t size_bytes, MemorySpan *span, Error *err) {
    return span_allocate(device_state, size_bytes, span, err) ||
           span_allocate(device_state->host, size_bytes, span, err);
}

void span_release(MemorySpan *span) {
    if (span->pinned_for)
        ON_DEVICE(span->pinned_for, release_pinned, span->memory.handle);
    else if (span->device_state)
        ON_DEVICE(span->device_state, release, &span->memory);
    *span = (MemorySpan){0};
}

MemorySpan span_part(MemorySpan span, size_t offset_bytes, size_t size_bytes) {
    return (MemorySpan){span.device_state, span.memory, span.offset_bytes + offset_bytes, size_bytes, span.pinned_for};
}

bool span_read(MemorySpan from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err) {
    return !size_bytes ||
           ON_DEVICE(from.device_state, read, &from.memory, from.offset_bytes + offset_bytes, bytes, size_bytes, err);
}

bool span_write(MemorySpan to, size_t offset_bytes, const void *bytes, size_t size_bytes, Error *err) {
    return !size_bytes ||
           ON_DEVICE(to.device_state, write, &to.memory, to.offset_bytes + offset_bytes, bytes, size_bytes, err);
}

bool span_fill(MemorySpan to, uint16_t pattern, Error *err) {
    uint32_t twice = pattern * 0x10001U;
    size_t pattern_bytes = sizeof twice;
    while ((to.offset_bytes | to.size_bytes) % pattern_bytes)
        pattern_bytes /= 2;

    return !to.size_bytes || ON_DEVICE(to.device_state, fill, NULL, &to.memory, to.offset_bytes, to.size_bytes, &twice,
                                       pattern_bytes, err);
}

static bool copy_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const MemorySpan *to_and_from = context;
    (void)thread;
    return span_read(to_and_from[1], first, chunk, count, err) && span_write(to_and_from[0], first, chunk, count, err);
}

bool span_copy(MemorySpan to, MemorySpan from, Error *err) {
    if (to.pinned_for && to.pinned_for == from.device_state)
        return span_read(from, 0, (char *)to.memory.handle + to.offset_bytes, from.size_bytes, err);
    if (from.pinned_for && from.pinned_for == to.device_state)
        return span_write(to, 0, (char *)from.memory.handle + from.offset_bytes, from.size_bytes, err);

    if (to.device_state != from.device_state)
        return stream_chunks(is_host_memory(to.device_state) ? from.device_state : to.device_state, from.size_bytes, 1,
                             false, copy_chunk, (MemorySpan[]){to, from}, err);
    return !from.size_bytes || ON_DEVICE(to.device_state, copy, NULL, &to.memory, to.offset_bytes, &from.memory,
                                         from.offset_bytes, from.size_bytes, err);
}

bool span_snapshot(MemorySpan *copy, MemorySpan from, Error *err) {
    if (!copy->device_state && !span_allocate_anywhere(from.device_state, from.size_bytes, copy, err))
        return false;
    return span_copy(*copy, from, err);
}

typedef struct {
    ChunkFunction function;
    void *context;
    uint64_t unit_count;
    size_t chunk_units, chunk_bytes;
    char *chunks;
} Stream;

static bool stream_piece(void *context, size_t piece, unsigned thread, Error *err) {
    const Stream *stream = context;
    uint64_t first = (uint64_t)piece * stream->chunk_units;
    return stream->function(stream->context, first, MIN(stream->chunk_units, stream->unit_count - first),
                            stream->chunks + thread * stream->chunk_bytes, thread, err);
}

/* Pinning costs milliseconds, which only a large transfer wins back. */
static bool suits_pinned_chunks(const DeviceState *device_state, size_t chunk_bytes, size_t piece_count) {
    const Device *device = device_state->device;
    if (!device->info.is_gpu || !device->backend->allocate_pinned || chunk_bytes > CHUNK_BYTES)
        return false;
    return piece_count > 4 || device_state->chunks;
}

bool stream_chunks(DeviceState *device_state, uint64_t unit_count, size_t unit_bytes, bool in_order,
                   ChunkFunction function, void *context, Error *err) {
    size_t chunk_units = MIN(MAX(CHUNK_BYTES / unit_bytes / 8, 1) * 8, ROUND_UP(unit_count + 1, 8));
    size_t piece_count = CEIL_DIV(unit_count, chunk_units);
    unsigned thread_count = in_order || piece_count < 2 ? 1 : MIN(processor_count(), MOST_STREAMS);
    Stream stream = {function, context, unit_count, chunk_units, chunk_units * unit_bytes};

    if (suits_pinned_chunks(device_state, stream.chunk_bytes, piece_count)) {
        if (!device_state->chunks)
            device_state->chunks = ON_DEVICE(device_state, allocate_pinned, MOST_STREAMS * CHUNK_BYTES, err);
        stream.chunks = device_state->chunks;
        return stream.chunks && parallel_for(piece_count, thread_count, stream_piece, &stream, err);
    }

    stream.chunks = malloc(thread_count * stream.chunk_bytes);
    if (!stream.chunks)
        return fail_errno(err, "cannot make room for a transfer");
    bool ok = parallel_for(piece_count, thread_count, stream_piece, &stream, err);
    free(stream.chunks);
    return ok;
}
