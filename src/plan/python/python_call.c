#include "plan/python/python_call.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cache.h"
#include "base/process.h"
#include "base/scratch.h"
#include "case/value.h"
#include "compile/request.h"
#include "memory/elements.h"
#include "memory/save.h"
#include "plan/pack.h"

enum { TIMEOUT_SECONDS = 600 };
#define MOST_ANSWER_BYTES ((size_t)16 << 30)

static void add_scalar(Names *names, json_t *values, const char *name) {
    Number number;
    Error ignored; /* a buffer, or a value that waits for this one */
    if (!names_evaluate(names, name, &number, &ignored))
        return;
    const char *text =
        number.is_real ? arena_format(names->arena, "%a", number.real) : number_format(names->arena, number);
    json_object_set_new_nocheck(values, name, json_pack("[ss]", number.is_real ? "float" : "int", text));
}

/* Numbers travel as text, since JSON has neither NaN nor 64 unsigned bits. */
static json_t *scalar_values(Names *names) {
    json_t *values = json_object(), *macro;
    const char *name;
    const char *places[] = {"derived-defines", "defines", place_join(names->arena, names->scope, "defines")};
    for (size_t i = 0; i < COUNT(places); i++)
        json_object_foreach (case_get(names->subject, places[i]), name, macro)
            add_scalar(names, values, name);
    for (size_t i = 0; i < names->all.count; i++)
        if (!names->all.items[i]->buffer && !names->all.items[i]->is_busy && !strchr(names->all.items[i]->name, '['))
            add_scalar(names, values, names->all.items[i]->name);
    return values;
}

static bool write_input(Arena *arena, const Buffer *buffer, const char *path, Error *err) {
    Buffer copy = {.layout = buffer->layout, .shape = buffer->shape, .count = buffer->count};
    if (layout_is_real(&buffer->layout) && !scalars[buffer->layout.leaves.items[0].scalar].numpy) {
        copy.layout = layout_of(arena, scalar_type(arena, SCALAR_F32));
        copy.count *= layout_lane_width(&buffer->layout);
        copy.shape = buffer_value_shape(buffer);
    }
    copy.source =
        (Source){.kind = buffer->source.kind == SOURCE_NONE ? SOURCE_NONE : SOURCE_BEFORE, .other = (Buffer *)buffer};
    MemorySpan span = {0};
    bool ok = span_allocate(buffer->allocation->data.device_state->host, buffer_bytes(&copy), &span, err) &&
              buffer_load(&copy, span, err) && save_buffer(arena, &copy, span, path, err);
    span_release(&span);
    return ok;
}

static const char *interpreter(void) {
    const char *chosen = getenv("LATHE_PYTHON");
    return chosen && *chosen ? chosen : "python3";
}

/* What a call gave. */
typedef struct {
    Bytes answers;
    Bytes reads;        /* the files and folders that it read, each followed by a NUL */
    bool is_repeatable; /* those are all that it read */
} Reply;

static bool run_python(Names *names, json_t *request, Buffers buffers, Reply *reply, Error *err) {
    Arena scratch = {0};
    const char *directory = temporary_directory(&scratch, err);
    bool ok = directory && json_write_file(path_join(&scratch, directory, "request.json"), request, err);
    for (size_t i = 0; ok && i < buffers.count; i++)
        ok = write_input(&scratch, buffers.items[i], arena_format(&scratch, "%s/%zu.npy", directory, i), err);
    Command command = {.timeout_seconds = TIMEOUT_SECONDS};
    Outcome outcome;
    if (ok) {
        STRINGS_ADD(&scratch, &command.argv, interpreter(), "-B",
                    install_path(&scratch, "share/lathe/python/call_function.py"), directory);
        ok = process_run(&scratch, &command, &outcome, err);
    }
    if (ok && (outcome.exit_code || outcome.timed_out)) {
        const char *tail = outcome.errors.data + outcome.errors.size_bytes - MIN(outcome.errors.size_bytes, 3000);
        ok = fail(err, STATUS_BAD_INPUT, "%s %s\n%s", json_get_string(request, "file"),
                  outcome.timed_out ? "did not finish within 10 minutes" : "failed:", tail);
    }
    ok = ok &&
         file_read(names->arena, path_join(&scratch, directory, "answers"), MOST_ANSWER_BYTES, &reply->answers, err) &&
         file_read(names->arena, path_join(&scratch, directory, "reads"), MOST_ANSWER_BYTES, &reply->reads, err);
    reply->is_repeatable = ok && file_exists(path_join(&scratch, directory, "repeatable"));
    arena_free(&scratch);
    return ok;
}

