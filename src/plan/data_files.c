/* Files as the values of buffers. Of raw, Zstandard and .npy files only the headers are read here, and their contents
 * later stream to the device. All others are held whole on the host. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "case/data_formats.h"
#include "plan/python/python_call.h"
#include "plan/resolve_buffer.h"

#define MOST_HELD_BYTES ((size_t)4 << 30)
enum { HEADER_BYTES = 64 << 10 };

typedef struct {
    const char *path;
    const char *array;             /* the name after the path, or NULL */
    const DataFormat *compression; /* or NULL */
    const DataFormat *format;      /* by the extension; NULL for raw bytes */
    bool trusts_extension;         /* the content is not searched for the signature of a format */
    bool wants_numbers;            /* the buffer's elements are wider than characters */
    TypeRule rule;
} DataFile;

static bool is_zstandard(const DataFormat *compression) {
    return compression && equal(compression->extension, ".zst");
}

static bool is_kind(const DataFormat *format, DataKind kind) {
    return format && format->kind == kind;
}

static bool refuse_format(const DataFile *file, const DataFormat *format, Error *err) {
    fail(err, STATUS_BAD_INPUT, "%s is %s; ", file->path, format->description);
    if (format->kind == DATA_FOREIGN)
        error_append(err, "save it as .npy, or read it in a Python function");
    else if (file->compression)
        error_append(err, "decompress it first");
    else
        error_append(err, "end its name with %s to have it read as that", format->extension);
    return error_append(err, ", or give raw:%s for its bytes as they are", file->path);
}

static bool is_text_table(const DataFile *file, Bytes start) {
    return file->wants_numbers && !file->format && !file->trusts_extension && !data_format_by_signature(start) &&
           is_text_with_numbers(start);
}

/* Whether the content is a .npy file, whatever its name. Any other format that it turns out to have is refused. */
static bool recognize(const DataFile *file, Bytes start, bool *is_npy, Error *err) {
    if (is_text_table(file, start))
        return fail(err, STATUS_BAD_INPUT,
                    "%s holds text; save it as a plain file to have its numbers read, or give raw:%s for its bytes",
                    file->path, file->path);

    const DataFormat *format = file->format;
    if (!format && !file->trusts_extension)
        format = data_format_by_signature(start);

    *is_npy = is_kind(format, DATA_NPY);
    return !format || *is_npy || refuse_format(file, format, err);
}

static bool describe_content(Arena *arena, const DataFile *file, Bytes content, Buffer *buffer, Error *err) {
    bool is_npy;
    if (!recognize(file, content, &is_npy, err))
        return false;
    if (!is_npy)
        return describe_held_bytes(content, file->path, buffer, err);
    return describe_npy(arena, content, NULL, file->rule, buffer, err) || error_context(err, "%s", file->path);
}

static bool describe_held(Arena *arena, const DataFile *file, Buffer *buffer, Error *err) {
    Bytes content;
    return file_read(arena, file->path, MOST_HELD_BYTES, &content, err) &&
           describe_content(arena, file, content, buffer, err);
}

static json_t *python_request(Arena *arena, const char *ask, const DataFile *file) {
    return json_keep(arena, json_pack("{ss so ss}", "ask", ask, "path", json_text(file->path), "compression",
                                      file->compression ? file->compression->extension : ""));
}

static bool describe_archive_or_table(Arena *arena, const DataFile *file, Buffer *buffer, Error *err) {
    bool is_table = file->format->kind == DATA_TABLE;
    if (is_zstandard(file->compression) || (file->compression && !is_table))
        return refuse_format(file, file->format, err);

    /* An expected buffer's name goes on after a space. */
    const char *argument = arena_copy(arena, buffer->name, strcspn(buffer->name, " "));
    json_t *request = python_request(arena, "data-file", file);
    json_object_update_new(request, json_pack("{ss so so}", "reader", file->format->reader, "array",
                                              json_text(file->array), "argument", json_text(argument)));

    Bytes npy;
    const char *bits_of;
    if (!python_fetch(arena, request, &npy, &bits_of, err))
        return error_context(err, "cannot read %s", file->path);
    return describe_npy(arena, npy, bits_of, is_table ? TYPE_FROM_BUFFER : file->rule, buffer, err) ||
           error_context(err, "%s", file->path);
}

static bool describe_text_table(Arena *arena, DataFile file, Buffer *buffer, Error *err) {
    file.format = &text_table_format;
    return describe_archive_or_table(arena, &file, buffer, err) ||
           error_append(err, "; it was taken for a table in text, and raw:%s gives its bytes", file.path);
}

static bool describe_decompressed(Arena *arena, const DataFile *file, Buffer *buffer, Error *err) {
    Bytes content;
    const char *unused;
    if (!python_fetch(arena, python_request(arena, "decompress", file), &content, &unused, err))
        return error_context(err, "cannot read %s", file->path);
    if (is_text_table(file, content))
        return describe_text_table(arena, *file, buffer, err);
    return describe_content(arena, file, content, buffer, err);
}

static bool describe_raw(Names *names, const DataFile *file, Buffer *buffer, Error *err) {
    /* An application is free to allocate more than its elements fill. */
    if (buffer->source.file_bytes % buffer->layout.element_bytes && case_get(names->subject, "capture"))
        buffer->layout = layout_of(names->arena, NULL);
    return describe_bytes(buffer->source.file_bytes, file->path, buffer, err);
}

static bool decompress_start(Arena *arena, const CompressedFile *compressed, size_t size_bytes, Bytes *start,
                             Error *err) {
    Arena scratch = {0};
    char *bytes = arena_alloc(arena, size_bytes + 1);
    Decompressor *decompressor = decompressor_open(&scratch, compressed, 0, err);
    bool ok = decompressor && decompressor_read(decompressor, bytes, size_bytes, err);
    arena_free(&scratch);

    *start = (Bytes){bytes, size_bytes};
    return ok;
}

