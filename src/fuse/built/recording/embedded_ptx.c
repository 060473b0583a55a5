#include "fuse/built/recording/embedded_ptx.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { ENTRY_IS_PTX = 1, COMPRESSED_BY_LZ4 = 0x2000, COMPRESSED_BY_ZSTD = 0x8000, MOST_PTX_BYTES = 1 << 30 };

/* The magic number, version 1, and a header of 16 bytes. The size of the entries follows. */
static const char fat_binary_start[8] = {0x50, (char)0xED, 0x55, (char)0xBA, 1, 0, 16, 0};

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t padded_bytes;
    uint32_t compressed_bytes, options_at;
    uint16_t minor_version, major_version;
    uint32_t architecture, name_at, name_bytes;
    uint64_t flags, unused, plain_bytes;
} FatBinaryEntry;

static bool is_nvidia_library(const char *path) {
    static const char *const prefixes[] = {"libcuda",   "libcublas",   "libcudnn",    "libcufft",
                                           "libcurand", "libcusolver", "libcusparse", "libcutensor",
                                           "libcupti",  "libnccl",     "libnpp",      "libnv"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(path_name(path), prefixes[i]))
            return true;
    return false;
}

/* A length in LZ4's block format goes on in further bytes while they are all ones. */
static size_t lz4_length(size_t length, const uint8_t **at, const uint8_t *end) {
    for (bool goes_on = length == 15; goes_on && *at < end; (*at)++) {
        length += **at;
        goes_on = **at == 255;
    }
    return length;
}

static bool lz4_expand(const uint8_t *at, const uint8_t *end, char *text, size_t room) {
    for (size_t size = 0; at < end;) {
        uint8_t token = *at++;
        size_t literal_count = lz4_length(token >> 4, &at, end);
        if (literal_count > (size_t)(end - at) || literal_count > room - size)
            return false;
        memcpy(text + size, at, literal_count);
        size += literal_count;
        at += literal_count;
        if (end - at < 2 || size == room)
            break;

        size_t distance = at[0] | (size_t)at[1] << 8;
        at += 2;
        size_t match_count = lz4_length(token & 15, &at, end) + 4;
        if (!distance || distance > size || match_count > room - size)
            return false;
        for (; match_count; match_count--, size++)
            text[size] = text[size - distance];
    }
    return true;
}

/* NULL if it is damaged. */
static const char *entry_text(Arena *arena, const FatBinaryEntry *entry, const char *payload) {
    if (!(entry->flags & (COMPRESSED_BY_LZ4 | COMPRESSED_BY_ZSTD)))
        return arena_copy(arena, payload, entry->padded_bytes);
    if (entry->plain_bytes > MOST_PTX_BYTES || entry->compressed_bytes > entry->padded_bytes)
        return NULL;

    char *text = arena_alloc(arena, entry->plain_bytes + 1);
    const uint8_t *bytes = (const uint8_t *)payload;
    if (entry->flags & COMPRESSED_BY_LZ4)
        return lz4_expand(bytes, bytes + entry->compressed_bytes, text, entry->plain_bytes) ? text : NULL;
    return ZSTD_isError(ZSTD_decompress(text, entry->plain_bytes, bytes, entry->compressed_bytes)) ? NULL : text;
}

/* Takes the PTX for the latest architecture that the device can run. */
static void add_fat_binary(PtxLibrary *library, const char *at, size_t size_bytes) {
    FatBinaryEntry entry, best = {0};
    const char *best_payload = NULL;
    while (size_bytes >= sizeof entry) {
        memcpy(&entry, at, sizeof entry);
        if (entry.header_bytes < sizeof entry || entry.header_bytes > size_bytes ||
            entry.padded_bytes > size_bytes - entry.header_bytes)
            break;

        bool can_run = entry.kind == ENTRY_IS_PTX && (int)entry.architecture <= library->architecture;
        if (can_run && entry.architecture >= best.architecture) {
            best = entry;
            best_payload = at + entry.header_bytes;
        }
        at += entry.header_bytes + entry.padded_bytes;
        size_bytes -= entry.header_bytes + entry.padded_bytes;
    }

    const char *text = best_payload ? entry_text(library->arena, &best, best_payload) : NULL;
    if (text)
        LIST_PUSH(library->arena, library->embedded, (PtxSource){text});
}

static void unmap_file(void *object) {
    const Bytes *file = object;
    munmap((void *)file->data, file->size_bytes);
}

static const Bytes *map_file(Arena *arena, const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;

    void *data = fstat(descriptor, &status) ? MAP_FAILED
                                            : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED)
        return NULL;

    Bytes *file = NEW(arena, Bytes);
    *file = (Bytes){data, (size_t)status.st_size};
    arena_defer(arena, unmap_file, file);
    return file;
}

void ptx_library_add_file(PtxLibrary *library, const char *path) {
    const Bytes *file = is_nvidia_library(path) || !library->architecture ? NULL : map_file(library->arena, path);
    if (!file)
        return;

    const char *end = file->data + file->size_bytes;
    const char *at = memmem(file->data, file->size_bytes, fat_binary_start, sizeof fat_binary_start);
    if (at)
        LIST_PUSH(library->arena, library->files, *file);

    while (at && end - at >= 16) {
        uint64_t size_bytes;
        memcpy(&size_bytes, at + sizeof fat_binary_start, sizeof size_bytes);
        at += 16;
        if (size_bytes <= (size_t)(end - at))
            add_fat_binary(library, at, size_bytes);
        at = memmem(at, (size_t)(end - at), fat_binary_start, sizeof fat_binary_start);
    }
}

void ptx_library_add_text(PtxLibrary *library, const char *text) {
    LIST_PUSH(library->arena, library->handed, (PtxSource){text});
}

static const PtxModule *module_with(Arena *arena, PtxSource *source, const char *symbol) {
    if (source->is_unreadable || !strstr(source->text, symbol))
        return NULL;

    Error ignored; /* the kernel is then reported as having no PTX */
    if (!source->module)
        source->module = ptx_parse(arena, source->text, "ptx", &ignored);
    source->is_unreadable = !source->module;
    return source->module && ptx_find_kernel(source->module, symbol) ? source->module : NULL;
}

const PtxModule *ptx_library_find(PtxLibrary *library, const char *symbol, int number) {
    if (number >= 0)
        return module_with(library->arena, &library->handed.items[number], symbol);

    const PtxModule *module = NULL;
    for (size_t i = library->handed.count; i-- && !module;)
        module = module_with(library->arena, &library->handed.items[i], symbol);
    for (size_t i = 0; i < library->embedded.count && !module; i++)
        module = module_with(library->arena, &library->embedded.items[i], symbol);
    return module;
}

bool ptx_library_mentions(const PtxLibrary *library, const char *symbol) {
    LIST_EACH (file, library->files)
        if (memmem(file->data, file->size_bytes, symbol, strlen(symbol) + 1))
            return true;
    return false;
}
