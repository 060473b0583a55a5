/* Raw, compressed and NumPy files as the values of buffers. Only their headers are read here. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plan/resolve_buffer.h"

/* Pipes, and arrays that must be reordered, are held whole on the host. */
#define MOST_HELD_BYTES ((size_t)4 << 30)
enum { HEADER_BYTES = 64 << 10 };

bool describe_bytes(uint64_t size_bytes, const char *what, Buffer *buffer, Error *err) {
    size_t element_bytes = buffer->layout.element_bytes;
    buffer->count = size_bytes / element_bytes;
    buffer->shape = (Shape){1, {buffer->count}};
    return size_bytes % element_bytes == 0 ||
           fail(err, STATUS_BAD_INPUT,
                "%s has %" PRIu64 " bytes, which is not a whole number of elements of type %s (%zu bytes each)", what,
                size_bytes, layout_name(&buffer->layout), element_bytes);
}

static bool holds_type(const NpyHeader *header, const Layout *layout) {
    if (!header->has_scalar)
        return header->item_bytes == layout->element_bytes &&
               (layout->leaves.count != 1 || !scalars[layout->leaves.items[0].scalar].numpy);
    if (!layout->is_uniform)
        return false;
    const ScalarInfo *wanted = &scalars[layout->leaves.items[0].scalar];
    /* NumPy has no bfloat16 or FP8, so people keep their bits as integers; and plain char has either sign. */
    bool takes_bits = !wanted->numpy || equal(layout_name(layout), "char");
    return &scalars[header->scalar] == wanted ||
           (takes_bits && !scalar_is_float(header->scalar) && header->item_bytes == wanted->size_bytes);
}

/* Records of the right size may still have their members in another order. Integers may be bits, so floats decide. */
static bool check_members(const NpyHeader *header, const Buffer *buffer, Error *err) {
    LIST_EACH (leaf, buffer->layout.leaves)
        LIST_EACH (member, header->members)
            if (leaf->offset_bytes - member->offset_bytes < member->size_bytes && leaf->scalar != member->scalar &&
                scalars[leaf->scalar].numpy && (scalar_is_float(leaf->scalar) || scalar_is_float(member->scalar)))
                return fail(err, STATUS_BAD_INPUT, "the array's records hold %s where %s[0]%s has type %s",
                            scalars[member->scalar].c_name, buffer->name, leaf->member, scalars[leaf->scalar].c_name);
    return true;
}

static bool describe_header(Arena *arena, const NpyHeader *header, bool any_type, Buffer *buffer, Error *err) {
    Layout *layout = &buffer->layout;
    bool is_same = holds_type(header, layout) && !layout->is_untyped;
    if (!is_same && header->has_scalar && (layout->is_untyped || (any_type && layout->is_uniform)))
        *layout = layout_of(arena, scalar_type(arena, header->scalar));
    else if (!is_same && !layout->is_untyped)
        return fail(err, STATUS_BAD_INPUT, "the array holds %s, but the elements of '%s' have type %s",
                    header->has_scalar ? arena_format(arena, "%s (%s)", scalars[header->scalar].c_name, header->dtype)
                                       : header->dtype,
                    buffer->name, layout_name(layout));
    if ((is_same && !check_members(header, buffer, err)) ||
        !describe_bytes(header->count * header->item_bytes, "the array", buffer, err))
        return false;
    Shape shape = header->shape;
    if (shape.rank > 1 && shape.extent[shape.rank - 1] * header->item_bytes == layout->element_bytes &&
        header->item_bytes != layout->element_bytes)
        shape.rank--; /* the last axis is the members of a vector */
    else if (header->item_bytes != layout->element_bytes || !shape.rank)
        return true;
    buffer->shape = shape;
    return true;
}

static void hold(Buffer *buffer, const char *bytes, size_t size_bytes) {
    buffer->source = (Source){.kind = SOURCE_PACKED, .packed = {(char *)bytes, size_bytes}};
    hash_add(&buffer->key, bytes, size_bytes);
}

/* In C order, and little-endian. */
static const char *normal_items(Arena *arena, const NpyHeader *header, Bytes npy) {
    const char *items = npy.data + header->data_offset;
    if (!header->is_fortran_order && !header->is_big_endian)
        return items;
    char *normal = arena_alloc(arena, header->count * header->item_bytes);
    npy_normalize(header, items, normal);
    return normal;
}

static bool describe_items(Arena *arena, const NpyHeader *header, const char *items, bool any_type, Buffer *buffer,
                           Error *err) {
    if (!describe_header(arena, header, any_type, buffer, err))
        return false;
    hold(buffer, items, buffer_bytes(buffer));
    return true;
}

