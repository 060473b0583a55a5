#include "base/cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *cache_directory(Arena *arena) {
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (base && base[0] == '/')
        return path_join(arena, base, "lathe");
    return arena_format(arena, "%s/.cache/lathe", home ? home : "/nonexistent");
}

bool cache_is_writable(void) {
    Arena arena = {0};
    Error ignored;
    const char *directory = cache_directory(&arena);
    bool is_writable = make_directories(directory, &ignored) && access(directory, W_OK) == 0;
    arena_free(&arena);
    return is_writable;
}

static const char *entries_directory(Arena *arena) {
    return path_join(arena, cache_directory(arena), "entries");
}

static const char *entry_path(Arena *arena, const char *kind, Hash key) {
    hash_add_string(&key, LATHE_VERSION);
    return arena_format(arena, "%s/%s.%s", entries_directory(arena), hash_hex(arena, key), kind);
}

static size_t limit_bytes(void) {
    const char *megabytes = getenv("LATHE_CACHE_MB");
    return (megabytes ? strtoull(megabytes, NULL, 10) : 2048) << 20;
}

/* Small entries are many, and each takes a whole block. */
static size_t disk_bytes(size_t size_bytes) {
    return ROUND_UP(size_bytes + 1, 4096);
}

bool cache_load(Arena *arena, const char *kind, Hash key, Bytes *bytes) {
    const char *path = entry_path(arena, kind, key);
    Error ignored;
    Bytes entry;
    if (!file_read(arena, path, limit_bytes(), &entry, &ignored) || entry.size_bytes < sizeof(Hash))
        return false;

    *bytes = (Bytes){entry.data + sizeof(Hash), entry.size_bytes - sizeof(Hash)};
    hash_add(&key, bytes->data, bytes->size_bytes);
    utimensat(AT_FDCWD, path, NULL, 0);
    return memcmp(&key, entry.data, sizeof key) == 0;
}

typedef struct {
    const char *path;
    double used_at;
    size_t size_bytes;
} Entry;

static int newest_first(const void *a, const void *b) {
    double first = ((const Entry *)a)->used_at, second = ((const Entry *)b)->used_at;
    return (first < second) - (first > second);
}

static void evict(Arena *arena) {
    LIST(Entry) entries = {0};
    Strings paths = directory_entries(arena, entries_directory(arena));
    LIST_EACH (path, paths) {
        struct stat info;
        if (stat(*path, &info) == 0)
            LIST_PUSH(arena, entries,
                      (Entry){*path, (double)info.st_mtim.tv_sec + 1e-9 * (double)info.st_mtim.tv_nsec,
                              disk_bytes((size_t)info.st_size)});
    }

    if (entries.count)
        qsort(entries.items, entries.count, sizeof(Entry), newest_first);
    size_t total_bytes = 0;
    LIST_EACH (entry, entries) {
        total_bytes += entry->size_bytes;
        if (total_bytes > limit_bytes())
            unlink(entry->path);
    }
}

static void write_entry(Arena *arena, const char *path, Hash checksum, const void *bytes, size_t size_bytes) {
    Error ignored;
    NewFile file;
    if (!make_directories(entries_directory(arena), &ignored) || !new_file_open(&file, path, &ignored))
        return;

    bool is_whole = new_file_write(&file, &checksum, sizeof checksum, &ignored) &&
                    new_file_write(&file, bytes, size_bytes, &ignored);
    new_file_finish(&file, is_whole, &ignored);
}

void cache_store(const char *kind, Hash key, const void *bytes, size_t size_bytes) {
    if (size_bytes >= limit_bytes())
        return;

    Arena arena = {0};
    Hash checksum = key;
    hash_add(&checksum, bytes, size_bytes);
    write_entry(&arena, entry_path(&arena, kind, key), checksum, bytes, size_bytes);

    /* Listing the cache is slow, so do it about once for each 1/64 of the limit that is stored. */
    if (checksum.low % (limit_bytes() / 64 + 1) <= disk_bytes(size_bytes))
        evict(&arena);
    arena_free(&arena);
}
