#include "capture/trim/trim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "capture/trim/search.h"
#include "case/compressed.h"
#include "compile/compile.h"

/* Files in a recording's folder by which one child tells the next how far it got. */
#define PROGRESS_NAME ".trying" /* the piece that is being tried */
#define SPARED_NAME ".spared"   /* a line for each child that ended early, with the piece that it was trying */
#define DONE_NAME ".trimmed"

enum { MOST_RESTARTS = 4, LEAST_GAP_PAGES = (64 << 20) / TRIM_PAGE_BYTES, MOST_THREADS = 12 };

typedef struct {
    Device *device;
    Kernel *sums_kernel;
} Trimmer;

/* A run of a piece's pages that stays, as a buffer of its own. */
typedef struct {
    const ReplayPiece *piece;
    size_t offset_bytes, size_bytes;
    const char *before, *after;
} Segment;

typedef LIST(Segment) Segments;

static const char *progress_path;

static void announce(const char *name) {
    Error ignored; /* a fault is then blamed on no piece */
    file_write_text(progress_path, name, &ignored);
}

static Strings read_lines(Arena *arena, const char *folder, const char *name) {
    Error absent;
    const char *text = file_read_text(arena, path_join(arena, folder, name), 1 << 20, &absent);
    return text ? split(arena, text, '\n') : (Strings){0};
}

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

