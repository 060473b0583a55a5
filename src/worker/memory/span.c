#include "worker/memory/span.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "base/process.h"
#include "worker/memory/pool.h"

bool store_allocate(Station *station, size_t size_bytes, Store *store, Error *err) {
    Memory memory;
    while (!ON_DEVICE(station, allocate, MAX(size_bytes, 1), &memory, err))
        if (!pool_drop_idle(station))
            return false;
    *store = (Store){station, memory, 0, size_bytes};
    return true;
}

bool store_allocate_anywhere(Station *station, size_t size_bytes, Store *store, Error *err) {
    return store_allocate(station, size_bytes, store, err) || store_allocate(station->host, size_bytes, store, err);
}

void store_release(Store *store) {
    if (store->station)
        ON_DEVICE(store->station, release, &store->memory);
    *store = (Store){0};
}

Store store_part(Store store, size_t offset_bytes, size_t size_bytes) {
    return (Store){store.station, store.memory, store.offset_bytes + offset_bytes, size_bytes};
}

bool store_read(Store from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err) {
    return !size_bytes ||
           ON_DEVICE(from.station, read, &from.memory, from.offset_bytes + offset_bytes, bytes, size_bytes, err);
}

bool store_write(Store to, size_t offset_bytes, const void *bytes, size_t size_bytes, Error *err) {
    return !size_bytes ||
           ON_DEVICE(to.station, write, &to.memory, to.offset_bytes + offset_bytes, bytes, size_bytes, err);
}

bool store_fill(Store to, uint16_t pattern, Error *err) {
    uint32_t twice = pattern * 0x10001U;
    size_t alignment = to.offset_bytes | to.size_bytes, pattern_bytes = alignment & 1 ? 1 : alignment & 2 ? 2 : 4;
    return !to.size_bytes ||
           ON_DEVICE(to.station, fill, &to.memory, to.offset_bytes, to.size_bytes, &twice, pattern_bytes, err);
}

static bool copy_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const Store *to_and_from = context;
    (void)thread;
    return store_read(to_and_from[1], first, chunk, count, err) &&
           store_write(to_and_from[0], first, chunk, count, err);
}

bool store_copy(Store to, Store from, Error *err) {
    if (to.station != from.station)
        return stream_chunks(station_is_host(to.station) ? from.station : to.station, from.size_bytes, 1, false,
                             copy_chunk, (Store[]){to, from}, err);
    return !from.size_bytes || ON_DEVICE(to.station, copy, &to.memory, to.offset_bytes, &from.memory, from.offset_bytes,
                                         from.size_bytes, err);
}

bool store_snapshot(Store *copy, Store from, Error *err) {
    return (copy->station || store_allocate_anywhere(from.station, from.size_bytes, copy, err)) &&
           store_copy(*copy, from, err);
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

bool stream_chunks(Station *station, uint64_t unit_count, size_t unit_bytes, bool in_order, ChunkFunction function,
                   void *context, Error *err) {
    size_t chunk_units = MIN(MAX(CHUNK_BYTES / unit_bytes / 8, 1) * 8, ROUND_UP(unit_count + 1, 8));
    size_t piece_count = CEIL_DIV(unit_count, chunk_units);
    unsigned thread_count = in_order || piece_count < 2 ? 1 : MIN(processor_count(), MOST_STREAMS);
    Stream stream = {function, context, unit_count, chunk_units, chunk_units * unit_bytes};
    /* Pinning costs milliseconds, which only a large transfer wins back. */
    bool pins = station->device->info.is_gpu && station->device->backend->allocate_pinned &&
                stream.chunk_bytes <= CHUNK_BYTES && (piece_count > 4 || station->chunks);
    if (pins && !station->chunks &&
        !(station->chunks = ON_DEVICE(station, allocate_pinned, MOST_STREAMS * CHUNK_BYTES, err)))
        return false;
    if (!(stream.chunks = pins ? station->chunks : malloc(thread_count * stream.chunk_bytes)))
        return fail_errno(err, "cannot make room for a transfer");
    bool ok = parallel_for(piece_count, thread_count, stream_piece, &stream, err);
    if (!pins)
        free(stream.chunks);
    return ok;
}
