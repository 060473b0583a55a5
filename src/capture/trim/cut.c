#include "capture/trim/cut.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "capture/trim/search.h"
#include "case/compressed.h"

enum { LEAST_GAP_PAGES = (64 << 20) / TRIM_PAGE_BYTES, GUARD_BYTES = 16 << 10, MOST_THREADS = 12 };

/* A run of a piece's pages that stays, as a buffer of its own. */
typedef struct {
    const ReplayPiece *piece;
    size_t offset_bytes, size_bytes;
    bool is_guard;
    const char *name, *before, *after;
} Segment;

typedef LIST(Segment) Segments;

/* A piece that would lose little stays whole, so that an array keeps the size that it was allocated with. */
static bool is_worth_cutting(Replay *replay, const ReplayPiece *piece) {
    bool *is_dropped = replay->is_dropped + piece->first_page;
    size_t count = 0;
    for (size_t page = 0; page < piece->page_count; page++)
        count += is_dropped[page];
    if (count == piece->page_count || count >= MAX(LEAST_TRIMMED_PAGES, piece->page_count / 32))
        return true;

    memset(is_dropped, false, piece->page_count);
    return false;
}

/* A short gap stays inside its buffer, where the fill pattern takes next to no room in a file. Without
 * addresses every gap does, since nothing could put two buffers at their distance. */
static void add_segments(Replay *replay, const ReplayPiece *piece, Segments *segments) {
    const bool *is_dropped = replay->is_dropped + piece->first_page;
    size_t gap_pages = piece->buffer->address ? LEAST_GAP_PAGES : SIZE_MAX;
    for (size_t first = 0; first < piece->page_count; first++) {
        if (is_dropped[first])
            continue;

        size_t last = first;
        for (size_t page = first; page < piece->page_count && page - last < gap_pages; page++)
            if (!is_dropped[page])
                last = page;

        size_t offset_bytes = first * TRIM_PAGE_BYTES;
        size_t end_bytes = MIN((last + 1) * TRIM_PAGE_BYTES, piece->buffer->size_bytes);
        LIST_PUSH(replay->arena, *segments, (Segment){piece, offset_bytes, end_bytes - offset_bytes});
        first = last;
    }
}

static bool is_kept(const Replay *replay, Segments segments, const ReplayPiece *piece, size_t offset_bytes) {
    LIST_EACH (segment, segments)
        if (segment->piece == piece && offset_bytes - segment->offset_bytes < segment->size_bytes)
            return true;
    return !replay->is_dropped[piece->first_page + offset_bytes / TRIM_PAGE_BYTES];
}

/* Keeps what is cut of the bytes from `start` up to `end`, as far as they lie in one piece. */
static void add_guard(Replay *replay, Segments *segments, uint64_t start, uint64_t end, uint64_t nearest) {
    LIST_EACH (piece, replay->pieces) {
        uint64_t address = piece->buffer->address;
        if (!address || nearest - address >= piece->buffer->size_bytes)
            continue;

        size_t first = MAX(start, address) - address, last = MIN(end - address, piece->buffer->size_bytes) - 1;
        if (!is_kept(replay, *segments, piece, first) && !is_kept(replay, *segments, piece, last))
            LIST_PUSH(replay->arena, *segments, (Segment){piece, first, last + 1 - first, true});
    }
}

/* Buffers at fixed addresses get no guards in a replay, so a little of what lay around each output stays, to show a new
 * kernel that writes past it. */
static void add_guards(Replay *replay, Segments *segments) {
    Segments outputs = {0};
    LIST_EACH (piece, replay->pieces)
        if (piece->buffer->address && !memchr(replay->is_dropped + piece->first_page, true, piece->page_count))
            LIST_PUSH(replay->arena, outputs, (Segment){piece, 0, piece->buffer->size_bytes});
    LIST_EACH (segment, *segments)
        if (segment->piece->buffer->address)
            LIST_PUSH(replay->arena, outputs, *segment);

    LIST_EACH (output, outputs) {
        const bool *was_changed =
            replay->was_changed + output->piece->first_page + output->offset_bytes / TRIM_PAGE_BYTES;
        if (!memchr(was_changed, true, CEIL_DIV(output->size_bytes, TRIM_PAGE_BYTES)))
            continue;

        uint64_t start = output->piece->buffer->address + output->offset_bytes, end = start + output->size_bytes;
        add_guard(replay, segments, start - GUARD_BYTES, start, start - 1);
        add_guard(replay, segments, end, end + GUARD_BYTES, end);
    }
}

