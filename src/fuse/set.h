/* Small sets of numbers: of a region's units, mostly. */
#ifndef LATHE_FUSE_SET_H
#define LATHE_FUSE_SET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SET_WORDS = 4, SET_CAPACITY = 64 * SET_WORDS };

typedef struct {
    uint64_t words[SET_WORDS];
} Set;

static inline bool set_has(Set set, size_t item) {
    return set.words[item / 64] >> item % 64 & 1;
}
static inline void set_add(Set *set, size_t item) {
    set->words[item / 64] |= UINT64_C(1) << item % 64;
}
static inline Set set_of(size_t item) {
    Set set = {{0}};
    set_add(&set, item);
    return set;
}
static inline Set set_union(Set a, Set b) {
    for (int i = 0; i < SET_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}
static inline Set set_common(Set a, Set b) {
    for (int i = 0; i < SET_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}
static inline Set set_without(Set a, Set b) {
    for (int i = 0; i < SET_WORDS; i++)
        a.words[i] &= ~b.words[i];
    return a;
}
static inline bool set_is_empty(Set set) {
    return !(set.words[0] | set.words[1] | set.words[2] | set.words[3]);
}
static inline bool set_meets(Set a, Set b) {
    return !set_is_empty(set_common(a, b));
}
static inline bool set_within(Set part, Set whole) {
    return set_is_empty(set_without(part, whole));
}
static inline bool set_equal(Set a, Set b) {
    return set_within(a, b) && set_within(b, a);
}
static inline size_t set_count(Set set) {
    size_t count = 0;
    for (int i = 0; i < SET_WORDS; i++)
        count += (size_t)__builtin_popcountll(set.words[i]);
    return count;
}
/* The least item from `start` up, or SET_CAPACITY. */
static inline size_t set_next(Set set, size_t start) {
    for (size_t word = start / 64; word < SET_WORDS; word++, start = 0) {
        uint64_t rest = set.words[word] >> start % 64 << start % 64;
        if (rest)
            return word * 64 + (size_t)__builtin_ctzll(rest);
    }
    return SET_CAPACITY;
}
/* The greatest item, or SET_CAPACITY. */
static inline size_t set_last(Set set) {
    for (size_t word = SET_WORDS; word--;)
        if (set.words[word])
            return word * 64 + 63 - (size_t)__builtin_clzll(set.words[word]);
    return SET_CAPACITY;
}
/* All numbers less than `end`. */
static inline Set set_below(size_t end) {
    Set set = {{0}};
    for (size_t word = 0; word * 64 < end; word++)
        set.words[word] = end - word * 64 >= 64 ? UINT64_MAX : (UINT64_C(1) << end % 64) - 1;
    return set;
}

#define SET_EACH(item, set) for (size_t item = set_next(set, 0); item < SET_CAPACITY; item = set_next(set, item + 1))

#endif
