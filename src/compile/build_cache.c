#include "compile/build_cache.h"

#include <string.h>

#include "base/cache.h"
#include "base/map.h"
#include "compile/request.h"

/* An entry is this header, then the paths with a NUL after each, then the caller's bytes at a multiple of 16. */
typedef struct {
    Hash stamps;
    size_t path_count, payload_offset;
} EntryHeader;

/* Keeps these entries apart from those of the same kind and key that have no such header. */
static Hash entry_key(Hash key) {
    hash_add_string(&key, "with the files read");
    return key;
}

bool build_cache_load(Arena *arena, const char *kind, Hash key, Bytes *bytes) {
    Bytes entry;
    if (!cache_load(arena, kind, entry_key(key), &entry))
        return false;
    EntryHeader header;
    memcpy(&header, entry.data, sizeof header);

    Strings paths = {0};
    for (const char *path = entry.data + sizeof header; paths.count < header.path_count; path += strlen(path) + 1)
        LIST_PUSH(arena, paths, path);
    if (!hash_equal(hash_of_stamps(paths), header.stamps))
        return false;

    *bytes = (Bytes){entry.data + header.payload_offset, entry.size_bytes - header.payload_offset};
    return true;
}

/* The scanned files are in the key by their contents, so that saving one unchanged costs no build. */
static Strings unscanned_files(Arena *arena, const SourceScan *scan, Strings files_read) {
    Map known = {0};
    LIST_EACH (path, scan->files)
        map_put(arena, &known, path_absolute(arena, *path), &known);

    Strings files = {0};
    LIST_EACH (path, files_read) {
        const char *real_path = path_absolute(arena, *path);
        if (map_get(&known, real_path))
            continue;
        map_put(arena, &known, real_path, &known);
        LIST_PUSH(arena, files, *path);
    }
    return files;
}

void build_cache_store(const char *kind, Hash key, const SourceScan *scan, Strings files_read, Bytes bytes) {
    Arena arena = {0};
    Strings paths = unscanned_files(&arena, scan, files_read);
    strings_add_all(&arena, &paths, scan_indirect_system_files(&arena, scan));
    EntryHeader header = {hash_of_stamps(paths), paths.count};

    Text entry = {.arena = &arena};
    text_add_bytes(&entry, &header, sizeof header);
    LIST_EACH (path, paths)
        text_add_bytes(&entry, *path, strlen(*path) + 1);
    while (entry.length % 16)
        text_add_bytes(&entry, "", 1);

    header.payload_offset = entry.length;
    memcpy(entry.data, &header, sizeof header);
    text_add_bytes(&entry, bytes.data, bytes.size_bytes);
    cache_store(kind, entry_key(key), entry.data, entry.length);
    arena_free(&arena);
}

/* Reads one name in make's syntax, and moves past it. */
static const char *read_make_word(Arena *arena, const char **text) {
    Text word = {.arena = arena};
    const char *at = *text;
    for (; *at && !strchr(" \t\n", *at) && !starts_with(at, "\\\n"); at++) {
        if (starts_with(at, "\\ ") || starts_with(at, "\\#") || starts_with(at, "$$"))
            at++;
        text_add_bytes(&word, at, 1);
    }

    *text = *at ? at + 1 : at;
    return text_string(&word);
}

Strings read_dependency_file(Arena *arena, const char *path, const char *scratch) {
    Strings files = {0};
    Error ignored;
    const char *rule = file_read_text(arena, path, LARGEST_OUTPUT_BYTES, &ignored);
    const char *colon = rule ? strstr(rule, ": ") : NULL;
    if (!colon)
        return files;

    for (const char *at = colon + 1; *at;) {
        const char *file = read_make_word(arena, &at);
        if (*file && !starts_with(file, scratch))
            LIST_PUSH(arena, files, file);
    }
    return files;
}
