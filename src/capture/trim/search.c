#include "capture/trim/search.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/app.h"

enum {
    SEARCH_SECONDS = 90,
    LEAST_STEP_TRIALS = 200,
    LEAST_SPARSE_PAGES = 1024,
    MOST_SMALL_PIECES = 16,
    MOST_HALVING_TRIALS = 120,
    MOST_SCANNED_BYTES = 64 << 20,
};

/* Zeros come first, since as indices and counts they lead nowhere. The others are a NaN or -1, a large positive number
 * and a large negative one, so that a maximum or a minimum notices one of them. */
static const uint8_t patterns[] = {0x00, 0xff, 0x7b, HOLE_PATTERN};

typedef struct {
    Replay *replay;
    bool *is_open; /* pages that may still be dropped */
    bool *was_dropped;
    uint8_t pattern;
    unsigned trial_seconds;
    double deadline_seconds, early_deadline_seconds; /* the latter holds after LEAST_STEP_TRIALS */
    size_t trial_count;
    size_t halving_trials;
    bool is_confirming; /* trials look at all memory, and have no deadline */
    bool has_failed;
    Error *err;
} Search;

/* In a steady state a launch often writes what is there already, which shows only once the page is overwritten. */
static void note_rewritten_pages(Search *search) {
    Replay *replay = search->replay;
    for (size_t page = 0; page < replay->page_count; page++)
        if (replay->is_dropped[page] && replay->start_sums[page] != replay->end_sums[page]) {
            replay->was_changed[page] = true;
            search->is_open[page] = false;
        }
}

static bool agrees(Search *search) {
    if (search->has_failed)
        return false;

    bool is_same = false;
    search->trial_count++;
    alarm(search->trial_seconds);
    if (search->is_confirming)
        search->has_failed = !replay_try(search->replay, search->pattern, &is_same, search->err);
    else
        search->has_failed = !replay_try_quickly(search->replay, search->pattern, &is_same, search->err);
    alarm(0);

    if (search->is_confirming && !search->has_failed)
        note_rewritten_pages(search);
    return is_same;
}

static bool is_out_of_time(const Search *search) {
    double now_seconds = clock_seconds();
    if (search->trial_count >= LEAST_STEP_TRIALS && now_seconds > search->early_deadline_seconds)
        return true;
    return now_seconds > search->deadline_seconds;
}

/* Drops the open pages from `first` up to `end`, if the launch does without them. */
static bool try_to_drop(Search *search, size_t first, size_t end) {
    bool *is_dropped = search->replay->is_dropped;
    size_t new_count = 0;
    if (search->has_failed || (!search->is_confirming && is_out_of_time(search)))
        return false;

    memcpy(search->was_dropped + first, is_dropped + first, end - first);
    for (size_t page = first; page < end; page++) {
        new_count += search->is_open[page] && !is_dropped[page];
        is_dropped[page] |= search->is_open[page];
    }
    if (!new_count || agrees(search))
        return true;

    memcpy(is_dropped + first, search->was_dropped + first, end - first);
    return false;
}

/* Returns where the dropped tail starts. */
static size_t drop_tail(Search *search, size_t first, size_t end) {
    size_t dropped_from = end - MAX((end - first) / 32, LEAST_TRIMMED_PAGES);
    if (!try_to_drop(search, dropped_from, end))
        return end;

    size_t needed_before = first + 1;
    while (needed_before < dropped_from) {
        size_t middle = needed_before + (dropped_from - needed_before) / 2;
        if (try_to_drop(search, middle, dropped_from))
            dropped_from = middle;
        else
            needed_before = middle + 1;
    }
    return dropped_from;
}

static void drop_by_halves(Search *search, size_t first, size_t end, size_t least_pages) {
    if (search->halving_trials++ >= MOST_HALVING_TRIALS || try_to_drop(search, first, end))
        return;
    if (end - first <= least_pages)
        return;

    size_t middle = first + (end - first) / 2;
    drop_by_halves(search, first, middle, least_pages);
    drop_by_halves(search, middle, end, least_pages);
}

static bool has_open_page(const Search *search, size_t first, size_t end) {
    return memchr(search->is_open + first, true, end - first) != NULL;
}

