#include "core/pointers.h"

#include <string.h>

#include "base/parallel.h"
#include "base/process.h"

enum { PIECE_BYTES = 1 << 20, PIECES_A_THREAD = 8, MOST_THREADS = 8 };

static Arena lasting;
static LIST(MemoryBlock *) variables;
static AddressBounds variable_bounds[2]; /* by the side whose addresses they are */

void bounds_extend(AddressBounds *bounds, uintptr_t start, size_t size_bytes) {
    bounds->start = bounds->end ? MIN(bounds->start, start) : start;
    bounds->end = MAX(bounds->end, start + size_bytes);
}

static uintptr_t word_at(const char *bytes, size_t offset_bytes) {
    uintptr_t word;
    memcpy(&word, bytes + offset_bytes, sizeof word);
    return word;
}

typedef struct {
    AddressBounds bounds;
    const char *bytes;
    size_t size_bytes; /* in whole words */
    bool *has_match;   /* for each piece */
} WordSearch;

static bool is_within(AddressBounds bounds, uintptr_t word) {
    return word - bounds.start < bounds.end - bounds.start;
}

static bool search_piece(void *context, size_t piece, unsigned thread, Error *err) {
    (void)thread, (void)err;
    const WordSearch *search = context;
    size_t end = MIN((piece + 1) * PIECE_BYTES, search->size_bytes);

    size_t at = piece * PIECE_BYTES;
    while (at < end && !is_within(search->bounds, word_at(search->bytes, at)))
        at += sizeof(uintptr_t);
    search->has_match[piece] = at < end;
    return true;
}

/* Large copies seldom hold a pointer, so several threads first rule out most of one. */
void find_words_within(AddressBounds bounds, const void *bytes, size_t size_bytes, WordVisitor *visit, void *data) {
    size_bytes -= size_bytes % sizeof(uintptr_t);
    if (!bounds.end || !size_bytes)
        return;

    size_t piece_count = CEIL_DIV(size_bytes, PIECE_BYTES);
    unsigned threads = MIN(CEIL_DIV(piece_count, PIECES_A_THREAD), MOST_THREADS);
    Arena arena = {0};
    Error unused;
    WordSearch search = {bounds, bytes, size_bytes, NEW_ARRAY(&arena, bool, piece_count)};
    parallel_for(piece_count, threads > 1 ? MIN(threads, processor_count()) : 1, search_piece, &search, &unused);

    for (size_t piece = 0; piece < piece_count; piece++) {
        size_t end = search.has_match[piece] ? MIN((piece + 1) * PIECE_BYTES, size_bytes) : 0;
        for (size_t at = piece * PIECE_BYTES; at < end; at += sizeof(uintptr_t))
            if (is_within(bounds, word_at(bytes, at)))
                visit(data, at, word_at(bytes, at));
    }
    arena_free(&arena);
}

static uintptr_t address_on(const MemoryBlock *variable, PointerSide side) {
    return side == FOR_HOST ? (uintptr_t)variable->start : variable->memory.address;
}

void variable_pointers_add(MemoryBlock *variable) {
    LIST_PUSH(&lasting, variables, variable);
    for (PointerSide side = FOR_HOST; side <= FOR_DEVICE; side++)
        bounds_extend(&variable_bounds[side], address_on(variable, side), variable->size_bytes);
}

void variable_pointers_remove(const MemoryBlock *variable) {
    for (size_t i = variables.count; i--;)
        if (variables.items[i] == variable)
            variables.items[i] = variables.items[--variables.count];
}

bool variable_pointers_may_exist(void) {
    return variables.count > 0;
}

typedef struct {
    char *bytes; /* NULL: only count */
    PointerSide from, to;
    size_t count;
} PointerRewrite;

static void rewrite_word(void *data, size_t offset_bytes, uintptr_t word) {
    PointerRewrite *rewrite = data;
    LIST_EACH (variable, variables) {
        uintptr_t within = word - address_on(*variable, rewrite->from);
        if (within >= (*variable)->size_bytes)
            continue;

        uintptr_t rewritten = address_on(*variable, rewrite->to) + within;
        if (rewrite->bytes)
            memcpy(rewrite->bytes + offset_bytes, &rewritten, sizeof rewritten);
        rewrite->count++;
    }
}

bool variable_pointers_are_in(const void *bytes, size_t size_bytes) {
    PointerRewrite rewrite = {NULL, FOR_HOST, FOR_DEVICE};
    find_words_within(variable_bounds[FOR_HOST], bytes, size_bytes, rewrite_word, &rewrite);
    return rewrite.count > 0;
}

void variable_pointers_rewrite(void *bytes, size_t size_bytes, PointerSide side) {
    PointerRewrite rewrite = {bytes, side == FOR_HOST ? FOR_DEVICE : FOR_HOST, side};
    find_words_within(variable_bounds[rewrite.from], bytes, size_bytes, rewrite_word, &rewrite);
}