static bool describe_zstandard(Names *names, const DataFile *file, Buffer *buffer, Error *err) {
    enum { SIGNATURE_BYTES = 4096 };
    Arena *arena = names->arena;
    CompressedFile *compressed = NEW(arena, CompressedFile);
    if (!compressed_describe(arena, file->path, compressed, err))
        return false;

    Bytes content = {"", 0};
    bool is_npy;
    size_t start_bytes = MIN(compressed->content_bytes, SIGNATURE_BYTES);
    if (!file->trusts_extension && !decompress_start(arena, compressed, start_bytes, &content, err))
        return false;
    if (!recognize(file, content, &is_npy, err))
        return false;

    if (!is_npy) {
        buffer->source.compressed = compressed;
        buffer->source.file_bytes = compressed->content_bytes;
        return describe_raw(names, file, buffer, err);
    }
    if (compressed->content_bytes > MOST_HELD_BYTES)
        return fail(err, STATUS_BAD_INPUT, "%s holds an array of over 4 GiB; decompress it first", file->path);
    return decompress_start(arena, compressed, compressed->content_bytes, &content, err) &&
           describe_content(arena, file, content, buffer, err);
}

static bool read_start(Arena *arena, const char *path, Bytes *start, Error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(err, "cannot read %s", path);

    char *bytes = arena_alloc(arena, HEADER_BYTES);
    ssize_t got = read(descriptor, bytes, HEADER_BYTES);
    if (got < 0)
        fail_errno(err, "cannot read %s", path);
    close(descriptor);

    *start = (Bytes){bytes, (size_t)got};
    return got >= 0;
}

static bool describe_uncompressed(Names *names, const DataFile *file, Buffer *buffer, Error *err) {
    Bytes start = {0};
    if (!read_start(names->arena, file->path, &start, err))
        return false;
    if (is_text_table(file, start))
        return describe_text_table(names->arena, *file, buffer, err);

    bool is_npy;
    if (!recognize(file, start, &is_npy, err))
        return false;
    if (!is_npy)
        return describe_raw(names, file, buffer, err);

    NpyHeader header;
    if (!npy_parse(names->arena, start, buffer->source.file_bytes, &header, err))
        return error_context(err, "%s", file->path);
    if (!npy_is_laid_out_for(&header, &buffer->layout))
        return describe_held(names->arena, file, buffer, err);

    buffer->source.file_offset = header.data_offset;
    buffer->source.file_bytes -= header.data_offset;
    return describe_npy_header(names->arena, &header, file->rule, buffer, err);
}

static DataFile classify(Names *names, const char *path, bool is_raw, TypeRule rule) {
    DataFile file = {.path = path, .trusts_extension = true, .rule = rule};
    if (is_raw)
        return file;
    if (!file_exists(path))
        file.path = split_array_name(names->arena, path, &file.array);

    file.format = data_format_by_extension(file.path);
    if (names->options->files_name_buffers) {
        file.compression = is_zstandard(file.format) ? file.format : NULL;
        file.format = is_kind(file.format, DATA_NPY) ? file.format : NULL;
        return file;
    }

    if (is_kind(file.format, DATA_COMPRESSED)) {
        file.compression = file.format;
        file.format = data_format_by_extension(path_stem(names->arena, file.path));
    }
    /* A captured buffer holds whatever the application put there, which may well be a file's bytes. */
    file.trusts_extension = case_get(names->subject, "capture") != NULL;
    return file;
}

static bool holds_wide_values(const Layout *layout) {
    return layout->leaves.count && layout->element_bytes > layout->leaves.count;
}

static bool fail_missing(Arena *arena, const char *path, Error *err) {
    fail_errno(err, "cannot read %s", path);

    const char *form = strchr(path_name(path), ':') ? value_nearest_form(arena, path_name(path)) : NULL;
    if (form)
        error_append(err, "; did you mean %s:...?", form);
    else if (!strpbrk(path, "./"))
        error_append(err, "; a buffer is a file, or such as random:N, zeros:N or out:N");
    return false;
}

bool describe_file(Names *names, const char *path, bool is_raw, TypeRule rule, Buffer *buffer, Error *err) {
    Arena *arena = names->arena;
    DataFile file = classify(names, path, is_raw, rule);
    file.wants_numbers = holds_wide_values(&buffer->layout);
    LIST_PUSH(arena, *names->dependencies, file.path);

    struct stat info;
    if (stat(file.path, &info))
        return fail_missing(arena, file.path, err);

    if (is_kind(file.format, DATA_ARCHIVE) || is_kind(file.format, DATA_TABLE))
        return describe_archive_or_table(arena, &file, buffer, err);
    if (file.format && file.format->kind != DATA_NPY)
        return refuse_format(&file, file.format, err);
    if (file.array)
        return fail(err, STATUS_BAD_INPUT, "%s is not an archive, so it has no array '%s'", file.path, file.array);
    if (file.compression && !is_zstandard(file.compression))
        return describe_decompressed(arena, &file, buffer, err);
    if (!S_ISREG(info.st_mode) && !file.compression)
        return describe_held(arena, &file, buffer, err);

    uint64_t stamp[] = {info.st_dev, info.st_ino, (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec,
                        is_raw};
    hash_add(&buffer->key, stamp, sizeof stamp);
    buffer->source = (Source){.kind = SOURCE_FILE, .path = file.path, .file_bytes = (size_t)info.st_size};
    if (file.compression)
        return describe_zstandard(names, &file, buffer, err);
    return describe_uncompressed(names, &file, buffer, err);
}
