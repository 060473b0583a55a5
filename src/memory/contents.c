/* Brings what a buffer starts with from where it comes: a generator, a file, typed values or another buffer. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "memory/buffer.h"
#include "memory/elements.h"

typedef struct {
    const Source *source;
    MemorySpan to;
    int descriptor;
    Decompressor *decompressor; /* for a compressed file that can only be read from its start */
} FileReader;

static bool read_exactly(const FileReader *reader, char *bytes, size_t size_bytes, uint64_t offset_bytes, Error *err) {
    while (size_bytes) {
        ssize_t got = pread(reader->descriptor, bytes, size_bytes, (off_t)(reader->source->file_offset + offset_bytes));
        if (got < 0)
            return fail_errno(err, "cannot read %s", reader->source->path);
        if (got == 0)
            return fail(err, STATUS_BAD_INPUT, "%s became shorter while it was read", reader->source->path);

        bytes += got;
        offset_bytes += (size_t)got;
        size_bytes -= (size_t)got;
    }
    return true;
}

static bool read_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    const FileReader *reader = context;
    (void)thread;
    return read_exactly(reader, chunk, count, first, err) && span_write(reader->to, first, chunk, count, err);
}

static bool decompress_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    _Static_assert((int)CHUNK_BYTES == (int)FRAME_CONTENT_BYTES, "each chunk starts a frame");
    const FileReader *reader = context;
    Arena arena = {0};
    (void)thread;

    Decompressor *decompressor = reader->decompressor;
    if (!decompressor)
        decompressor = decompressor_open(&arena, reader->source->compressed, first, err);
    bool ok = decompressor && decompressor_read(decompressor, chunk, count, err);

    arena_free(&arena);
    return ok && span_write(reader->to, first, chunk, count, err);
}

static bool load_compressed(const Source *source, MemorySpan to, Error *err) {
    FileReader reader = {.source = source, .to = to};
    if (source->compressed->frame_starts)
        return stream_chunks(to.device_state, to.size_bytes, 1, false, decompress_chunk, &reader, err);

    Arena arena = {0};
    reader.decompressor = decompressor_open(&arena, source->compressed, 0, err);
    bool ok =
        reader.decompressor && stream_chunks(to.device_state, to.size_bytes, 1, true, decompress_chunk, &reader, err);
    arena_free(&arena);
    return ok;
}

static bool load_raw(const Source *source, MemorySpan to, Error *err) {
    FileReader reader = {.source = source, .to = to, .descriptor = open(source->path, O_RDONLY | O_CLOEXEC)};
    if (reader.descriptor < 0)
        return fail_errno(err, "cannot read %s", source->path);

    bool ok = stream_chunks(to.device_state, to.size_bytes, 1, false, read_chunk, &reader, err);
    close(reader.descriptor);
    return ok;
}

static bool load_file(const Source *source, MemorySpan to, Error *err) {
    size_t size_bytes = MIN(source->file_bytes, to.size_bytes);
    MemorySpan contents = span_part(to, 0, size_bytes), padding = span_part(to, size_bytes, to.size_bytes - size_bytes);

    bool ok = source->compressed ? load_compressed(source, contents, err) : load_raw(source, contents, err);
    return ok && span_fill(padding, 0, err);
}

static bool load_other(const Buffer *buffer, MemorySpan to, Error *err) {
    const Buffer *other = buffer->source.other;
    const Allocation *allocation = other->allocation;
    bool is_in_place = buffer->source.kind == SOURCE_AFTER || allocation->holds_initial;
    MemorySpan from = is_in_place ? allocation->data : allocation->initial;

    bool are_floats = layout_is_real(&buffer->layout) && layout_is_real(&other->layout);
    if (!are_floats || buffer->layout.leaves.items[0].scalar == other->layout.leaves.items[0].scalar)
        return from.device_state ? span_copy(to, from, err) : buffer_load(other, to, err);

    Scalar to_scalar = buffer->layout.leaves.items[0].scalar, from_scalar = other->layout.leaves.items[0].scalar;
    if (from.device_state)
        return elements_convert(to, to_scalar, from, from_scalar, err);

    if (!span_allocate_anywhere(allocation->data.device_state, buffer_bytes(other), &from, err))
        return false;
    bool ok = buffer_load(other, from, err) && elements_convert(to, to_scalar, from, from_scalar, err);
    span_release(&from);
    return ok;
}

static bool load_source(const Buffer *buffer, MemorySpan to, Error *err) {
    Source source = buffer->source;
    switch (source.kind) {
    case SOURCE_MADE:
        return elements_make(to, &buffer->layout, source.works, err);
    case SOURCE_FILE:
        return load_file(&source, to, err);
    case SOURCE_PACKED:
        packed_link(&source.packed);
        return span_write(to, 0, source.packed.bytes, to.size_bytes, err);
    case SOURCE_FOREIGN:
        return source.load_foreign(source.foreign, to, err);
    case SOURCE_MODULE:
        return span_copy(to, buffer->allocation->initial, err);
    case SOURCE_SAVED:
        return span_copy(to, source.saved, err);
    case SOURCE_BEFORE:
    case SOURCE_AFTER:
        return load_other(buffer, to, err);
    case SOURCE_NONE:
        break;
    }
    return span_fill(to, 0, err);
}

bool buffer_load(const Buffer *buffer, MemorySpan to, Error *err) {
    /* A copy of another buffer has that one's draw in it already. */
    DrawnValues drawn = buffer->drawn;
    if (buffer->source.kind == SOURCE_BEFORE)
        return load_source(buffer, to, err);

    bool needs_source = !drawn.works || works_keep_contents(drawn.layout, drawn.works);
    if (needs_source && !load_source(buffer, to, err))
        return false;
    if (drawn.works && !elements_make(to, drawn.layout, drawn.works, err))
        return false;
    return !drawn.order.shuffle || shuffle_apply(to, drawn.order, err);
}

bool buffer_peek(Buffer *buffer, uint64_t index, char *element, Error *err) {
    buffer->is_peeked = true;

    const Source *source = &buffer->source;
    size_t size_bytes = buffer->layout.element_bytes;
    if (source->kind == SOURCE_MADE) {
        elements_make_here(element, &buffer->layout, source->works, index, 1);
    } else if (source->kind == SOURCE_PACKED) {
        memcpy(element, source->packed.bytes + index * size_bytes, size_bytes);
    } else if (source->kind == SOURCE_FILE && !source->compressed) {
        FileReader reader = {.source = source, .descriptor = open(source->path, O_RDONLY | O_CLOEXEC)};
        bool ok = read_exactly(&reader, element, size_bytes, index * size_bytes, err);
        close(reader.descriptor);
        return ok;
    } else {
        return fail(err, STATUS_BAD_INPUT, "the elements of '%s' are not known before the launch", buffer->name);
    }
    return true;
}
