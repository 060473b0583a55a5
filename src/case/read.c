/* Lays a document over a case. It checks each key's form against the table, and turns the ways in which people write a
 * setting into one, so that nothing later has to. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/guest.h"
#include "case/case.h"
#include "case/keys.h"

typedef struct {
    Arena *arena;
    Case *into;
    const Document *document;
    const char *base; /* the place in the document that the case's root stands for */
    Error *err;
} Merger;

static SourceLoc locate(const Merger *merger, const char *place) {
    return document_locate(merger->document, arena_format(merger->arena, "%s/%s", merger->base, place));
}

static bool refuse(const Merger *merger, const char *place, const char *expected) {
    return fail_at(merger->err, STATUS_BAD_INPUT, locate(merger, place), "%s must be %s", place, expected);
}

static void claim(const Merger *merger, const char *place) {
    SourceLoc loc = locate(merger, place);
    json_object_set_new_nocheck(merger->into->origins, place,
                                loc.file ? json_pack("[oi]", json_string_nocheck(loc.file), loc.line) : json_null());
}

static void put(const Merger *merger, json_t *map, const char *outer, const char *name, json_t *value) {
    json_object_del(map, name);
    json_object_set_new(map, name, value);
    claim(merger, place_join(merger->arena, outer, name));
}

/* YAML reads {1, 2} as a mapping without values. */
static bool is_brace_list(json_t *value) {
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        if (!json_is_null(member))
            return false;
    return json_is_object(value);
}

static void write_list(Text *text, json_t *value) {
    const char *key, *separator = "";
    size_t index;
    json_t *item;
    if (!json_is_array(value) && !json_is_object(value)) {
        text_add(text, json_is_string(value) ? json_string_value(value) : "");
        return;
    }

    text_add(text, json_is_array(value) ? "[" : "{");
    json_array_foreach (value, index, item) {
        text_add(text, index ? "," : "");
        write_list(text, item);
    }
    json_object_foreach (value, key, item) {
        text_format(text, "%s%s%s", separator, key, json_is_null(item) ? "" : ":");
        write_list(text, item);
        separator = ",";
    }
    text_add(text, json_is_array(value) ? "]" : "}");
}

static bool merge_value(const Merger *merger, json_t *map, const char *place, const char *name, json_t *value) {
    if (json_is_null(value))
        return refuse(merger, place_join(merger->arena, place, name), "given a value");

    const char *key;
    json_t *member;
    if (json_is_object(value) && !is_brace_list(value)) {
        json_object_foreach (value, key, member)
            if (!merge_value(merger, map, place, arena_format(merger->arena, "%s.%s", name, key), member))
                return false;
        return true;
    }

    Text text = {.arena = merger->arena};
    write_list(&text, value);
    put(merger, map, place, name, json_text(text_string(&text)));
    return true;
}

/* Macros written as a list of NAME[=VALUE]. */
static bool merge_macro_list(const Merger *merger, json_t *map, const char *place, json_t *value) {
    Strings macros = json_to_strings(merger->arena, value);
    if (macros.count < json_array_size(value))
        return refuse(merger, place, "a mapping, or a list of NAME=VALUE");

    LIST_EACH (macro, macros) {
        const char *end = strchrnul(*macro, '=');
        put(merger, map, place, trimmed(merger->arena, *macro, (size_t)(end - *macro)),
            json_text(*end ? end + 1 : NULL));
    }
    return true;
}

static bool merge_values(const Merger *merger, json_t *map, const char *place, json_t *values) {
    const char *name;
    json_t *value;

    /* A new value for a whole struct replaces the members that an earlier file gave. */
    json_object_foreach (json_object_size(map) ? values : NULL, name, value)
        if (!json_is_object(value) || is_brace_list(value))
            case_drop_members(merger->into, place, name);

    json_object_foreach (values, name, value)
        if (!merge_value(merger, map, place, name, value))
            return false;
    return true;
}

static bool merge_map(const Merger *merger, json_t *map, const char *place, Holds holds, json_t *value) {
    if (holds == HOLDS_TOLERANCE && json_is_string(value)) {
        put(merger, map, place, "all", json_incref(value));
        return true;
    }
    if (holds == HOLDS_MACROS && !json_is_object(value))
        return merge_macro_list(merger, map, place, value);

    if (!json_is_object(value))
        return refuse(merger, place, "a mapping, such as {name: value}");
    if (holds == HOLDS_VALUES)
        return merge_values(merger, map, place, value);

    const char *name;
    json_t *entry;
    json_object_foreach (value, name, entry) {
        bool is_bare_macro = holds == HOLDS_MACROS && json_is_null(entry);
        if (!json_is_string(entry) && !is_bare_macro)
            return refuse(merger, place_join(merger->arena, place, name), "one value");
        put(merger, map, place, name, json_incref(entry));
    }
    return true;
}

static bool is_text_list(const Merger *merger, const json_t *value) {
    return json_is_array(value) && json_to_strings(merger->arena, value).count == json_array_size(value);
}

static json_t *read_switch(const json_t *value) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; json_is_string(value) && i < COUNT(words); i++)
        if (!strcasecmp(json_string_value(value), words[i]))
            return json_string(words[i % 2]);
    return NULL;
}

static json_t *read_pairs(const Merger *merger, json_t *value) {
    json_t *pairs = is_text_list(merger, value) ? json_keep(merger->arena, json_pack("[O]", value)) : value;
    size_t index;
    json_t *pair;
    json_array_foreach (pairs, index, pair)
        if (!is_text_list(merger, pair) || json_array_size(pair) != 2)
            return NULL;
    return json_is_array(pairs) ? json_deep_copy(pairs) : NULL;
}

