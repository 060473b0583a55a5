#include "plan/python/python_call.h"

#include <string.h>

#include "base/scratch.h"
#include "case/value.h"
#include "compile/request.h"
#include "plan/pack.h"
#include "plan/python/python_process.h"
#include "plan/python/python_transfer.h"

/* What a reference is offered besides the scalars. */
typedef struct {
    Buffers buffers;
    json_t *pointers; /* from a name to [its buffer's name, an offset in bytes] */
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
    python_hold_session(names->arena);
    if (!python_is_served(path)) {
        LIST_PUSH(names->arena, *names->dependencies, path);
        if (!file_read_text(scratch, path, LARGEST_SOURCE_BYTES, err))
            return NULL;
    }

    uint64_t seed = 0;
    if (!names_count_at(names, "seed", &seed, err))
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

bool python_value(Names *names, const char *path, const char *function, TypeRule rule, Buffer *buffer, Error *err) {
    Arena scratch = {0};
    json_t *reply;
    const json_t *request = new_request(names, &scratch, "value", path, function, err);
    bool ok = request && call_function(names, &scratch, request, &reply, err);

    /* An array that the user made beforehand is like a file, and unlike what a function computes in passing. */
    if (ok && rule == TYPE_FROM_BUFFER && json_get_bool(reply, "keeps_type"))
        rule = TYPE_MUST_MATCH;
    ok = ok && describe_python_array(names->arena, path, reply, only_array(reply), rule, buffer, err);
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
    ok = ok && file_read(arena, json_get_string(only_array(reply), "path"), MOST_PYTHON_ARRAY_BYTES, content, err);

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
    json_object_set_new_nocheck(offer->pointers, name,
                                json_pack("[oI]", json_text(buffer->name), (json_int_t)offset_bytes));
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
    Bytes source = {"", 0};
    if (!python_is_served(path) && !file_read(names->arena, path, LARGEST_SOURCE_BYTES, &source, err))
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

/* What the buffer starts with, in the form that Python wants. NumPy has no bfloat16 or FP8, so those may be widened. */
static bool hand_over_input(Arena *scratch, const Handover *handover, const Buffer *buffer, bool in_double, json_t *row,
                            Error *err) {
    Buffer copy = form_of_buffer(scratch, handover, buffer, in_double);
    copy.source.kind = buffer->source.kind == SOURCE_NONE && !buffer->drawn.works ? SOURCE_NONE : SOURCE_BEFORE;
    copy.source.other = (Buffer *)buffer;

    DeviceState *device_state = buffer->allocation->data.device_state;
    MemorySpan span;
    if (!scratch_span(scratch, wants_device(handover, buffer) ? device_state : device_state->host, buffer_bytes(&copy),
                      &span, err))
        return false;
    return buffer_load(&copy, span, err) && hand_over(scratch, handover, &copy, span, row, err);
}

/* Asks what the function takes, hands that over, and calls it. */
static bool call_reference(Names *own, Arena *scratch, json_t *request, const Offer *offer, json_t **reply,
                           Error *err) {
    json_object_set_new(request, "ask", json_string("wants"));
    json_object_set_new(request, "buffers", describe_buffers(scratch, offer->buffers));
    if (!call_function(own, scratch, request, reply, err))
        return false;

    Handover handover = handover_of(request, *reply);
    for (size_t i = 0; i < offer->buffers.count; i++) {
        const Buffer *buffer = offer->buffers.items[i];
        json_t *row = json_array_get(json_object_get(request, "buffers"), i);
        if (is_wanted(&handover, buffer) &&
            !hand_over_input(scratch, &handover, buffer, json_get_bool(request, "in_double"), row, err))
            return false;
    }

    json_object_set_new(request, "ask", json_string("reference"));
    return call_function(own, scratch, request, reply, err);
}

static bool describe_answers(Names *names, const char *path, const json_t *reply, Arena *arena, Buffers *answers,
                             Error *err) {
    size_t index;
    const json_t *array;
    json_array_foreach (json_object_get(reply, "arrays"), index, array) {
        const char *name = json_get_string(array, "name");
        const Entry *entry = names_find(names, name);
        if (!entry || !entry->buffer || !entry->buffer->is_used)
            return fail(err, STATUS_BAD_INPUT, "it answers for '%s', which is not a buffer of this launch", name);

        Buffer *answer = NEW(arena, Buffer);
        *answer = (Buffer){.name = entry->buffer->name, .layout = entry->buffer->layout};
        if (!describe_python_array(arena, path, reply, array, TYPE_FROM_ARRAY, answer, err))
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
    if (!request)
        return false;
    json_object_update_new(request, json_pack("{sO so sb si}", "pointers", offer.pointers, "required",
                                              json_strings(offer.required), "in_double", in_double, "device",
                                              cuda_number_of(offer.buffers.items[0]->allocation->data)));

    /* A function that fails on a GPU's tensors is called once more, with the host's. */
    if (!call_reference(own, scratch, request, &offer, reply, err))
        return false;
    return !json_get_bool(*reply, "again") || call_reference(own, scratch, request, &offer, reply, err);
}

bool python_answer(Names *names, const char *path, const char *function, bool in_double, Arena *arena, Buffers *answers,
                   Error *err) {
    Arena scratch = {0};
    Names own = names_inner(names, "reference");
    json_t *reply = NULL;
    *answers = (Buffers){0};

    bool ok = ask_reference(&own, &scratch, path, function, in_double, &reply, err);
    ok = ok && describe_answers(names, path, reply, arena, answers, err);

    LIST_EACH (buffer, own.buffers)
        buffer_release(*buffer);
    arena_free(&scratch);
    return ok;
}