bool describe_npy_bytes(Arena *arena, Bytes npy, bool any_type, Buffer *buffer, Error *err) {
    NpyHeader header;
    return npy_parse(arena, npy, npy.size_bytes, &header, err) &&
           describe_items(arena, &header, normal_items(arena, &header, npy), any_type, buffer, err);
}

bool describe_converted_npy(Arena *arena, Bytes npy, Buffer *buffer, Error *err) {
    const Layout *layout = &buffer->layout;
    NpyHeader header;
    if (!npy_parse(arena, npy, npy.size_bytes, &header, err))
        return false;
    const char *items = normal_items(arena, &header, npy);
    if (!header.has_scalar || !layout->is_uniform || layout->is_untyped || holds_type(&header, layout))
        return describe_items(arena, &header, items, false, buffer, err);
    Scalar wanted = layout->leaves.items[0].scalar;
    size_t wanted_bytes = scalars[wanted].size_bytes;
    char *converted = arena_alloc(arena, header.count * wanted_bytes);
    for (uint64_t i = 0; i < header.count; i++)
        if (!scalar_store(wanted, scalar_load(header.scalar, items + i * header.item_bytes),
                          converted + i * wanted_bytes, err))
            return error_context(err, "value %" PRIu64 " of the array", i);
    header.scalar = wanted;
    header.item_bytes = wanted_bytes;
    return describe_items(arena, &header, converted, false, buffer, err);
}

static bool describe_held(Arena *arena, const char *path, bool any_type, Buffer *buffer, Error *err) {
    Bytes bytes;
    if (!file_read(arena, path, MOST_HELD_BYTES, &bytes, err))
        return false;
    if (has_extension(path, ".npy"))
        return describe_npy_bytes(arena, bytes, any_type, buffer, err);
    hold(buffer, bytes.data, bytes.size_bytes);
    return describe_bytes(bytes.size_bytes, path, buffer, err);
}

static bool read_start(Arena *arena, const char *path, Bytes *start, Error *err) {
    char *bytes = arena_alloc(arena, HEADER_BYTES);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = descriptor < 0 ? -1 : read(descriptor, bytes, HEADER_BYTES);
    bool ok = got >= 0 || fail_errno(err, "cannot read %s", path);
    if (descriptor >= 0)
        close(descriptor);
    *start = (Bytes){bytes, (size_t)got};
    return ok;
}

bool describe_file(Names *names, const char *path, bool any_type, Buffer *buffer, Error *err) {
    Arena *arena = names->arena;
    struct stat info;
    Bytes start;
    LIST_PUSH(arena, *names->dependencies, path);
    if (stat(path, &info)) {
        fail_errno(err, "cannot read %s", path);
        const char *form = strchr(path_name(path), ':') ? value_nearest_form(arena, path_name(path)) : NULL;
        if (form)
            return error_append(err, "; did you mean %s:...?", form);
        return !strpbrk(path, "./") && error_append(err, "; a buffer is a file, or such as random:N, zeros:N or out:N");
    }
    if (!S_ISREG(info.st_mode))
        return describe_held(arena, path, any_type, buffer, err);
    if (!read_start(arena, path, &start, err))
        return false;
    uint64_t stamp[] = {info.st_dev, info.st_ino, (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
    hash_add(&buffer->key, stamp, sizeof stamp);
    Source *source = &buffer->source;
    *source = (Source){.kind = SOURCE_FILE, .path = path, .file_bytes = (size_t)info.st_size};
    if (has_extension(path, ".npy")) {
        NpyHeader header;
        if (!npy_parse(arena, start, source->file_bytes, &header, err))
            return error_context(err, "%s", path);
        if (header.is_fortran_order || header.is_big_endian)
            return describe_held(arena, path, any_type, buffer, err);
        source->file_offset = header.data_offset;
        source->file_bytes -= header.data_offset;
        return describe_header(arena, &header, any_type, buffer, err);
    }
    if (has_extension(path, ".zst")) {
        CompressedFile *compressed = NEW(arena, CompressedFile);
        if (!compressed_describe(arena, path, compressed, err))
            return false;
        source->compressed = compressed;
        source->file_bytes = compressed->content_bytes;
    }
    /* An application is free to allocate more than its elements fill. */
    if (source->file_bytes % buffer->layout.element_bytes && case_get(names->subject, "capture"))
        buffer->layout = layout_of(arena, NULL);
    return describe_bytes(source->file_bytes, path, buffer, err);
}
