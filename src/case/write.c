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
    const char *function = NULL, *typed = use == PATH_FUNCTION ? split_function(arena, text, &function) : text;
    const char *path = use == PATH_OUTPUT ? case_output_path(arena, exporter->from, place, typed)
                                          : case_path(arena, exporter->from, place, typed);
    if (use == PATH_VALUE)
        return move_value(exporter, place, text);
    bool is_only_a_name = use == PATH_FUNCTION && !strchr(text, '.') && !file_exists(path); /* as a reference may be */
    if (use == PATH_NONE || is_only_a_name || (use == PATH_OUTPUT && exporter->inputs) ||
        (use == PATH_IF_PRESENT && !file_exists(path)))
        return text;
    path = moved(exporter, typed, path);
    return function ? arena_format(arena, "%s:%s", path, function) : path;
}

static json_t *export_record(const Exporter *exporter, const char *place, Level level, const json_t *record);

/* `inner` is the level of the records that the value holds, or 0. */
static json_t *export_value(const Exporter *exporter, const char *place, PathUse use, Level inner, json_t *value) {
    if (json_is_string(value))
        return json_text(move_path(exporter, use, place, json_string_value(value)));
    json_t *copy = json_is_array(value) ? json_array() : json_is_object(value) ? json_object() : json_incref(value);
    const char *name;
    size_t index;
    json_t *item;
    json_array_foreach (value, index, item) {
        const char *at = arena_format(exporter->arena, "%s/%zu", place, index);
        json_array_append_new(copy, inner ? export_record(exporter, at, inner, item)
                                          : export_value(exporter, at, use, 0, item));
    }
    json_object_foreach (value, name, item) {
        const char *at = place_join(exporter->arena, place, name);
        json_object_set_new(
            copy, name, inner ? export_record(exporter, at, inner, item) : export_value(exporter, at, use, 0, item));
    }
    return copy;
}

static json_t *export_record(const Exporter *exporter, const char *place, Level level, const json_t *record) {
    json_t *copy = level == IN_CASE ? json_pack("{si}", "lathe", CASE_FORMAT) : json_object();
    Strings names = case_key_names(exporter->arena, level);
    LIST_EACH (name, names) {
        const CaseKey *key = case_key(*name, level);
        const char *at = place_join(exporter->arena, place, *name);
        json_t *value = json_object_get(record, *name);
        if (!value || json_object_get(copy, *name))
            continue;
        value = key->holds == HOLDS_RECORD ? export_record(exporter, at, key->inner, value)
                                           : export_value(exporter, at, key->path_use, key->inner, value);
        const char *short_for = key->holds == HOLDS_RECORD ? "source" : key->holds == HOLDS_TOLERANCE ? "all" : NULL;
        json_keep(exporter->arena, value);
        bool is_short = short_for && json_object_size(value) == 1 && json_get_string(value, short_for);
        json_object_set(copy, *name, is_short ? json_object_get(value, short_for) : value);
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