static const char *frame_of(void *bytes, size_t frame, unsigned thread, Error *err) {
    (void)thread;
    (void)err;
    return (const char *)bytes + frame * FRAME_CONTENT_BYTES;
}

static bool save_segment(Replay *replay, const Segment *segment, const char **value, Error *err) {
    Arena *arena = replay->arena;
    Device *device = replay->device;
    char *bytes = malloc(segment->size_bytes);
    if (!bytes)
        return fail_errno(err, "cannot make room for a buffer");

    bool ok =
        device->backend->read(device, &segment->piece->memory, segment->offset_bytes, bytes, segment->size_bytes, err);
    if (ok) {
        Hash hash = {0};
        hash_add(&hash, bytes, segment->size_bytes);
        *value = arena_format(arena, "file:%s.zst", hash_hex(arena, hash));

        const char *path = captured_file(arena, replay->captured, *value);
        unsigned thread_count = MIN(processor_count(), MOST_THREADS);
        ok = file_exists(path) || compressed_write(path, segment->size_bytes, thread_count, frame_of, bytes, err);
    }
    free(bytes);
    return ok;
}

static bool save_segments(Replay *replay, Segments segments, bool *agrees, Error *err) {
    if (!replay_reset(replay, HOLE_PATTERN, err))
        return false;
    LIST_EACH (segment, segments)
        if (!save_segment(replay, segment, &segment->before, err))
            return false;

    if (!replay_try(replay, HOLE_PATTERN, agrees, err))
        return false;
    LIST_EACH (segment, segments)
        if (!save_segment(replay, segment, &segment->after, err))
            return false;
    return true;
}

static void remove_buffer(json_t *settings, const char *name) {
    json_object_del(json_object_get(settings, "let"), name);
    json_object_del(json_object_get(settings, "expect"), name);
    json_object_del(json_object_get(settings, "parameters"), name);
}

static void add_buffer(Arena *arena, json_t *settings, Segment *segment) {
    const CapturedBuffer *buffer = segment->piece->buffer;
    const char *name = buffer->name;
    for (size_t number = 0; segment->offset_bytes || segment->is_guard; number++) {
        name = arena_format(arena, "%s%zu", segment->is_guard ? "guard" : "part", number);
        if (!json_object_get(json_object_get(settings, "let"), name))
            break;
    }

    segment->name = name;
    const char *key = json_object_get(json_object_get(settings, "args"), name) ? "args" : "let";
    const char *address = arena_format(arena, "0x%" PRIx64, buffer->address + segment->offset_bytes);

    json_object_set_new(json_ensure_object(settings, key), name, json_string(segment->before));
    json_object_set_new(json_ensure_object(settings, "expect"), name, json_string(segment->after));
    if (buffer->address)
        json_object_set_new(json_ensure_object(json_ensure_object(settings, "parameters"), name), "address",
                            json_string(address));
}

/* Sets a place's buffer and offset to those that it has after the cut. Returns false if it has not moved. */
static bool follow_cut(const Replay *replay, Segments segments, CapturedPointer place, const char **name,
                       uint64_t *offset_bytes) {
    LIST_EACH (segment, segments) {
        bool is_here = segment->piece == &replay->pieces.items[place.buffer];
        if (is_here && segment->offset_bytes && place.offset_bytes - segment->offset_bytes < segment->size_bytes) {
            *name = segment->name;
            *offset_bytes = place.offset_bytes - segment->offset_bytes;
            return true;
        }
    }
    return false;
}

static void move_transfer_end(const Replay *replay, Segments segments, CapturedPointer place, json_t *record,
                              const char *key, const char *offset_key) {
    const char *name;
    uint64_t offset_bytes;
    if (!record || !follow_cut(replay, segments, place, &name, &offset_bytes))
        return;

    json_object_set_new(record, key, json_string(name));
    json_object_set_new(record, offset_key, json_string(arena_format(replay->arena, "%" PRIu64, offset_bytes)));
}

