/* Writes a case, with its paths moved so that they still lead to the same files. */
#include <string.h>

#include "base/file.h"
#include "case/case.h"
#include "case/data_formats.h"
#include "case/keys.h"
#include "case/value.h"

typedef struct {
    Arena *arena;
    const Case *from;
    const char *directory;
    Strings *inputs; /* gathers the files that are read, or NULL */
} Exporter;

static const char *moved(const Exporter *exporter, const char *typed, const char *resolved) {
    if (exporter->inputs)
        LIST_PUSH(exporter->arena, *exporter->inputs, resolved);

    if (!exporter->directory)
        return path_absolute(exporter->arena, resolved);
    return typed[0] == '/' ? typed : path_relative(exporter->arena, resolved, exporter->directory);
}

static const char *move_value(const Exporter *exporter, const char *place, const char *text) {
    Arena *arena = exporter->arena;
    Value value;
    Error ignored;
    if (!value_parse(arena, text, &value, &ignored) || value.form > FORM_PYTHON)
        return text;

    const char *typed = value.target, *suffix = value.form == FORM_PYTHON ? value.function : NULL;
    if (!suffix && !file_exists(case_input_path(arena, exporter->from, place, typed)))
        typed = split_array_name(arena, typed, &suffix);

    const char *path = case_input_path(arena, exporter->from, place, typed);
    if (!file_exists(path) || is_directory(path))
        return text;

    path = moved(exporter, typed, path);
    if (suffix)
        path = arena_format(arena, "%s:%s", path, suffix);
    const char *form = value.is_raw ? "raw" : "file";
    if (value.has_type)
        return arena_format(arena, "%s<%s>:%s", form, scalars[value.type].name, path);
    return value.form == FORM_FILE ? arena_format(arena, "%s:%s", form, path) : path;
}

static const char *move_path(const Exporter *exporter, PathUse use, const char *place, const char *text) {
    Arena *arena = exporter->arena;
    if (use == PATH_VALUE)
        return move_value(exporter, place, text);
    if (use == PATH_NONE || (use == PATH_OUTPUT && exporter->inputs))
        return text;
    if (use == PATH_OUTPUT)
        return moved(exporter, text, case_output_path(arena, exporter->from, place, text));

    const char *function = NULL;
    const char *typed = use == PATH_FUNCTION ? split_function(arena, text, &function) : text;
    const char *path = case_path(arena, exporter->from, place, typed);

    /* A header may be found on the search path, and a reference may be only a function's name. */
    bool may_be_no_path = use == PATH_IF_PRESENT || (use == PATH_FUNCTION && !strchr(text, '.'));
    if (may_be_no_path && !file_exists(path))
        return text;

    path = moved(exporter, typed, path);
    return function ? arena_format(arena, "%s:%s", path, function) : path;
}

static json_t *export_record(const Exporter *exporter, const char *place, Level level, const json_t *record);

static json_t *export_value(const Exporter *exporter, const char *place, PathUse use, Level inner, json_t *value);

static json_t *export_item(const Exporter *exporter, const char *place, PathUse use, Level inner, json_t *item) {
    return inner ? export_record(exporter, place, inner, item) : export_value(exporter, place, use, 0, item);
}

/* `inner` is the level of the records that the value holds, or 0. */
static json_t *export_value(const Exporter *exporter, const char *place, PathUse use, Level inner, json_t *value) {
    if (json_is_string(value))
        return json_text(move_path(exporter, use, place, json_string_value(value)));
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);

    json_t *copy = json_is_array(value) ? json_array() : json_object(), *item;
    size_t index;
    json_array_foreach (value, index, item) {
        const char *at = arena_format(exporter->arena, "%s/%zu", place, index);
        json_array_append_new(copy, export_item(exporter, at, use, inner, item));
    }

    const char *name;
    json_object_foreach (value, name, item)
        json_object_set_new(copy, name,
                            export_item(exporter, place_join(exporter->arena, place, name), use, inner, item));
    return copy;
}

/* A record with only a source, or a tolerance with only "all", is written as that one text. */
static json_t *shortened(json_t *value, Holds holds) {
    if (json_object_size(value) != 1 || (holds != HOLDS_RECORD && holds != HOLDS_TOLERANCE))
        return value;

    json_t *only = json_object_get(value, holds == HOLDS_RECORD ? "source" : "all");
    return json_is_string(only) ? only : value;
}

static json_t *export_record(const Exporter *exporter, const char *place, Level level, const json_t *record) {
    json_t *copy = level == IN_CASE ? json_pack("{si}", "lathe", CASE_FORMAT) : json_object();
    Strings names = case_key_names(exporter->arena, level);
    LIST_EACH (name, names) {
        json_t *value = json_object_get(record, *name);
        if (!value || json_object_get(copy, *name))
            continue;

        const CaseKey *key = case_key(*name, level);
        const char *at = place_join(exporter->arena, place, *name);
        value = key->holds == HOLDS_RECORD ? export_record(exporter, at, key->inner, value)
                                           : export_value(exporter, at, key->path_use, key->inner, value);
        json_object_set(copy, *name, shortened(json_keep(exporter->arena, value), key->holds));
    }
    return copy;
}

json_t *case_export(Arena *arena, const Case *from, const char *directory) {
    return json_keep(arena, export_record(&(Exporter){arena, from, directory}, "", IN_CASE, from->settings));
}

Strings case_input_files(Arena *arena, const Case *from) {
    Strings inputs = {0};
    const char *place;
    json_t *origin;
    json_keep(arena, export_record(&(Exporter){arena, from, NULL, &inputs}, "", IN_CASE, from->settings));

    json_object_foreach (from->origins, place, origin)
        if (json_is_array(origin) && !strings_contain(inputs, json_string_value(json_array_get(origin, 0))))
            LIST_PUSH(arena, inputs, json_string_value(json_array_get(origin, 0)));
    return inputs;
}

bool case_write(Arena *arena, const Case *from, const char *path, Error *err) {
    return file_write_text(path, document_format(arena, case_export(arena, from, path_directory(arena, path))), err);
}