/* Each answer is its name and a NUL, its size in 8 bytes, and a .npy file. */
static PythonArrays unpack(Arena *arena, Bytes packed) {
    PythonArrays arrays = {0};
    for (const char *at = packed.data; at < packed.data + packed.size_bytes;) {
        PythonArray array = {.name = at};
        at += strlen(at) + 1;
        memcpy(&array.npy.size_bytes, at, sizeof(uint64_t));
        array.npy.data = at + sizeof(uint64_t);
        at = array.npy.data + array.npy.size_bytes;
        LIST_PUSH(arena, arrays, array);
    }
    return arrays;
}

static Strings read_paths(Arena *arena, Bytes reads) {
    Strings paths = {0};
    for (const char *at = reads.data; at < reads.data + reads.size_bytes; at += strlen(at) + 1)
        LIST_PUSH(arena, paths, at);
    return paths;
}

/* The question leads to the list of files that were read for it, and their present state to the answers. */
static Hash answers_key(Arena *arena, Hash question, Bytes reads) {
    Hash stamps = hash_of_stamps(read_paths(arena, reads));
    hash_add(&question, &stamps, sizeof stamps);
    return question;
}

static bool any_changed_since(Strings paths, struct timespec start) {
    struct stat info;
    LIST_EACH (path, paths)
        if (!stat(*path, &info) && (info.st_ctim.tv_sec != start.tv_sec ? info.st_ctim.tv_sec > start.tv_sec
                                                                        : info.st_ctim.tv_nsec >= start.tv_nsec))
            return true;
    return false;
}

static bool recall_or_run(Names *names, Hash question, json_t *request, Buffers buffers, Reply *reply, Error *err) {
    Arena *arena = names->arena;
    if (cache_load(arena, "python-reads", question, &reply->reads) &&
        cache_load(arena, "python", answers_key(arena, question, reply->reads), &reply->answers))
        return true;
    struct timespec start;
    clock_gettime(CLOCK_REALTIME_COARSE, &start); /* the clock of files' times */
    if (!run_python(names, request, buffers, reply, err))
        return false;
    Hash key = answers_key(arena, question, reply->reads);
    if (reply->is_repeatable && !any_changed_since(read_paths(arena, reply->reads), start)) {
        cache_store("python", key, reply->answers.data, reply->answers.size_bytes);
        cache_store("python-reads", question, reply->reads.data, reply->reads.size_bytes);
    }
    return true;
}

/* What a reference is offered besides the scalars. */
typedef struct {
    Buffers buffers;
    json_t *pointers; /* from a name to [its buffer's index, an offset in bytes] */
    Strings required; /* the reference's own arguments, which the function must take */
} Offer;

static bool call(Names *names, const char *path, const char *function, Offer offer, PythonArrays *arrays, Error *err) {
    Buffers buffers = offer.buffers;
    Arena *arena = names->arena;
    uint64_t seed = 0;
    Hash key = {0};
    LIST_PUSH(arena, *names->dependencies, path);
    if (!names_count_at(names, "seed", &seed, err) || !hash_add_file(&key, path, err))
        return false;
    json_t *request = json_keep(arena, json_pack("{so so so sI s[]}", "file", json_text(path), "function",
                                                 json_text(function), "scalars", scalar_values(names), "seed",
                                                 (json_int_t)(seed & UINT32_MAX), "buffers"));
    json_object_update(json_ensure_object(request, "pointers"), offer.pointers);
    json_object_set_new(request, "required", json_strings(offer.required));
    LIST_EACH (buffer, buffers) {
        json_array_append_new(json_object_get(request, "buffers"),
                              json_pack("{so sI sb sb}", "name", json_text((*buffer)->name), "bytes",
                                        (json_int_t)buffer_bytes(*buffer), "is_writable",
                                        (*buffer)->is_writable && (*buffer)->role != ROLE_SCRATCH, "is_output",
                                        (*buffer)->role != ROLE_DATA));
        hash_add(&key, &(*buffer)->key, sizeof(Hash));
        hash_add(&key, (*buffer)->shape.extent, (*buffer)->shape.rank * sizeof(uint64_t));
        hash_add_string(&key, layout_name(&(*buffer)->layout));
        if ((*buffer)->source.kind == SOURCE_MODULE)
            hash_add(&key, &(*buffer)->allocation->checksum, sizeof(uint64_t));
    }
    hash_add_string(&key, json_compact(arena, request));
    hash_add_string(&key, path_absolute(arena, "."));
    hash_add_string(&key, getenv("PYTHONPATH"));
    hash_add_stamp(&key, find_program(arena, interpreter()));
    Reply reply;
    if (!recall_or_run(names, key, request, buffers, &reply, err))
        return false;
    strings_add_all(arena, names->dependencies, read_paths(arena, reply.reads));
    *arrays = unpack(arena, reply.answers);
    return true;
}

