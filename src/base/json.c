#include "base/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

static void release(void *value) {
    json_decref(value);
}

json_t *json_keep(Arena *arena, json_t *value) {
    arena_defer(arena, release, value);
    return value;
}

json_t *json_text(const char *text) {
    json_t *string = text ? json_string(text) : json_null();
    if (string)
        return string;

    Arena arena = {0};
    char *ascii = arena_strdup(&arena, text);
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > 127)
            *c = '?';
    string = json_string(ascii);
    arena_free(&arena);
    return string;
}

json_t *json_strings(Strings strings) {
    json_t *array = json_array();
    LIST_EACH (string, strings)
        json_array_append_new(array, json_text(*string));
    return array;
}

Strings json_to_strings(Arena *arena, const json_t *value) {
    Strings strings = {0};
    if (json_is_string(value))
        LIST_PUSH(arena, strings, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_is_string(json_array_get(value, i)))
            LIST_PUSH(arena, strings, json_string_value(json_array_get(value, i)));
    return strings;
}

const char *json_get_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

double json_get_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

json_int_t json_get_integer(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* Jansson has this from 2.14 on, which Ubuntu 22.04 lacks. */
json_t *json_get_by_prefix(const json_t *object, const char *text, size_t length) {
    char *key = strndup(text, length);
    json_t *member = json_object_get(object, key);
    free(key);
    return member;
}

json_t *json_ensure_object(json_t *object, const char *key) {
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *json_ensure_array(json_t *object, const char *key) {
    if (!json_is_array(json_object_get(object, key)))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

json_t *json_read_file(Arena *arena, const char *path, Error *err) {
    const char *text = file_read_text(arena, path, (size_t)1 << 30, err);
    if (!text)
        return NULL;

    json_error_t problem;
    json_t *value = json_keep(arena, json_loads(text, 0, &problem));
    if (!value)
        fail_at(err, STATUS_BAD_INPUT, (SourceLoc){path, problem.line, problem.column}, "not JSON: %s", problem.text);
    return value;
}

static const char *dump(Arena *arena, const json_t *value, size_t flags) {
    char *text = json_dumps(value, flags | JSON_ENCODE_ANY);
    arena_defer(arena, free, text);
    return text ? text : "null";
}

bool json_write_file(const char *path, const json_t *value, Error *err) {
    Arena arena = {0};
    const char *text = arena_format(&arena, "%s\n", dump(&arena, value, JSON_INDENT(2) | JSON_REAL_PRECISION(15)));

    bool ok = true;
    if (!equal(path, "-"))
        ok = file_write_text(path, text, err);
    else if (fputs(text, stdout) < 0 || fflush(stdout))
        ok = fail_errno(err, "cannot write the result");
    arena_free(&arena);
    return ok;
}

const char *json_compact(Arena *arena, const json_t *value) {
    return dump(arena, value, JSON_COMPACT);
}