static void add_buffer(Arena *arena, json_t *settings, const Segment *segment) {
    const CapturedBuffer *buffer = segment->piece->buffer;
    const char *name = buffer->name;
    for (size_t number = 0; segment->offset_bytes; number++) {
        name = arena_format(arena, "part%zu", number);
        if (!json_object_get(json_object_get(settings, "let"), name))
            break;
    }

    const char *key = json_object_get(json_object_get(settings, "args"), name) ? "args" : "let";
    const char *address = arena_format(arena, "0x%" PRIx64, buffer->address + segment->offset_bytes);

    json_object_set_new(json_ensure_object(settings, key), name, json_string(segment->before));
    json_object_set_new(json_ensure_object(settings, "expect"), name, json_string(segment->after));
    if (buffer->address)
        json_object_set_new(json_ensure_object(json_ensure_object(settings, "parameters"), name), "address",
                            json_string(address));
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

/* Leaves `settings` NULL if there is nothing to cut. */
static bool cut_case(Replay *replay, Strings spared, json_t **settings, Error *err) {
    Arena *arena = replay->arena;
    if (!search_untouched(replay, spared, announce, err))
        return false;

    announce("");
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

    bool agrees = true;
    if (is_cut && !save_segments(replay, segments, &agrees, err))
        return false;
    LIST_EACH (segment, segments)
        add_buffer(arena, cut, segment);

    bool is_renamed = rename_members(replay, cut);
    *settings = agrees && (is_cut || is_renamed) ? json_incref(cut) : NULL;
    return true;
}

static Replay *open_case(Arena *arena, const Trimmer *trimmer, const char *path, Error *err) {
    CapturedCase *captured = NEW(arena, CapturedCase);
    Replay *replay = NEW(arena, Replay);
    *replay = (Replay){arena, trimmer->device, trimmer->sums_kernel, captured};
    if (!captured_case_read(arena, path, captured, err) || !replay_open(replay, err))
        return NULL;
    return replay;
}

/* A read whose value does not matter still needs its memory to be there, which only the trimmed case itself can show.
 */
static bool adopt_if_it_replays(const Trimmer *trimmer, const char *folder, json_t *settings, Error *err) {
    Arena arena = {0};
    const char *path = path_join(&arena, folder, ".trimmed.yaml");
    Replay *replay = NULL;
    if (file_write_text(path, document_format(&arena, settings), err))
        replay = open_case(&arena, trimmer, path, err);

    bool agrees = false;
    alarm(300);
    bool ok = replay && replay_try(replay, 0, &agrees, err);
    alarm(0);

    if (agrees)
        ok = captured_case_write(&arena, settings, folder, err);
    arena_free(&arena);
    return ok;
}

static bool trim_folder(Arena *arena, const Trimmer *trimmer, const char *folder, Error *err) {
    Arena scratch = {0};
    json_t *settings = NULL;
    Replay *replay = open_case(&scratch, trimmer, path_join(arena, folder, "case.yaml"), err);
    bool ok = replay != NULL;
    if (ok) {
        /* A tensor's extent is known. */
        Strings spared = read_lines(arena, folder, SPARED_NAME);
        const char *name;
        json_t *tensor;
        json_object_foreach (case_get(&replay->captured->subject, "capture/tensors"), name, tensor)
            LIST_PUSH(arena, spared, name);
        ok = cut_case(replay, spared, &settings, err);
    }
    arena_free(&scratch);

    if (settings)
        ok = adopt_if_it_replays(trimmer, folder, json_keep(arena, settings), err);
    return ok && file_write_text(path_join(arena, folder, DONE_NAME), "", err);
}

static bool open_trimmer(Arena *arena, Route route, Trimmer *trimmer, Error *err) {
    DeviceChoice choice = ANY_DEVICE;
    DeviceInfo info;
    Language language = route == ROUTE_OPENCL ? LANGUAGE_OPENCL : LANGUAGE_CUDA;
    choice.ecosystem = route == ROUTE_CUDA ? ECOSYSTEM_CUDA : ECOSYSTEM_OPENCL;
    if (!device_select(choice, language, &info, err))
        return false;

    CompileRequest request = {.path = install_path(arena, "share/lathe/kernels/page_sums.cu"), .language = language};
    Program program;
    if (!compile_program(arena, &request, &info, &program, err))
        return false;

    Device *device = trimmer->device = device_open(&info, err);
    Module *module = device ? program_load(arena, device, &request, &program, err) : NULL;
    if (!module)
        return false;
    trimmer->sums_kernel = device->backend->find_kernel(device, module, "page_sums", err);
    return trimmer->sums_kernel != NULL;
}

static Route route_of(Arena *arena, const char *folder) {
    if (file_exists(path_join(arena, folder, "kernel.cl")))
        return ROUTE_OPENCL;
    return file_exists(path_join(arena, folder, "kernel.ptx")) ? ROUTE_TRANSLATED : ROUTE_CUDA;
}

bool trim_in_this_process(Arena *arena, Strings folders, Error *err) {
    Trimmer trimmer = {0};
    LIST_EACH (folder, folders) {
        progress_path = path_join(arena, *folder, PROGRESS_NAME);
        if (!trimmer.device && !open_trimmer(arena, route_of(arena, *folder), &trimmer, err))
            return false;
        if (!trim_folder(arena, &trimmer, *folder, err))
            return false;
    }
    return true;
}

static bool may_gain(const char *folder) {
    Arena arena = {0};
    CapturedCase captured;
    Error ignored;
    bool is_single = captured_case_read(&arena, path_join(&arena, folder, "case.yaml"), &captured, &ignored) &&
                     !case_get(&captured.subject, "launches");

    bool has_large = false, has_texture = is_single && case_get(&captured.subject, "dimensions");
    LIST_EACH (buffer, captured.buffers)
        has_large |= !buffer->is_variable && buffer->size_bytes > LEAST_TRIMMED_PAGES * TRIM_PAGE_BYTES;
    arena_free(&arena);
    return is_single && has_large && !has_texture;
}

/* Notes which piece ended the child. Returns whether another child should try the folder. */
static bool spare_and_retry(Arena *arena, const char *folder) {
    Strings trying = read_lines(arena, folder, PROGRESS_NAME), spared = read_lines(arena, folder, SPARED_NAME);
    bool has_culprit = trying.count && *trying.items[0];
    LIST_PUSH(arena, spared, has_culprit ? trying.items[0] : "-");

    Error ignored;
    unlink(path_join(arena, folder, PROGRESS_NAME));
    if (!file_write_text(path_join(arena, folder, SPARED_NAME), strings_join(arena, spared, "\n"), &ignored))
        return false;

    /* Without a culprit, the child may have found one of the case's addresses taken, which the next may not. */
    return spared.count <= (has_culprit ? MOST_RESTARTS : 1);
}

static void trim_on_route(Arena *arena, Strings folders) {
    enum { MOST_FOLDERS_AT_ONCE = 256 };
    for (size_t next = 0; next < folders.count;) {
        size_t end = MIN(next + MOST_FOLDERS_AT_ONCE, folders.count);
        Command command = {0};
        STRINGS_ADD(arena, &command.argv, install_path(arena, "bin/lathe"), "trim", "--");
        STRINGS_ADD(arena, &command.environment, LEDGER_VARIABLE "=");
        strings_add_array(arena, &command.argv, folders.items + next, end - next);

        Outcome outcome;
        Error ignored;
        if (!process_run(arena, &command, &outcome, &ignored))
            return;

        while (next < end && file_exists(path_join(arena, folders.items[next], DONE_NAME)))
            next++;
        if (next < end && !spare_and_retry(arena, folders.items[next]))
            next++;
    }
}

void trim_recordings(Arena *arena, Strings folders) {
    Strings by_route[ROUTE_TRANSLATED + 1] = {0};
    LIST_EACH (folder, folders) {
        Route route = route_of(arena, *folder);
        if (may_gain(*folder))
            LIST_PUSH(arena, by_route[route], *folder);
    }

    for (size_t route = 0; route < COUNT(by_route); route++)
        trim_on_route(arena, by_route[route]);
}