bool python_make(Names *names, const char *path, const char *function, Bytes *npy, Error *err) {
    PythonArrays arrays;
    if (!call(names, path, function, (Offer){0}, &arrays, err))
        return false;
    *npy = arrays.items[0].npy;
    return true;
}

static void offer_buffer(Arena *arena, Offer *offer, const char *name, Buffer *buffer, size_t offset_bytes) {
    size_t index = 0;
    while (index < offer->buffers.count && offer->buffers.items[index] != buffer)
        index++;
    if (index == offer->buffers.count)
        LIST_PUSH(arena, offer->buffers, buffer);
    json_object_set_new_nocheck(offer->pointers, name, json_pack("[II]", (json_int_t)index, (json_int_t)offset_bytes));
}

/* Whether it is a buffer or a pointer that the launch has not made ready under this name. Of the case's own, only those
 * count that the source mentions, since others may be for a checker, and have no type here. */
static bool is_further_buffer(Names *names, Entry *entry, const Offer *offer, const char *source) {
    const Entry *theirs = entry->inherited;
    Value value;
    Number number;
    Error ignored;
    if (!entry->text || names_find(names, entry->name) != entry ||
        (theirs && (json_object_get(offer->pointers, entry->name) || !find_word(source, entry->name) ||
                    (theirs->type && theirs->type->kind != TYPE_POINTER))))
        return false;
    return value_parse(names->arena, entry->text, &value, &ignored) &&
           (value.form <= FORM_SCRATCH || value.form == FORM_POINTER) && !names_number(names, entry, &number, &ignored);
}

static bool offer_further_buffers(Names *names, const char *path, Offer *offer, Error *err) {
    static const Type anything = {.kind = TYPE_VOID, .name = "const void", .is_const = true};
    static const Type pointer = {.kind = TYPE_POINTER, .name = "const void *", .size_bytes = 8, .element = &anything};
    DeviceState *host = offer->buffers.items[0]->allocation->data.device_state->host;
    Bytes source;
    if (!file_read(names->arena, path, LARGEST_SOURCE_BYTES, &source, err))
        return false;
    for (size_t i = 0, count = names->all.count; i < count; i++) {
        Entry *entry = names->all.items[i];
        Packed packed;
        if (entry->must_be_used)
            LIST_PUSH(names->arena, offer->required, entry->name);
        if (!is_further_buffer(names, entry, offer, source.data))
            continue;
        if (!pack_name(names, entry->name, &pointer, &packed, err))
            return false;
        const Link *link = packed.links.items;
        Buffer *buffer = link->buffer->source.other ? link->buffer->source.other : link->buffer;
        if (!buffer->allocation && !buffer_allocate(buffer, host, false, err))
            return false;
        offer_buffer(names->arena, offer, entry->name, buffer, link->offset_bytes);
    }
    return true;
}

bool python_answer(Names *names, const char *path, const char *function, PythonArrays *answers, Error *err) {
    Offer offer = {.pointers = json_keep(names->arena, json_object())};
    LIST_EACH (buffer, names->buffers)
        if ((*buffer)->allocation && (*buffer)->role != ROLE_SCRATCH)
            offer_buffer(names->arena, &offer, (*buffer)->name, *buffer, 0);
    if (!offer.buffers.count)
        return fail(err, STATUS_BAD_INPUT, "the case has no buffer for a reference to answer for");
    Names own = names_inner(names, "reference");
    bool ok = offer_further_buffers(&own, path, &offer, err) && call(&own, path, function, offer, answers, err);
    LIST_EACH (buffer, own.buffers)
        buffer_release(*buffer);
    return ok;
}
