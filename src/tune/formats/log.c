#include "tune/formats/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "compile/compile.h"
#include "tune/binding.h"

static const char FORMAT_KEY[] = "lathe-tune-log";
static const char DISPROVED_KEY[] = "disproved";

typedef struct {
    const char *name; /* from the source's folder, so that a project can be moved or copied with its log */
    const char *path, *hash;
    struct stat seen;
    bool is_logged; /* by this run */
    bool is_used;   /* by results that still hold */
} LoggedFile;

/* How far a log has been read. */
typedef struct {
    const char *path;
    off_t offset;
    bool run_holds, any_worked;
} LogReader;

struct TuneLog {
    Arena *arena;
    const Tuning *tuning;
    const char *jobs_folder, *source_folder;
    bool is_shard;
    int descriptor;
    LogReader own;
    Map job_readers, inputs_by_name;
    LIST(LoggedFile *) inputs;
    json_t *identity, *conditions;
    const char *stale_cause;
    size_t stale_count, damaged_count;
};

static const char *source_path(Arena *arena, const Case *subject) {
    static const char *const places[] = {"source", "source/cuda", "source/opencl", "host", "launches/0/source"};
    for (size_t i = 0; i < COUNT(places); i++)
        if (case_text(subject, places[i]))
            return case_path(arena, subject, places[i], case_text(subject, places[i]));
    return "case";
}

/* All that decides a configuration's result. The lists of values, the goal and the budget do not. */
static json_t *identity_of(Arena *arena, const Tuning *tuning) {
    static const char *const irrelevant[] = {"lathe", "key", "description", "output", "print", "output-dir"};
    json_t *identity =
        case_export(arena, &tuning->subject, path_directory(arena, source_path(arena, &tuning->subject)));
    for (size_t i = 0; i < COUNT(irrelevant); i++)
        json_object_del(identity, irrelevant[i]);
    LIST_EACH (parameter, tuning->space.parameters)
        json_object_set_new(json_ensure_object(identity, "params"), parameter->name, json_true());
    return identity;
}

const char *log_default_path(Arena *arena, const Tuning *tuning, Error *err) {
    static const char folder[] = ".lathe-tune";
    char *identity = json_dumps(identity_of(arena, tuning), JSON_COMPACT | JSON_SORT_KEYS);
    Hash hash = {0};
    hash_add_string(&hash, identity);
    free(identity);

    const char *ignore_file = path_join(arena, folder, ".gitignore");
    if (!make_directories(folder, err) || (!file_exists(ignore_file) && !file_write_text(ignore_file, "*\n", err))) {
        error_append(err, "; name a place for the log with --log");
        return NULL;
    }
    return arena_format(arena, "%s/%s-%.8s.jsonl", folder, path_stem(arena, source_path(arena, &tuning->subject)),
                        hash_hex(arena, hash));
}

const char *log_jobs_folder(Arena *arena, const char *path) {
    return arena_format(arena, "%s.jobs", path);
}

/* One write a line, so that whatever ends the process leaves at most the last one torn. */
static bool append(TuneLog *log, const json_t *record, Error *err) {
    Arena arena = {0};
    const char *line = arena_format(&arena, "%s\n", json_compact(&arena, record));
    ssize_t written = 0;
    for (size_t left = strlen(line); left && written >= 0; left -= (size_t)written, line += MAX(written, 0))
        written = TEMP_FAILURE_RETRY(write(log->descriptor, line, left));

    bool ok = written >= 0 || fail_errno(err, "cannot write to the log %s", log->own.path);
    arena_free(&arena);
    return ok;
}

static bool append_new(TuneLog *log, json_t *record, Error *err) {
    bool ok = append(log, record, err);
    json_decref(record);
    return ok;
}

static const char *first_difference(json_t *a, json_t *b) {
    const char *key;
    json_t *value;
    json_object_foreach (a, key, value)
        if (!json_equal(value, json_object_get(b, key)))
            return key;
    json_object_foreach (b, key, value)
        if (!json_object_get(a, key))
            return key;
    return NULL;
}

