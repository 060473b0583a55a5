#include "capture/recording.h"

#include <ctype.h>
#include <errno.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "case/keys.h"
#include "compile/request.h"
#include "compile/scan.h"

enum { MOST_INLINE_BYTES = 256, MOST_FOLDER_LETTERS = 80 };

Recording *recording_begin(const KernelTally *kernel, uint64_t launch, MemoryAccess memory) {
    static atomic_uint serial;
    const Ledger *ledger = ledger_shared();
    Recording *recording = calloc(1, sizeof *recording);
    if (!recording)
        abort();
    Arena *arena = &recording->arena;
    recording->kernel = kernel;
    recording->launch = launch;
    recording->name = ledger->text + kernel->name_at;
    recording->memory = memory;
    recording->subject = case_new(arena);
    recording->directory = arena_format(arena, "%s/" PARTIAL_PREFIX "%d/%d-%u", ledger->settings.directory,
                                        ledger->settings.owner, getpid(), serial++);
    case_set(&recording->subject, "capture/application", ledger->settings.application);
    case_set(&recording->subject, "capture/symbol", ledger->text + kernel->symbol_at);
    case_set(&recording->subject, "capture/launch", arena_format(arena, "%" PRIu64, launch));
    return recording;
}

bool recording_add_file(Recording *recording, const char *name, Bytes contents) {
    const char *path = path_join(&recording->arena, recording->directory, name);
    if (name[0] == '/' || starts_with(name, "../") || strstr(name, "/../"))
        return fail(&recording->err, STATUS_BAD_INPUT, "the file %s would lie outside the case's folder", name);
    return make_directories(path_directory(&recording->arena, path), &recording->err) &&
           file_write(path, contents.data, contents.size_bytes, &recording->err);
}

bool recording_add_code(Recording *recording, const char *file_name, Bytes code, const char *kernel) {
    Hash checksum = {0};
    case_set(&recording->subject, "source", file_name);
    case_set(&recording->subject, "kernel", kernel);
    if (!recording_add_file(recording, file_name, code) ||
        !hash_add_file(&checksum, path_join(&recording->arena, recording->directory, file_name), &recording->err))
        return false;
    if (!ends_with(file_name, ".cl")) /* a source is there to be edited */
        case_set_entry(&recording->subject, "capture/checksums", file_name, hash_hex(&recording->arena, checksum));
    return true;
}

static bool copy_header(Recording *recording, const char *path, Strings folders) {
    Arena *arena = &recording->arena;
    const char *absolute = path_absolute(arena, path);
    Bytes contents;
    if (starts_with(absolute, arena_format(arena, "%s/", path_absolute(arena, recording->directory))))
        return true;
    LIST_EACH (folder, folders) {
        const char *relative = path_relative(arena, absolute, *folder);
        if (!starts_with(relative, "../"))
            return file_read(arena, path, LARGEST_SOURCE_BYTES, &contents, &recording->err) &&
                   recording_add_file(recording, path_join(arena, "include", relative), contents);
    }
    recording_warn(recording, "the header %s is outside the folders that the source was built with, and is not copied",
                   path);
    return true;
}

bool recording_add_options(Recording *recording, const char *source_name, Strings options) {
    Arena *arena = &recording->arena;
    CompileRequest given = {.path = path_join(arena, recording->directory, source_name), .options = options}, request;
    SourceScan scan;
    language_of_file(source_name, &given.language);
    if (!request_normalize(arena, &given, &request, &recording->err))
        return false;
    Strings folders = {0};
    LIST_EACH (folder, request.include_dirs)
        if (!file_exists(path_join(arena, *folder, "cuda_runtime.h"))) /* a replay has its own toolkit */
            LIST_PUSH(arena, folders, *folder);
    LIST_PUSH(arena, folders, ".");
    request.include_dirs = folders;
    if (!request_scan(arena, &request, &scan, &recording->err))
        return false;
    LIST_EACH (path, scan.files)
        if (!copy_header(recording, *path, folders))
            return false;
    if (is_directory(path_join(arena, recording->directory, "include")))
        case_append(&recording->subject, "include-dirs", "include");
    LIST_EACH (macro, request.defines) {
        const char *equals = strchrnul(*macro, '=');
        case_set_entry(&recording->subject, "defines", arena_copy(arena, *macro, (size_t)(equals - *macro)),
                       *equals ? equals + 1 : "1");
    }
    LIST_EACH (option, request.options)
        case_append(&recording->subject, "options", *option);
    LIST_EACH (header, request.includes)
        case_append(&recording->subject, "includes", *header);
    case_set(&recording->subject, "std", request.standard);
    return true;
}

static void set_axes(Recording *recording, const char *key, const uint32_t axes[3]) {
    for (int axis = 0; axis < (axes[2] > 1 ? 3 : axes[1] > 1 ? 2 : 1); axis++)
        case_append(&recording->subject, key, arena_format(&recording->arena, "%u", axes[axis]));
}

void recording_set_shape(Recording *recording, const LaunchShape *shape) {
    set_axes(recording, "block", shape->block);
    set_axes(recording, "grid", shape->grid);
    for (int axis = 0; axis < 3 && (shape->offset[0] || shape->offset[1] || shape->offset[2]); axis++)
        case_append(&recording->subject, "offset", arena_format(&recording->arena, "%" PRIu64, shape->offset[axis]));
    if (shape->cluster[0])
        set_axes(recording, "cluster", shape->cluster);
    if (shape->shared_bytes)
        case_set(&recording->subject, "shared", arena_format(&recording->arena, "%zu", shape->shared_bytes));
    if (shape->cooperative)
        case_set(&recording->subject, "cooperative", "true");
}

