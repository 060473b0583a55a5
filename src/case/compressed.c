#include "case/compressed.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/parallel.h"

#define TABLE_MAGIC UINT32_C(0x184D2A5E)
#define FOOTER_MAGIC UINT32_C(0x8F92EAB1)
enum { ROWS_HAVE_CHECKSUMS = 0x80, MOST_FRAMES = 1 << 22, MOST_HEADER_BYTES = 18, INPUT_BYTES = 1 << 20 };

/* The table is a frame that decoders skip: a head, a row for each frame, and a foot. All is little-endian. */
typedef struct {
    uint32_t magic, size_bytes;
} TableHead;

typedef struct {
    uint32_t compressed_bytes, content_bytes;
} TableRow;

typedef struct __attribute__((packed)) {
    uint32_t frame_count;
    uint8_t flags;
    uint32_t magic;
} TableFoot;

typedef struct {
    ZSTD_CCtx *context;
    char *output;
} Encoder;

typedef struct {
    NewFile file;
    uint64_t content_bytes;
    FrameContent content;
    void *content_context;
    Encoder *encoders; /* one for each thread */
    TableRow *rows;
    pthread_mutex_t lock;
    pthread_cond_t turn_ended;
    size_t placed_count;
    uint64_t placed_bytes;
} Writer;

static bool write_at(Writer *writer, uint64_t offset_bytes, const void *bytes, size_t size_bytes, Error *err) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = pwrite(writer->file.descriptor, (const char *)bytes + done, size_bytes - done,
                                 (off_t)(offset_bytes + done));
        if (written < 0)
            return fail_errno(err, "cannot write %s", writer->file.path);
        done += (size_t)written;
    }
    return true;
}

/* A frame's place depends on the sizes of all before it. Only this step takes turns; the writing overlaps. */
static uint64_t place_frame(Writer *writer, size_t frame) {
    pthread_mutex_lock(&writer->lock);
    while (writer->placed_count != frame)
        pthread_cond_wait(&writer->turn_ended, &writer->lock);
    uint64_t start = writer->placed_bytes;
    writer->placed_bytes += writer->rows[frame].compressed_bytes;
    writer->placed_count++;
    pthread_cond_broadcast(&writer->turn_ended);
    pthread_mutex_unlock(&writer->lock);
    return start;
}

