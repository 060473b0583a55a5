#include "capture/trim/trim.h"

#include <unistd.h>

#include "base/process.h"
#include "capture/trim/cut.h"
#include "capture/trim/search.h"
#include "compile/compile.h"

/* Files in a recording's folder by which one child tells the next how far it got. */
#define PROGRESS_NAME ".trying" /* the piece that is being tried */
#define SPARED_NAME ".spared"   /* a line for each child that ended early, with the piece that it was trying */
#define DONE_NAME ".trimmed"

enum { MOST_RESTARTS = 4 };
/* A step takes long to replay, so one with only small buffers is left as it is. */
enum { LEAST_STEP_PAGES = 64 };

typedef struct {
    Device *device;
    Kernel *sums_kernel;
} Trimmer;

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
        ok = search_untouched(replay, spared, announce, err);
    }
    if (ok) {
        announce("");
        ok = cut_case(replay, &settings, err);
    }
    arena_free(&scratch);

    if (settings)
        ok = adopt_if_it_replays(trimmer, folder, json_keep(arena, settings), err);
    return ok && file_write_text(path_join(arena, folder, DONE_NAME), "", err);
}

static bool open_trimmer(Arena *arena, const AppKind *kind, Trimmer *trimmer, Error *err) {
    DeviceChoice choice = ANY_DEVICE;
    DeviceInfo info;
    choice.ecosystem = kind->ecosystem;
    if (!device_select(choice, kind->language, &info, err))
        return false;

    CompileRequest request = {.path = install_path(arena, "share/lathe/kernels/page_sums.cu"),
                              .language = kind->language};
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

static const AppKind *kind_of(Arena *arena, const char *folder) {
    for (const AppKind *kind = app_kinds; kind < app_kinds + APP_KIND_COUNT; kind++)
        if (file_exists(arena_format(arena, "%s/kernel%s", folder, kind->extension)))
            return kind;
    return app_kinds;
}

bool trim_in_this_process(Arena *arena, Strings folders, Error *err) {
    Trimmer trimmer = {0};
    LIST_EACH (folder, folders) {
        progress_path = path_join(arena, *folder, PROGRESS_NAME);
        if (!trimmer.device && !open_trimmer(arena, kind_of(arena, *folder), &trimmer, err))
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
    bool is_read = captured_case_read(&arena, path_join(&arena, folder, "case.yaml"), &captured, &ignored);

    bool has_large = false, has_texture = is_read && case_get(&captured.subject, "dimensions");
    size_t least_pages = captured.steps.count > 1 ? LEAST_STEP_PAGES : LEAST_TRIMMED_PAGES;
    LIST_EACH (buffer, captured.buffers)
        has_large |= !buffer->is_variable && buffer->size_bytes > least_pages * TRIM_PAGE_BYTES;
    arena_free(&arena);
    return is_read && has_large && !has_texture;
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

static void trim_alike(Arena *arena, Strings folders) {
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
    Strings by_kind[APP_KIND_COUNT] = {0};
    LIST_EACH (folder, folders) {
        Strings *alike = &by_kind[kind_of(arena, *folder) - app_kinds];
        if (may_gain(*folder))
            LIST_PUSH(arena, *alike, *folder);
    }

    for (size_t i = 0; i < COUNT(by_kind); i++)
        trim_alike(arena, by_kind[i]);
}