static bool check_header(const TuneLog *log, const char *path, const json_t *header, Error *err) {
    json_int_t format = json_get_integer(header, FORMAT_KEY);
    if (!format)
        return fail(err, STATUS_BAD_INPUT, "%s is not a tuning log, and was left as it is", path);
    if (format != TUNE_LOG_FORMAT)
        return fail(err, STATUS_BAD_INPUT, "the log %s has format %lld, and this release reads format %d", path, format,
                    TUNE_LOG_FORMAT);

    const char *difference = first_difference(log->identity, json_object_get(header, "case"));
    if (!difference)
        return true;
    return fail(err, STATUS_BAD_INPUT,
                "the log %s is from another case: they differ in '%s'. It was left as it is; name another with --log",
                path, difference);
}

static void close_log(void *log) {
    close(((TuneLog *)log)->descriptor);
}

/* Whether the log is empty, or was cut short within this line. */
static bool holds_only_start_of(TuneLog *log, const json_t *record) {
    const char *line = json_compact(log->arena, record);
    Bytes held;
    Error ignored; /* such as a file that is longer */
    return file_read(log->arena, log->own.path, strlen(line), &held, &ignored) &&
           memcmp(held.data, line, held.size_bytes) == 0;
}

/* Writes the first line of a new log, and checks that of any other. */
static bool start_file(TuneLog *log, Error *err) {
    const char *path = log->own.path;
    struct stat status;
    if (fstat(log->descriptor, &status) || !S_ISREG(status.st_mode))
        return fail(err, STATUS_BAD_INPUT, "the log %s must be an ordinary file", path);

    json_t *first = json_keep(log->arena, json_pack("{sisO}", FORMAT_KEY, TUNE_LOG_FORMAT, "case", log->identity));
    if (holds_only_start_of(log, first) && !ftruncate(log->descriptor, 0) && !append(log, first, err))
        return false;

    json_t *header = json_keep(log->arena, json_load_file(path, JSON_DISABLE_EOF_CHECK, NULL));
    return check_header(log, path, header, err);
}

TuneLog *log_open(Arena *arena, const char *path, const Tuning *tuning, Shard shard, Error *err) {
    TuneLog *log = NEW(arena, TuneLog);
    *log = (TuneLog){arena,
                     tuning,
                     log_jobs_folder(arena, path),
                     path_directory(arena, source_path(arena, &tuning->subject)),
                     shard.count > 0,
                     .identity = identity_of(arena, tuning)};
    if (log->is_shard) {
        if (!make_directories(log->jobs_folder, err))
            return NULL;
        path = arena_format(arena, "%s/%u-of-%u.jsonl", log->jobs_folder, shard.index + 1, shard.count);
    }

    log->own.path = path;
    log->descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log->descriptor < 0) {
        fail_errno(err, "cannot open the log %s", path);
        return NULL;
    }
    arena_defer(arena, close_log, log);

    /* Some cluster file systems have no locks, which is no reason to stop. */
    if (flock(log->descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        fail(err, STATUS_BAD_INPUT, "another search is using the log %s; name another with --log", path);
        return NULL;
    }
    return start_file(log, err) ? log : NULL;
}

bool log_clear(TuneLog *log, Error *err) {
    Strings logs = log->is_shard ? (Strings){0} : directory_entries(log->arena, log->jobs_folder);
    LIST_EACH (path, logs)
        if (ends_with(*path, ".jsonl") && unlink(*path))
            return fail_errno(err, "cannot remove %s", *path);

    if (ftruncate(log->descriptor, 0))
        return fail_errno(err, "cannot empty the log %s", log->own.path);
    return start_file(log, err);
}

static LoggedFile *input_named(TuneLog *log, const char *name) {
    LoggedFile *input = map_get(&log->inputs_by_name, name);
    if (input)
        return input;

    input = NEW(log->arena, LoggedFile);
    input->name = arena_strdup(log->arena, name);
    input->path = path_join(log->arena, log->source_folder, input->name);

    Hash hash = {0};
    Error ignored;
    bool exists = !stat(input->path, &input->seen) && hash_add_file(&hash, input->path, &ignored);
    input->hash = exists ? hash_hex(log->arena, hash) : "none";

    map_put(log->arena, &log->inputs_by_name, input->name, input);
    LIST_PUSH(log->arena, log->inputs, input);
    return input;
}

static bool is_unchanged(TuneLog *log, const LoggedFile *input) {
    struct stat now = {0};
    stat(input->path, &now);
    if (now.st_size == input->seen.st_size && !memcmp(&now.st_mtim, &input->seen.st_mtim, sizeof now.st_mtim))
        return true;

    Hash hash = {0};
    Error ignored;
    return hash_add_file(&hash, input->path, &ignored) && equal(hash_hex(log->arena, hash), input->hash);
}

