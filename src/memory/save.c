#include "memory/save.h"

#include <unistd.h>

typedef struct {
    NewFile file;
    MemorySpan from;
    size_t header_bytes;
} Writer;

static bool write_chunk(void *context, uint64_t first, size_t count, char *chunk, unsigned thread, Error *err) {
    Writer *writer = context;
    (void)thread;
    if (!span_read(writer->from, first, chunk, count, err))
        return false;
    if (writer->file.is_stream)
        return new_file_write(&writer->file, chunk, count, err);

    for (size_t done = 0; done < count;) {
        ssize_t put =
            pwrite(writer->file.descriptor, chunk + done, count - done, (off_t)(writer->header_bytes + first + done));
        if (put < 0)
            return fail_errno(err, "cannot write %s", writer->file.path);
        done += (size_t)put;
    }
    return true;
}

/* NumPy has no bfloat16 or FP8, so those are kept as unsigned integers of their size. */
static const char *scalar_dtype(Scalar scalar) {
    if (scalars[scalar].numpy)
        return scalars[scalar].numpy;
    return scalars[scalar].size_bytes == 2 ? "<u2" : "|u1";
}

static const char *record_dtype(Arena *arena, const Layout *layout) {
    Text text = {.arena = arena};
    size_t end_bytes = 0;
    text_add(&text, "[");

    LIST_EACH (leaf, layout->leaves) {
        if (leaf != layout->leaves.items && equal(leaf->member, leaf[-1].member))
            continue; /* the further bytes of a bit field */
        if (leaf->offset_bytes > end_bytes)
            text_format(&text, "('', '|V%zu'), ", leaf->offset_bytes - end_bytes);
        text_format(&text, "('%s', '%s'), ", leaf->member + (leaf->member[0] == '.'), scalar_dtype(leaf->scalar));
        end_bytes = leaf->offset_bytes + scalars[leaf->scalar].size_bytes;
    }

    if (layout->element_bytes > end_bytes)
        text_format(&text, "('', '|V%zu'), ", layout->element_bytes - end_bytes);
    text_add(&text, "]");
    return text.length < 8000 ? text_string(&text) : arena_format(arena, "|V%zu", layout->element_bytes);
}

static Bytes npy_header(Arena *arena, const Buffer *buffer) {
    const Layout *layout = &buffer->layout;
    return npy_format_header(
        arena, layout->is_uniform ? scalar_dtype(layout->leaves.items[0].scalar) : record_dtype(arena, layout),
        buffer_value_shape(buffer));
}

bool save_buffer(Arena *arena, const Buffer *buffer, MemorySpan from, const char *path, Error *err) {
    Bytes header = has_extension(path, ".npy") ? npy_header(arena, buffer) : (Bytes){"", 0};
    Writer writer = {.from = from, .header_bytes = header.size_bytes};
    if (!new_file_open(&writer.file, path, err))
        return false;

    bool is_whole =
        new_file_write(&writer.file, header.data, header.size_bytes, err) &&
        stream_chunks(from.device_state, from.size_bytes, 1, writer.file.is_stream, write_chunk, &writer, err);
    return new_file_finish(&writer.file, is_whole, err);
}
