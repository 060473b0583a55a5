#include "plan/python/python_call.h"

#include <string.h>

#include "base/scratch.h"
#include "case/value.h"
#include "compile/request.h"
#include "memory/save.h"
#include "plan/pack.h"
#include "plan/python/python_process.h"

#define MOST_ARRAY_BYTES ((size_t)16 << 30)

/* What a reference is offered besides the scalars. */
typedef struct {
    Buffers buffers;
    json_t *pointers; /* from a name to [its buffer's index, an offset in bytes] */
    Strings required; /* the reference's own arguments, which the function must take */
} Offer;

/* Numbers travel as text, since JSON has neither NaN nor 64 unsigned bits. */
static void add_scalar(Names *names, json_t *values, const char *name) {
    Number number;
    Error ignored; /* a buffer, or a value that waits for this one */
    if (!names_evaluate(names, name, &number, &ignored))
        return;

    const char *text =
        number.is_real ? arena_format(names->arena, "%a", number.real) : number_format(names->arena, number);
    json_object_set_new_nocheck(values, name, json_pack("[ss]", number.is_real ? "float" : "int", text));
}

static json_t *scalar_values(Names *names) {
    json_t *values = json_object(), *macro;
    const char *name;
    const char *places[] = {"derived-defines", "defines", place_join(names->arena, names->scope, "defines")};
    for (size_t i = 0; i < COUNT(places); i++)
        json_object_foreach (case_get(names->subject, places[i]), name, macro)
            add_scalar(names, values, name);

    for (size_t i = 0; i < names->all.count; i++) {
        const Entry *entry = names->all.items[i];
        if (!entry->buffer && !entry->is_busy && !strchr(entry->name, '['))
            add_scalar(names, values, entry->name);
    }
    return values;
}

/* A request whose `folder` lasts as long as `scratch`; or NULL. */
static json_t *new_request(Names *names, Arena *scratch, const char *ask, const char *path, const char *function,
                           Error *err) {
    LIST_PUSH(names->arena, *names->dependencies, path);
    python_hold_session(names->arena);

    uint64_t seed = 0;
    if (!names_count_at(names, "seed", &seed, err) || !file_read_text(scratch, path, LARGEST_SOURCE_BYTES, err))
        return NULL;
    const char *folder = temporary_directory(scratch, err);
    if (!folder)
        return NULL;

    return json_keep(scratch, json_pack("{ss so so so sI so}", "ask", ask, "file", json_text(path), "function",
                                        json_text(function), "scalars", scalar_values(names), "seed",
                                        (json_int_t)(seed & UINT32_MAX), "folder", json_text(folder)));
}

static bool call_function(Names *names, Arena *scratch, const json_t *request, json_t **reply, Error *err) {
    bool ok = python_ask(scratch, request, reply, err);

    Strings reads = json_to_strings(scratch, json_object_get(*reply, "reads"));
    LIST_EACH (path, reads)
        if (!same_file(*path, json_get_string(request, "file")))
            LIST_PUSH(names->arena, *names->dependencies, arena_strdup(names->arena, *path));
    return ok || error_context(err, "%s", json_get_string(request, "file"));
}

static const json_t *only_array(const json_t *reply) {
    return json_array_get(json_object_get(reply, "arrays"), 0);
}

static bool describe_reply(Arena *arena, const json_t *array, TypeRule rule, Buffer *buffer, Error *err) {
    Bytes npy;
    if (!file_read(arena, json_get_string(array, "path"), MOST_ARRAY_BYTES, &npy, err))
        return false;
    return describe_npy(arena, npy, json_get_string(array, "type"), rule, buffer, err);
}

bool python_value(Names *names, const char *path, const char *function, TypeRule rule, Buffer *buffer, Error *err) {
    Arena scratch = {0};
    json_t *reply;
    const json_t *request = new_request(names, &scratch, "value", path, function, err);
    bool ok = request && call_function(names, &scratch, request, &reply, err);
    ok = ok && describe_reply(names->arena, only_array(reply), rule, buffer, err);
    arena_free(&scratch);
    return ok;
}

bool python_fetch(Arena *arena, json_t *request, Bytes *content, const char **type, Error *err) {
    Arena scratch = {0};
    json_t *reply = NULL;
    python_hold_session(arena);

    const char *folder = temporary_directory(&scratch, err);
    json_object_set_new(request, "folder", json_text(folder));
    bool ok = folder && python_ask(&scratch, request, &reply, err);
    ok = ok && file_read(arena, json_get_string(only_array(reply), "path"), MOST_ARRAY_BYTES, content, err);

    *type = arena_strdup(arena, json_get_string(only_array(reply), "type"));
    arena_free(&scratch);
    return ok;
}

static void offer_buffer(Arena *arena, Offer *offer, const char *name, Buffer *buffer, size_t offset_bytes) {
    size_t index = 0;
    while (index < offer->buffers.count && offer->buffers.items[index] != buffer)
        index++;
    if (index == offer->buffers.count)
        LIST_PUSH(arena, offer->buffers, buffer);
    json_object_set_new_nocheck(offer->pointers, name, json_pack("[II]", (json_int_t)index, (json_int_t)offset_bytes));
}

/* Whether the entry is a buffer or a pointer that the launch has not made ready under this name. Of the case's own
 * entries only those count that the source mentions, since the others may be for a checker, and have no type here. */
