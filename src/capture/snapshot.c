/* A region's bytes to a file named by their hash, in bounded memory. Equal buffers of different cases are hard links
 * to one file, so each case is whole by itself and the bytes are still stored once. */
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "base/parallel.h"
#include "base/process.h"
#include "capture/recording.h"

enum { PIECE_BYTES = 4 << 20, MOST_THREADS = 8 };

typedef struct {
    const MemoryAccess *memory;
    const Region *region;
    ChunkVisitor visit;
    void *context;
    char *chunks;
} Visit;

static bool visit_piece(void *context, size_t piece, unsigned thread, Error *err) {
    const Visit *visit = context;
    size_t offset_bytes = piece * PIECE_BYTES, size_bytes = MIN(PIECE_BYTES, visit->region->size_bytes - offset_bytes);
    char *chunk = visit->chunks + (size_t)thread * PIECE_BYTES;
    return visit->memory->read(visit->memory->context, visit->region, offset_bytes, chunk, size_bytes, err) &&
           visit->visit(visit->context, piece, chunk, size_bytes, err);
}

static bool visit_on(Recording *recording, const Region *region, unsigned thread_count, ChunkVisitor visit,
                     void *context) {
    Visit work = {&recording->memory, region, visit, context, malloc((size_t)thread_count * PIECE_BYTES)};
    bool ok =
        (work.chunks || fail_errno(&recording->err, "cannot make room to read memory")) &&
        parallel_for(CEIL_DIV(region->size_bytes, PIECE_BYTES), thread_count, visit_piece, &work, &recording->err);
    free(work.chunks);
    return ok;
}

bool region_visit(Recording *recording, const Region *region, ChunkVisitor visit, void *context) {
    return visit_on(recording, region, MIN(processor_count(), MOST_THREADS), visit, context);
}

static bool hash_piece(void *hashes, size_t piece, const char *bytes, size_t size_bytes, Error *err) {
    (void)err;
    hash_add((Hash *)hashes + piece, bytes, size_bytes);
    return true;
}

bool region_hash(Recording *recording, const Region *region, Hash *hash) {
    size_t piece_count = CEIL_DIV(region->size_bytes, PIECE_BYTES);
    Hash *hashes = NEW_ARRAY(&recording->arena, Hash, piece_count + 1);
    bool ok = region_visit(recording, region, hash_piece, hashes);
    *hash = (Hash){0};
    hash_add(hash, hashes, piece_count * sizeof *hashes);
    return ok;
}

typedef struct {
    NewFile file;
    ZSTD_CCtx *encoder;
    char *output;
} Compressor;

static bool compress(Compressor *compressor, ZSTD_inBuffer input, ZSTD_EndDirective directive, Error *err) {
    for (size_t left = 1; directive == ZSTD_e_end ? left : input.pos < input.size;) {
        ZSTD_outBuffer output = {compressor->output, PIECE_BYTES, 0};
        left = ZSTD_compressStream2(compressor->encoder, &output, &input, directive);
        if (ZSTD_isError(left))
            return fail(err, STATUS_BAD_INPUT, "cannot compress a buffer: %s", ZSTD_getErrorName(left));
        if (!new_file_write(&compressor->file, compressor->output, output.pos, err))
            return false;
    }
    return true;
}

static bool compress_piece(void *compressor, size_t piece, const char *bytes, size_t size_bytes, Error *err) {
    (void)piece;
    return compress(compressor, (ZSTD_inBuffer){bytes, size_bytes, 0}, ZSTD_e_continue, err);
}

static bool write_compressed(Recording *recording, const Region *region, const char *path) {
    Arena arena = {0};
    Compressor compressor;
    if (!new_file_open(&compressor.file, path, &recording->err))
        return false;
    compressor.encoder = ZSTD_createCCtx();
    compressor.output = arena_alloc(&arena, PIECE_BYTES);
    ZSTD_CCtx_setParameter(compressor.encoder, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor.encoder, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(compressor.encoder, ZSTD_c_nbWorkers,
                           region->size_bytes > PIECE_BYTES ? (int)MIN(processor_count(), MOST_THREADS) : 0);
    ZSTD_CCtx_setPledgedSrcSize(compressor.encoder, region->size_bytes);
    bool ok = visit_on(recording, region, 1, compress_piece, &compressor) &&
              compress(&compressor, (ZSTD_inBuffer){"", 0, 0}, ZSTD_e_end, &recording->err);
    ZSTD_freeCCtx(compressor.encoder);
    arena_free(&arena);
    if (!ok)
        new_file_abandon(&compressor.file);
    return ok && new_file_commit(&compressor.file, &recording->err);
}

const char *region_save(Recording *recording, const Region *region, Hash hash) {
    Arena *arena = &recording->arena;
    const char *name = arena_format(arena, "%s.zst", hash_hex(arena, hash)),
               *path = path_join(arena, recording->directory, name);
    const char *common = path_join(arena, path_directory(arena, recording->directory), name);
    if (file_exists(path) || link(common, path) == 0)
        return name;
    if (!write_compressed(recording, region, path))
        return NULL;
    /* Where that fails, as on a file system without links, later cases write their own. */
    int unused = link(path, common);
    (void)unused;
    return name;
}
