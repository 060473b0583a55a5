#include "compile/signature/fat_binary.h"

#include <stdint.h>
#include <string.h>
#include <zstd.h>

enum { ENTRY_IS_PTX = 1, ENTRY_IS_CUBIN = 2, MOST_PLAIN_BYTES = 1 << 30 };
enum {
    COMPRESSED_BY_LZ4 = 0x2000,
    COMPRESSED_BY_ZSTD = 0x8000,
    FOR_ONE_ARCHITECTURE = 0x100000,
    FOR_ONE_FAMILY = 0x200000
};

const char fat_binary_start[8] = {0x50, (char)0xED, 0x55, (char)0xBA, 1, 0, FAT_BINARY_HEADER_BYTES, 0};

typedef struct {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t padded_bytes;
    uint32_t compressed_bytes, options_at;
    uint16_t minor_version, major_version;
    uint32_t architecture, name_at, name_bytes;
    uint64_t flags, unused, plain_bytes;
} FatBinaryEntry;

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

static Bytes entry_contents(Arena *arena, const FatBinaryEntry *entry, const char *payload) {
    if (!(entry->flags & (COMPRESSED_BY_LZ4 | COMPRESSED_BY_ZSTD)))
        return (Bytes){arena_copy(arena, payload, entry->padded_bytes), entry->padded_bytes};
    if (entry->plain_bytes > MOST_PLAIN_BYTES || entry->compressed_bytes > entry->padded_bytes)
        return (Bytes){0};

    char *plain = arena_alloc(arena, entry->plain_bytes + 1);
    const uint8_t *bytes = (const uint8_t *)payload;
    bool ok = entry->flags & COMPRESSED_BY_LZ4
                  ? lz4_expand(bytes, bytes + entry->compressed_bytes, plain, entry->plain_bytes)
                  : !ZSTD_isError(ZSTD_decompress(plain, entry->plain_bytes, bytes, entry->compressed_bytes));
    return ok ? (Bytes){plain, entry->plain_bytes} : (Bytes){0};
}

/* 0 for an entry that the device cannot run. A cubin needs the device's own major version. */
static unsigned preference(const FatBinaryEntry *entry, unsigned architecture) {
    if (entry->architecture > architecture)
        return 0;
    if (entry->kind == ENTRY_IS_PTX)
        return entry->architecture;

    bool is_specific = entry->flags & FOR_ONE_ARCHITECTURE;
    if (entry->architecture / 10 != architecture / 10 || (is_specific && entry->architecture != architecture))
        return 0;
    return 4 * entry->architecture + 2 * is_specific + !!(entry->flags & FOR_ONE_FAMILY);
}

static Bytes best_entry(Arena *arena, Bytes fat_binary, unsigned kind, unsigned architecture) {
    FatBinaryEntry entry, best = {0};
    const char *best_payload = NULL;
    unsigned best_preference = 1;

    for (size_t at = FAT_BINARY_HEADER_BYTES; at + sizeof entry <= fat_binary.size_bytes;) {
        size_t left_bytes = fat_binary.size_bytes - at;
        memcpy(&entry, fat_binary.data + at, sizeof entry);
        if (entry.header_bytes < sizeof entry || entry.header_bytes > left_bytes ||
            entry.padded_bytes > left_bytes - entry.header_bytes)
            break;

        if (entry.kind == kind && preference(&entry, architecture) >= best_preference) {
            best = entry;
            best_payload = fat_binary.data + at + entry.header_bytes;
            best_preference = preference(&entry, architecture);
        }
        at += entry.header_bytes + entry.padded_bytes;
    }
    return best_payload ? entry_contents(arena, &best, best_payload) : (Bytes){0};
}

size_t fat_binary_size(const char *start) {
    uint64_t entries_bytes;
    memcpy(&entries_bytes, start + sizeof fat_binary_start, sizeof entries_bytes);
    return FAT_BINARY_HEADER_BYTES + entries_bytes;
}

Bytes fat_binary_ptx(Arena *arena, Bytes fat_binary, int architecture) {
    return best_entry(arena, fat_binary, ENTRY_IS_PTX, (unsigned)architecture);
}

Bytes fat_binary_cubin(Arena *arena, Bytes fat_binary, int architecture) {
    return best_entry(arena, fat_binary, ENTRY_IS_CUBIN, (unsigned)architecture);
}
