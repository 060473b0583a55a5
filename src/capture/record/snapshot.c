#include "capture/record/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/process.h"
#include "case/compressed.h"

enum {
    CHUNK_BYTES = FRAME_CONTENT_BYTES,
    MOST_THREADS = 12,
    PAGE_BYTES = 4096,
    LEAST_PINNED_BYTES = 128 << 20,
    MOST_INLINE_BYTES = 256,
};

static unsigned thread_count(void) {
    return MIN(processor_count(), MOST_THREADS);
}

static void release_chunks(void *context) {
    Recording *recording = context;
    if (recording->chunks_are_pinned)
        recording->queue.backend->unpin(&recording->queue, recording->chunks);
    free(recording->chunks);
}

/* Pinned memory copies many times faster, but pinning takes milliseconds, which only much data wins back. */
static bool prepare_chunks(Recording *recording) {
    const AppQueue *queue = &recording->queue;
    size_t size_bytes = (size_t)thread_count() * CHUNK_BYTES;
    if (!recording->chunks) {
        recording->chunks = aligned_alloc(PAGE_BYTES, size_bytes);
        if (!recording->chunks)
            return fail_errno(&recording->err, "cannot make room to read memory");
        arena_defer(&recording->arena, release_chunks, recording);
    }

    if (!recording->chunks_are_pinned && queue->backend->pin && recording->total_bytes >= LEAST_PINNED_BYTES)
        recording->chunks_are_pinned = queue->backend->pin(queue, recording->chunks, size_bytes);
    return true;
}

static bool read_region(const AppQueue *queue, const Region *region, size_t offset_bytes, char *bytes,
                        size_t size_bytes, Error *err) {
    Place from = place_plus(region->memory.start, offset_bytes);
    if (region->image)
        return region->read_image(queue, region, offset_bytes, bytes, size_bytes, err);
    if (region->kind != REGION_UPLOAD)
        return queue->backend->read(queue, from, bytes, size_bytes, err);

    memcpy(bytes, (const void *)(uintptr_t)from.address, size_bytes);
    return true;
}

typedef struct {
    const Recording *recording;
    const Region *region;
    ChunkVisitor visit;
    void *context;
} Visit;

static size_t chunk_count(const Region *region) {
    return CEIL_DIV(region->memory.size_bytes, CHUNK_BYTES);
}

static size_t chunk_bytes(const Region *region, size_t index) {
    return MIN(CHUNK_BYTES, region->memory.size_bytes - index * CHUNK_BYTES);
}

static const char *read_chunk(void *context, size_t index, unsigned thread, Error *err) {
    const Visit *visit = context;
    char *chunk = visit->recording->chunks + (size_t)thread * CHUNK_BYTES;
    size_t size_bytes = chunk_bytes(visit->region, index);

    if (!read_region(&visit->recording->queue, visit->region, index * CHUNK_BYTES, chunk, size_bytes, err))
        return NULL;
    return chunk;
}

static bool visit_chunk(void *context, size_t index, unsigned thread, Error *err) {
    const Visit *visit = context;
    const char *chunk = read_chunk(context, index, thread, err);
    if (!chunk)
        return false;

    visit->visit(visit->context, index, chunk, chunk_bytes(visit->region, index));
    return true;
}

bool region_visit(Recording *recording, const Region *region, ChunkVisitor visit, void *context) {
    if (!prepare_chunks(recording))
        return false;

    Visit each = {recording, region, visit, context};
    return parallel_for(chunk_count(region), thread_count(), visit_chunk, &each, &recording->err);
}

static void hash_chunk(void *hashes, size_t index, const char *bytes, size_t size_bytes) {
    hash_add((Hash *)hashes + index, bytes, size_bytes);
}

static bool hash_region(Recording *recording, const Region *region, Hash *hash) {
    Hash *hashes = NEW_ARRAY(&recording->arena, Hash, chunk_count(region) + 1);
    if (!region_visit(recording, region, hash_chunk, hashes))
        return false;

    *hash = (Hash){0};
    hash_add(hash, hashes, chunk_count(region) * sizeof *hashes);
    return true;
}

static const char *shared_path(Arena *arena, const char *directory, const char *name) {
    return path_join(arena, path_directory(arena, directory), name);
}

/* Puts the region's bytes in the folder, unless equal ones are there. */
static bool write_file(Recording *recording, const Region *region, const char *name) {
    const char *path = path_join(&recording->arena, recording->directory, name);
    const char *shared = shared_path(&recording->arena, recording->directory, name);
    if (file_exists(path) || link(shared, path) == 0)
        return true;

    Visit reader = {recording, region};
    if (!compressed_write(path, region->memory.size_bytes, thread_count(), read_chunk, &reader, &recording->err))
        return false;

    /* Where linking fails, as on a file system without links, later cases write their own copy. */
    int unused = link(path, shared);
    (void)unused;
    return true;
}

/* A small variable goes in the case itself, where it can also stand for a number or a struct. */
static bool save_value(Recording *recording, const Region *region, Hash hash, const char **value) {
    Arena *arena = &recording->arena;
    size_t size_bytes = region->memory.size_bytes;
    if (region->kind == REGION_VARIABLE && size_bytes <= MOST_INLINE_BYTES) {
        char bytes[MOST_INLINE_BYTES];
        if (!read_region(&recording->queue, region, 0, bytes, size_bytes, &recording->err))
            return false;
        *value = arena_format(arena, "bytes:%s", format_hex(arena, bytes, size_bytes));
        return true;
    }

    const char *name = arena_format(arena, "%s.zst", hash_hex(arena, hash));
    *value = arena_format(arena, "file:%s", name);
    return write_file(recording, region, name);
}

bool region_save_before(Recording *recording, Region *region) {
    if (!hash_region(recording, region, &region->before_hash))
        return false;
    return save_value(recording, region, region->before_hash, &region->before);
}

bool region_save_after(Recording *recording, Region *region) {
    Hash hash;
    if (!hash_region(recording, region, &hash))
        return false;

    region->has_changed = !hash_equal(hash, region->before_hash);
    return save_value(recording, region, hash, &region->after);
}

void remove_recording_folder(const char *directory) {
    Arena arena = {0};
    Strings paths = directory_entries(&arena, directory);
    LIST_EACH (path, paths) {
        struct stat about;
        if (has_extension(*path, ".zst") && stat(*path, &about) == 0 && about.st_nlink == 2)
            unlink(shared_path(&arena, directory, path_name(*path)));
    }

    remove_tree(directory);
    arena_free(&arena);
}
