/* Getting and setting the places of a case. */
#include "case/case.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "case/value.h"

Case case_new(Arena *arena) {
    return (Case){json_keep(arena, json_object()), json_keep(arena, json_object())};
}

Case case_copy(Arena *arena, const Case *original) {
    return (Case){json_keep(arena, json_deep_copy(original->settings)),
                  json_keep(arena, json_deep_copy(original->origins))};
}

const char *place_join(Arena *arena, const char *outer, const char *inner) {
    return *outer ? arena_format(arena, "%s/%s", outer, inner) : inner;
}

static json_t *child(const json_t *parent, const char *name, size_t length) {
    return json_is_array(parent) ? json_array_get(parent, strtoul(name, NULL, 10))
                                 : json_get_by_prefix(parent, name, length);
}

json_t *case_get(const Case *from, const char *place) {
    json_t *value = from->settings;
    while (value && *place) {
        size_t length = strcspn(place, "/");
        value = child(value, place, length);
        place += length + (place[length] == '/');
    }
    return value;
}

const char *case_text(const Case *from, const char *place) {
    return json_string_value(case_get(from, place));
}

Strings case_list(Arena *arena, const Case *from, const char *place) {
    return json_to_strings(arena, case_get(from, place));
}

/* Such as 32x8, which is how results show a shape. */
static bool is_extent(const char *text) {
    return !text[strspn(text, "0123456789x")] && *text != '0' && *text != 'x';
}

Strings case_axes(Arena *arena, const Case *from, const char *place) {
    Strings axes = {0}, given = case_list(arena, from, place);
    LIST_EACH (text, given)
        strings_add_all(arena, &axes, split_outside_brackets(arena, *text, ','));

    if (axes.count != 1)
        return axes;
    return is_extent(axes.items[0]) ? split(arena, axes.items[0], 'x') : list_items(arena, axes.items[0]);
}

bool case_flag(const Case *from, const char *place, bool otherwise) {
    const char *text = case_text(from, place);
    return text ? equal(text, "true") : otherwise;
}

bool case_has_answers(const Case *from) {
    return case_get(from, "reference") || case_get(from, "expect") || case_get(from, "checker");
}

bool case_step_is_transfer(const json_t *item) {
    return json_object_get(item, "copy") || json_object_get(item, "fill");
}

bool case_needs_one_queue(const Case *from) {
    size_t index;
    const json_t *step;
    json_array_foreach (case_get(from, "launches"), index, step)
        if (json_object_get(step, "queue") || json_object_get(step, "host"))
            return false;
    return !case_get(from, "host");
}

static bool launch_has(const json_t *launch, const char *key) {
    if (equal(key, "grid") || equal(key, "overall"))
        return json_object_get(launch, "grid") || json_object_get(launch, "overall");
    return json_object_get(launch, key);
}

bool case_launches_all_have(const Case *from, const char *key) {
    const json_t *steps = case_get(from, "launches"), *step;
    size_t index;
    json_array_foreach (steps, index, step)
        if (!case_step_is_transfer(step) && !launch_has(step, key))
            return false;
    return json_array_size(steps) > 0;
}

/* The mapping or list at a place, made if it is absent. */
static json_t *make_place(Case *into, const char *place) {
    json_t *value = into->settings;
    while (*place) {
        size_t length = strcspn(place, "/");
        json_t *next = child(value, place, length);
        if (!json_is_object(next) && !json_is_array(next)) {
            next = json_object();
            char *key = strndup(place, length);
            bool failed =
                json_is_array(value) ? json_array_append_new(value, next) : json_object_set_new(value, key, next);
            free(key);
            if (failed)
                return NULL;
        }

        value = next;
        place += length + (place[length] == '/');
    }
    return value;
}

static void claim_for_flag(Case *into, const char *place) {
    const char *known;
    json_t *origin;
    void *next;
    size_t length = strlen(place);
    json_object_foreach_safe(into->origins, next, known, origin) {
        if (starts_with(known, place) && known[length] == '/')
            json_object_del(into->origins, known);
    }

    json_object_set_new_nocheck(into->origins, place, json_null());
}

void case_drop_members(Case *into, const char *key, const char *name) {
    Arena arena = {0};
    const char *member;
    json_t *entries = case_get(into, key), *value;
    void *next;
    size_t length = strlen(name);
    json_object_foreach_safe(entries, next, member, value) {
        if (starts_with(member, name) && (member[length] == '.' || member[length] == '[') &&
            case_locate(into, place_join(&arena, key, member)).file)
            json_object_del(entries, member);
    }
    arena_free(&arena);
}