static bool is_source(const json_t *value) {
    size_t known = (json_get_string(value, "cuda") != NULL) + (json_get_string(value, "opencl") != NULL);
    return json_is_string(value) || (known && known == json_object_size(value));
}

static bool merge_record(const Merger *merger, json_t *record, const char *place, Level level, json_t *value,
                         Strings foreign);

static bool merge_records(const Merger *merger, json_t *record, const char *place, const CaseKey *key, json_t *value) {
    const char *name;
    size_t index;
    json_t *inner;
    if (json_is_object(value) != (key->holds == HOLDS_RECORD_MAP) || json_is_string(value))
        return refuse(merger, place, key->holds == HOLDS_RECORD_MAP ? "a mapping" : "a list");

    json_object_foreach (value, name, inner)
        if (!merge_record(merger, json_ensure_object(json_ensure_object(record, key->name), name),
                          place_join(merger->arena, place, name), key->inner, inner, (Strings){0}))
            return false;

    json_array_foreach (value, index, inner) {
        const char *item_place = arena_format(merger->arena, "%s/%zu", place, index);
        json_t *fresh = json_object();
        json_array_append_new(json_ensure_array(record, key->name), fresh);
        claim(merger, item_place);
        if (!merge_record(merger, fresh, item_place, key->inner, inner, (Strings){0}))
            return false;
    }
    return true;
}

/* Whether a later file adds to the key's entries, rather than replacing them all. */
static bool accumulates(Holds holds) {
    switch (holds) {
    case HOLDS_MAP:
    case HOLDS_MACROS:
    case HOLDS_VALUES:
    case HOLDS_TOLERANCE:
    case HOLDS_RECORD_MAP:
        return true;
    default:
        return false;
    }
}

static bool merge_key(const Merger *merger, json_t *record, const char *outer, const CaseKey *key, json_t *value) {
    const char *place = place_join(merger->arena, outer, key->name), *expected = "one value";
    if (!accumulates(key->holds))
        case_set_entry(merger->into, outer, key->name, NULL);
    if (json_is_null(value))
        return true;
    claim(merger, place);

    json_t *copy = NULL;
    switch (key->holds) {
    case HOLDS_MAP:
    case HOLDS_MACROS:
    case HOLDS_VALUES:
    case HOLDS_TOLERANCE:
        return merge_map(merger, json_ensure_object(record, key->name), place, key->holds, value);
    case HOLDS_RECORD:
        if (json_is_string(value) && case_key("source", key->inner))
            value = json_keep(merger->arena, json_pack("{sO}", "source", value));
        return merge_record(merger, json_ensure_object(record, key->name), place, key->inner, value, (Strings){0});
    case HOLDS_RECORD_MAP:
    case HOLDS_RECORD_LIST:
        return merge_records(merger, record, place, key, value);
    case HOLDS_TEXT:
        copy = json_is_string(value) ? json_incref(value) : NULL;
        break;
    case HOLDS_SWITCH:
        copy = read_switch(value);
        expected = "true or false";
        break;
    case HOLDS_LIST:
        copy = json_is_string(value) || is_text_list(merger, value) ? json_deep_copy(value) : NULL;
        expected = "a value or a list of values";
        break;
    case HOLDS_SOURCE:
        copy = is_source(value) ? json_deep_copy(value) : NULL;
        expected = "a file, or a mapping of `cuda` and `opencl` to files";
        break;
    case HOLDS_PAIRS:
        copy = read_pairs(merger, value);
        expected = "a pair of names, or a list of pairs";
        break;
    case HOLDS_ANYTHING:
        copy = json_deep_copy(value);
        break;
    }

    if (!copy)
        return refuse(merger, place, expected);
    json_object_set_new(record, key->name, copy);
    return true;
}

static bool merge_record(const Merger *merger, json_t *record, const char *place, Level level, json_t *value,
                         Strings foreign) {
    if (!json_is_object(value))
        return refuse(merger, *place ? place : "a case", "a mapping of keys to values");

    bool has_grid = json_object_get(value, "grid"), has_overall = json_object_get(value, "overall");
    if (has_grid && has_overall)
        return fail_at(merger->err, STATUS_BAD_INPUT, locate(merger, place_join(merger->arena, place, "overall")),
                       "give either grid or overall, not both");
    if (has_grid || has_overall)
        json_object_del(record, has_grid ? "overall" : "grid");

    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        const CaseKey *key = case_key(name, level);
        if (strings_contain(foreign, name))
            continue;
        if (!key) {
            Strings known = case_key_names(merger->arena, level);
            strings_add_all(merger->arena, &known, foreign);
            return fail_at(merger->err, STATUS_BAD_INPUT, locate(merger, place_join(merger->arena, place, name)),
                           "unknown key '%s'%s", name, suggestion(merger->arena, name, known));
        }

        if (!merge_key(merger, record, place, key, member))
            return false;
    }
    return true;
}

bool case_merge(Arena *arena, Case *into, const Document *document, const char *place, Strings foreign, Error *err) {
    Merger merger = {arena, into, document, place, err};
    json_t *value = case_get(&(Case){.settings = document->root}, place + (*place == '/'));
    return merge_record(&merger, into->settings, "", IN_CASE, value, foreign);
}

bool case_read(Arena *arena, Case *into, const char *path, Error *err) {
    Document document;
    if (!document_read(arena, path, &document, err))
        return false;

    const char *version = json_get_string(document.root, "lathe");
    char *end = NULL;
    if (version && (strtod_l(version, &end, plain_locale()) != CASE_FORMAT || *end))
        return fail_at(err, STATUS_BAD_INPUT, document_locate(&document, "/lathe"),
                       "this case has format %s, and this release reads format %d; a later release may open it",
                       version, CASE_FORMAT);

    return case_merge(arena, into, &document, "", (Strings){0}, err);
}
