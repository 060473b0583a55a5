#include "bench/tuned.h"

static bool is_entry(json_t *entry) {
    json_t *parameters = json_object_get(entry, "parameters"), *value;
    const char *name;
    json_object_foreach (parameters, name, value)
        if (!json_is_string(value))
            return false;

    static const char *const keys[] = {"kernel", "device", "route", "size"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (!json_get_string(entry, keys[i]))
            return false;
    return json_is_object(parameters);
}

static bool check_file(Arena *arena, const Document *document, Error *err) {
    const char *version = json_get_string(document->root, "lathe");
    json_t *entries = json_object_get(document->root, "tuned"), *entry;
    size_t i;
    if (version && !equal(version, arena_format(arena, "%d", TUNED_FORMAT)))
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, "/lathe"),
                       "these parameters have format %s, and this Lathe reads format %d", version, TUNED_FORMAT);
    if (!version || !json_is_array(entries))
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, "/tuned"),
                       "a file of tuned parameters has 'lathe: %d' and a list named 'tuned'", TUNED_FORMAT);

    json_array_foreach (entries, i, entry)
        if (!is_entry(entry))
            return fail_at(err, STATUS_BAD_INPUT, document_locate(document, arena_format(arena, "/tuned/%zu", i)),
                           "an entry has a 'kernel', 'device', 'route' and 'size', and a mapping of 'parameters'");
    return true;
}

json_t *tuned_read(Arena *arena, const char *path, Error *err) {
    Document document;
    if (!file_exists(path))
        return json_keep(arena, json_array());
    if (!document_read(arena, path, &document, err) || !check_file(arena, &document, err))
        return NULL;
    return json_object_get(document.root, "tuned");
}

static json_t *find_entry(const json_t *entries, TunedKey key) {
    json_t *entry;
    size_t i;
    json_array_foreach (entries, i, entry)
        if (equal(json_get_string(entry, "kernel"), key.kernel->name) &&
            equal(json_get_string(entry, "device"), key.device->name) &&
            equal(json_get_string(entry, "route"), route_name(key.device->route)) &&
            equal(json_get_string(entry, "size"), key.size->label))
            return entry;
    return NULL;
}

json_t *tuned_find(const json_t *entries, TunedKey key) {
    return json_object_get(find_entry(entries, key), "parameters");
}

bool tuned_record(Arena *arena, const char *path, TunedKey key, json_t *parameters, Error *err) {
    json_t *entries = tuned_read(arena, path, err);
    if (!entries)
        return false;

    json_t *entry = find_entry(entries, key);
    if (!entry) {
        entry = json_pack("{ss so ss ss}", "kernel", key.kernel->name, "device", json_text(key.device->name), "route",
                          route_name(key.device->route), "size", key.size->label);
        json_array_append_new(entries, entry);
    }
    json_object_set(entry, "parameters", parameters);

    json_t *root = json_keep(arena, json_pack("{si sO}", "lathe", TUNED_FORMAT, "tuned", entries));
    return file_write_text(path, document_format(arena, root), err);
}
