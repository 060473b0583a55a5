/* What the stage files in YAML have in common. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "fuse/stages/stages.h"

json_t *stage_file_new(const Fusion *fusion) {
    return json_keep(fusion->arena, json_pack("{s:i, s:s}", "lathe", FUSE_FORMAT_VERSION, "source_hash",
                                              hash_hex(fusion->arena, fusion->application.sources.hash)));
}

bool stage_file_write(const Fusion *fusion, const char *name, const char *comment, const json_t *root, Error *err) {
    Arena *arena = fusion->arena;
    return make_directories(fusion->directory, err) &&
           file_write_text(path_join(arena, fusion->directory, name),
                           arena_format(arena, "%s%s", comment, document_format(arena, root)), err);
}

bool stage_file_read(const Fusion *fusion, const char *name, Document *document, Error *err) {
    Arena *arena = fusion->arena;
    const char *path = path_join(arena, fusion->directory, name);
    if (!file_exists(path))
        return fail(err, STATUS_BAD_INPUT, "there is no %s; run the earlier stages first, with --until", path);

    double version = 0;
    if (!document_read(arena, path, document, err) ||
        !stage_number(document, "", document->root, "lathe", 1, INFINITY, &version, err))
        return false;

    if (version == 0)
        return fail(err, STATUS_BAD_INPUT, "%s has no 'lathe' version, so it is not a stage file", path);
    if (version > FUSE_FORMAT_VERSION)
        return fail_at(err, STATUS_BAD_INPUT, document_locate(document, "/lathe"),
                       "this is format version %g, and this Lathe reads version %d", version, FUSE_FORMAT_VERSION);

    const Sources *sources = &fusion->application.sources;
    if (sources->files.count && !equal(json_get_string(document->root, "source_hash"), hash_hex(arena, sources->hash)))
        return fail(err, STATUS_BAD_INPUT,
                    "%s is stale: the sources or the -D options have changed since it was written; run the stages "
                    "again from the start",
                    path);
    return true;
}

static bool refuse_value(const Document *document, const char *place, const char *key, const char *wanted, Error *err) {
    char at[256];
    snprintf(at, sizeof at, "%s/%s", place, key);
    return fail_at(err, STATUS_BAD_INPUT, document_locate(document, at), "'%s' must be %s", key, wanted);
}

bool stage_number(const Document *document, const char *place, const json_t *object, const char *key, double least,
                  double most, double *number, Error *err) {
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return true;

    char *end = NULL, wanted[80];
    double given = json_is_string(value) ? strtod(json_string_value(value), &end) : NAN;
    bool is_number = isfinite(given) && end != json_string_value(value) && !*end;
    if (is_number && given >= least && given <= most) {
        *number = given;
        return true;
    }

    snprintf(wanted, sizeof wanted, isfinite(most) ? "a number from %g to %g" : "a number from %g up", least, most);
    return refuse_value(document, place, key, wanted, err);
}

bool stage_switch(const Document *document, const char *place, const json_t *object, const char *key, bool *is_on,
                  Error *err) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    const char *word = json_get_string(object, key);
    for (size_t i = 0; word && i < COUNT(words); i++)
        if (!strcasecmp(word, words[i])) {
            *is_on = i % 2;
            return true;
        }

    return !json_object_get(object, key) || refuse_value(document, place, key, "true or false", err);
}

const json_t *stage_region(Arena *arena, const Document *document, size_t number, const char **place) {
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(document->root, "regions"), index, entry)
        if (equal(json_get_string(entry, "region"), arena_format(arena, "%zu", number))) {
            *place = arena_format(arena, "/regions/%zu", index);
            return entry;
        }
    return NULL;
}

bool find_units(Arena *arena, const FusionRegion *region, const char *name, Set *units, Error *err) {
    Strings names = {0};
    *units = (Set){{0}};
    LIST_EACH (unit, region->units) {
        if ((*unit)->launch->is_lookahead)
            continue;
        STRINGS_ADD(arena, &names, (*unit)->name);
        if (equal((*unit)->name, name) || equal((*unit)->launch->name, name))
            set_add(units, (*unit)->number);
    }

    return !set_is_empty(*units) || fail(err, STATUS_BAD_INPUT, "region %zu has no kernel '%s'%s", region->number, name,
                                         suggestion(arena, name, names));
}
