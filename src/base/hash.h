/* 128-bit content hashes, for cache keys and checksums. */
#ifndef LATHE_BASE_HASH_H
#define LATHE_BASE_HASH_H

#include <stdint.h>

#include "base/text.h"

/* Start from a zeroed Hash and add to it. Boundaries count: adding "ab", "c" differs from adding "a", "bc". */
typedef struct {
    uint64_t low, high;
} Hash;

void hash_add(Hash *hash, const void *bytes, size_t size_bytes);
void hash_add_string(Hash *hash, const char *string); /* NULL differs from "" */
void hash_add_strings(Hash *hash, Strings strings);
bool hash_add_file(Hash *hash, const char *path, Error *err);
/* A file's path, size and times, which tell that it has changed without reading it. It may be missing, or NULL. */
void hash_add_stamp(Hash *hash, const char *path);
Hash hash_of_stamps(Strings paths);
bool hash_equal(Hash a, Hash b);
const char *hash_hex(Arena *arena, Hash hash);

#endif