static bool seems_sparse(Search *search, size_t first, size_t end) {
    size_t probe_pages = (end - first) / 128;
    for (size_t part = 1; part < 4; part++) {
        size_t start = first + (end - first) * part / 4;
        if (has_open_page(search, start, start + probe_pages) && try_to_drop(search, start, start + probe_pages))
            return true;
    }
    return false;
}

static void search_run(Search *search, size_t first, size_t end) {
    end = drop_tail(search, first, end);
    if (end - first < LEAST_SPARSE_PAGES || !seems_sparse(search, first, end))
        return;

    /* Coarsely first, so that the budget is not all spent on the front. */
    search->halving_trials = 0;
    drop_by_halves(search, first, end, (end - first) / 16);
    drop_by_halves(search, first, end, 16);
}

/* A step's pointers and writes cut a pool into runs of open pages, each the rest of an array and the room after it. */
static void search_between_arrays(Search *search, size_t first, size_t end, size_t least_pages, size_t most_pages) {
    for (size_t start = first; start < end; start++) {
        const bool *closed = memchr(search->is_open + start, false, end - start);
        size_t stop = closed ? (size_t)(closed - search->is_open) : end;
        if (stop - start >= least_pages && stop - start < most_pages && !try_to_drop(search, start, stop))
            search_run(search, start, stop);
        start = stop;
    }
}

static void search_piece(Search *search, const ReplayPiece *piece) {
    size_t first = piece->first_page, end = first + piece->page_count;
    bool needs_none = try_to_drop(search, first, end);
    bool was_confirming = search->is_confirming;
    search->is_confirming = false;

    /* A confirmation may have failed only by finding more rewritten pages. */
    if (was_confirming && !needs_none)
        needs_none = try_to_drop(search, first, end);
    if (needs_none || piece->page_count <= LEAST_TRIMMED_PAGES)
        return;

    if (search->replay->captured->steps.count == 1) {
        search_run(search, first, end);
        return;
    }
    search_between_arrays(search, first, end, LEAST_SPARSE_PAGES, SIZE_MAX);
    search_between_arrays(search, first, end, LEAST_TRIMMED_PAGES + 1, LEAST_SPARSE_PAGES);
}

static bool points_into_case(const CapturedCase *captured, uint64_t word) {
    LIST_EACH (buffer, captured->buffers)
        if (buffer->address && word - buffer->address < buffer->size_bytes)
            return true;
    return false;
}

/* Overwriting a stored pointer would only make the launch fault. */
static void keep_stored_pointers(Search *search, const ReplayPiece *piece) {
    const CapturedBuffer *buffer = piece->buffer;
    size_t end = MIN(buffer->size_bytes, MOST_SCANNED_BYTES);
    for (size_t at = -buffer->address % 8; at + 8 <= end; at += 8) {
        uint64_t word;
        memcpy(&word, piece->before + at, sizeof word);
        if (looks_like_address(word) && points_into_case(search->replay->captured, word))
            search->is_open[piece->first_page + at / TRIM_PAGE_BYTES] = false;
    }
}

static void find_rewritten_pages(Search *search, const ReplayPiece *piece) {
    bool *is_dropped = search->replay->is_dropped + piece->first_page;
    memcpy(is_dropped, search->is_open + piece->first_page, piece->page_count);
    agrees(search);
    memset(is_dropped, false, piece->page_count);
}

static void open_pages(Search *search, Strings spared) {
    Replay *replay = search->replay;
    LIST_EACH (piece, replay->pieces) {
        /* Many small pieces are the nodes of some structure, and too many to try. */
        bool is_node = piece->page_count <= LEAST_TRIMMED_PAGES && replay->pieces.count > MOST_SMALL_PIECES;
        if (piece->buffer->is_variable || piece->buffer->was_freed || is_node ||
            strings_contain(spared, piece->buffer->name))
            continue;

        for (size_t page = piece->first_page; page < piece->first_page + piece->page_count; page++)
            search->is_open[page] = !replay->was_changed[page];
        keep_stored_pointers(search, piece);
    }
}