void recording_set_argument(Recording *recording, size_t index, const char *value) {
    case_set_entry(&recording->subject, "args", arena_format(&recording->arena, "%zu", index), value);
}

const char *recording_hex(Recording *recording, const void *bytes, size_t size_bytes) {
    return arena_format(&recording->arena, "bytes:%s", format_hex(&recording->arena, bytes, size_bytes));
}

void recording_warn(Recording *recording, const char *format, ...) {
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_t *warnings = json_ensure_array(case_get(&recording->subject, "capture"), "warnings");
    if (strings_contain(json_to_strings(&recording->arena, warnings), message))
        return;
    json_array_append_new(warnings, json_text(message));
    ledger_note(NOTE_WARNING, "%.200s: %s", recording->name, message);
}

bool recording_check_size(Recording *recording, uint64_t size_bytes) {
    uint64_t most_bytes = ledger_shared()->settings.most_bytes;
    return size_bytes <= most_bytes ||
           fail(&recording->err, STATUS_BAD_INPUT,
                "it reaches at least %s of memory, and the limit is %s; --max-size raises it",
                format_bytes(&recording->arena, size_bytes), format_bytes(&recording->arena, most_bytes));
}

/* A small variable goes in the case itself, where it can also stand for a number or a struct. */
static const char *region_value(Recording *recording, const Region *region, Hash hash) {
    char bytes[MOST_INLINE_BYTES];
    if (region->kind == REGION_VARIABLE && region->size_bytes <= sizeof bytes)
        return recording->memory.read(recording->memory.context, region, 0, bytes, region->size_bytes, &recording->err)
                   ? recording_hex(recording, bytes, region->size_bytes)
                   : NULL;
    const char *file = region_save(recording, region, hash);
    return file ? arena_format(&recording->arena, "file:%s", file) : NULL;
}

bool recording_save_before(Recording *recording) {
    uint64_t total_bytes = 0;
    LIST_EACH (region, recording->regions)
        total_bytes += region->size_bytes;
    if (!recording_check_size(recording, total_bytes) || !make_directories(recording->directory, &recording->err))
        return false;
    LIST_EACH (region, recording->regions) {
        const char *value =
            region_hash(recording, region, &region->before) ? region_value(recording, region, region->before) : NULL;
        if (!value)
            return false;
        case_set_entry(&recording->subject, region->kind == REGION_ARGUMENT ? "args" : "let", region->name, value);
        if (region->address && region->kind != REGION_VARIABLE)
            case_set_entry(&recording->subject, place_join(&recording->arena, "parameters", region->name), "address",
                           arena_format(&recording->arena, "0x%" PRIx64, region->address));
    }
    return true;
}

static bool save_after(Recording *recording) {
    LIST_EACH (region, recording->regions) {
        Hash after;
        if (!region_hash(recording, region, &after))
            return false;
        if (region->kind == REGION_VARIABLE && hash_equal(after, region->before))
            continue;
        const char *value = region_value(recording, region, after);
        if (!value)
            return false;
        case_set_entry(&recording->subject, "expect", region->name, value);
    }
    return true;
}

static const char *folder_name(Recording *recording) {
    const CaptureSettings *settings = &ledger_shared()->settings;
    char *name = arena_copy(&recording->arena, recording->name, strcspn(recording->name, "<("));
    name = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    name[MIN(strlen(name), MOST_FOLDER_LETTERS)] = '\0';
    for (char *letter = name; *letter; letter++)
        *letter = isalnum((unsigned char)*letter) ? *letter : '_';
    bool takes_one_each = settings->ranges[0].first == settings->ranges[0].last && !settings->ranges[1].first;
    return takes_one_each ? (*name ? name : "kernel")
                          : arena_format(&recording->arena, "%s.%" PRIu64, *name ? name : "kernel", recording->launch);
}

static bool publish(Recording *recording) {
    Arena *arena = &recording->arena;
    const char *wanted = path_join(arena, ledger_shared()->settings.directory, folder_name(recording)), *path = wanted;
    json_t *settings = json_keep(arena, json_pack("{si}", "lathe", CASE_FORMAT));
    Strings keys = case_key_names(arena, IN_CASE);
    LIST_EACH (key, keys)
        if (case_get(&recording->subject, *key))
            json_object_set(settings, *key, case_get(&recording->subject, *key));
    if (!file_write_text(path_join(arena, recording->directory, "case.yaml"), document_format(arena, settings),
                         &recording->err))
        return false;
    /* The rename also claims the name, as it replaces no folder that holds anything. */
    for (unsigned number = 2; rename(recording->directory, path); number++) {
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR)
            return fail_errno(&recording->err, "cannot make %s", path);
        path = arena_format(arena, "%s-%u", wanted, number);
    }
    ledger_note(NOTE_CAPTURED, "%s/%.2000s", path_name(path), recording->name);
    return true;
}

void recording_end(Recording *recording, bool ok) {
    if (!ok || !save_after(recording) || !publish(recording)) {
        ledger_note(NOTE_FAILED, "launch %" PRIu64 " of %.200s is not captured: %s", recording->launch, recording->name,
                    recording->err.message);
        remove_tree(recording->directory);
    }
    arena_free(&recording->arena);
    free(recording);
}