/* Whether `key` is the place of a mapping that may have a grid. */
static bool has_launch_shape(const char *key) {
    if (ends_with(key, "/args"))
        return false;
    return !*key || equal(key, "reference") || starts_with(key, "launches/");
}

void case_set_entry(Case *into, const char *key, const char *name, const char *value) {
    Arena arena = {0};
    json_t *parent = value ? make_place(into, key) : case_get(into, key);
    json_t *fresh = json_keep(&arena, json_text(value)); /* before the old value goes, which `value` may point into */
    claim_for_flag(into, place_join(&arena, key, name));
    if (ends_with(key, "args"))
        case_drop_members(into, key, name);

    /* Setting anew moves it to the end, where it wins over its aliases. */
    json_object_del(parent, name);
    bool is_record = !*key && (equal(name, "reference") || equal(name, "checker"));
    if (value)
        json_object_set_new_nocheck(parent, name, is_record ? json_pack("{sO}", "source", fresh) : json_incref(fresh));

    bool sets_grid = equal(name, "grid") || equal(name, "overall");
    if (value && sets_grid && has_launch_shape(key))
        json_object_del(parent, equal(name, "grid") ? "overall" : "grid");
    arena_free(&arena);
}

/* Returns the last level of a place, and gives the levels before it. */
static const char *split_place(Arena *arena, const char *place, const char **outer) {
    const char *slash = strrchr(place, '/');
    *outer = slash ? arena_copy(arena, place, (size_t)(slash - place)) : "";
    return slash ? slash + 1 : place;
}

void case_set(Case *into, const char *place, const char *value) {
    Arena arena = {0};
    const char *key, *name = split_place(&arena, place, &key);
    case_set_entry(into, key, name, value);
    arena_free(&arena);
}

void case_define(Case *into, const char *name, const char *value) {
    case_set_entry(into, "defines", name, value ? value : "");
    if (!value)
        json_object_set_new(case_get(into, "defines"), name, json_null());
}

void case_override(Case *into, const char *name, const char *value) {
    case_set_entry(into, json_object_get(case_get(into, "args"), name) ? "args" : "let", name, value);
}

void case_append(Case *into, const char *key, const char *value) {
    Arena arena = {0};
    json_t *list = case_get(into, key);
    if (!json_is_array(list)) {
        const char *outer, *name = split_place(&arena, key, &outer);
        list = list && !json_is_null(list) ? json_pack("[O]", list) : json_array();
        json_object_set_new(make_place(into, outer), name, list);
    }

    claim_for_flag(into, arena_format(&arena, "%s/%zu", key, json_array_size(list)));
    json_array_append_new(list, json_text(value));
    arena_free(&arena);
}

SourceLoc case_locate(const Case *from, const char *place) {
    for (const char *end = strchr(place, '\0'); end; end = memrchr(place, '/', (size_t)(end - place))) {
        const json_t *origin = json_get_by_prefix(from->origins, place, (size_t)(end - place));
        if (origin)
            return (SourceLoc){json_string_value(json_array_get(origin, 0)),
                               (int)json_integer_value(json_array_get(origin, 1)), 0};
    }
    return (SourceLoc){0};
}

bool case_blame(const Case *from, const char *place, Error *err) {
    const char *text = case_text(from, place), *slash = strrchr(place, '/');
    bool is_entry = slash && (strstr(place, "args/") || strstr(place, "let/"));
    if (text && is_entry)
        error_context(err, "%s=%.100s%s", slash + 1, text, strlen(text) > 100 ? "..." : "");
    else
        error_context(err, "%s", place);

    SourceLoc loc = case_locate(from, place);
    return loc.file && error_locate(err, loc);
}

const char *case_path(Arena *arena, const Case *from, const char *place, const char *path) {
    const char *file = case_locate(from, place).file;
    return path_join(arena, file ? path_directory(arena, file) : NULL, path);
}

static const char *path_under(Arena *arena, const Case *from, const char *key, const char *place, const char *path) {
    const char *directory = case_text(from, key);
    return directory && !case_locate(from, place).file ? path_join(arena, case_path(arena, from, key, directory), path)
                                                       : case_path(arena, from, place, path);
}

const char *case_input_path(Arena *arena, const Case *from, const char *place, const char *path) {
    return path_under(arena, from, "input-dir", place, path);
}

const char *case_output_path(Arena *arena, const Case *from, const char *place, const char *path) {
    return path_under(arena, from, "output-dir", place, path);
}
