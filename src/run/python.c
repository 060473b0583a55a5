#include "run/python.h"

#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/process.h"
#include "base/scratch.h"
#include "run/elements.h"
#include "run/save.h"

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
    json_object_foreach (case_get(names->subject, "defines"), name, macro)
        add_scalar(names, values, name);
    for (size_t i = 0; i < names->all.count; i++)
        if (!names->all.items[i]->buffer && !names->all.items[i]->is_busy && !strchr(names->all.items[i]->name, '['))
            add_scalar(names, values, names->all.items[i]->name);
    return values;
}

static bool write_input(Arena *arena, const Buffer *buffer, const char *path, Error *err) {
    Buffer copy = {.layout = buffer->layout, .shape = buffer->shape, .count = buffer->count};
    if (layout_is_real(&buffer->layout) && !scalars[buffer->layout.leaves.items[0].scalar].numpy) {
        size_t width = layout_lane_width(&buffer->layout);
        copy.layout = layout_of(arena, scalar_type(arena, SCALAR_F32));
        copy.count *= width;
        copy.shape = width == 1 ? copy.shape : (Shape){1, {copy.count}};
    }
    copy.source =
        (Source){.kind = buffer->source.kind == SOURCE_NONE ? SOURCE_NONE : SOURCE_BEFORE, .other = (Buffer *)buffer};
    Store store = {0};
    bool ok = store_allocate(buffer->allocation->data.station->host, buffer_bytes(&copy), &store, err) &&
              buffer_load(&copy, store, err) && save_buffer(arena, &copy, store, path, err);
    store_release(&store);
    return ok;
}

static bool run_python(Names *names, json_t *request, Buffers buffers, Bytes *packed, Error *err) {
    Arena scratch = {0};
    const char *directory = temporary_directory(&scratch, err), *interpreter = getenv("LATHE_PYTHON");
    bool ok = directory && json_write_file(path_join(&scratch, directory, "request.json"), request, err);
    for (size_t i = 0; ok && i < buffers.count; i++)
        ok = write_input(&scratch, buffers.items[i], arena_format(&scratch, "%s/%zu.npy", directory, i), err);
    Command command = {.timeout_seconds = TIMEOUT_SECONDS};
    Outcome outcome;
    if (ok) {
        STRINGS_ADD(&scratch, &command.argv, interpreter && *interpreter ? interpreter : "python3", "-B",
                    install_path(&scratch, "share/lathe/python/call_function.py"), directory);
        ok = process_run(&scratch, &command, &outcome, err);
    }
    if (ok && (outcome.exit_code || outcome.timed_out)) {
        const char *tail = outcome.errors.data + outcome.errors.size_bytes - MIN(outcome.errors.size_bytes, 3000);
        ok = fail(err, STATUS_BAD_INPUT, "%s %s\n%s", json_get_string(request, "file"),
                  outcome.timed_out ? "did not finish within 10 minutes" : "failed:", tail);
    }
    ok = ok && file_read(names->arena, path_join(&scratch, directory, "answers"), MOST_ANSWER_BYTES, packed, err);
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

static bool call(Names *names, const char *path, const char *function, Buffers buffers, PythonArrays *arrays,
                 Error *err) {
    Arena *arena = names->arena;
    uint64_t seed = 0;
    Hash key = {0};
    LIST_PUSH(arena, *names->dependencies, path);
    if (!names_count_at(names, "seed", &seed, err) || !hash_add_file(&key, path, err))
        return false;
    /* What it imports from beside it may change too. */
    Strings neighbours = directory_entries(arena, path_directory(arena, path));
    LIST_EACH (neighbour, neighbours)
        if (has_extension(*neighbour, ".py") && !is_directory(*neighbour) && !hash_add_file(&key, *neighbour, err))
            return false;
    json_t *request = json_keep(arena, json_pack("{so so so sI s[]}", "file", json_text(path), "function",
                                                 json_text(function), "scalars", scalar_values(names), "seed",
                                                 (json_int_t)(seed & UINT32_MAX), "buffers"));
    LIST_EACH (buffer, buffers) {
        json_array_append_new(json_object_get(request, "buffers"),
                              json_pack("{so sb sb}", "name", json_text((*buffer)->name), "is_writable",
                                        (*buffer)->is_writable, "is_output", (*buffer)->role != ROLE_DATA));
        hash_add(&key, &(*buffer)->key, sizeof(Hash));
        hash_add(&key, (*buffer)->shape.extent, (*buffer)->shape.rank * sizeof(uint64_t));
        hash_add_string(&key, layout_name(&(*buffer)->layout));
        if ((*buffer)->source.kind == SOURCE_MODULE)
            hash_add(&key, &(*buffer)->allocation->checksum, sizeof(uint64_t));
    }
    hash_add_string(&key, json_compact(arena, request));
    hash_add_string(&key, getenv("LATHE_PYTHON"));
    Bytes packed;
    if (!cache_load(arena, "python", key, &packed)) {
        if (!run_python(names, request, buffers, &packed, err))
            return false;
        cache_store("python", key, packed.data, packed.size_bytes);
    }
    *arrays = unpack(arena, packed);
    return true;
}

bool python_make(Names *names, const char *path, const char *function, Bytes *npy, Error *err) {
    PythonArrays arrays;
    if (!call(names, path, function, (Buffers){0}, &arrays, err))
        return false;
    *npy = arrays.items[0].npy;
    return true;
}

bool python_answer(Names *names, const char *path, const char *function, PythonArrays *answers, Error *err) {
    Buffers buffers = {0};
    LIST_EACH (buffer, names->buffers)
        if ((*buffer)->allocation && (*buffer)->role != ROLE_SCRATCH)
            LIST_PUSH(names->arena, buffers, *buffer);
    return buffers.count ? call(names, path, function, buffers, answers, err)
                         : fail(err, STATUS_BAD_INPUT, "the case has no buffer for a reference to answer for");
}