static void keep_bytes(Search *search, CapturedPointer place, size_t size_bytes) {
    const ReplayPiece *piece = &search->replay->pieces.items[place.buffer];
    size_t last = (place.offset_bytes + MAX(size_bytes, 1) - 1) / TRIM_PAGE_BYTES;
    for (size_t page = place.offset_bytes / TRIM_PAGE_BYTES; page <= last && page < piece->page_count; page++)
        search->is_open[piece->first_page + page] = false;
}

/* A pointer keeps a buffer to point at, and a copy or a fill all that it covers. A buffer without an address keeps its
 * start, from which offsets count. */
static void keep_named_pages(Search *search) {
    const CapturedCase *captured = search->replay->captured;
    LIST_EACH (step, captured->steps) {
        if (!step->is_launch)
            keep_bytes(search, step->transfer.to, step->transfer.size_bytes);
        if (!step->is_launch && !step->transfer.width)
            keep_bytes(search, step->transfer.from, step->transfer.size_bytes);

        LIST_EACH (argument, step->arguments)
            LIST_EACH (pointer, argument->pointers)
                keep_bytes(search, *pointer, 1);
    }

    for (size_t i = 0; i < captured->buffers.count; i++)
        if (!captured->buffers.items[i].address)
            keep_bytes(search, (CapturedPointer){.buffer = i}, 1);
}

/* A single launch has few arrays, and a step hundreds, each of which takes some trials. */
static double search_seconds(const Replay *replay) {
    double gibibytes = (double)replay->page_count * TRIM_PAGE_BYTES / (1 << 30);
    return replay->captured->steps.count == 1 ? SEARCH_SECONDS : fmin(SEARCH_SECONDS, 3 + 20 * gibibytes);
}

/* A later pattern only confirms what the earlier ones dropped, and searches among those pages where it does not. */
static void search_with_pattern(Search *search, const ReplayPiece *piece, bool is_first) {
    bool *is_dropped = search->replay->is_dropped + piece->first_page;
    if (!is_first) {
        memcpy(search->is_open + piece->first_page, is_dropped, piece->page_count);
        memset(is_dropped, false, piece->page_count);
    }

    search->is_confirming = !is_first;
    search_piece(search, piece);
}

static bool is_worth_trying(const Search *search, const ReplayPiece *piece) {
    return !is_out_of_time(search) && has_open_page(search, piece->first_page, piece->first_page + piece->page_count);
}

bool search_untouched(Replay *replay, Strings spared, void (*announce)(const char *name), Error *err) {
    Search search = {replay,
                     NEW_ARRAY(replay->arena, bool, replay->page_count + 1),
                     NEW_ARRAY(replay->arena, bool, replay->page_count + 1),
                     .trial_seconds = 300,
                     .is_confirming = true,
                     .err = err};

    /* A launch that does not repeat, as one that adds floats atomically, can show nothing. */
    double start_seconds = clock_seconds();
    if (!agrees(&search))
        return !search.has_failed;
    search.trial_seconds = 10 + 10 * (unsigned)(clock_seconds() - start_seconds);

    /* Each piece is tried alone, with the others whole, so that a fault is blamed on the right one. */
    search.deadline_seconds = clock_seconds() + SEARCH_SECONDS;
    search.early_deadline_seconds = clock_seconds() + search_seconds(replay);
    open_pages(&search, spared);
    LIST_EACH (piece, replay->pieces) {
        if (!is_worth_trying(&search, piece))
            continue;
        announce(piece->buffer->name);
        find_rewritten_pages(&search, piece);
    }
    keep_named_pages(&search);

    bool *result = NEW_ARRAY(replay->arena, bool, replay->page_count + 1);
    LIST_EACH (piece, replay->pieces) {
        if (!is_worth_trying(&search, piece))
            continue;
        announce(piece->buffer->name);
        for (size_t i = 0; i < COUNT(patterns); i++) {
            search.pattern = patterns[i];
            search_with_pattern(&search, piece, i == 0);
        }

        memcpy(result + piece->first_page, replay->is_dropped + piece->first_page, piece->page_count);
        memset(replay->is_dropped + piece->first_page, false, piece->page_count);
    }

    replay->is_dropped = result;
    return !search.has_failed;
}