static bool is_further_buffer(Names *names, Entry *entry, const Offer *offer, const char *source) {
    if (!entry->text || names_find(names, entry->name) != entry)
        return false;

    const Entry *of_case = entry->inherited;
    if (of_case && (json_object_get(offer->pointers, entry->name) || !find_word(source, entry->name)))
        return false;
    if (of_case && of_case->type && of_case->type->kind != TYPE_POINTER)
        return false;

    Value value;
    Number number;
    Error ignored;
    if (!value_parse(names->arena, entry->text, &value, &ignored))
        return false;
    bool may_be_buffer = value.form <= FORM_SCRATCH || value.form == FORM_POINTER;
    return may_be_buffer && !names_number(names, entry, &number, &ignored);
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
        if (entry->must_be_used)
            LIST_PUSH(names->arena, offer->required, entry->name);
        if (!is_further_buffer(names, entry, offer, source.data))
            continue;

        Packed packed;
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

/* Writes what the buffer starts with. NumPy has no bfloat16 or FP8, so those are widened. */
static bool write_input(Arena *arena, const Buffer *buffer, bool in_double, const char *path, Error *err) {
    Buffer copy = {.layout = buffer->layout, .shape = buffer->shape, .count = buffer->count};
    if (layout_is_real(&buffer->layout) && (in_double || !scalars[buffer->layout.leaves.items[0].scalar].numpy)) {
        copy.layout = layout_of(arena, scalar_type(arena, in_double ? SCALAR_F64 : SCALAR_F32));
        copy.count *= layout_lane_width(&buffer->layout);
        copy.shape = buffer_value_shape(buffer);
    }
    copy.source.kind = buffer->source.kind == SOURCE_NONE && !buffer->drawn.works ? SOURCE_NONE : SOURCE_BEFORE;
    copy.source.other = (Buffer *)buffer;

    MemorySpan span = {0};
    if (!span_allocate(buffer->allocation->data.device_state->host, buffer_bytes(&copy), &span, err))
        return false;
    bool ok = buffer_load(&copy, span, err) && save_buffer(arena, &copy, span, path, err);
    span_release(&span);
    return ok;
}

static bool add_offer(Arena *scratch, json_t *request, const Offer *offer, bool in_double, Error *err) {
    json_object_set(request, "pointers", offer->pointers);
    json_object_set_new(request, "required", json_strings(offer->required));

    json_t *rows = json_ensure_array(request, "buffers");
    for (size_t i = 0; i < offer->buffers.count; i++) {
        const Buffer *buffer = offer->buffers.items[i];
        const char *path = arena_format(scratch, "%s/%zu.npy", json_get_string(request, "folder"), i);
        if (!write_input(scratch, buffer, in_double, path, err))
            return false;

        const Layout *layout = &buffer->layout;
        bool is_vector = is_padded_triple(layout) && type_from_spelling(scratch, layout_name(layout), true);
        json_array_append_new(rows, json_pack("{so so sI sb sb sb sb}", "name", json_text(buffer->name), "path",
                                              json_text(path), "bytes", (json_int_t)buffer_bytes(buffer), "is_writable",
                                              buffer->is_writable && buffer->role != ROLE_SCRATCH, "is_output",
                                              buffer->role != ROLE_DATA, "is_variable", buffer->symbol != NULL,
                                              "is_padded_vector", is_vector));
    }
    return true;
}

static bool describe_answers(Names *names, const json_t *reply, Arena *arena, Buffers *answers, Error *err) {
    size_t index;
    const json_t *array;
    json_array_foreach (json_object_get(reply, "arrays"), index, array) {
        const char *name = json_get_string(array, "name");
        const Entry *entry = names_find(names, name);
        if (!entry || !entry->buffer || !entry->buffer->is_used)
            return fail(err, STATUS_BAD_INPUT, "it answers for '%s', which is not a buffer of this launch", name);

        Buffer *answer = NEW(arena, Buffer);
        *answer = (Buffer){.name = entry->buffer->name, .layout = entry->buffer->layout};
        if (!describe_reply(arena, array, TYPE_FROM_ARRAY, answer, err))
            return error_context(err, "its answer for '%s'", name);
        LIST_PUSH(arena, *answers, answer);
    }
    return true;
}

static bool ask_reference(Names *own, Arena *scratch, const char *path, const char *function, bool in_double,
                          json_t **reply, Error *err) {
    Offer offer = {.pointers = json_keep(scratch, json_object())};
    LIST_EACH (buffer, own->parent->buffers)
        if ((*buffer)->allocation && (*buffer)->role != ROLE_SCRATCH)
            offer_buffer(own->arena, &offer, (*buffer)->name, *buffer, 0);
    if (!offer.buffers.count)
        return fail(err, STATUS_BAD_INPUT, "the case has no buffer for a reference to answer for");
    if (!offer_further_buffers(own, path, &offer, err))
        return false;

    json_t *request = new_request(own, scratch, "reference", path, function, err);
    if (!request || !add_offer(scratch, request, &offer, in_double, err))
        return false;
    return call_function(own, scratch, request, reply, err);
}

bool python_answer(Names *names, const char *path, const char *function, bool in_double, Arena *arena, Buffers *answers,
                   Error *err) {
    Arena scratch = {0};
    Names own = names_inner(names, "reference");
    json_t *reply = NULL;
    *answers = (Buffers){0};

    bool ok = ask_reference(&own, &scratch, path, function, in_double, &reply, err);
    ok = ok && describe_answers(names, reply, arena, answers, err);

    LIST_EACH (buffer, own.buffers)
        buffer_release(*buffer);
    arena_free(&scratch);
    return ok;
}