static bool encode(Encoder *encoder, const char *content, TableRow *row, Error *err) {
    size_t room_bytes = ZSTD_compressBound(FRAME_CONTENT_BYTES);
    if (!encoder->context)
        encoder->context = ZSTD_createCCtx();
    if (!encoder->output)
        encoder->output = malloc(room_bytes);
    if (!encoder->context || !encoder->output)
        return fail_errno(err, "cannot make room to compress a buffer");

    ZSTD_CCtx_setParameter(encoder->context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(encoder->context, ZSTD_c_checksumFlag, 1);

    size_t size_bytes = ZSTD_compress2(encoder->context, encoder->output, room_bytes, content, row->content_bytes);
    if (ZSTD_isError(size_bytes))
        return fail(err, STATUS_BAD_INPUT, "cannot compress a buffer: %s", ZSTD_getErrorName(size_bytes));
    row->compressed_bytes = (uint32_t)size_bytes;
    return true;
}

static bool write_frame(void *context, size_t frame, unsigned thread, Error *err) {
    Writer *writer = context;
    Encoder *encoder = &writer->encoders[thread];
    TableRow *row = &writer->rows[frame];
    row->content_bytes = (uint32_t)MIN(FRAME_CONTENT_BYTES, writer->content_bytes - frame * FRAME_CONTENT_BYTES);

    const char *content = writer->content(writer->content_context, frame, thread, err);
    bool ok = content && encode(encoder, content, row, err);

    uint64_t start = place_frame(writer, frame); /* also after a failure, or later frames would wait for ever */
    return ok && write_at(writer, start, encoder->output, row->compressed_bytes, err);
}

static bool write_table(Writer *writer, Error *err) {
    size_t rows_bytes = writer->placed_count * sizeof(TableRow);
    TableFoot foot = {(uint32_t)writer->placed_count, 0, FOOTER_MAGIC};
    TableHead head = {TABLE_MAGIC, (uint32_t)(rows_bytes + sizeof foot)};

    uint64_t rows_start = writer->placed_bytes + sizeof head;
    if (!write_at(writer, writer->placed_bytes, &head, sizeof head, err))
        return false;
    if (!write_at(writer, rows_start, writer->rows, rows_bytes, err))
        return false;
    return write_at(writer, rows_start + rows_bytes, &foot, sizeof foot, err);
}

bool compressed_write(const char *path, uint64_t content_bytes, unsigned thread_count, FrameContent content,
                      void *context, Error *err) {
    Writer writer = {.content_bytes = content_bytes,
                     .content = content,
                     .content_context = context,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .turn_ended = PTHREAD_COND_INITIALIZER};

    if (!new_file_open(&writer.file, path, err))
        return false;

    Arena arena = {0};
    size_t frame_count = MAX(CEIL_DIV(content_bytes, FRAME_CONTENT_BYTES), 1);
    writer.encoders = NEW_ARRAY(&arena, Encoder, thread_count);
    writer.rows = NEW_ARRAY(&arena, TableRow, frame_count);
    bool ok = parallel_for(frame_count, thread_count, write_frame, &writer, err);
    if (ok && frame_count > 1)
        ok = write_table(&writer, err);

    for (unsigned thread = 0; thread < thread_count; thread++) {
        ZSTD_freeCCtx(writer.encoders[thread].context);
        free(writer.encoders[thread].output);
    }
    arena_free(&arena);

    return new_file_finish(&writer.file, ok, err);
}

static bool fail_damaged(const CompressedFile *file, const char *how, Error *err) {
    return fail(err, STATUS_BAD_INPUT, "%s is damaged: %s", file->path, how);
}

static bool read_table(Arena *arena, int descriptor, uint64_t file_bytes, TableFoot foot, CompressedFile *file,
                       Error *err) {
    size_t row_bytes = sizeof(TableRow) + (foot.flags & ROWS_HAVE_CHECKSUMS ? sizeof(uint32_t) : 0);
    size_t rows_bytes = foot.frame_count * row_bytes, table_bytes = sizeof(TableHead) + rows_bytes + sizeof foot;
    if (foot.frame_count > MOST_FRAMES || table_bytes > file_bytes)
        return fail_damaged(file, "its table of frames is too long", err);

    char *rows = arena_alloc(arena, rows_bytes + 1);
    if (pread(descriptor, rows, rows_bytes, (off_t)(file_bytes - sizeof foot - rows_bytes)) != (ssize_t)rows_bytes)
        return fail_errno(err, "cannot read %s", file->path);

    uint64_t *starts = NEW_ARRAY(arena, uint64_t, (size_t)foot.frame_count + 1);
    bool is_regular = true;
    for (size_t frame = 0; frame < foot.frame_count; frame++) {
        TableRow row;
        memcpy(&row, rows + frame * row_bytes, sizeof row);
        is_regular &= file->content_bytes == frame * FRAME_CONTENT_BYTES && row.content_bytes <= FRAME_CONTENT_BYTES;
        file->content_bytes += row.content_bytes;
        starts[frame + 1] = starts[frame] + row.compressed_bytes;
    }

    file->frame_starts = is_regular ? starts : NULL;
    return starts[foot.frame_count] + table_bytes == file_bytes ||
           fail_damaged(file, "its table does not fit its frames", err);
}

static bool read_sizes(Arena *arena, int descriptor, CompressedFile *file, Error *err) {
    struct stat info;
    TableFoot foot = {0};
    char header[MOST_HEADER_BYTES];
    ssize_t header_bytes = pread(descriptor, header, sizeof header, 0);
    if (header_bytes < 0 || fstat(descriptor, &info))
        return fail_errno(err, "cannot read %s", file->path);

    if (pread(descriptor, &foot, sizeof foot, info.st_size - (off_t)sizeof foot) == sizeof foot &&
        foot.magic == FOOTER_MAGIC)
        return read_table(arena, descriptor, (uint64_t)info.st_size, foot, file, err);

    file->content_bytes = ZSTD_getFrameContentSize(header, (size_t)header_bytes);
    if (file->content_bytes == ZSTD_CONTENTSIZE_ERROR)
        return fail_damaged(file, "it does not start as a Zstandard file does", err);
    return file->content_bytes != ZSTD_CONTENTSIZE_UNKNOWN ||
           fail(err, STATUS_BAD_INPUT, "%s does not state its size; give zstd a file to compress, not a pipe",
                file->path);
}

bool compressed_describe(Arena *arena, const char *path, CompressedFile *file, Error *err) {
    *file = (CompressedFile){path};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(err, "cannot read %s", path);
    bool ok = read_sizes(arena, descriptor, file, err);
    close(descriptor);
    return ok;
}

struct Decompressor {
    const CompressedFile *file;
    int descriptor;
    ZSTD_DStream *decoder;
    uint64_t file_offset, content_offset;
    ZSTD_inBuffer input;
    char *room; /* for the input */
    bool is_within_frame;
};

static void close_decompressor(void *context) {
    Decompressor *decompressor = context;
    ZSTD_freeDStream(decompressor->decoder);
    close(decompressor->descriptor);
}

Decompressor *decompressor_open(Arena *arena, const CompressedFile *file, uint64_t offset_bytes, Error *err) {
    Decompressor *decompressor = NEW(arena, Decompressor);
    *decompressor =
        (Decompressor){.file = file,
                       .descriptor = open(file->path, O_RDONLY | O_CLOEXEC),
                       .file_offset = offset_bytes ? file->frame_starts[offset_bytes / FRAME_CONTENT_BYTES] : 0,
                       .content_offset = offset_bytes};
    if (decompressor->descriptor < 0) {
        fail_errno(err, "cannot read %s", file->path);
        return NULL;
    }

    arena_defer(arena, close_decompressor, decompressor);
    decompressor->room = arena_alloc(arena, INPUT_BYTES);
    decompressor->decoder = ZSTD_createDStream();
    if (!decompressor->decoder) {
        fail_errno(err, "cannot make room to read %s", file->path);
        return NULL;
    }
    return decompressor;
}

/* At the end of the file the input stays empty. */
static bool refill(Decompressor *decompressor, Error *err) {
    if (decompressor->input.pos < decompressor->input.size)
        return true;

    ssize_t got = pread(decompressor->descriptor, decompressor->room, INPUT_BYTES, (off_t)decompressor->file_offset);
    if (got < 0)
        return fail_errno(err, "cannot read %s", decompressor->file->path);

    decompressor->input = (ZSTD_inBuffer){decompressor->room, (size_t)got, 0};
    decompressor->file_offset += (size_t)got;
    return true;
}

/* `if_stuck` says what it means when nothing is taken in and nothing comes out. */
static bool decode(Decompressor *decompressor, ZSTD_outBuffer *output, const char *if_stuck, Error *err) {
    if (!refill(decompressor, err))
        return false;

    size_t before = output->pos + decompressor->input.pos;
    size_t wanted = ZSTD_decompressStream(decompressor->decoder, output, &decompressor->input);
    decompressor->is_within_frame = wanted != 0;

    if (ZSTD_isError(wanted))
        return fail_damaged(decompressor->file, ZSTD_getErrorName(wanted), err);
    return output->pos + decompressor->input.pos != before ||
           fail_damaged(decompressor->file, decompressor->input.size ? if_stuck : "it is cut short", err);
}

bool decompressor_read(Decompressor *decompressor, char *bytes, size_t size_bytes, Error *err) {
    const char *too_long = "it is cut short, or has several frames and no table of them";
    const CompressedFile *file = decompressor->file;
    ZSTD_outBuffer output = {bytes, size_bytes, 0};

    decompressor->content_offset += size_bytes;
    bool ends_file = decompressor->content_offset == file->content_bytes;
    bool ends_frame = ends_file || (file->frame_starts && decompressor->content_offset % FRAME_CONTENT_BYTES == 0);

    for (;;) {
        /* A frame's checksum comes after its content, and what follows the last frame must hold no content. */
        bool awaits_checksum = ends_frame && decompressor->is_within_frame;
        bool has_trailing_input = ends_file && decompressor->input.pos < decompressor->input.size;
        if (output.pos == size_bytes && !awaits_checksum && !has_trailing_input)
            return true;

        if (!decode(decompressor, &output, too_long, err))
            return false;
        if (ends_file && !refill(decompressor, err))
            return false;
    }
}
