/* Raw bytes under Zstandard. Large contents are cut into frames that threads can compress and decompress side by side,
 * followed by a table of the frames' sizes. That is Zstandard's seekable format, which `zstd -d` reads like any file.
 */
#ifndef LATHE_CASE_COMPRESSED_H
#define LATHE_CASE_COMPRESSED_H

#include <stdint.h>

#include "base/file.h"

enum { FRAME_CONTENT_BYTES = 4 << 20 };

/* Returns the content of a frame, in memory that belongs to `thread`, or NULL. */
typedef const char *(*FrameContent)(void *context, size_t frame, unsigned thread, Error *err);

bool compressed_write(const char *path, uint64_t content_bytes, unsigned thread_count, FrameContent content,
                      void *context, Error *err);

typedef struct {
    const char *path;
    uint64_t content_bytes;
    /* Where each frame starts, if all but the last hold FRAME_CONTENT_BYTES. Otherwise NULL. */
    const uint64_t *frame_starts;
} CompressedFile;

/* Reads only sizes. Without a table, the file must be one frame that states its size. */
bool compressed_describe(Arena *arena, const char *path, CompressedFile *file, Error *err);

typedef struct Decompressor Decompressor;

/* It starts at the beginning of the content, or of any frame in `frame_starts`, and is closed with the arena. */
Decompressor *decompressor_open(Arena *arena, const CompressedFile *file, uint64_t offset_bytes, Error *err);
/* The next bytes. Damage is found, at the latest, by the call that reaches the end of a frame. */
bool decompressor_read(Decompressor *decompressor, char *bytes, size_t size_bytes, Error *err);

#endif
