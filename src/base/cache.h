/* The disk cache, under $XDG_CACHE_HOME/lathe. Any number of processes share it: entries appear by rename and carry
 * a checksum. It only ever saves time, so an unreadable entry is a miss and a failed store is not an error.
 * The least recently used entries go once it passes $LATHE_CACHE_MB (default 2048). */
#ifndef LATHE_BASE_CACHE_H
#define LATHE_BASE_CACHE_H

#include "base/file.h"
#include "base/hash.h"

/* `kind` is a word, such as "cubin". The key must cover all that went into the bytes. */
bool cache_load(Arena *arena, const char *kind, Hash key, Bytes *bytes);
void cache_store(const char *kind, Hash key, const void *bytes, size_t size_bytes);
const char *cache_directory(Arena *arena);
/* Creates the folder if need be. */
bool cache_is_writable(void);

#endif