/* Logs the files that this run has not yet, ahead of the results that rest on them. */
static bool log_inputs(TuneLog *log, Error *err) {
    LIST_EACH (entry, log->inputs) {
        LoggedFile *input = *entry;
        if (input->is_used && !is_unchanged(log, input))
            return fail(err, STATUS_BAD_INPUT,
                        "%s changed during the search; run the command again to tune it as it is", input->path);
        if (input->is_used && !input->is_logged &&
            !append_new(log, json_pack("{soss}", "file", json_text(input->name), "hash", input->hash), err))
            return false;
        input->is_logged = input->is_used;
    }
    return true;
}

/* While nothing has worked, the cause may lie outside the files that the log knows of, as a missing header does. So
 * failures count only once something has. */
static void drop_if_all_failed(const LogReader *reader, json_t *records) {
    if (!reader->any_worked)
        json_array_clear(records);
}

/* The first condition of a logged run that no longer holds, or NULL. Logs of earlier releases name no compilers. */
static const char *changed_condition(const TuneLog *log, json_t *logged) {
    if (!json_object_get(logged, "compilers"))
        json_object_set(logged, "compilers", json_object_get(log->conditions, "compilers"));
    const char *difference = first_difference(log->conditions, logged);
    return equal(difference, "compilers") ? "compiler or its environment" : difference;
}

/* Takes in one line. `run_start` is where the current run's records begin in `records`. */
static void read_record(TuneLog *log, LogReader *reader, json_t *record, json_t *records, size_t *run_start) {
    const char *file = json_get_string(record, "file"), *cause = NULL;
    if (json_object_get(record, "run")) {
        const char *difference = changed_condition(log, json_object_get(record, "run"));
        cause = difference ? arena_format(log->arena, "the %s", difference) : NULL;
        reader->run_holds = true;
        drop_if_all_failed(reader, records);
        *run_start = json_array_size(records);
    } else if (file && reader->run_holds) {
        LoggedFile *input = input_named(log, file);
        if (equal(input->hash, json_get_string(record, "hash")))
            input->is_used = true;
        else
            cause = input->path;
    } else if (json_object_get(record, DISPROVED_KEY)) {
        if (reader->run_holds) {
            json_array_clear(records);
            *run_start = 0;
            reader->any_worked = false;
        }
    } else if (entry_is_transient(record)) {
        return; /* so that the configuration is tried again */
    } else if (reader->run_holds) {
        reader->any_worked |= equal(json_get_string(record, "status"), status_name(STATUS_OK));
        json_array_append(records, record);
    } else {
        log->stale_count += json_object_get(record, "configuration") != NULL;
    }
    if (!cause)
        return;

    log->stale_cause = cause;
    reader->run_holds = false;
    for (; json_array_size(records) > *run_start; log->stale_count++)
        json_array_remove(records, *run_start);
}

/* Gathers the results and races in the whole lines that it has not yet read, if they still hold. */
static bool read_on(TuneLog *log, LogReader *reader, json_t *records, Error *err) {
    FILE *file = fopen(reader->path, "re");
    if (!file)
        return fail_errno(err, "cannot read the log %s", reader->path);
    bool ok = !fseeko(file, reader->offset, SEEK_SET) || fail_errno(err, "cannot read the log %s", reader->path);

    char *line = NULL;
    size_t capacity = 0, run_start = 0;
    while (ok) {
        ssize_t length = getline(&line, &capacity, file);
        if (length <= 0 || line[length - 1] != '\n')
            break;

        json_t *record = json_loadb(line, (size_t)length, 0, NULL);
        if (!reader->offset)
            ok = check_header(log, reader->path, record, err);
        else if (json_is_object(record))
            read_record(log, reader, record, records, &run_start);
        else if (line[strspn(line, " \r\n")]) { /* it may have named a file, so the run's later lines are in doubt */
            log->damaged_count++;
            reader->run_holds &= strstr(line, "\"configuration\"") != NULL;
        }
        json_decref(record);
        reader->offset += length;
    }

    drop_if_all_failed(reader, records);
    free(line);
    fclose(file);
    return ok;
}