static void move_arguments(const Replay *replay, Segments segments, const CapturedStep *step, json_t *arguments) {
    Arena *arena = replay->arena;
    for (size_t i = 0; i < step->arguments.count; i++) {
        const CapturedArgument *argument = &step->arguments.items[i];
        const char *name;
        uint64_t offset_bytes;
        if (argument->kind != ARG_MEMORY ||
            !follow_cut(replay, segments, *argument->pointers.items, &name, &offset_bytes))
            continue;

        const char *value = offset_bytes ? arena_format(arena, "@%s+%" PRIu64 "B", name, offset_bytes)
                                         : arena_format(arena, "@%s", name);
        json_object_set_new(arguments, arena_format(arena, "%zu", i), json_string(value));
    }
}

/* Pointers inside structs are addresses, which stay true. */
static void move_places(const Replay *replay, Segments segments, json_t *settings) {
    const json_t *records = json_object_get(settings, "launches");
    for (size_t i = 0; i < replay->captured->steps.count; i++) {
        const CapturedStep *step = &replay->captured->steps.items[i];
        const json_t *record = records ? json_array_get(records, i) : settings;
        json_t *copy = json_object_get(record, "copy"), *fill = json_object_get(record, "fill");

        move_arguments(replay, segments, step, json_object_get(record, "args"));
        move_transfer_end(replay, segments, step->transfer.from, copy, "from", "from-offset");
        move_transfer_end(replay, segments, step->transfer.to, copy, "to", "to-offset");
        move_transfer_end(replay, segments, step->transfer.to, fill, "to", "offset");
    }
}

static void rename_keys(json_t *parent, const char *key, const json_t *new_names) {
    json_t *old = json_object_get(parent, key), *renamed = json_object(), *value;
    const char *name;
    json_object_foreach (old, name, value) {
        const char *new_name = json_get_string(new_names, name);
        json_object_set(renamed, new_name ? new_name : name, value);
    }

    if (old)
        json_object_set(parent, key, renamed);
    json_decref(renamed);
}

/* The search has found writes that changed nothing, so some of in0, in1 and so on may be outputs. Returns whether any
 * name has changed. */
static bool rename_members(const Replay *replay, json_t *settings) {
    json_t *new_names = json_keep(replay->arena, json_object());
    size_t counts[2] = {0};
    bool has_changed = false;
    LIST_EACH (argument, replay->captured->steps.items->arguments)
        LIST_EACH (pointer, argument->pointers) {
            const ReplayPiece *piece = &replay->pieces.items[pointer->buffer];
            const char *name = piece->buffer->name;
            if ((!starts_with(name, "in") && !starts_with(name, "out")) || json_object_get(new_names, name))
                continue;

            bool is_output = memchr(replay->was_changed + piece->first_page, true, piece->page_count);
            const char *new_name = arena_format(replay->arena, "%s%zu", is_output ? "out" : "in", counts[is_output]++);
            json_object_set_new(new_names, name, json_string(new_name));
            has_changed |= !equal(name, new_name);
        }

    rename_keys(settings, "let", new_names);
    rename_keys(settings, "expect", new_names);
    rename_keys(settings, "parameters", new_names);
    rename_keys(json_object_get(settings, "capture"), "tensors", new_names);
    return has_changed;
}

bool cut_case(Replay *replay, json_t **settings, Error *err) {
    Arena *arena = replay->arena;
    json_t *cut = json_keep(arena, json_deep_copy(replay->captured->subject.settings));
    Segments segments = {0};
    bool is_cut = false;
    LIST_EACH (piece, replay->pieces) {
        if (!is_worth_cutting(replay, piece))
            continue;
        is_cut = true;
        if (replay->is_dropped[piece->first_page])
            remove_buffer(cut, piece->buffer->name);
        add_segments(replay, piece, &segments);
    }

    add_guards(replay, &segments);

    bool agrees = true;
    if (is_cut && !save_segments(replay, segments, &agrees, err))
        return false;
    LIST_EACH (segment, segments)
        add_buffer(arena, cut, segment);
    move_places(replay, segments, cut);

    bool is_renamed = rename_members(replay, cut);
    *settings = agrees && (is_cut || is_renamed) ? json_incref(cut) : NULL;
    return true;
}
