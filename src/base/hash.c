#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

void hash_add(Hash *hash, const void *bytes, size_t size_bytes) {
    XXH128_hash_t piece = XXH3_128bits(bytes, size_bytes);
    uint64_t chain[] = {hash->low, hash->high, piece.low64, piece.high64};
    XXH128_hash_t next = XXH3_128bits(chain, sizeof chain);
    *hash = (Hash){next.low64, next.high64};
}

void hash_add_string(Hash *hash, const char *string) {
    hash_add(hash, string, string ? strlen(string) + 1 : 0);
}

void hash_add_strings(Hash *hash, Strings strings) {
    hash_add(hash, &strings.count, sizeof strings.count);
    LIST_EACH (string, strings)
        hash_add_string(hash, *string);
}

bool hash_add_file(Hash *hash, const char *path, Error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail_errno(err, "cannot read %s", path);

    char chunk[1 << 16];
    for (size_t size_bytes; (size_bytes = fread(chunk, 1, sizeof chunk, file));)
        hash_add(hash, chunk, size_bytes);

    bool ok = !ferror(file) || fail_errno(err, "cannot read %s", path);
    fclose(file);
    return ok;
}

void hash_add_stamp(Hash *hash, const char *path) {
    struct stat info = {0};
    if (path)
        stat(path, &info);

    /* Copying and unpacking can keep the first of the two times, but not the second. */
    int64_t stamp[] = {info.st_size, info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_ctim.tv_sec,
                       info.st_ctim.tv_nsec};
    hash_add_string(hash, path);
    hash_add(hash, stamp, sizeof stamp);
}

Hash hash_of_stamps(Strings paths) {
    Hash hash = {0};
    LIST_EACH (path, paths)
        hash_add_stamp(&hash, *path);
    return hash;
}

bool hash_equal(Hash a, Hash b) {
    return a.low == b.low && a.high == b.high;
}

const char *hash_hex(Arena *arena, Hash hash) {
    return arena_format(arena, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}