/* What a run's results hold under, besides the case and its files. */
static json_t *conditions_of(Arena *arena, const Tuning *tuning, const DeviceInfo *device) {
    json_t *conditions = json_keep(arena, json_object());
    json_object_set_new(conditions, "device", json_text(device->name));
    json_object_set_new(conditions, "route", json_text(route_name(device->route)));
    json_object_set_new(conditions, "driver", json_text(device->driver_version));
    json_object_set_new(conditions, "compilers", json_text(hash_hex(arena, compilers_identity(device->route))));

    if (!case_has_answers(&tuning->subject))
        json_object_set_new(conditions, "default configuration", space_decode(&tuning->space, tuning->space.first));
    return conditions;
}

static bool start_run(TuneLog *log, Error *err) {
    input_named(log, path_name(source_path(log->arena, &log->tuning->subject)))->is_used = true;
    if (!log->own.offset && !start_file(log, err))
        return false;
    return append_new(log, json_pack("{sO}", "run", log->conditions), err) && log_inputs(log, err);
}

bool log_resume(TuneLog *log, Study *study, const DeviceInfo *device, Strings *notes, Error *err) {
    Arena *arena = log->arena;
    log->conditions = conditions_of(arena, log->tuning, device);
    json_t *records = json_keep(arena, json_array()), *record;
    if (!read_on(log, &log->own, records, err))
        return false;
    if (ftruncate(log->descriptor, log->own.offset)) /* a torn last line */
        return fail_errno(err, "cannot write to the log %s", log->own.path);

    size_t index;
    json_array_foreach (records, index, record) {
        if (json_object_get(record, "race"))
            study_set_race(study, json_object_get(record, "race"));
        else if (study_add(study, record))
            study->seconds = MAX(study->seconds, json_get_number(record, "at_seconds"));
    }

    if (log->stale_count && !study->evaluations.count)
        LIST_PUSH(arena, *notes,
                  arena_format(arena, "%s has changed, so %zu logged results no longer count; starting again",
                               log->stale_cause ? log->stale_cause : "the log", log->stale_count));
    if (log->damaged_count)
        LIST_PUSH(arena, *notes,
                  arena_format(arena, "%zu damaged lines of %s were skipped", log->damaged_count, log->own.path));
    return start_run(log, err);
}

static bool merge_job(TuneLog *log, Study *study, LogReader *reader, json_t *records, Error *err) {
    if (!read_on(log, reader, records, err) || !log_inputs(log, err))
        return false;

    size_t index;
    json_t *record;
    json_array_foreach (records, index, record) {
        Point point;
        if (!space_encode(&log->tuning->space, json_object_get(record, "configuration"), &point))
            continue;
        if (study_find(study, point) || !study_add(study, record) || log->is_shard)
            continue;

        study->seconds = MAX(study->seconds, json_get_number(record, "at_seconds"));
        if (!append(log, record, err))
            return false;
    }
    return true;
}

bool log_merge_jobs(TuneLog *log, Study *study, Error *err) {
    Arena scratch = {0};
    Strings paths = directory_entries(&scratch, log->jobs_folder);
    bool ok = true;
    LIST_EACH (path, paths) {
        if (!ends_with(*path, ".jsonl") || same_file(*path, log->own.path))
            continue;

        LogReader *reader = map_get(&log->job_readers, *path);
        if (!reader) {
            reader = NEW(log->arena, LogReader);
            reader->path = arena_strdup(log->arena, *path);
            map_put(log->arena, &log->job_readers, reader->path, reader);
        }
        ok = ok && merge_job(log, study, reader, json_keep(&scratch, json_array()), err);
    }
    arena_free(&scratch);
    return ok;
}

bool log_add_result(TuneLog *log, const json_t *entry, Strings files, Error *err) {
    Arena scratch = {0};
    LIST_EACH (file, files)
        input_named(log, path_relative(&scratch, *file, log->source_folder))->is_used = true;
    arena_free(&scratch);
    return log_inputs(log, err) && append(log, entry, err);
}

bool log_disprove(TuneLog *log, const char *reason, Error *err) {
    return append_new(log, json_pack("{so}", DISPROVED_KEY, json_text(reason)), err);
}

bool log_add_race(TuneLog *log, const json_t *race, Error *err) {
    return log_inputs(log, err) && append_new(log, json_pack("{sO}", "race", race), err);
}
