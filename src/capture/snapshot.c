/* A region's bytes to a file named by their hash, in bounded memory. Equal buffers of different cases are hard links
 * to one file, so each case is whole by itself and the bytes are still stored once. */
#include <stdlib.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/process.h"
#include "capture/recording.h"
#include "case/compressed.h"

enum { CHUNK_BYTES = FRAME_CONTENT_BYTES, MOST_THREADS = 12, PAGE_BYTES = 4096, LEAST_PINNED_BYTES = 128 << 20 };

static unsigned thread_count(void) {
    return MIN(processor_count(), MOST_THREADS);
}

static void release_chunks(void *context) {
    Recording *recording = context;
    if (recording->chunks_are_pinned)
        recording->memory.unpin(recording->memory.context, recording->chunks);
    free(recording->chunks);
}

/* Pinned memory copies many times faster, but pinning takes milliseconds, which only a large region wins back. */
static bool prepare_chunks(Recording *recording, const Region *region) {
    size_t size_bytes = (size_t)thread_count() * CHUNK_BYTES;
    if (!recording->chunks) {
        if (!(recording->chunks = aligned_alloc(PAGE_BYTES, size_bytes)))
            return fail_errno(&recording->err, "cannot make room to read memory");
        arena_defer(&recording->arena, release_chunks, recording);
    }
    if (!recording->chunks_are_pinned && recording->memory.pin && region->size_bytes >= LEAST_PINNED_BYTES)
        recording->chunks_are_pinned = recording->memory.pin(recording->memory.context, recording->chunks, size_bytes);
    return true;
}

typedef struct {
    const Recording *recording;
    const Region *region;
    ChunkVisitor visit;
    void *context;
} Visit;

static size_t chunk_bytes(const Region *region, size_t index) {
    return MIN(CHUNK_BYTES, region->size_bytes - index * CHUNK_BYTES);
}

static const char *read_chunk(void *context, size_t index, unsigned thread, Error *err) {
    const Visit *visit = context;
    const MemoryAccess *memory = &visit->recording->memory;
    char *chunk = visit->recording->chunks + (size_t)thread * CHUNK_BYTES;
    return memory->read(memory->context, visit->region, index * CHUNK_BYTES, chunk, chunk_bytes(visit->region, index),
                        err)
               ? chunk
               : NULL;
}

static bool visit_chunk(void *context, size_t index, unsigned thread, Error *err) {
    const Visit *visit = context;
    const char *chunk = read_chunk(context, index, thread, err);
    if (chunk)
        visit->visit(visit->context, index, chunk, chunk_bytes(visit->region, index));
    return chunk != NULL;
}

bool region_visit(Recording *recording, const Region *region, ChunkVisitor visit, void *context) {
    return prepare_chunks(recording, region) &&
           parallel_for(CEIL_DIV(region->size_bytes, CHUNK_BYTES), thread_count(), visit_chunk,
                        &(Visit){recording, region, visit, context}, &recording->err);
}

static void hash_chunk(void *hashes, size_t index, const char *bytes, size_t size_bytes) {
    hash_add((Hash *)hashes + index, bytes, size_bytes);
}

bool region_hash(Recording *recording, const Region *region, Hash *hash) {
    size_t chunk_count = CEIL_DIV(region->size_bytes, CHUNK_BYTES);
    Hash *hashes = NEW_ARRAY(&recording->arena, Hash, chunk_count + 1);
    bool ok = region_visit(recording, region, hash_chunk, hashes);
    *hash = (Hash){0};
    hash_add(hash, hashes, chunk_count * sizeof *hashes);
    return ok;
}

const char *region_save(Recording *recording, const Region *region, Hash hash) {
    Arena *arena = &recording->arena;
    const char *name = arena_format(arena, "%s.zst", hash_hex(arena, hash)),
               *path = path_join(arena, recording->directory, name);
    const char *common = path_join(arena, path_directory(arena, recording->directory), name);
    if (file_exists(path) || link(common, path) == 0)
        return name;
    if (!prepare_chunks(recording, region) || !compressed_write(path, region->size_bytes, thread_count(), read_chunk,
                                                                &(Visit){recording, region}, &recording->err))
        return NULL;
    /* Where that fails, as on a file system without links, later cases write their own. */
    int unused = link(path, common);
    (void)unused;
    return name;
}
